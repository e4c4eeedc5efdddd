"""Operations in one training step, as a GPU would take it. Each is about one kernel launch.

python benchmarks/operations.py

A small model leaves a GPU waiting for Python to launch kernels, so there this count decides the
speed. It needs no GPU: under 16-bit autocast, a CPU takes the same path through the library.
Views and empty allocations launch nothing, and are not counted. The last line printed is JSON.
"""

import json
from collections import Counter
from typing import Any

import torch
from throughput import Plain
from torch.utils._python_dispatch import TorchDispatchMode

from transformer_lib import Config, Tokenizer, Transformer, initialise, toy
from transformer_lib.training.history import History
from transformer_lib.training.optimizer import Muon
from transformer_lib.training.step import Stepper

NO_KERNEL = ("empty", "_unsafe_view", "_record_function")


class Counting(TorchDispatchMode):
    """Counts what reaches torch's dispatcher, in the forward and the backward pass."""

    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = op.overloadpacket.__name__
        if not op.is_view and not any(word in name for word in NO_KERNEL):
            self.counts[name] += 1
        return op(*args, **kwargs or {})


def operations(model_class: type, preset: str) -> Counter[str]:
    """Those of the second step, when the optimiser has made its state."""
    tokenizer, examples = Tokenizer.words(toy.vocabulary()), toy.examples("train", 8)
    source = tokenizer.source([example.english for example in examples])
    target = tokenizer.target([example.german for example in examples])
    model = initialise(model_class(Config.preset(preset, vocab=tokenizer.size)))
    stepper, history = Stepper(model, Muon(model)), History(100, None)
    stepper.half = torch.bfloat16
    stepper.step(source, target, history)
    with Counting() as counting:
        stepper.step(source, target, history)
    return counting.counts


def main() -> None:
    results = {}
    for preset in ("toy", "small"):
        for path, model_class in (("plain", Plain), ("fast", Transformer)):
            counts = operations(model_class, preset)
            results[f"{preset}, {path} path"] = counts.total()
            print(preset, path, *(f"{name} {count}," for name, count in counts.most_common(12)))
    print(json.dumps(results))


if __name__ == "__main__":
    main()

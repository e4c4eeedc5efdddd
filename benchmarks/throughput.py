"""Training tokens a second, from the tutorials' way to the library's, at the same model sizes.

python benchmarks/throughput.py [--rounds 3] [--seconds 4]

The rows take turns, and each reports its median round. The last line printed is JSON.
"""

import argparse
import json
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace

import torch
from baseline import SIZES, Batch, Trainer, shuffled_batches

from transformer_lib.data.batching import Batches
from transformer_lib.data.corpora import load_corpus
from transformer_lib.data.tokenizer import PAD, Tokenizer
from transformer_lib.device import peak_flops, pick_device
from transformer_lib.fast.allocator import reusing_memory
from transformer_lib.model.config import Config
from transformer_lib.model.transformer import Transformer, initialise
from transformer_lib.training.history import History
from transformer_lib.training.loss import count_labels
from transformer_lib.training.optimizer import Muon, can_fuse
from transformer_lib.training.recipes import RECIPES, flops_per_token
from transformer_lib.training.step import Stepper

Step = Callable[[torch.Tensor, torch.Tensor], None]

STILL = "no dropout, the baseline's batches: baseline"
#: The rows that leave malloc alone. `train` sets it up for the others.
AS_TUTORIALS = ("baseline", "+ batches of like length", STILL)


class Plain(Transformer):
    """The library has no fast path for a subclass, just as with a student's model."""


def ours(config: Config, model_class: type = Transformer, muon: bool = True) -> Step:
    """The step that `train` takes, with its clipping and its schedule."""
    torch.manual_seed(0)
    model = initialise(model_class(config)).to(pick_device())
    adam = torch.optim.Adam(model.parameters(), 5e-4, fused=can_fuse(model))
    stepper, history = Stepper(model, Muon(model) if muon else adam), History(2000, None)
    return lambda source, target: stepper.step(source, target, history)


def timed(step: Step, batches: Iterator[Batch], seconds: float) -> tuple[float, float]:
    """Target and source tokens a second, padding not counted."""
    device = pick_device()
    step(*next(batches))
    torch.zeros(1, device=device).item()  # Waits for a GPU.
    targets, sources, start = 0, 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        source, target = next(batches)
        step(source, target)
        targets, sources = targets + count_labels(target), sources + int((source != PAD).sum())
    torch.zeros(1, device=device).item()
    taken = time.perf_counter() - start
    return targets / taken, sources / taken


def useful_flops(targets: float, sources: float) -> float:
    """The weights' matrix products on real tokens: not padding, attention's scores or Muon."""
    d_model = SIZES.d_model
    encoder = SIZES.encoder_layers * (4 * d_model**2 + 2 * d_model * SIZES.d_ff)
    on_source = 6 * (encoder + SIZES.decoder_layers * 2 * d_model**2)
    return sources * on_source + targets * (flops_per_token(SIZES) - on_source)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=4)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    device, pairs = pick_device(), load_corpus("multi30k").train
    tokenizer = Tokenizer.bpe((text for pair in pairs for text in pair), SIZES.vocab)
    small, medium = (
        Batches(tokenizer, pairs, RECIPES[n].batch_tokens) for n in ("small", "medium")
    )
    still = replace(SIZES, p_drop=0.0)
    rows: dict[str, tuple[Step, Iterator[Batch]]] = {
        "baseline": (Trainer(SIZES, device).step, shuffled_batches(tokenizer, pairs)),
        "+ batches of like length": (Trainer(SIZES, device).step, small.forever(0, 100)),
        "+ our plain model and step, Adam": (ours(SIZES, Plain, False), small.forever(0, 100)),
        "+ the fast path": (ours(SIZES, muon=False), small.forever(0, 3)),
        f"+ Muon: train, {small.tokens} tokens a batch": (ours(SIZES), small.forever(0, 3)),
        f"train, {medium.tokens} tokens a batch": (ours(SIZES), medium.forever(0, 3)),
        STILL: (
            Trainer(still, device).step,
            shuffled_batches(tokenizer, pairs),
        ),
        "no dropout, the baseline's batches: ours, Adam": (
            ours(still, muon=False),
            shuffled_batches(tokenizer, pairs),
        ),
    }

    def one_round(name: str) -> tuple[float, float]:
        with nullcontext() if name in AS_TUTORIALS else reusing_memory():
            return timed(*rows[name], args.seconds)

    rounds = [{name: one_round(name) for name in rows} for _ in range(args.rounds)]
    peak = peak_flops(device, seconds=1.0)
    medians = {name: statistics.median_low(found[name] for found in rounds) for name in rows}
    results = {
        name: {
            "tokens_a_second": round(rates[0]),
            "times_baseline": round(
                rates[0] / medians[STILL if "no dropout" in name else "baseline"][0], 2
            ),
            "share_of_peak": round(useful_flops(*rates) / peak, 2),
        }
        for name, rates in medians.items()
    }
    for name, result in results.items():
        print(f"{name:50}", *(f"{value:8}" for value in result.values()))
    print(json.dumps({"device": str(device), "peak_gflops": round(peak / 1e9), **results}))


if __name__ == "__main__":
    main()

"""Training tokens a second in lesson 10: the student's own parts, against the library's model.

python benchmarks/student.py [--rounds 3] [--steps 30]

The solutions' answers stand for the student's. Every row is a call of `train` with the lesson's
preset and batch size, on Tatoeba. The rows take turns. The last line printed is JSON.
"""

import argparse
import json
import statistics
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from answers import own_parts
from throughput import Plain
from torch import nn

from transformer_lib import Config, Tokenizer, Transformer, initialise, load_corpus, train
from transformer_lib.device import pick_device

VOCAB, BATCH_TOKENS = 4000, 700


def own_step(train_step: Any, model: nn.Module, *rest: Any) -> float:
    """As in the lesson: the preset has no dropout, so no random numbers need be drawn."""
    return train_step(model.eval(), *rest)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--steps", type=int, default=30)
    args = parser.parse_args()
    parts, corpus = own_parts("Transformer", "train_step"), load_corpus("tatoeba")
    corpus = replace(corpus, train=corpus.train[::3], val=[])
    tokenizer = Tokenizer.bpe([text for pair in corpus.train for text in pair], VOCAB)
    config = Config.preset("small", vocab=tokenizer.size)
    rows = {
        "the library, fast path": (Transformer, None),
        "the library, plain path": (Plain, None),
        "the student's parts": (parts.Transformer, partial(own_step, parts.train_step)),
    }

    def tokens_a_second(model_class: Any, update: Any) -> float:
        torch.manual_seed(0)
        model = initialise(model_class(config)).to(pick_device())
        run = train(
            model, tokenizer, corpus, steps=args.steps, batch_tokens=BATCH_TOKENS, update=update
        )
        return run.tokens / run.seconds

    rounds = [{name: tokens_a_second(*rows[name]) for name in rows} for _ in range(args.rounds)]
    speeds = {name: statistics.median(found[name] for found in rounds) for name in rows}
    *_, own = speeds.values()
    ratios = {name: round(own / speed, 2) for name, speed in speeds.items()}
    rounded = {name: round(speed) for name, speed in speeds.items()}
    print(json.dumps({"tokens_a_second": rounded, "student_over": ratios}))


if __name__ == "__main__":
    main()

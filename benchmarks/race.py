"""BLEU on Multi30k's test2016 for the time spent: the tutorials' way, and `train --minutes`.

python benchmarks/race.py OUT [--minutes 0.5 1 5]

The baseline's clock counts its steps alone; ours counts the whole command. The last line is JSON.
"""

import argparse
import copy
import json
import time
import warnings
from collections import deque
from pathlib import Path

import command
from baseline import SIZES, Trainer, shuffled_batches

from transformer_lib.data.corpora import Corpus, load_corpus
from transformer_lib.data.tokenizer import Tokenizer
from transformer_lib.decoding.scoring import score
from transformer_lib.decoding.translator import Translator
from transformer_lib.device import pick_device
from transformer_lib.training.checkpoint import load_translator

BASELINE_STEPS = 600
#: The baseline's BLEU jumps from step to step, so it gets the best of its last few checkpoints.
CHECKPOINTS, STEPS_APART = 5, 10


def best_checkpoint(checkpoints: deque[Translator], corpus: Corpus) -> dict[str, object]:
    """Chosen on the validation split, and scored on the test split."""
    validation = [round(score(each, corpus.val).bleu, 1) for each in checkpoints]
    best = checkpoints[validation.index(max(validation))]
    return {"validation": validation, "greedy": round(score(best, corpus.test).bleu, 1)}


def baseline(corpus: Corpus, minutes: float) -> dict[str, dict]:
    """Its score after 600 steps, and after `minutes`, whichever comes first or last."""
    tokenizer = Tokenizer.bpe((text for pair in corpus.train for text in pair), SIZES.vocab)
    trainer, batches = Trainer(SIZES, pick_device()), shuffled_batches(tokenizer, corpus.train)
    results: dict[str, dict] = {}
    checkpoints: deque[Translator] = deque(maxlen=CHECKPOINTS)
    step, seconds = 0, 0.0
    while len(results) < 2:
        start = time.perf_counter()
        trainer.step(*next(batches))
        step, seconds = step + 1, seconds + time.perf_counter() - start
        if step % STEPS_APART:
            continue
        checkpoints.append(Translator(copy.deepcopy(trainer.model), tokenizer))
        marks = {
            f"baseline, {BASELINE_STEPS} steps": step >= BASELINE_STEPS,
            f"baseline, {minutes:g} minutes": seconds >= 60 * minutes,
        }
        for name in (name for name in marks if marks[name] and name not in results):
            results[name] = {"seconds": round(seconds, 1), "step": step}
            results[name] |= best_checkpoint(checkpoints, corpus)
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="a folder for the runs")
    parser.add_argument("--minutes", type=float, nargs="+", default=[0.5, 1, 5])
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "enable_nested_tensor")
    corpus, results = load_corpus("multi30k"), {}
    for minutes in args.minutes:
        out = args.out / f"{minutes:g}"
        results[f"train, {minutes:g} minutes"] = command.train(
            out, "--data", "multi30k", "--minutes", minutes
        )
    for minutes, result in zip(args.minutes, results.values(), strict=True):
        translator = load_translator(args.out / f"{minutes:g}")
        translator.model.to(pick_device())
        for name, beam in (("greedy", 1), ("beam_5", 5)):
            result[name] = round(score(translator, corpus.test, beam).bleu, 1)
    results |= baseline(corpus, max(args.minutes))
    for name, result in results.items():
        print(name, result)
    print(json.dumps(results))


if __name__ == "__main__":
    main()

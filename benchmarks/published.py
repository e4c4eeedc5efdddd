"""BLEU on Multi30k as papers report it: lower-cased and tokenised by its makers.

python benchmarks/published.py TOK OUT [--minutes 60 | --preset tiny]

TOK holds train, val and test_2016_flickr, as NAME.en.gz and NAME.de.gz: see docs/benchmarks.md.
Translations are compared with the files' own lines, with no further tokenisation. The length
penalty is chosen on val, and then the test set is scored once. The last line printed is JSON.
"""

import argparse
import gzip
import json
from pathlib import Path

import command
from sacrebleu.metrics import BLEU, BLEUScore

from transformer_lib.device import pick_device
from transformer_lib.training.checkpoint import load_translator

BEAM = 5
LENGTH_PENALTIES = (0.6, 0.8, 1.0, 1.2, 1.4, 1.6)
RESAMPLES = 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tok", type=Path)
    parser.add_argument("out", type=Path, help="a folder for the run")
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--preset", help="train this preset to its own end instead")
    args = parser.parse_args()
    budget = ("--preset", args.preset) if args.preset else ("--minutes", args.minutes)
    results = command.train(args.out, "--data", args.tok, *budget)
    translator, bleu = load_translator(args.out), BLEU(tokenize="none", force=True)
    translator.model.to(pick_device())

    def scored(split: str, penalty: float, resamples: int = 1) -> BLEUScore:
        english, german = (
            gzip.decompress((args.tok / f"{split}.{side}.gz").read_bytes()).decode().splitlines()
            for side in ("en", "de")
        )
        written = translator.translate(english, BEAM, penalty)
        return bleu.corpus_score(written, [german], n_bootstrap=resamples)

    validation = {penalty: scored("val", penalty).score for penalty in LENGTH_PENALTIES}
    penalty = max(validation, key=validation.__getitem__)
    results |= {
        "val": {penalty: round(score, 2) for penalty, score in validation.items()},
        "length_penalty": penalty,
        # With the mean and half the width of the bootstrap's 95% interval.
        "test2016": str(scored("test_2016_flickr", penalty, RESAMPLES)),
        "signature": str(bleu.get_signature()),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

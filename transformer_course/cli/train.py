"""Train a translator or a language model, and write its checkpoint and metrics.json."""

import argparse
import json
import sys
import time
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from transformer_course.cli._data import add_pair_options
from transformer_course.cli._sizes import add_size_options, with_sizes
from transformer_lib.errors import CourseError

DEFAULT_MINUTES = 3.0
#: A rise in the validation loss, in nats a token, that is more than noise.
OVERFITTING = 0.1
PRESETS = ("toy", "small", "medium", "wide", "large", "tiny")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    data = parser.add_mutually_exclusive_group()
    data.add_argument(
        "--data",
        nargs="+",
        default="toy",
        metavar="DATA",
        help="toy (the default), tatoeba, multi30k, a path to your pairs, or two parallel files",
    )
    data.add_argument(
        "--text",
        metavar="FILE",
        help="train a language model instead, on a text file, shakespeare or toy",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the run's folder")
    budget = parser.add_mutually_exclusive_group()
    budget.add_argument(
        "--minutes",
        type=float,
        metavar="M",
        help=f"how long the whole command may take (default {DEFAULT_MINUTES:g})",
    )
    budget.add_argument("--steps", type=int, metavar="N", help="or how many steps")
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        help="the model and its recipe (default: one that suits the budget); "
        "tiny is a published recipe of 8,000 steps, for a GPU",
    )
    add_pair_options(parser)
    add_size_options(parser)
    parser.add_argument("--seed", type=int, metavar="N", help="for weights and order (default 0)")
    earlier = parser.add_mutually_exclusive_group()
    earlier.add_argument("--resume", action="store_true", help="continue the run in DIR")
    earlier.add_argument("--overwrite", action="store_true", help="replace the run in DIR")
    # Importing torch takes seconds, which count against --minutes too.
    parser.set_defaults(began=time.monotonic())


def run(args: argparse.Namespace) -> None:
    from transformer_course.cli._training import prepare_text, prepare_translation
    from transformer_lib.device import pick_device
    from transformer_lib.training import recipes, run_folder
    from transformer_lib.training.averaging import Averager
    from transformer_lib.training.loop import check_budget, train
    from transformer_lib.training.progress_bar import ProgressBar

    out = args.out.expanduser()
    run_folder.check_out_folder(out, args.resume, args.overwrite, ())
    earlier = run_folder.read_state(out)[1] if args.resume else None
    if args.steps is None and args.minutes is None:
        if earlier:
            args.steps, args.minutes = earlier["history"]["steps"], earlier["history"]["minutes"]
        else:
            args.steps = recipes.RECIPES[args.preset].steps if args.preset else None
            args.minutes = None if args.steps else DEFAULT_MINUTES
    check_budget(args.steps, args.minutes)
    if args.seed is None:
        args.seed = earlier["settings"]["seed"] if earlier else 0
    if not 0 <= args.seed < 2**32:
        raise CourseError(f"The seed must be from 0 to {2**32 - 1}, not {args.seed}.")
    if earlier and (is_text := earlier["settings"].get("task") == "text") != (
        args.text is not None
    ):
        kind, option = ("language model", "--text") if is_text else ("translator", "--data")
        raise CourseError(f"The run in {out} is a {kind}. Give the same {option} as before.")

    device = pick_device()
    job = (prepare_translation if args.text is None else prepare_text)(args, earlier, device)
    recipe = job.recipe
    if args.preset not in (None, recipe.preset):
        raise CourseError(f"The run in {out} has the preset {recipe.preset}, not {args.preset}.")
    if earlier and with_sizes(recipe, args) != recipe:
        raise CourseError(f"The run in {out} has other sizes. Leave them out to resume it.")
    optimizer = recipe.optimizer(job.model.to(device))
    averaging = [Averager(optimizer, recipe.averaged)] if recipe.averaged else []
    parameters = sum(p.numel() for p in job.model.parameters())
    plan = (
        f"Training the {recipe.preset} model ({parameters:,} parameters) "
        f"on {job.amount}, on the {device}."
    )
    print(*job.notes, plan, sep="\n", file=sys.stderr)
    with closing(ProgressBar()) as bar:
        history = train(
            job.model,
            job.tokenizer,
            job.data,
            steps=args.steps,
            minutes=args.minutes,
            batch_tokens=recipe.batch_tokens,
            seed=args.seed,
            optimizer=optimizer,
            rate=recipe.rate(),
            watch=[*averaging, bar],
            out=out,
            resume=args.resume,
            overwrite=args.overwrite,
            _began=args.began,
            _recipe=asdict(recipe),
        )
    metrics = json.loads((out / run_folder.METRICS_FILE).read_text(encoding="utf-8"))
    for split in ("validation", "test"):
        if scores := metrics.get(f"{split}_scores"):
            print(_in_words(split, scores))
    losses = [loss for _, loss in history.validation]
    if args.text and losses and losses[-1] > min(losses) + OVERFITTING:
        print("The validation loss rose, so the model overfitted. Give it more text or less time.")
    command = "translate" if args.text is None else "generate"
    print(f"Saved in {out}. To use it, give that folder to `{command} --model`.")


def _in_words(split: str, scores: dict[str, float]) -> str:
    if "bleu" in scores:
        return (
            f"On {scores['sentences']:,} {split} sentences: BLEU {scores['bleu']:.1f}, "
            f"chrF {scores['chrf']:.1f}, {scores['exact']:.1f}% exactly right."
        )
    return (
        f"On the last {scores['characters']:,} characters, which it never trained on: "
        f"{scores['nats_per_character']:.3f} nats a character."
    )

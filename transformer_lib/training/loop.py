"""The training loop, for the library's model or a student's."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import tokenizers
import torch
from torch import nn

from transformer_lib.data.corpora import Corpus
from transformer_lib.data.tokenizer import Tokenizer
from transformer_lib.device import preserve_rng, seed_rng
from transformer_lib.errors import CourseError
from transformer_lib.fast.allocator import reusing_memory
from transformer_lib.training.checkpoint import MODEL_FILE
from transformer_lib.training.history import History
from transformer_lib.training.interrupts import Interrupted, defer_interrupts
from transformer_lib.training.optimizer import Muon
from transformer_lib.training.run_folder import (
    RunFolder,
    Task,
    check_out_folder,
    holds_run,
    lock_folder,
)
from transformer_lib.training.step import OutOfMemory, Stepper, Update
from transformer_lib.training.text_task import TextTask
from transformer_lib.training.translation_task import TranslationTask

CLOSING_SECONDS = 2
VALIDATIONS = 8


def train(
    model: nn.Module,
    tokenizer: Tokenizer | tokenizers.Tokenizer,
    corpus: Corpus | str,
    *,
    steps: int | None = None,
    minutes: float | None = None,
    batch_tokens: int = 1000,
    seed: int = 0,
    optimizer: torch.optim.Optimizer | None = None,
    rate: Callable[[int], float] | None = None,
    update: Update | None = None,
    watch: Sequence[Callable[[History], None]] = (),
    out: str | Path | None = None,
    resume: bool = False,
    overwrite: bool = False,
    _began: float | None = None,
    _recipe: dict[str, Any] | None = None,
) -> History:
    """Train `model`, on the device where it is, for `steps` or `minutes`; leave it in eval mode.

    Args:
        model: A `Transformer`, or any module with its `config`, `encode`, `decode` and `forward`.
            Or a decoder-only model: a `GPT` or a `Llama`.
        tokenizer: A `Tokenizer` for pairs, or a `byte_tokenizer` for text, of the model's `vocab`.
        corpus: Training uses `corpus.train`, and validation `corpus.val`. A decoder-only model
            takes a text instead, and validates on its last tenth.
        steps: The number of optimiser steps in the whole run, resumed ones included.
        minutes: Or a time budget, which covers the whole call. Give exactly one of the two.
        batch_tokens: About how many target tokens a batch has.
        seed: Fixes the order of batches and dropout. The caller's random state is left as it was.
        optimizer: By default, `Muon`. Its learning rates are the peaks of a warmup-stable-decay
            schedule, and are put back when training ends.
        rate: `rate(step)` is the learning rate, in place of that schedule. Steps count from 1.
        update: `update(model, optimizer, source, target)` takes one step and returns its loss, in
            place of the library's step. For text, the tensors are the inputs and their labels.
        watch: Callbacks, called with the `History` before the first step and after every step.
        out: A folder for the checkpoints and metrics.json. Without it, nothing is saved.
        resume: Continue the run in `out`, if there is one.
        overwrite: Replace the run in `out`. With neither flag, a run that is there is an error.
        _began: For the `train` command alone: when it started, by `time.monotonic`.
        _recipe: For the `train` command alone: the recipe to store with the run.

    Ctrl-C finishes the current step, saves, and raises a `KeyboardInterrupt`.
    """
    began = _began or time.monotonic()
    check_budget(steps, minutes)
    history = History(steps, minutes)
    task = _task(model, tokenizer, corpus, batch_tokens)
    history.notes += task.notes
    stepper = Stepper(model, optimizer or Muon(model), rate, update, task.objective)

    with ExitStack() as stack:
        folder = None
        if out is not None:
            out = Path(out).expanduser()
            check_out_folder(out, resume, overwrite, task.files)
            stack.enter_context(lock_folder(out))
            settings: dict[str, Any] = {
                "task": task.kind,
                "data": task.name,
                "data_sha256": task.fingerprint(),
                "seed": seed,
                "recipe": _recipe,
            }
            folder = RunFolder(out, task, stepper.optimizer, stepper.scaler, settings)
            if resume and holds_run(out):
                history = folder.restore()
                history.steps, history.minutes = steps, minutes
            elif overwrite:  # The earlier model may be of the other kind.
                (out / MODEL_FILE).unlink(missing_ok=True)
        history.overhead += time.monotonic() - began
        stop = stack.enter_context(defer_interrupts())
        stack.enter_context(preserve_rng(stepper.device))
        stack.enter_context(stepper.attached())
        stack.enter_context(reusing_memory())
        stack.callback(model.eval)

        def save() -> None:
            stepper.flush_losses(history)
            if folder:
                folder.save(history)

        def run_callbacks() -> None:
            for callback in watch:
                with stop.abortable():
                    callback(history)

        save()
        model.train()
        stream = task.batches(seed, history.step, own_update=update is not None)
        saved_at = history.seconds
        started = time.monotonic() - history.seconds
        try:
            run_callbacks()
            while history.progress < 1 and not stop.requested:
                stage = int(history.progress * VALIDATIONS)
                # Dropout depends on the step alone, so a resumed run repeats it exactly.
                seed_rng(seed * 1_000_003 + history.step, stepper.device)
                with stop.abortable():
                    stepper.step(*next(stream), history)
                history.seconds = time.monotonic() - started
                if int(history.progress * VALIDATIONS) > stage:
                    stepper.flush_losses(history)
                    if (loss := task.validation_loss()) is not None:
                        history.validation.append((history.step, loss))
                    if folder and minutes and not stage:
                        scoring = task.tokens_to_score * history.seconds / history.tokens
                        history.overhead += CLOSING_SECONDS + scoring
                run_callbacks()
                if folder and history.seconds - saved_at > folder.save_interval():
                    save()
                    saved_at = history.seconds
        except OutOfMemory:
            save()
            raise
        except KeyboardInterrupt:
            if stepper.updating:
                kept = f" The last checkpoint in {out} is intact, ready to resume." if out else ""
                raise Interrupted(
                    f"Step {history.step + 1} was aborted after it had begun to change the "
                    f"weights.{kept}"
                ) from None

        save()
        if history.progress < 1:
            kept = f"It is saved in {out}, ready to resume." if out else "The model keeps it all."
            raise Interrupted(f"Training stopped after step {history.step}. {kept}")
        if folder:
            with stop.abortable():
                scores = task.scores()
            folder.save_metrics(history, scores)
    return history


def check_budget(steps: int | None, minutes: float | None) -> None:
    """Exactly one of the two, and above zero."""
    if (steps is None) == (minutes is None):
        raise CourseError("Say how long to train, with either steps or minutes.")
    for name, amount in (("steps", steps), ("minutes", minutes)):
        if amount is not None and not 0 < amount < math.inf:
            raise CourseError(f"{name} must be a number above 0, not {amount}.")


def _task(model: nn.Module, tokenizer: Any, corpus: Any, batch_tokens: int) -> Task:
    name = type(model).__name__
    if hasattr(model, "decode"):
        if isinstance(tokenizer, Tokenizer) and isinstance(corpus, Corpus):
            return TranslationTask(model, tokenizer, corpus, batch_tokens)
        raise CourseError(
            f"A {name} trains on pairs. Call train(model, tokenizer, corpus), with a corpus from "
            "load_corpus and a tokenizer from Tokenizer.bpe or Tokenizer.words."
        )
    if hasattr(model, "encode") or not hasattr(model, "tokens"):
        raise CourseError(
            f"train takes a Transformer, a GPT or a Llama, not a {name}. Lessons 14 and 15 have "
            "the training loops for a BERT and a ViT."
        )
    if isinstance(tokenizer, tokenizers.Tokenizer) and isinstance(corpus, str):
        return TextTask(model, tokenizer, corpus, batch_tokens)
    raise CourseError(
        f"A {name} trains on running text. Call train(model, tokenizer, text), with the text from "
        "load_text and a tokenizer from byte_tokenizer(text)."
    )

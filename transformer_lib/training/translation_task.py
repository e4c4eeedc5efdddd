"""What `train` needs to know about translation: batches of pairs, the loss, BLEU and saving."""

import hashlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from transformer_lib.data.batching import MAX_TOKENS, Batches
from transformer_lib.data.corpora import NAMED, Corpus
from transformer_lib.data.tokenizer import Tokenizer
from transformer_lib.decoding.scoring import score
from transformer_lib.decoding.translator import Translator
from transformer_lib.errors import CourseError
from transformer_lib.inspection import config_of
from transformer_lib.training import checkpoint
from transformer_lib.training.loss import TRANSLATION, mean_loss, packs_batches

VALIDATION_PAIRS = 300


class TranslationTask:
    """An encoder-decoder learns a `Corpus` by teacher forcing."""

    kind = "translation"
    objective = TRANSLATION
    files: tuple[str, ...] = (checkpoint.MODEL_FILE,)

    def __init__(
        self, model: nn.Module, tokenizer: Tokenizer, corpus: Corpus, batch_tokens: int
    ) -> None:
        self.model, self.corpus, self.name = model, corpus, corpus.name
        self.translator = Translator(model, tokenizer)
        limit = min(MAX_TOKENS, config_of(model).max_length - 1)
        self.train = Batches(tokenizer, corpus.train, batch_tokens, limit)
        if not len(self.train.usable):
            raise CourseError(f"{self.name} has no training pair of at most {limit} tokens a side.")
        left_out = f"Left out {self.train.too_long} pairs with over {limit} tokens a side."
        self.notes = [left_out] if self.train.too_long else []
        sample = corpus.val[:: max(1, len(corpus.val) // VALIDATION_PAIRS)]
        self.held_out = Batches(tokenizer, sample, batch_tokens, limit)
        # A published test set is for a final figure, and must not be seen after every run.
        self.scored = {"validation": corpus.val, "test": [] if self.name in NAMED else corpus.test}
        #: Decoding a token takes less time than training on one.
        self.tokens_to_score = sum(map(len, self.scored.values())) * float(
            self.train.target.lengths.mean()
        )

    def batches(self, seed: int, skip: int, own_update: bool) -> Iterator[tuple[Tensor, Tensor]]:
        # Packing leaves out the padding, so it can afford batches of more mixed lengths.
        pool = 3 if packs_batches(self.model) and not own_update else 100
        return self.train.forever(seed, pool, skip)

    def validation_loss(self) -> float | None:
        usable = len(self.held_out.usable)
        return mean_loss(self.model, self.objective, self.held_out.once()) if usable else None

    def scores(self) -> dict[str, Any]:
        return {
            f"{split}_scores": asdict(score(self.translator, pairs))
            for split, pairs in self.scored.items()
            if pairs
        }

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for source, target in self.corpus.train:
            digest.update(f"{source}\t{target}\n".encode(errors="replace"))
        return digest.hexdigest()

    def describe(self) -> dict[str, Any]:
        return checkpoint.describe(self.translator)

    def save_model(self, folder: Path) -> None:
        checkpoint.write(folder / checkpoint.MODEL_FILE, self.model.state_dict(), self.describe())

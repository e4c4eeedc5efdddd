"""A model with its tokenizer: text in, text out."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torch import nn

from transformer_lib.data.batching import MAX_TOKENS
from transformer_lib.data.tokenizer import EOS, Tokenizer, pad
from transformer_lib.decoding.search import beam_search, greedy
from transformer_lib.device import device_of
from transformer_lib.errors import CourseError
from transformer_lib.fast import has_fast_path
from transformer_lib.fast.allocator import reusing_memory
from transformer_lib.inspection import config_of
from transformer_lib.text import check_length

MAX_BEAM, MAX_LENGTH_PENALTY = 64, 5
# Source tokens times beams. Without the cache, a step holds logits for every token so far.
_BATCH_TOKENS = {"cached": 24_000, "plain": 4000}
_MAX_ROWS, _MIN_ROWS = 1000, 100
_SIMILAR_LENGTH = 0.45


@dataclass(repr=False)
class Translator:
    """`model` is the library's or a student's."""

    model: nn.Module
    tokenizer: Tokenizer

    @reusing_memory()
    def translate(
        self, texts: Sequence[str], beam: int = 1, length_penalty: float = 1.0
    ) -> list[str]:
        """A translation for each text. An empty text stays empty; a long one is done in parts.

        Beam search compares log-probability / length ** `length_penalty`, so a higher one favours
        longer translations. A text over `text.MAX_LINE_LENGTH` (100,000 characters) is refused.
        """
        if isinstance(texts, str):
            raise CourseError(f"translate takes a list of sentences: translate([{texts!r}]).")
        if not 1 <= beam <= MAX_BEAM:
            raise CourseError(f"The beam's width must be from 1 to {MAX_BEAM}, not {beam}.")
        if not 0 <= length_penalty <= MAX_LENGTH_PENALTY:
            raise CourseError(
                f"The length penalty must be from 0 to {MAX_LENGTH_PENALTY}, not {length_penalty}."
            )
        for number, text in enumerate(texts, start=1):
            check_length(text, f"Text {number}")
        parts = [
            (at, [*ids, EOS])
            for at, found in enumerate(zip(texts, self.tokenizer.encode_all(texts), strict=True))
            for ids in self._parts(*found)
        ]
        written: dict[int, list[int]] = {}
        for batch in self._batches([len(ids) for _, ids in parts], beam):
            source = pad([parts[index][1] for index in batch])
            if beam == 1:
                rows = greedy(self.model, source)
            else:
                rows = beam_search(self.model, source, beam, length_penalty)
            written.update(zip(batch, rows, strict=True))
        results: list[list[str]] = [[] for _ in texts]
        for index, (at, _) in enumerate(parts):
            results[at].append(self.tokenizer.decode(written[index]))
        return [" ".join(filter(None, result)) for result in results]

    def cautions(self, text: str) -> list[str]:
        """Warnings about the translation of `text`: unknown tokens, or too great a length."""
        check_length(text, "The text")
        found = []
        if unknown := self.tokenizer.unknown(text):
            kind = "words" if self.tokenizer.whole_words else "characters"
            listed = ", ".join(map(repr, unknown[:20])) + (", ..." if len(unknown) > 20 else "")
            found.append(f"the model does not know these {kind}: {listed}")
        if (length := len(self.tokenizer.encode(text))) > self._limit:
            found.append(f"too long ({length} tokens, limit {self._limit}), so translated in parts")
        return found

    def _batches(self, lengths: list[int], beam: int) -> Iterator[list[int]]:
        """Indices in order of length, batched to fit in memory with little padding."""
        budget = _BATCH_TOKENS["cached" if has_fast_path(self.model) else "plain"]
        waiting = sorted(range(len(lengths)), key=lengths.__getitem__)
        while waiting:
            longest = lengths[waiting[-1]]
            rows = min(budget // longest, _MAX_ROWS)
            if device_of(self.model).type == "cpu":
                # Each step reads the keys of all the padding, which is not free on a CPU.
                alike = sum(lengths[index] > _SIMILAR_LENGTH * longest for index in waiting[-rows:])
                rows = min(rows, max(alike * beam, _MIN_ROWS))
            count = max(1, rows // beam)
            yield waiting[-count:]
            del waiting[-count:]

    @property
    def _limit(self) -> int:
        return max(1, min(MAX_TOKENS, config_of(self.model).max_length - 1))

    def _parts(self, text: str, whole: list[int]) -> Iterator[list[int]]:
        """The text's ids, cut if there are too many: between sentences first, then anywhere."""
        rows, limit = [whole], self._limit
        if len(whole) > limit:
            rows = self.tokenizer.encode_all(re.split(r"(?<=[.!?])\s+", text))
        for ids in rows:
            for start in range(0, len(ids), limit):
                yield ids[start : start + limit]

"""Pairs of sentences as batches of token ids, in an order that depends on the seed alone."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor

from transformer_lib.data.tokenizer import BOS, EOS, PAD, Tokenizer

#: A pair with more tokens than this on either side is left out of training.
MAX_TOKENS = 128

_CHUNK = 10_000


class _Rows:
    """Rows of ids, end to end in one array: a list for each would take ten times the memory."""

    def __init__(self, tokenizer: Tokenizer, texts: Sequence[str], start: list[int]) -> None:
        lengths: list[int] = []
        chunks = [np.zeros(0, np.int32)]
        for first in range(0, len(texts), _CHUNK):
            rows = [
                [*start, *ids, EOS] for ids in tokenizer.encode_all(texts[first : first + _CHUNK])
            ]
            lengths += map(len, rows)
            chunks.append(np.fromiter(itertools.chain.from_iterable(rows), np.int32))
        self.ids = np.concatenate(chunks)
        self.lengths = np.array(lengths, np.int64)
        self.starts = self.lengths.cumsum() - self.lengths

    def padded(self, rows: np.ndarray) -> Tensor:
        lengths = self.lengths[rows, None]
        columns = np.arange(lengths.max())
        ids = self.ids.take(self.starts[rows, None] + columns, mode="clip")
        return torch.from_numpy(np.where(columns < lengths, ids, PAD)).long()


class Batches:
    """`(source, target)` tensors of about `tokens` target tokens each."""

    def __init__(
        self,
        tokenizer: Tokenizer,
        pairs: Sequence[tuple[str, str]],
        tokens: int,
        max_tokens: int = MAX_TOKENS,
    ) -> None:
        self.source = _Rows(tokenizer, [pair[0] for pair in pairs], [])
        self.target = _Rows(tokenizer, [pair[1] for pair in pairs], [BOS])
        self.tokens = tokens
        longer = np.maximum(self.source.lengths - 1, self.target.lengths - 2)
        self.usable = np.flatnonzero(longer <= max_tokens)
        self.too_long = len(pairs) - len(self.usable)

    def _cut(self, rows: np.ndarray) -> list[np.ndarray]:
        """Bucket by length into batches of equal size, so that none is a tiny, noisy remainder."""
        source, target = self.source.lengths[rows], self.target.lengths[rows] - 1
        # By the longer side, and then by how much longer, so that neither side has much padding.
        longer = np.maximum(source, target)
        order = np.lexsort(((source - target) * (-1) ** longer, longer))
        rows = rows[order]
        # The longer side counts, or long sources with short targets would make a huge batch.
        total = np.maximum(target, source // 2)[order].cumsum()
        count = max(1, round(total[-1] / self.tokens))
        ends = np.searchsorted(total, total[-1] * np.arange(1, count) / count)
        return [batch for batch in np.split(rows, ends) if len(batch)]

    def once(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every pair once, shortest first."""
        for rows in self._cut(self.usable) if len(self.usable) else []:
            yield self.source.padded(rows), self.target.padded(rows)

    def forever(self, seed: int, pool: int, skip: int = 0) -> Iterator[tuple[Tensor, Tensor]]:
        """Shuffled passes over the pairs, less the first `skip` batches.

        Pairs are sorted by length within random pools of `pool` batches. A large pool leaves little
        padding; a small one makes each batch a fairer sample, which a model learns more from.
        """
        for rows in itertools.islice(self._shuffled(seed, pool), skip, None):
            yield self.source.padded(rows), self.target.padded(rows)

    def _shuffled(self, seed: int, pool: int) -> Iterator[np.ndarray]:
        random = np.random.default_rng(seed)
        pools = max(1, round((self.target.lengths[self.usable] - 1).sum() / (self.tokens * pool)))
        while True:
            for rows in np.array_split(random.permutation(self.usable), pools):
                batches = self._cut(rows) if len(rows) else []
                yield from (batches[index] for index in random.permutation(len(batches)))

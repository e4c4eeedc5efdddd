"""Greedy and beam search, for a batch of sentences and any model with `encode` and `decode`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from transformer_lib.data.tokenizer import BOS, EOS, PAD, UNK
from transformer_lib.device import device_of
from transformer_lib.fast import has_fast_path
from transformer_lib.fast.cached_decoder import CachedDecoder
from transformer_lib.inspection import config_of, evaluating
from transformer_lib.model.transformer import Transformer

_BANNED_TOKENS = [PAD, BOS, UNK]
_GROUP_SIZE = 32


class PlainDecoder:
    """No KV cache: decodes the whole target again for each new token. Works with any model."""

    def __init__(self, model: nn.Module, source: Int[Tensor, "batch key"]) -> None:
        self.model = cast(Transformer, model)
        self.source = source
        self.memory = self.model.encode(source)

    def next_logits(self, target: Int[Tensor, "batch seq"]) -> Float[Tensor, "batch vocab"]:
        return self.model.decode(target, self.memory, self.source)[:, -1]

    def select(self, rows: Int[Tensor, " row"]) -> None:
        self.source, self.memory = self.source[rows], self.memory[rows]


@contextmanager
def _decoding(
    model: nn.Module, source: Tensor, max_length: int | None, cache: bool
) -> Iterator[tuple[CachedDecoder | PlainDecoder, Tensor]]:
    """A decoder, and each sentence's maximum output length, which does not depend on padding."""
    source = source.to(device_of(model))
    limits = 2 * (source != PAD).sum(1) + 10
    if max_length is not None:
        limits = torch.full_like(limits, max_length)
    limits = limits.clamp(1, config_of(model).max_length)
    with evaluating(model):
        if cache and has_fast_path(model) and source.numel():
            # Not for a student's model, which might keep a tensor made here and then train.
            with torch.inference_mode():
                yield CachedDecoder(cast(Transformer, model), source), limits
        else:
            yield PlainDecoder(model, source), limits


def masked_topk(
    scores: Float[Tensor, "batch vocab"], count: int
) -> tuple[Float[Tensor, "batch count"], Int[Tensor, "batch count"]]:
    """`topk` with PAD, BOS and UNK masked out. Overwrites `scores`."""
    scores[:, _BANNED_TOKENS] = -math.inf
    batch, vocab = scores.shape
    groups = vocab // _GROUP_SIZE
    if not scores.is_cpu or groups < count:
        top = scores.topk(count)
        return top.values, top.indices
    # A CPU's `topk` is slow, and its `amax` is fast. Token t is in group t % groups. The best
    # tokens lie in the groups with the highest maxima, or among the few that are left over.
    grouped = groups * _GROUP_SIZE
    maxima = scores[:, :grouped].unflatten(1, (_GROUP_SIZE, groups)).amax(1)
    best_groups = maxima.topk(count, sorted=False).indices
    tokens = (best_groups[..., None] + torch.arange(0, grouped, groups, device="cpu")).flatten(1)
    tokens = torch.cat([tokens, torch.arange(grouped, vocab, device="cpu").expand(batch, -1)], 1)
    top = scores.gather(1, tokens).topk(count)
    return top.values, tokens.gather(1, top.indices)


def _without_ends(row: list[int]) -> list[int]:
    return row[1 : -1 if row[-1] == EOS else None]


def greedy(
    model: nn.Module,
    source: Int[Tensor, "batch key"],
    max_length: int | None = None,
    cache: bool = True,
) -> list[list[int]]:
    """Take the most probable token at each step. The rows come back without BOS and EOS."""
    results: list[list[int]] = [[] for _ in range(len(source))]
    with _decoding(model, source, max_length, cache) as (decoder, limits):
        sentences = torch.arange(len(source), device=limits.device)
        target = torch.full_like(sentences, BOS)[:, None]
        while len(sentences):
            _, tokens = masked_topk(decoder.next_logits(target), 1)
            target = torch.cat([target, tokens], dim=1)
            ended = (tokens[:, 0] == EOS) | (target.shape[1] > limits)
            active = (~ended).nonzero()[:, 0]
            if len(active) < len(sentences):
                for at, row in zip(sentences[ended].tolist(), target[ended].tolist(), strict=True):
                    results[at] = _without_ends(row)
                sentences, limits, target = sentences[active], limits[active], target[active]
                if len(active):
                    decoder.select(active)
    return results


class _Finished:
    """Each sentence's best finished hypothesis so far, and how many beam slots it has left."""

    def __init__(self, limits: Int[Tensor, " batch"], width: int, length_penalty: float) -> None:
        self.limits, self.penalty = limits, length_penalty
        self.slots = torch.full_like(limits, width)
        self.scores = torch.full_like(limits, -math.inf, dtype=torch.float)
        self.rows: list[list[int]] = [[] for _ in range(len(limits))]

    def add(self, sentences: Tensor, scores: Tensor, target: Tensor) -> None:
        """Within a sentence, the rows must be in order of falling score."""
        scores = scores / (target.shape[1] - 1) ** self.penalty
        better = (scores > self.scores[sentences]).nonzero()[:, 0].flip(0)
        for at, row in zip(sentences[better].tolist(), target[better].tolist(), strict=True):
            self.rows[at] = _without_ends(row)
        self.scores.scatter_reduce_(0, sentences, scores, "amax")
        self.slots.index_add_(0, sentences, torch.full_like(sentences, -1))

    def undecided(self, sentences: Tensor, scores: Tensor) -> Tensor:
        """For each beam, whether any beam of its sentence can still beat the best finished one.

        A log-probability only falls, so at best a beam keeps its own up to the length limit.
        """
        best_possible = scores / self.limits[sentences] ** max(self.penalty, 0.0)
        return (self.scores.scatter_reduce(0, sentences, best_possible, "amax") > self.scores)[
            sentences
        ]


def beam_search(
    model: nn.Module,
    source: Int[Tensor, "batch key"],
    width: int,
    length_penalty: float = 1.0,
    max_length: int | None = None,
    cache: bool = True,
) -> list[list[int]]:
    """Keep each sentence's `width` best hypotheses; a finished one goes on occupying its slot.

    The winner has the highest log-probability / length ** length_penalty, EOS counted.
    """
    with _decoding(model, source, max_length, cache) as (decoder, limits):
        finished, device = _Finished(limits, width, length_penalty), limits.device
        # Only unfinished beams have a row, with its sentence and its rank within that sentence.
        sentences = torch.arange(len(source), device=device)
        ranks, scores = torch.zeros_like(sentences), torch.zeros_like(sentences, dtype=torch.float)
        target = torch.full_like(sentences, BOS)[:, None]
        while len(sentences):
            log_probs = decoder.next_logits(target).float().contiguous()
            torch.log_softmax(log_probs, -1, out=log_probs)
            count = min(width, log_probs.shape[1])
            token_log_probs, tokens = masked_topk(log_probs, count)

            candidates = scores.new_full((len(source), width, count), -math.inf)
            candidates[sentences, ranks] = scores[:, None] + token_log_probs
            row_of = sentences.new_zeros(len(source), width)
            row_of[sentences, ranks] = torch.arange(len(sentences), device=device)
            top, choice = candidates.flatten(1).topk(width)
            has_slot = torch.arange(width, device=device) < finished.slots[:, None]
            sentences, ranks = (has_slot & (top > -math.inf)).nonzero().unbind(1)
            scores, choice = top[sentences, ranks], choice[sentences, ranks]
            parents = row_of[sentences, choice // count]
            target = torch.cat([target[parents], tokens[parents, choice % count, None]], 1)

            ended = (target[:, -1] == EOS) | (target.shape[1] > limits[sentences])
            if len(done := ended.nonzero()[:, 0]):
                finished.add(sentences[done], scores[done], target[done])
            undecided = finished.undecided(sentences, scores.masked_fill(ended, -math.inf))
            active = (undecided & ~ended).nonzero()[:, 0]
            sentences, ranks, scores, target, parents = (
                kept.index_select(0, active) for kept in (sentences, ranks, scores, target, parents)
            )
            if len(active):
                decoder.select(parents)
    return finished.rows

"""Attention for packed sequences: sentences laid end to end, with no padding between them.

Every other layer works on each token alone, and never needs to know where a sentence ends.
Attention does, so it unpacks the tokens into padded batches, and packs its result again.
"""

import math
from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor

# A batch is sorted by length and ends in a few long sentences, so the last buckets are small.
_BUCKET_EDGES = (0, 0.45, 0.8, 0.95, 1)

Slots = Float[Tensor, "projection slot d_head"]


class LengthBuckets:
    """On a CPU, torch's fused kernel is slow on short rows, and padding is not free.

    Each run of neighbouring sentences is a bucket, padded only to its own longest sentence.
    """

    def __init__(self, real: Bool[Tensor, "batch seq"], n_heads: int) -> None:
        self.n_heads = n_heads
        # A slot is one head's share of one token. Padding has the slot number -1.
        tokens = real.flatten().cumsum(0).view(real.shape) - 1
        slots = tokens[:, None] * n_heads + torch.arange(n_heads, device="cpu")[:, None]
        slots.masked_fill_(~real[:, None], -1)
        grids = []
        for first, last in pairwise(sorted({round(cut * len(real)) for cut in _BUCKET_EDGES})):
            width = int(real[first:last].any(0).nonzero().max()) + 1
            grids.append(slots[first:last, :, :width].flatten(0, 1))
        self.shapes = [grid.shape for grid in grids]
        self.masks = [torch.where(grid < 0, -math.inf, 0.0)[..., None] for grid in grids]
        order = torch.cat([grid.flatten() for grid in grids])
        filled, self.empty = (order >= 0).nonzero()[:, 0], (order < 0).nonzero()[:, 0]
        packed = torch.empty_like(filled).index_copy_(0, order[filled], filled).view(-1, 1, n_heads)
        token, head = order.clamp(min=0) // n_heads, order % n_heads
        # Indices for 1, 2 or 3 projections that lie side by side, such as queries, keys and values.
        self.unpack_index, self.pack_index = {}, {}
        for count in (1, 2, 3):
            part = torch.arange(count, device="cpu")[:, None]
            self.unpack_index[count] = ((token * count + part) * n_heads + head).flatten()
            self.pack_index[count] = (part * len(order) + packed).flatten()

    def unpack(self, x: Float[Tensor, "token _"], count: int) -> Slots:
        """Splits the projections and heads, and pads, in one copy. Padding gets the first token."""
        rows = x.reshape(len(self.pack_index[count]), -1)
        return rows.index_select(0, self.unpack_index[count]).unflatten(0, (count, -1))

    def pack(self, x: Slots) -> Float[Tensor, "token _"]:
        rows = x.flatten(0, 1).index_select(0, self.pack_index[len(x)])
        return rows.view(-1, len(x) * self.n_heads * x.shape[-1])

    def buckets(self, x: Slots) -> list[list[Tensor]]:
        """For each projection, a `(batch * head, seq, d_head)` view of each bucket."""
        sizes = [shape.numel() for shape in self.shapes]
        return [
            [part.view(*shape, -1) for part, shape in zip(p.split(sizes), self.shapes, strict=True)]
            for p in x
        ]


def packed_attention(
    x: Float[Tensor, "token _"],
    rows: LengthBuckets,
    keys_values: Float[Tensor, "key _"] | None = None,
    keys: LengthBuckets | None = None,
    causal: bool = False,
) -> Float[Tensor, "token d_model"]:
    """`x` has the queries, and the keys and values too unless they come apart, packed as `keys`."""
    return _Attention.apply(x, rows, keys_values, keys or rows, causal)


class _Attention(torch.autograd.Function):
    """A hand-written backward pass, which avoids autograd's copy of every slice and transpose.

    The weights are kept as (key, query): on short rows, softmax is faster down the columns.
    """

    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        rows: LengthBuckets,
        keys_values: Tensor | None,
        keys: LengthBuckets,
        causal: bool,
    ) -> Tensor:
        x = rows.unpack(x, 3 if keys_values is None else 1)
        kv = x[1:] if keys_values is None else keys.unpack(keys_values, 2)
        ctx.rows, ctx.keys, ctx.scale = rows, keys, x.shape[-1] ** -0.5
        mixed, all_weights = torch.empty_like(x[:1]), []
        parts = *rows.buckets(x[:1]), *keys.buckets(kv), *rows.buckets(mixed), keys.masks
        for query, key, value, out, mask in zip(*parts, strict=True):
            if causal:
                mask = x.new_full((key.shape[1], key.shape[1]), -math.inf).tril(-1)
            weights = torch.baddbmm(mask.to(x), key, query.mT, alpha=ctx.scale).softmax(1)
            torch.bmm(weights.mT, value, out=out)
            all_weights.append(weights)
        ctx.save_for_backward(x, kv, *all_weights)
        return rows.pack(mixed)

    @staticmethod
    def backward(ctx: Any, d_mixed: Tensor) -> tuple[Tensor | None, ...]:
        (x, kv, *all_weights), rows, keys = ctx.saved_tensors, ctx.rows, ctx.keys
        d_mixed = rows.unpack(d_mixed, 1).index_fill_(1, rows.empty, 0)
        d_x, apart = torch.empty_like(x), len(x) == 1
        d_kv = torch.empty_like(kv) if apart else d_x[1:]
        parts = (
            *(*rows.buckets(x[:1]), *rows.buckets(d_x[:1]), *rows.buckets(d_mixed)),
            *(*keys.buckets(kv), *keys.buckets(d_kv), all_weights),
        )
        for query, d_query, d_out, key, value, d_key, d_value, weights in zip(*parts, strict=True):
            torch.bmm(weights, d_out, out=d_value)
            d_scores = torch.bmm(value, d_out.mT).mul_(weights)
            d_scores.addcmul_(weights, d_scores.sum(1, keepdim=True), value=-1)
            d_query.baddbmm_(d_scores.mT, key, beta=0, alpha=ctx.scale)
            d_key.baddbmm_(d_scores, query, beta=0, alpha=ctx.scale)
        return rows.pack(d_x), None, keys.pack(d_kv) if apart else None, None, None

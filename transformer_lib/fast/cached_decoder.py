"""The encoder-decoder with KV caches, for batched greedy and beam search."""

from functools import partial
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from transformer_lib.fast.fused_layers import FusedLayers
from transformer_lib.fast.kv_cache import KVCache
from transformer_lib.fast.padded_model import attend, self_attend, split_projections
from transformer_lib.model.masks import padding_mask
from transformer_lib.model.transformer import Transformer

_ENCODER_CHUNK_TOKENS = 3072  # So that the activations fit in a CPU's cache.


class CachedDecoder:
    """`model.decode` for one new token at a time, without recomputing the earlier ones."""

    def __init__(self, model: Transformer, source: Int[Tensor, "batch key"]) -> None:
        mask = padding_mask(source, model.config.pad_id)
        self.model, self.layers = model, FusedLayers(model)
        decoder: Any = model.decoder
        self.caches = {layer.self_attention: KVCache() for layer in decoder.layers}
        modules = [layer.cross_attention for layer in decoder.layers]
        memory = _encode(model, self.layers, source, mask)
        self.cross = CrossAttentionCache(self.layers, modules, memory, mask)
        # A CPU multiplies by this layout a fifth faster than by the table's own.
        self.columns = model.embedding.tokens.weight.T.contiguous()

    def next_logits(self, target: Int[Tensor, "batch seq"]) -> Float[Tensor, "batch vocab"]:
        """`target` must be one token longer than at the last call."""
        x = self.model.embedding(target[:, -1:], start=target.shape[1] - 1)
        x = self.layers.run(self.model.decoder, x, self._self_attend, self.cross.attend)
        return x[:, 0] @ self.columns

    def _self_attend(self, module: Any, qkv: Float[Tensor, "batch 1 _"]) -> Tensor:
        query, key, value = split_projections(module, qkv, 3)
        return attend(query, *self.caches[module].append(key, value))

    def select(self, rows: Int[Tensor, " row"]) -> None:
        """Keep these rows of the batch: at least one, and a row may be repeated."""
        for cache in self.caches.values():
            cache.select(rows)
        self.cross.select(rows)


class CrossAttentionCache:
    """Every layer's keys and values of the memory, stored once per sentence and not per beam.

    A sentence's beams attend together, as if they were its `width` queries. `slots` says where
    each row of the batch goes in that `(sentence, width)` grid.
    """

    def __init__(
        self,
        layers: FusedLayers,
        modules: list[Any],
        memory: Float[Tensor, "batch key d_model"],
        mask: Tensor,
    ) -> None:
        self.keys_values = {
            module: [
                part.contiguous()
                for part in split_projections(module, layers.project(module.key, memory), 2)
            ]
            for module in modules
        }
        # An additive mask, which attention would otherwise rebuild at each step.
        self.mask = memory.new_zeros(mask.shape).masked_fill_(~mask, -torch.inf)
        self.sentences = self.slots = torch.arange(len(memory), device=memory.device)
        self.width = 1

    def attend(self, module: Any, query: Float[Tensor, "batch 1 d_model"]) -> Tensor:
        key, value = self.keys_values[module]
        grid = query.new_zeros(len(key) * self.width, query.shape[-1])
        grid = grid.index_copy_(0, self.slots, query[:, 0]).unflatten(0, (len(key), self.width))
        (query,) = split_projections(module, grid, 1)
        if query.is_cpu:  # For so few queries, two plain products beat the fused kernel.
            scores = torch.add(self.mask, query @ key.mT, alpha=key.shape[-1] ** -0.5)
            mixed = (scores.softmax(-1) @ value).transpose(1, 2).flatten(2)
        else:
            mixed = attend(query, key, value, self.mask)
        return mixed.flatten(0, 1).index_select(0, self.slots)[:, None]

    def select(self, rows: Int[Tensor, " row"]) -> None:
        """Keep these rows of the batch; a row may be repeated or left out."""
        self.sentences = self.sentences.index_select(0, rows)
        ordered, order = self.sentences.sort()
        active, renumbered = ordered.unique_consecutive(return_inverse=True)
        # Copying costs about as much as attending, so drop finished sentences several at a time.
        if len(active) < 0.7 * len(self.mask):
            self.mask = self.mask[active]
            for pair in self.keys_values.values():
                pair[:] = [part.index_select(0, active) for part in pair]
            ordered = self.sentences[order] = renumbered
        rank = torch.arange(len(rows), device=rows.device) - torch.searchsorted(ordered, ordered)
        self.width = int(rank.max()) + 1
        self.slots = torch.empty_like(rank).index_copy_(0, order, ordered * self.width + rank)


def _encode(
    model: Transformer, layers: FusedLayers, source: Tensor, mask: Bool[Tensor, "batch 1 1 key"]
) -> Tensor:
    """`model.encode` in chunks of rows, each trimmed to its longest sentence."""
    memory, (batch, seq) = model.embedding(source), source.shape
    count = max(1, _ENCODER_CHUNK_TOKENS // seq if source.is_cpu else batch)
    ends = (mask[:, 0, 0] * torch.arange(1, seq + 1, device=source.device)).amax(1).tolist()
    for start in range(0, batch, count):
        rows = slice(start, start + count)
        end = max(1, *ends[rows])
        x, chunk_mask = memory[rows, :end].contiguous(), mask[rows, ..., :end]
        memory[rows, :end] = layers.run(model.encoder, x, partial(self_attend, chunk_mask))
    return memory

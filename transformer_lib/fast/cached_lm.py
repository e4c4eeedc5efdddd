"""A decoder-only model with a KV cache: prefill the prompt, then decode a token at a time."""

from functools import partial
from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from transformer_lib.fast.fused_attention import rotation, self_attention
from transformer_lib.fast.kv_cache import KVCache
from transformer_lib.fast.llama_step import LlamaStep, can_step
from transformer_lib.model.gpt import position_ids


class CachedGPT:
    """Reads a `GPT`'s weights."""

    def __init__(self, model: Any) -> None:
        self.model = model
        self.caches = [KVCache() for _ in range(model.config.decoder_layers)]

    def next_logits(
        self, tokens: Int[Tensor, "batch seq"], mask: Bool[Tensor, "batch seq"] | None = None
    ) -> Float[Tensor, "batch vocab"]:
        """`model(tokens, mask)[:, -1]`. Both arguments must extend those of the previous call."""
        start, end = self.caches[0].length, tokens.shape[1]
        positions = torch.arange(start, end, device=tokens.device)
        queries, keys = positions[:, None], torch.arange(end, device=tokens.device)
        allowed = queries >= keys if end - start > 1 else None
        if mask is not None:
            positions, real = position_ids(mask)[:, start:], mask[:, None, None, :]
            # Padding attends to itself, since some kernels return NaN for a fully masked query.
            allowed = real if allowed is None else allowed & (real | (queries == keys))
        return self.model.predict(self.run_layers(tokens[:, start:], positions, allowed)[:, -1])

    def run_layers(
        self,
        tokens: Int[Tensor, "batch query"],
        positions: Int[Tensor, "*#batch query"],
        mask: Bool[Tensor, "..."] | None,
    ) -> Float[Tensor, "batch query d_model"]:
        """The final hidden states of the new tokens, whose keys and values join the caches."""
        x = self.model.embed(tokens, positions)
        for layer, cache in zip(self.model.stack.layers, self.caches, strict=True):
            attend = partial(self_attention, layer.self_attention, mask=mask, cache=cache)
            x = layer.feed_forward_block(layer.self_attention_block(x, attend), layer.feed_forward)
        return self.model.stack.norm(x)


class CachedLlama(CachedGPT):
    """The cache holds only the KV heads, with their keys already rotated."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.step = LlamaStep(model) if can_step(model) else None

    def next_logits(
        self, tokens: Int[Tensor, "batch seq"], mask: Bool[Tensor, "batch seq"] | None = None
    ) -> Float[Tensor, "batch vocab"]:
        new = tokens[:, self.caches[0].length :]
        if self.step and mask is None and new.numel() == 1:
            return self.step(new, self.caches)
        return super().next_logits(tokens, mask)

    def run_layers(
        self,
        tokens: Int[Tensor, "batch query"],
        positions: Int[Tensor, "*#batch query"],
        mask: Bool[Tensor, "..."] | None,
    ) -> Float[Tensor, "batch query d_model"]:
        """Padding is counted in the positions, as in `Llama.forward`."""
        x = self.model.tokens(tokens)
        rotate = rotation(self.model.config, self.caches[0].length, x)
        for layer, cache in zip(self.model.layers, self.caches, strict=True):
            normed = layer.attention_norm(x)
            x = x + self_attention(layer.self_attention, normed, mask, cache, rotate)
            x = x + layer.feed_forward(layer.feed_forward_norm(x))
        return self.model.norm(x)

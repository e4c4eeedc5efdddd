"""The Transformer's forward pass on a padded batch, in few operations.

A small model leaves a GPU waiting for Python to launch kernels, so there the arithmetic on padding
costs less than packing would. `benchmarks/operations.py` counts the operations.
"""

from functools import partial
from typing import Any

from jaxtyping import Bool, Float, Int
from torch import Tensor
from torch.nn import functional as F

from transformer_lib.fast.dropout import fast_dropout
from transformer_lib.fast.fused_layers import FusedLayers
from transformer_lib.fast.kv_cache import Heads
from transformer_lib.model.masks import padding_mask
from transformer_lib.model.transformer import Transformer


def split_projections(
    module: Any, x: Float[Tensor, "batch seq _"], count: int
) -> tuple[Heads, ...]:
    """Views of `count` projections that lie side by side, each split into its heads."""
    return tuple(
        part.transpose(1, 2) for part in x.unflatten(-1, (count, module.n_heads, -1)).unbind(2)
    )


def attend(
    query: Heads, key: Heads, value: Heads, mask: Tensor | None = None, causal: bool = False
) -> Float[Tensor, "batch query d_model"]:
    """torch's fused attention, with the heads merged again."""
    mixed = F.scaled_dot_product_attention(query, key, value, mask, is_causal=causal)
    return mixed.transpose(1, 2).flatten(2)


def self_attend(
    mask: Bool[Tensor, "batch 1 1 key"] | None, module: Any, qkv: Float[Tensor, "batch seq _"]
) -> Float[Tensor, "batch seq d_model"]:
    """The encoder's self-attention; or, with no padding `mask`, the decoder's causal one."""
    query, key, value = split_projections(module, qkv, 3)
    return attend(query, key, value, mask, causal=mask is None)


def padded_logits(
    model: Transformer, source: Int[Tensor, "batch key"], target: Int[Tensor, "batch query"]
) -> Float[Tensor, "batch query vocab"]:
    """`model(source, target)`."""
    layers, mask = FusedLayers(model), padding_mask(source, model.config.pad_id)
    p_drop = model.config.p_drop * model.training
    x = fast_dropout(model.embedding(source), p_drop)
    memory = layers.run(model.encoder, x, partial(self_attend, mask))

    def cross(module: Any, x: Tensor) -> Tensor:
        (query,) = split_projections(module, x, 1)
        key, value = split_projections(module, layers.project(module.key, memory), 2)
        return attend(query, key, value, mask)

    y = fast_dropout(model.embedding(target), p_drop)
    features = layers.run(model.decoder, y, partial(self_attend, None), cross)
    return features @ model.embedding.tokens.weight.T

"""Self-attention through torch's fused kernel, from the weights of a `MultiHeadAttention`."""

from collections.abc import Callable
from typing import Any

import torch
from jaxtyping import Bool, Float
from torch import Tensor
from torch.nn import functional as F

from transformer_lib.fast.kv_cache import Heads, KVCache
from transformer_lib.model.config import Config
from transformer_lib.model.rope import rope_angles


def to_heads(x: Float[Tensor, "batch seq _"], d_head: int) -> Heads:
    """`split_heads`, without the microseconds that einops takes to look up a pattern."""
    return x.unflatten(-1, (-1, d_head)).transpose(1, 2)


def rotation(
    config: Config, start: int, x: Float[Tensor, "batch seq d_model"]
) -> Callable[[Heads], Heads]:
    """RoPE for tokens from position `start` on. Every layer shares its cosines and sines."""
    d_head = config.d_model // config.n_heads
    positions = torch.arange(start, start + x.shape[1], device=x.device)
    angles = rope_angles(positions, d_head, config.rope_base)
    cos = angles.cos().repeat(1, 2).to(x.dtype)
    sin = torch.cat([-angles.sin(), angles.sin()], dim=-1).to(x.dtype)
    return lambda heads: torch.addcmul(heads * cos, heads.roll(d_head // 2, -1), sin)


def self_attention(
    module: Any,
    x: Float[Tensor, "batch query d_model"],
    mask: Bool[Tensor, "..."] | None = None,
    cache: KVCache | None = None,
    rotate: Callable[[Heads], Heads] | None = None,
    causal: bool = False,
) -> Float[Tensor, "batch query d_model"]:
    """softmax(Q K^T / sqrt(d_head)) V for each head, then the output layer.

    With a `cache`, `x` holds only the new tokens, which attend to the cached ones too. `rotate` is
    applied to the queries and the new keys (RoPE). Key and value layers that are narrower than the
    query layer give grouped-query attention.
    """
    d_head = x.shape[-1] // module.n_heads
    query, key, value = (to_heads(f(x), d_head) for f in (module.query, module.key, module.value))
    if rotate is not None:
        query, key = rotate(query), rotate(key)
    if cache is not None:
        key, value = cache.append(key, value)
    grouped = key.shape[1] < query.shape[1]
    mixed = F.scaled_dot_product_attention(
        query, key, value, mask, is_causal=causal, enable_gqa=grouped
    )
    return module.output(mixed.transpose(1, 2).flatten(2))

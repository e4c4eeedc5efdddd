"""Dropout with cheap masks."""

from functools import lru_cache

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F


@lru_cache(maxsize=4)
def _long_mask(count: int, p_drop: float, dtype: torch.dtype) -> Tensor:
    draws = torch.rand(count, generator=torch.Generator().manual_seed(0), device="cpu")
    return (draws >= p_drop).to(dtype) / (1 - p_drop)


def dropout_mask(x: Float[Tensor, "*axes"], p_drop: float) -> Float[Tensor, "*axes"]:
    """A random slice of one long precomputed mask, since a CPU draws random numbers slowly."""
    mask = _long_mask(max(2**20, 2 << x.numel().bit_length()), p_drop, x.dtype)
    start = int(torch.randint(len(mask) - x.numel(), (), device="cpu"))
    return mask[start : start + x.numel()].view(x.shape)


def fast_dropout(x: Tensor, p_drop: float, residual: Tensor | None = None) -> Tensor:
    """`residual + dropout(x)`."""
    if p_drop and x.is_cpu:
        mask = dropout_mask(x, p_drop)
        return x * mask if residual is None else torch.addcmul(residual, x, mask)
    x = F.dropout(x, p_drop)
    return x if residual is None else residual + x

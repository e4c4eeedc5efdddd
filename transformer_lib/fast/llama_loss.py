"""A `Llama`'s next-token loss by fused kernels, for training."""

from typing import Any

from jaxtyping import Float, Int
from torch import Tensor

from transformer_lib.fast.dropout import fast_dropout
from transformer_lib.fast.fused_attention import rotation, self_attention
from transformer_lib.fast.fused_loss import linear_cross_entropy


def llama_loss(
    model: Any, inputs: Int[Tensor, "batch seq"], labels: Int[Tensor, "batch seq"]
) -> Float[Tensor, ""]:
    """The cross-entropy of `model(inputs)` against `labels`."""
    p_drop = model.config.p_drop * model.training
    x = fast_dropout(model.tokens(inputs), p_drop)
    rotate = rotation(model.config, 0, x)
    for layer in model.layers:
        normed = layer.attention_norm(x)
        attended = self_attention(layer.self_attention, normed, rotate=rotate, causal=True)
        x = fast_dropout(attended, p_drop, residual=x)
        x = fast_dropout(layer.feed_forward(layer.feed_forward_norm(x)), p_drop, residual=x)
    table = model.tokens.weight if model.output_table is None else model.output_table
    return linear_cross_entropy(model.norm(x).flatten(0, 1), table, labels.flatten(), 0.0)

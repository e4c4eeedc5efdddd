"""Sequence packing: the Transformer's forward pass on a batch's real tokens, for a CPU."""

from typing import Any

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from transformer_lib.fast.dropout import fast_dropout
from transformer_lib.fast.fused_layers import FusedLayers
from transformer_lib.fast.fused_loss import linear_cross_entropy
from transformer_lib.fast.packed_attention import LengthBuckets, packed_attention
from transformer_lib.model.transformer import Transformer


def _embed(
    model: Transformer, tokens: Int[Tensor, "batch seq"], real: Bool[Tensor, "batch seq"]
) -> tuple[Float[Tensor, "token d_model"], LengthBuckets]:
    """The real tokens' embeddings, packed, and the layout that attention unpacks them into."""
    config, embedding = model.config, model.embedding
    ids, positions = tokens[real], real.nonzero()[:, 1]
    x = torch.add(embedding.positions[positions], embedding.tokens(ids), alpha=config.d_model**0.5)
    return fast_dropout(x, config.p_drop * model.training), LengthBuckets(real, config.n_heads)


def packed_loss(
    model: Transformer,
    source: Int[Tensor, "batch key"],
    decoder_input: Int[Tensor, "batch query"],
    labels: Int[Tensor, "batch query"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    """The label-smoothed cross-entropy of `model(source, decoder_input)`, skipping the padding."""
    layers, real = FusedLayers(model), labels != pad_id
    x, sources = _embed(model, source, source != model.config.pad_id)
    memory = layers.run(model.encoder, x, lambda _, qkv: packed_attention(qkv, sources))
    y, targets = _embed(model, decoder_input, real)

    def cross(module: Any, query: Tensor) -> Tensor:
        return packed_attention(query, targets, layers.project(module.key, memory), sources)

    features = layers.run(
        model.decoder, y, lambda _, qkv: packed_attention(qkv, targets, causal=True), cross
    )
    return linear_cross_entropy(features, model.embedding.tokens.weight, labels[real], smoothing)

"""The output layer and the cross-entropy loss, fused for training on a CPU."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

_CHUNK_ROWS = 256


def linear_cross_entropy(
    features: Tensor, table: Tensor, labels: Tensor, smoothing: float
) -> Tensor:
    """The mean cross-entropy of the logits `features @ table.T`, fused where that is faster."""
    if features.is_cpu and torch.is_grad_enabled() and not torch.is_autocast_enabled("cpu"):
        return FusedLinearCrossEntropy.apply(features, table, labels, smoothing)
    return F.cross_entropy(features @ table.T, labels, label_smoothing=smoothing)


class FusedLinearCrossEntropy(torch.autograd.Function):
    """`cross_entropy(features @ table.T, labels)` and its gradients, a chunk of rows at a time.

    The logits are by far the largest tensor in a step. In chunks they stay in the CPU's cache,
    and their gradient, probabilities minus targets, overwrites them.
    """

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, table: Tensor, labels: Tensor, smoothing: float
    ) -> Tensor:
        # The targets are linear in the table, so their share needs no logits at all.
        target_rows = (1 - smoothing) * table[labels] + smoothing * table.mean(0)
        loss = -(features * target_rows).sum()
        d_features = -target_rows
        d_table = (-smoothing / len(table) * features.sum(0)).repeat(len(table), 1)
        d_table.index_add_(0, labels, features, alpha=smoothing - 1)
        # In base 2, since exp2 is twice as fast as exp on some processors.
        columns = table.T.contiguous() / math.log(2)
        for start in range(0, len(features), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            logits = features[rows] @ columns
            highest = logits.amax(-1, keepdim=True)
            exps = logits.sub_(highest).exp2_()
            total = exps.sum(-1, keepdim=True)
            loss += (highest * math.log(2) + total.log()).sum()
            d_features[rows] += exps @ table / total
            d_table.addmm_(exps.T, features[rows] / total)
        ctx.save_for_backward(d_features, d_table)
        return loss / len(features)

    @staticmethod
    def backward(ctx: Any, d_loss: Tensor) -> tuple[Tensor, Tensor, None, None]:
        d_features, d_table = ctx.saved_tensors
        scale = d_loss / len(d_features)
        return d_features * scale, d_table * scale, None, None

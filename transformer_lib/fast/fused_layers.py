"""A `Transformer`'s layers with fused projections. The caller supplies the attention itself."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from transformer_lib.fast.dropout import fast_dropout
from transformer_lib.model.blocks import FeedForward

#: From an attention module and its projections of the input, to the heads' outputs side by side.
#: Self-attention gets the queries, keys and values side by side, and cross-attention the queries.
Attend = Callable[[Any, Tensor], Tensor]


def _groups(layer: Any) -> list[list[Any]]:
    """The layer's projections. Those that read the same input are together."""
    own, mlp = layer.self_attention, layer.feed_forward
    groups = [[own.query, own.key, own.value], [own.output], [mlp.expand], [mlp.contract]]
    if cross := getattr(layer, "cross_attention", None):
        groups += [[cross.query], [cross.key, cross.value], [cross.output]]
    return groups


def can_fuse_layers(model: Any) -> bool:
    """False if layers are shared, or a part was swapped for another kind, such as an adapter."""
    layers = (*model.encoder.layers, *model.decoder.layers)
    if any(type(layer.feed_forward) is not FeedForward for layer in layers):
        return False
    every = [f for layer in layers for group in _groups(layer) for f in group]
    return len({f for f in every if type(f) is nn.Linear and f.bias is not None}) == len(every)


class FusedLayers:
    """Copies all projections into one tensor, so that autocast converts them in one operation.

    Each group of projections is a slice of that tensor, and so takes one matrix product.
    """

    def __init__(self, model: Any) -> None:
        layers = (*model.encoder.layers, *model.decoder.layers)
        groups = [group for layer in layers for group in _groups(layer)]
        blocks = [[getattr(f, name) for f in g] for g in groups for name in ("weight", "bias")]
        flat = torch.cat([parameter.flatten() for block in blocks for parameter in block])
        device = flat.device.type
        if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
            flat = flat.to(torch.get_autocast_dtype(device))
        slices = flat.split([sum(parameter.numel() for parameter in block) for block in blocks])
        self.weights = {
            group[0]: (weight.view(len(bias), -1), bias)
            for group, weight, bias in zip(groups, slices[::2], slices[1::2], strict=True)
        }

    def project(self, first: nn.Linear, x: Tensor) -> Tensor:
        """The outputs of `first` and of the rest of its group, side by side."""
        return F.linear(x, *self.weights[first])

    def run(self, stack: Any, x: Tensor, own: Attend, cross: Attend | None = None) -> Tensor:
        """`stack(x, ...)`. Only the decoder has `cross`."""
        for layer in stack.layers:
            x = _residual(layer.self_attention_block, x, self._attention(layer.self_attention, own))
            if cross:
                sublayer = self._attention(layer.cross_attention, cross)
                x = _residual(layer.cross_attention_block, x, sublayer)
            x = _residual(layer.feed_forward_block, x, partial(self._mlp, layer.feed_forward))
        return stack.norm(x)

    def _attention(self, module: Any, attend: Attend) -> Callable[[Tensor], Tensor]:
        return lambda x: self.project(module.output, attend(module, self.project(module.query, x)))

    def _mlp(self, mlp: Any, x: Tensor) -> Tensor:
        # In place, and on rows: autograd would copy a view that is changed in place.
        activation = torch.relu_ if mlp.activation is torch.relu else mlp.activation
        hidden = activation(self.project(mlp.expand, x.flatten(0, -2)))
        return self.project(mlp.contract, hidden).view(x.shape)


def _residual(block: Any, x: Tensor, sublayer: Callable[[Tensor], Tensor]) -> Tensor:
    change = sublayer(block.norm(x) if block.pre_norm else x)
    x = fast_dropout(change, block.p_drop * block.training, residual=x)
    return x if block.pre_norm else block.norm(x)

"""A Llama's decoding step for one token of one sequence, on a CPU: the step that `chat` repeats.

The step reads every weight once. That empties the processor's caches, so each small operation
between two products is slow as well. This has far fewer of them than `CachedLlama`.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from transformer_lib.fast import hooked_modules
from transformer_lib.fast.fused_attention import rotation
from transformer_lib.fast.int8 import Int8Linear, Int8Llama
from transformer_lib.fast.kv_cache import KVCache

Kernel = Callable[[Tensor], Tensor]


def can_step(model: Any) -> bool:
    """`LlamaStep` reads weights and calls no layer, so it would skip a hook or a LoRA adapter."""
    plain = all(
        layer.has_kernel if type(layer) is Int8Linear else type(layer) is nn.Linear
        for block in model.layers
        for layer in (*block.self_attention.children(), *block.feed_forward.children())
    )
    return plain and not hooked_modules(model) and model.norm.weight.is_cpu


class LlamaStep:
    """Holds views of the model's weights, and no copy."""

    def __init__(self, model: Any) -> None:
        self.model, self.layers = model, []
        for layer in model.layers:
            attention, mlp = layer.self_attention, layer.feed_forward
            norms = _norm(layer.attention_norm), _norm(layer.feed_forward_norm)
            qkv = _products(attention.query, attention.key, attention.value)
            rest = _products(attention.output), _products(mlp.gate, mlp.up), _products(mlp.down)
            self.layers.append((*norms, qkv, *rest))
        if isinstance(model, Int8Llama):
            self.predict: Kernel = model.head
        else:
            table = model.tokens.weight if model.output_table is None else model.output_table
            self.predict = _in_parallel(table)

    def __call__(self, token: Int[Tensor, "1 1"], caches: list[KVCache]) -> Float[Tensor, "1 _"]:
        """The logits after `token`, whose keys and values join the caches."""
        config, x = self.model.config, self.model.tokens(token)
        n_heads, kv_heads = config.n_heads, config.kv_heads
        d_head, rotate, x = config.d_model // n_heads, rotation(config, caches[0].length, x), x[0]
        for kernels, cache in zip(self.layers, caches, strict=True):
            attention_norm, mlp_norm, qkv, output, gate_and_up, down = kernels
            heads = qkv(attention_norm(x)).view(1, -1, 1, d_head)
            query, key, _ = rotate(heads).split((n_heads, kv_heads, kv_heads), 1)
            keys, values = cache.append(key, heads[:, -kv_heads:])
            # The query heads that share a KV head act as its queries, so no key is repeated.
            query = query.view(1, kv_heads, -1, d_head)
            x = x + output(F.scaled_dot_product_attention(query, keys, values).reshape(1, -1))
            gate, up = gate_and_up(mlp_norm(x)).chunk(2, -1)
            x = x + down(F.silu(gate) * up)
        return self.predict(self.model.norm(x))


def _norm(norm: Any) -> Kernel:
    return partial(F.rms_norm, normalized_shape=norm.weight.shape, weight=norm.weight, eps=norm.eps)


def _products(*layers: Any) -> Kernel:
    """The outputs of linear layers for one row, side by side."""
    if isinstance(layers[0], Int8Linear):
        matrices = [(layer.values, layer.scales) for layer in layers]

        def int8(x: Tensor) -> Tensor:
            x = x.bfloat16()
            return _joined([torch._weight_int8pack_mm(x, *pair) for pair in matrices]).float()

        return int8
    return _in_parallel(*(layer.weight for layer in layers))


def _in_parallel(*weights: Tensor) -> Kernel:
    """x @ weight.T uses one thread on some processors. Here each thread takes a slice of x."""
    threads = math.gcd(torch.get_num_threads(), weights[0].shape[1])
    slices = [weight.detach().T.unflatten(0, (threads, -1)) for weight in weights]

    def product(x: Tensor) -> Tensor:
        x = x.view(threads, 1, -1)
        return _joined([torch.bmm(x, matrix) for matrix in slices]).sum(0)

    return product


def _joined(outputs: list[Tensor]) -> Tensor:
    return torch.cat(outputs, -1) if len(outputs) > 1 else outputs[0]

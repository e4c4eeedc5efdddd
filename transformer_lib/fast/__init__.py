"""Optional reading: faster ways to compute what `model` computes, from the same weights.

A Transformer's `fused_layers` serve `packed_model` (training on a CPU, with `packed_attention`),
`padded_model` (training on a GPU) and `cached_decoder`. A language model has `llama_loss`,
`cached_lm`, `llama_step` and `int8`. The other modules serve both.
Tests hold each equal to `model`.
"""

from torch import nn

from transformer_lib.fast.fused_layers import can_fuse_layers
from transformer_lib.fast.int8 import Int8Llama
from transformer_lib.model.gpt import GPT
from transformer_lib.model.llama import Llama
from transformer_lib.model.transformer import Transformer

_OUR_MODULES = ("transformer_lib.model.", "transformer_lib.fast.", "torch.nn.")


def has_fast_path(model: nn.Module) -> bool:
    """Whether the fast path would bypass nothing, such as a student's code or a forward hook."""
    if not all(type(module).__module__.startswith(_OUR_MODULES) for module in model.modules()):
        return False
    if type(model) is Transformer:
        return not hooked_modules(model) and can_fuse_layers(model)
    # These paths call leaf modules, such as `nn.Linear`, but not all of those above them.
    leaves_only = not any(list(module.children()) for module in hooked_modules(model))
    return type(model) in (GPT, Llama, Int8Llama) and leaves_only


def hooked_modules(model: nn.Module) -> list[nn.Module]:
    """Those with a forward hook or pre-hook."""
    return [m for m in model.modules() if m._forward_hooks or m._forward_pre_hooks]

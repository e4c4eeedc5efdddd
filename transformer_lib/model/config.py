"""The sizes and options of a model."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from transformer_lib.errors import CourseError

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "gelu": F.gelu,
    "gelu_tanh": partial(F.gelu, approximate="tanh"),
}
_SIZES = ("vocab", "d_model", "n_heads", "d_ff", "encoder_layers", "decoder_layers", "max_length")


@dataclass(frozen=True)
class Config:
    """A model's hyperparameters. The defaults are the paper's base model.

    Attributes:
        vocab: The number of token ids, such as `tokenizer.size`. Both languages share them.
        d_model: The width of each token's vector. It must be a multiple of `n_heads`.
        n_heads: The number of attention heads, each `d_model / n_heads` wide.
        d_ff: The width of the feed-forward network's hidden layer.
        encoder_layers: The depth of the encoder, and of `BERT` and `ViT`.
        decoder_layers: The depth of the decoder, and of `GPT` and `Llama`.
        p_drop: The dropout probability, for the embeddings and each sublayer's output.
        activation: The feed-forward network's: "relu", "gelu" or "gelu_tanh" (GPT-2's).
        eps: What layer normalisation adds to the variance.
        pre_norm: Normalise each sublayer's input, and not the residual sum as the paper does.
        max_length: The most tokens in a sequence.
        pad_id: The id of the padding token, which attention ignores.
        n_kv_heads: `Llama`'s number of key and value heads. It must divide `n_heads`; with None,
            the two are equal.
        rope_base: The base of `Llama`'s RoPE frequencies. A larger one suits a longer context.
    """

    vocab: int = 37_000
    d_model: int = 512
    n_heads: int = 8
    d_ff: int = 2048
    encoder_layers: int = 6
    decoder_layers: int = 6
    p_drop: float = 0.1
    activation: str = "relu"
    eps: float = 1e-5
    pre_norm: bool = False
    max_length: int = 256
    pad_id: int = 0
    n_kv_heads: int | None = None
    rope_base: float = 10000.0

    def __post_init__(self) -> None:
        for name in _SIZES:
            size = getattr(self, name)
            if not isinstance(size, int) or size < 1:
                raise CourseError(f"{name} must be a whole number of at least 1, not {size!r}.")
        if self.d_model % self.n_heads:
            raise CourseError(
                f"d_model ({self.d_model}) must be a multiple of n_heads ({self.n_heads})."
            )
        if not isinstance(self.kv_heads, int) or self.kv_heads < 1 or self.n_heads % self.kv_heads:
            raise CourseError(
                f"n_kv_heads ({self.n_kv_heads!r}) must be a divisor of n_heads ({self.n_heads})."
            )
        if not self.rope_base > 0:
            raise CourseError(f"rope_base must be above 0, not {self.rope_base}.")
        if not 0 <= self.p_drop < 1:
            raise CourseError(f"p_drop must be at least 0 and below 1, not {self.p_drop}.")
        if self.activation not in ACTIVATIONS:
            raise CourseError(
                f"activation must be one of {', '.join(ACTIVATIONS)}, not {self.activation!r}."
            )

    @property
    def kv_heads(self) -> int:
        """The number of key and value heads: `n_kv_heads` if it is set, and otherwise `n_heads`."""
        return self.n_heads if self.n_kv_heads is None else self.n_kv_heads

    @property
    def activation_fn(self) -> Callable[[Tensor], Tensor]:
        """The function that `activation` names."""
        return ACTIVATIONS[self.activation]

    @staticmethod
    def preset(name: str, **changes: Any) -> "Config":
        """A named model, with any fields changed: `Config.preset("toy", vocab=600)`."""
        if name not in PRESETS:
            raise CourseError(f"There is no preset {name!r}. Choose from {', '.join(PRESETS)}.")
        return replace(PRESETS[name], **changes)


PRESETS = {
    "base": Config(),
    # Both of these see too little of their data twice to need dropout.
    "toy": Config(d_model=64, n_heads=4, d_ff=128, encoder_layers=2, decoder_layers=2, p_drop=0.0),
    "small": Config(
        d_model=128,
        n_heads=4,
        d_ff=384,
        encoder_layers=3,
        decoder_layers=1,
        p_drop=0.0,
        pre_norm=True,
    ),
    "medium": Config(
        d_model=128, n_heads=4, d_ff=384, encoder_layers=4, decoder_layers=3, pre_norm=True
    ),
    "wide": Config(
        d_model=160, n_heads=4, d_ff=384, encoder_layers=4, decoder_layers=3, pre_norm=True
    ),
    "large": Config(
        d_model=256, n_heads=4, d_ff=1024, encoder_layers=6, decoder_layers=3, pre_norm=True
    ),
    # Transformer-Tiny (Wu et al., 2021), which is tiny beside "base" but larger than "small".
    "tiny": Config(
        d_model=128, n_heads=4, d_ff=256, encoder_layers=4, decoder_layers=4, p_drop=0.3
    ),
}

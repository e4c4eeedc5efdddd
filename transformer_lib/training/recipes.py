"""What the `train` command builds, for a corpus, a budget and a device."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from transformer_lib.data import toy
from transformer_lib.data.corpora import Corpus
from transformer_lib.data.tokenizer import Tokenizer
from transformer_lib.decoding.translator import Translator
from transformer_lib.model.config import Config
from transformer_lib.model.gpt import GPT
from transformer_lib.model.llama import Llama
from transformer_lib.model.transformer import Transformer, initialise
from transformer_lib.training.optimizer import Muon, can_fuse

ARCHITECTURES = {"transformer": Transformer, "gpt": GPT, "llama": Llama}
#: The share of a device's matrix-multiply peak that training reaches.
_EFFICIENCY = 0.6
#: Python cannot hand a GPU more steps than about this in a second, however small they are.
_MAX_STEPS_PER_SECOND = 25
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Recipe:
    """A run stores its recipe, so that it resumes the same whatever these defaults become."""

    preset: str
    vocab: int
    batch_tokens: int
    p_drop: float = 0.0
    matrix_rate: float = 0.01
    matrix_decay: float = 0.05
    decay: float = 0.0
    #: With these two, the optimiser is Adam on the paper's schedule. Otherwise it is Muon.
    adam_rate: float | None = None
    warmup: int = 0
    averaged: int = 0
    steps: int | None = None
    architecture: str = "transformer"
    #: Fields of `Config` that differ from the preset's.
    sizes: dict[str, Any] = field(default_factory=dict)

    def config(self, vocab: int) -> Config:
        return Config.preset(self.preset, vocab=vocab, p_drop=self.p_drop, **self.sizes)

    def model(self, vocab: int, seed: int) -> nn.Module:
        """An untrained model."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            return initialise(ARCHITECTURES[self.architecture](self.config(vocab)))

    def translator(self, corpus: Corpus, seed: int) -> Translator:
        """An untrained model and its tokenizer."""
        if self.preset == "toy" and corpus.name == "toy":
            tokenizer = Tokenizer.words(toy.vocabulary())
        else:
            tokenizer = Tokenizer.bpe((text for pair in corpus.train for text in pair), self.vocab)
        return Translator(self.model(tokenizer.size, seed), tokenizer)

    def optimizer(self, model: nn.Module) -> torch.optim.Optimizer:
        if self.adam_rate is None:
            return Muon(model, self.matrix_rate, matrix_decay=self.matrix_decay, decay=self.decay)
        return torch.optim.Adam(model.parameters(), betas=(0.9, 0.98), fused=can_fuse(model))

    def rate(self) -> Callable[[int], float] | None:
        """None leaves the schedule to `train`."""
        if (peak := self.adam_rate) is None:
            return None
        return lambda step: peak * min(step / self.warmup, (self.warmup / step) ** 0.5)


RECIPES = {
    # The toy task gains more from many steps than from large ones.
    "toy": Recipe("toy", 1000, 600),
    "small": Recipe("small", 4000, 1200),
    "medium": Recipe("medium", 6000, 2400),
    "wide": Recipe("wide", 6000, 2400),
    "large": Recipe("large", 8000, 6000),
    # Transformer-Tiny of Wu et al. (2021), "Good for Misconceived Reasons".
    "tiny": Recipe(
        "tiny", 10_000, 8000, p_drop=0.3, adam_rate=0.005, warmup=2000, averaged=10, steps=8000
    ),
}
#: A recipe is chosen if the budget pays for this many steps, and the corpus has this many tokens.
_MINIMUMS = {
    "large": (6000, 1_500_000),
    "wide": (5000, 300_000),
    "medium": (2500, 200_000),
    "small": (0, 0),
}
#: From this many passes over the corpus: dropout, and the weight decay of matrices and the rest.
_REGULARISATION = {
    32: (0.2, 0.25, 0.05),
    16: (0.2, 0.1, 0.05),
    6: (0.1, 0.05, 0.0),
    0: (0.0, 0.05, 0.0),
}


def flops_per_token(config: Config, architecture: str = "transformer") -> int:
    """The matrix products of training on one target token and one source token."""
    attention, feed_forward = 4 * config.d_model**2, 2 * config.d_model * config.d_ff
    encoder = config.encoder_layers * (attention + feed_forward)
    decoder = config.decoder_layers * (2 * attention + feed_forward)
    if architecture != "transformer":  # No encoder and no cross-attention; SwiGLU has a gate.
        encoder, decoder = 0, config.decoder_layers * (attention + 3 * feed_forward // 2)
    # A multiplication and an addition for each weight: once forwards, and twice backwards.
    return 6 * (encoder + decoder + config.vocab * config.d_model)


def expected_steps(recipe: Recipe, minutes: float, peak_flops: float) -> float:
    """A rough guess at how many steps fit into the budget."""
    flops = recipe.batch_tokens * flops_per_token(recipe.config(recipe.vocab), recipe.architecture)
    return 60 * minutes * min(_MAX_STEPS_PER_SECOND, _EFFICIENCY * peak_flops / flops)


def choose(
    corpus: Corpus, steps: int | None, minutes: float, peak_flops: float, name: str | None = None
) -> Recipe:
    """The largest model that the budget and the corpus are enough for, unless `name` says which.

    A number of `steps` gets the same recipe on every machine, so that its result can be repeated.
    """
    tokens = max(1, sum(len(target) for _, target in corpus.train) / _CHARACTERS_PER_TOKEN)
    if name is None and corpus.name == "toy":
        name = "toy"
    elif name is None:
        name = next(
            name
            for name, (least_steps, least_tokens) in _MINIMUMS.items()
            if tokens >= least_tokens
            and (0 if steps else expected_steps(RECIPES[name], minutes, peak_flops)) >= least_steps
        )
    recipe = RECIPES[name]
    if recipe.adam_rate or name == corpus.name == "toy":
        return recipe
    passes = (steps or expected_steps(recipe, minutes, peak_flops)) * recipe.batch_tokens / tokens
    # Regularisation pays only when the model could otherwise memorise the pairs.
    p_drop, matrix_decay, decay = next(v for least, v in _REGULARISATION.items() if passes >= least)
    return replace(recipe, p_drop=p_drop, matrix_decay=matrix_decay, decay=decay)


def of_run(settings: dict, tokenizer: Tokenizer) -> Recipe:
    """The recipe of a stored translator. One that names none had the plain `toy` or `small`."""
    if settings.get("recipe"):
        return Recipe(**settings["recipe"])
    return RECIPES["toy" if tokenizer.whole_words else "small"]

"""What tutorials do, which the training benchmarks are measured against."""

import math
import random
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from transformer_lib.data.tokenizer import BOS, EOS, PAD, Tokenizer, pad
from transformer_lib.model.config import Config
from transformer_lib.model.positions import InputEmbedding

SIZES = Config(
    vocab=4000,
    d_model=128,
    n_heads=4,
    d_ff=512,
    encoder_layers=3,
    decoder_layers=3,
    p_drop=0.1,
    pre_norm=True,
)
PAIRS_IN_A_BATCH = 64

Batch = tuple[Tensor, Tensor]


class Tutorial(nn.Module):
    """`torch.nn.Transformer` with tied embeddings, and the two methods that our decoders need."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.embedding = InputEmbedding(config.vocab, config.d_model)
        nn.init.normal_(self.embedding.tokens.weight, std=1 / math.sqrt(config.d_model))
        self.dropout = nn.Dropout(config.p_drop)
        self.core = nn.Transformer(
            config.d_model,
            config.n_heads,
            config.encoder_layers,
            config.decoder_layers,
            config.d_ff,
            config.p_drop,
            batch_first=True,
            norm_first=config.pre_norm,
        )

    def encode(self, source: Tensor) -> Tensor:
        x = self.dropout(self.embedding(source))
        return self.core.encoder(x, src_key_padding_mask=source == PAD)

    def decode(self, target: Tensor, memory: Tensor, source: Tensor) -> Tensor:
        x = self.core.decoder(
            self.dropout(self.embedding(target)),
            memory,
            tgt_mask=self.core.generate_square_subsequent_mask(target.shape[1], target.device),
            memory_key_padding_mask=source == PAD,
            tgt_is_causal=True,
        )
        return x @ self.embedding.tokens.weight.T


class Trainer:
    """Adam at 5e-4, and label smoothing of 0.1."""

    def __init__(self, config: Config, device: torch.device) -> None:
        torch.manual_seed(0)
        self.model, self.device = Tutorial(config).to(device), device
        self.optimizer = torch.optim.Adam(self.model.parameters(), 5e-4, betas=(0.9, 0.98))

    def step(self, source: Tensor, target: Tensor) -> None:
        source, target = source.to(self.device), target.to(self.device)
        logits = self.model.decode(target[:, :-1], self.model.encode(source), source)
        loss = F.cross_entropy(
            logits.flatten(0, 1), target[:, 1:].flatten(), ignore_index=PAD, label_smoothing=0.1
        )
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()


def shuffled_batches(tokenizer: Tokenizer, pairs: Sequence[tuple[str, str]]) -> Iterator[Batch]:
    """The text is tokenised by this call, before any clock starts."""
    sources, targets = (tokenizer.encode_all(side) for side in zip(*pairs, strict=True))
    rows = [([*s, EOS], [BOS, *t, EOS]) for s, t in zip(sources, targets, strict=True)]

    def passes() -> Iterator[Batch]:
        order = random.Random(0)
        while True:
            order.shuffle(rows)
            for start in range(0, len(rows), PAIRS_IN_A_BATCH):
                source, target = zip(*rows[start : start + PAIRS_IN_A_BATCH], strict=True)
                yield pad(source), pad(target)

    return passes()

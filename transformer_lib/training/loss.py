"""The training losses: teacher forcing for translation, and next-token prediction for text."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple, cast

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from transformer_lib.data.tokenizer import PAD
from transformer_lib.device import device_of, to_device
from transformer_lib.fast import has_fast_path
from transformer_lib.fast.llama_loss import llama_loss
from transformer_lib.fast.packed_model import packed_loss
from transformer_lib.fast.padded_model import padded_logits
from transformer_lib.inspection import evaluating
from transformer_lib.model.llama import Llama
from transformer_lib.model.transformer import Transformer


def shift_targets(
    tokens: Int[Tensor, "batch seq"],
) -> tuple[Int[Tensor, "batch seq-1"], Int[Tensor, "batch seq-1"]]:
    """The decoder's input and its labels: at each position, the label is the next token."""
    return tokens[:, :-1], tokens[:, 1:]


def smoothed_cross_entropy(
    logits: Float[Tensor, "batch seq vocab"],
    labels: Int[Tensor, "batch seq"],
    pad_id: int,
    smoothing: float,
) -> Float[Tensor, ""]:
    """The mean over real tokens, with `smoothing` of each label spread over the vocabulary.

    With log_p = log_softmax(logits), each token whose label is not `pad_id` contributes
    -(1 - smoothing) * log_p[label] - smoothing * mean(log_p).
    """
    return F.cross_entropy(
        logits.flatten(0, 1), labels.flatten(), ignore_index=pad_id, label_smoothing=smoothing
    )


def packs_batches(model: nn.Module) -> bool:
    """Whether `batch_loss` leaves out the padding, as it does in float32 on a CPU."""
    on_cpu = device_of(model).type == "cpu" and not torch.is_autocast_enabled("cpu")
    return on_cpu and has_fast_path(model)


def batch_loss(
    model: nn.Module,
    source: Int[Tensor, "batch _"],
    target: Int[Tensor, "batch _"],
    smoothing: float,
) -> Float[Tensor, ""]:
    """The loss of a batch that is still on the CPU, on the fast path if the model has one."""
    device = device_of(model)
    decoder_input, labels = shift_targets(target)
    ours = cast(Transformer, model)
    if packs_batches(model):
        return packed_loss(ours, source, decoder_input, labels, PAD, smoothing)
    source, decoder_input, labels = (to_device(x, device) for x in (source, decoder_input, labels))
    forward = partial(padded_logits, ours) if has_fast_path(model) else model
    return smoothed_cross_entropy(forward(source, decoder_input), labels, PAD, smoothing)


def count_labels(target: Tensor) -> int:
    """How many tokens a batch of pairs asks the model to predict."""
    return int((target[:, 1:] != PAD).sum())


def next_token_loss(
    model: nn.Module, inputs: Int[Tensor, "batch seq"], labels: Int[Tensor, "batch seq"]
) -> Float[Tensor, ""]:
    """`batch_loss` for a decoder-only model. Running text has no padding."""
    inputs, labels = (to_device(x, device_of(model)) for x in (inputs, labels))
    if isinstance(model, Llama) and has_fast_path(model):
        return llama_loss(model, inputs, labels)
    return F.cross_entropy(model(inputs).flatten(0, 1), labels.flatten())


class Objective(NamedTuple):
    """A batch's mean loss, and the number of labels in its second tensor."""

    loss: Callable[[nn.Module, Tensor, Tensor], Tensor]
    count: Callable[[Tensor], int]


SMOOTHING = 0.1
TRANSLATION = Objective(
    lambda model, source, target: batch_loss(model, source, target, SMOOTHING * model.training),
    count_labels,
)
NEXT_TOKEN = Objective(next_token_loss, Tensor.numel)


def mean_loss(
    model: nn.Module, objective: Objective, batches: Iterable[tuple[Tensor, Tensor]]
) -> float:
    """Cross-entropy per token, with no smoothing and no dropout."""
    total = tokens = 0.0
    with evaluating(model):
        for inputs, targets in batches:
            count = objective.count(targets)
            total += objective.loss(model, inputs, targets).item() * count
            tokens += count
    return total / tokens

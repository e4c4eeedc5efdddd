import itertools

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.tiny import random_model, sentences
from transformer_lib.data.tokenizer import BOS, EOS, PAD, UNK, pad
from transformer_lib.decoding import simple_beam
from transformer_lib.decoding.search import beam_search, greedy, masked_topk
from transformer_lib.fast.cached_decoder import CachedDecoder
from transformer_lib.inspection import heads_off
from transformer_lib.training.checkpoint import load_translator

seeds = st.integers(0, 1000)


def ending_model(seed, **changes):
    """A random model whose sentences end after various numbers of steps."""
    model = random_model(seed, vocab=7, decoder_layers=1, **changes)
    model.embedding.positions *= 4
    return model


@torch.no_grad()
def exhaustive(model, source, max_length, penalty):
    words = range(4, model.config.vocab)
    rows = [(*row, EOS) for n in range(max_length) for row in itertools.product(words, repeat=n)]
    rows += itertools.product(words, repeat=max_length)
    target = pad([(BOS, *row) for row in rows])
    log_probs = model(source.expand(len(rows), -1), target[:, :-1]).log_softmax(-1)
    real = target[:, 1:] != 0
    totals = (log_probs.gather(-1, target[:, 1:, None])[..., 0] * real).sum(1)
    return [token for token in rows[(totals / real.sum(1) ** penalty).argmax()] if token != EOS]


@given(seeds, st.sampled_from([0.0, 0.6, 1.0, 2.0]))
def test_a_wide_beam_equals_exhaustive_search(seed, penalty):
    model, source = ending_model(seed), sentences([3, 1], vocab=7)
    found = beam_search(model, source, 121, penalty, max_length=4)
    assert found == [exhaustive(model, row[None], 4, penalty) for row in source]


@settings(max_examples=15)
@given(seeds)
def test_a_beam_of_one_is_greedy_and_greedy_takes_the_likeliest(seed):
    model, source = ending_model(seed), sentences([4, 0, 2], vocab=7)
    rows = greedy(model, source, max_length=6)
    assert rows == beam_search(model, source, 1, max_length=6)
    for words, row in zip(source, rows, strict=True):
        logits = model(words[None], torch.tensor([[BOS, *row]]))[0]
        allowed = torch.tensor([EOS, 4, 5, 6])
        assert allowed[logits[:, allowed].argmax(-1)].tolist()[:6] == [*row, EOS][:6]


@settings(max_examples=8)
@given(seeds, st.booleans())
@pytest.mark.parametrize("width", [None, 3])
def test_neither_the_cache_nor_the_batch_changes_a_result(width, seed, pre_norm):
    def search(source, **options):
        if width is None:
            return greedy(model, source, **options)
        return beam_search(model, source, width, **options)

    model, source = ending_model(seed, pre_norm=pre_norm), sentences([3, 0, 1], vocab=7)
    rows = search(source)
    assert rows == search(source, cache=False)
    assert rows == [search(row[row != 0][None])[0] for row in source]


def test_a_model_that_never_ends_is_stopped_at_its_max_length():
    model = random_model(max_length=5, p_drop=0.5).train()
    model.decoder.layers[-1].feed_forward_block.norm.bias.data.fill_(10.0)
    model.embedding.tokens.weight.data[EOS] = -10.0
    source = sentences([3])
    assert [len(greedy(model, source)[0]), len(beam_search(model, source, 2)[0])] == [5, 5]
    assert model.training


@settings(max_examples=12)
@given(seeds, st.sampled_from([2, 5, 9]), st.sampled_from([-0.5, 0.0, 1.0, 2.0]))
@torch.no_grad()
def test_leaving_decided_sentences_early_changes_no_winner(seed, width, penalty):
    """The lesson's search follows every beam to its end."""
    model, source = ending_model(seed), sentences([3, 0, 1], vocab=7)
    for row, found in zip(source, beam_search(model, source, width, penalty, 7), strict=True):
        asking = simple_beam.next_log_probs_fn(model, row.tolist())
        (tokens, _), *_ = simple_beam.beam_search(asking, EOS, 7, width, penalty)
        assert found == [token for token in tokens if token != EOS]


@given(
    seeds,
    st.integers(1, 12),
    st.sampled_from([15, 32, 63, 160, 415, 4000]),
    st.sampled_from([torch.float32, torch.float64]),
)
def test_likeliest_is_topk_of_what_may_be_written(seed, count, vocab, dtype):
    generator = torch.Generator().manual_seed(seed)
    scores = torch.stack([torch.randperm(vocab, generator=generator) for _ in range(3)]).to(dtype)
    expected = scores.index_fill(1, torch.tensor([PAD, BOS, UNK]), -torch.inf).topk(count)
    assert all(map(torch.equal, masked_topk(scores, count), expected))


def test_many_long_sentences_are_encoded_in_lots_to_the_same_effect():
    model = ending_model(1).double()
    source = sentences([90, 2, 50, 0] * 3 + [7, 1] * 7, vocab=7)
    with torch.no_grad():
        start = torch.full((len(source), 1), BOS)
        assert_close(CachedDecoder(model, source).next_logits(start), model(source, start)[:, 0])
    assert greedy(model, source, 5) == greedy(model, source, 5, cache=False)


@pytest.mark.parametrize("dtype", [torch.bfloat16, None])
def test_half_precision_decodes_and_a_silenced_head_stays_silent(dtype):
    translator = load_translator("toy")
    model, source = translator.model.to(dtype), translator.tokenizer.source(["I like plants."])
    with torch.autocast("cpu", enabled=dtype is None):
        whole = greedy(model, source)
        assert translator.tokenizer.decode(whole[0]) == "Ich mag Pflanzen."
        assert beam_search(model, source, 2) == whole
        with heads_off(model, [("cross", layer, head) for layer in (0, 1) for head in range(4)]):
            assert greedy(model, source) != whole


def test_an_empty_batch_has_no_translations():
    model, source = random_model(), sentences([3])[:0]
    assert greedy(model, source) == beam_search(model, source, 2) == []

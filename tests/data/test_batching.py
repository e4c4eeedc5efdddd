import random
from collections import Counter
from itertools import islice

import torch
from hypothesis import given
from hypothesis import strategies as st

from transformer_lib.data.batching import Batches
from transformer_lib.data.tokenizer import PAD, Tokenizer

TOKENIZER = Tokenizer.words(["a b"])
sizes = st.lists(st.tuples(st.integers(1, 12), st.integers(1, 12)), min_size=1, max_size=40)


def pairs_of(lengths):
    return [(" ".join("a" * left), " ".join("b" * right)) for left, right in lengths]


@given(sizes, st.integers(1, 80), st.integers(1, 5))
def test_a_pass_has_every_pair_once(lengths, tokens, pool):
    pairs, seen = pairs_of(lengths), []
    stream = Batches(TOKENIZER, pairs, tokens).forever(0, pool)
    while len(seen) < len(pairs):
        seen += zip(*(map(TOKENIZER.decode, side) for side in next(stream)), strict=True)
    assert Counter(seen) == Counter(pairs)


@given(sizes, st.integers(0, 30))
def test_skipping_lands_on_the_same_batch(lengths, skip):
    batches = Batches(TOKENIZER, pairs_of(lengths), 20)
    expected = next(islice(batches.forever(7, 3), skip, None))
    assert all(map(torch.equal, next(batches.forever(7, 3, skip)), expected))


def test_over_long_pairs_are_counted_and_left_out():
    batches = Batches(TOKENIZER, pairs_of([(3, 3), (4, 1), (1, 4)]), 100, max_tokens=3)
    assert batches.too_long == 2
    assert [source.shape for source, _ in batches.once()] == [(1, 4)]


def test_a_large_pool_leaves_little_padding_on_either_side():
    draw = random.Random(0).randint
    lengths = [(n, n + draw(-3, 3)) for n in (draw(4, 15) for _ in range(3000))]
    batches = list(islice(Batches(TOKENIZER, pairs_of(lengths), 400).forever(0, 100), 80))
    for side in zip(*batches, strict=True):
        assert torch.cat([rows.flatten() == PAD for rows in side]).float().mean() < 0.06

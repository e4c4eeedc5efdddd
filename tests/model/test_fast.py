import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from tests.tiny import Plain, random_model, sentences
from transformer_lib.decoding.search import greedy
from transformer_lib.fast import dropout, has_fast_path
from transformer_lib.fast.cached_decoder import CachedDecoder
from transformer_lib.fast.fused_attention import self_attention
from transformer_lib.fast.kv_cache import KVCache
from transformer_lib.model import blocks, transformer
from transformer_lib.model.attention import (
    MultiHeadAttention,
    masked_attention,
    merge_heads,
    split_heads,
)
from transformer_lib.model.lora import LoRALinear
from transformer_lib.model.masks import causal_mask
from transformer_lib.training import loss
from transformer_lib.training.loss import batch_loss


@pytest.mark.parametrize("pre_norm", [False, True])
@torch.no_grad()
def test_cached_logits_equal_uncached_while_rows_come_and_go(pre_norm):
    model = random_model(pre_norm=pre_norm).double()
    source, target = sentences([5, 1, 3]), sentences([6, 6, 6], start=True)
    decoder = CachedDecoder(model, source)
    for length in range(1, 8):
        assert_close(decoder.next_logits(target[:, :length]), model(source, target)[:, length - 1])
        rows = torch.randint(len(source), (4,))
        decoder.select(rows)
        source, target = source[rows], target[rows]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 120)), min_size=1, max_size=6),
    st.booleans(),
    st.sampled_from([0.0, 0.1, 1.0]),
)
def test_packed_loss_and_gradients_equal_the_plain_ones(sizes, pre_norm, smoothing):
    packed = random_model(pre_norm=pre_norm, decoder_layers=1).double()
    plain = Plain(packed.config).double()
    plain.load_state_dict(packed.state_dict())
    source, target = sentences([s for s, _ in sizes]), sentences([t for _, t in sizes], start=True)
    losses = [batch_loss(model, source, target, smoothing) for model in (packed, plain)]
    assert_close(*losses)
    (3 * sum(losses)).backward()
    assert_close([p.grad for p in packed.parameters()], [p.grad for p in plain.parameters()])
    with torch.no_grad():
        assert_close(batch_loss(packed, source, target, smoothing), losses[1])


def test_one_foreign_part_turns_the_fast_path_off():
    class Theirs(MultiHeadAttention):
        pass

    model = random_model()
    assert has_fast_path(model) and not has_fast_path(Plain(model.config))
    model.decoder.layers[2].cross_attention = Theirs(12, 3)
    assert not has_fast_path(model)


@pytest.mark.parametrize("on_gpu", [False, True])
@pytest.mark.parametrize("pre_norm", [False, True])
def test_with_the_same_masks_packed_dropout_equals_the_plain_one(monkeypatch, pre_norm, on_gpu):
    def masks():
        """Each call drops other features, the same for every token, wherever it is packed."""
        random = torch.Generator().manual_seed(0)
        return lambda x, p: (torch.rand(x.shape[-1], generator=random) > p).to(x) / (1 - p)

    if on_gpu:
        monkeypatch.setattr(loss, "packs_batches", lambda _: False)
    packed = random_model(pre_norm=pre_norm, p_drop=0.3).double().train()
    plain = Plain(packed.config).double()
    plain.load_state_dict(packed.state_dict())
    monkeypatch.setattr(dropout, "dropout_mask", masks())
    mask = masks()
    for module in (blocks, transformer):
        monkeypatch.setattr(module, "dropout", lambda x, p, training: x * mask(x, p))
    source, target = sentences([5, 0, 3, 9]), sentences([2, 6, 0, 4], start=True)
    losses = [batch_loss(model, source, target, 0.1) for model in (packed, plain)]
    assert_close(*losses)
    sum(losses).backward()
    assert_close([p.grad for p in packed.parameters()], [p.grad for p in plain.parameters()])


@pytest.mark.parametrize("p_drop", [0.1, 0.3])
def test_cheap_masks_drop_the_right_share_independently_and_follow_the_seed(p_drop):
    x = torch.ones(500, 128)
    torch.manual_seed(0)
    masks = torch.stack([dropout.dropout_mask(x, p_drop).flatten() for _ in range(8)])
    assert masks.unique().tolist() == pytest.approx([0, 1 / (1 - p_drop)])
    assert_close(masks.mean(1), torch.ones(8), atol=0.015, rtol=0)
    assert_close(masks.corrcoef(), torch.eye(8), atol=0.02, rtol=0)
    torch.manual_seed(0)
    assert torch.equal(dropout.dropout_mask(x, p_drop).flatten(), masks[0])


@pytest.mark.parametrize("name", ["decoder.layers.0", "decoder.layers.0.self_attention.key"])
def test_a_hook_still_runs_in_decoding_and_in_training(name):
    model, calls = random_model(), []
    with model.get_submodule(name).register_forward_hook(lambda *_: calls.append(1)):
        greedy(model, sentences([3]), max_length=1)
        batch_loss(model, sentences([3]), sentences([2], start=True), 0.1)
    assert calls == [1, 1] and has_fast_path(model)


@pytest.mark.parametrize(
    ("name", "part"),
    [
        ("feed_forward", torch.nn.Identity()),
        ("self_attention.key", torch.nn.Linear(12, 12, bias=False)),
        ("cross_attention.value", LoRALinear(torch.nn.Linear(12, 12), 2, 1.0)),
    ],
)
def test_a_model_with_a_swapped_part_trains_and_decodes_as_the_plain_one(name, part):
    model = random_model()
    plain = Plain(model.config).eval()
    plain.load_state_dict(model.state_dict())
    for one in (model, plain):
        one.decoder.layers[0].set_submodule(name, part)
    source, target = sentences([5, 2]), sentences([3, 4], start=True)
    assert_close(*(batch_loss(one, source, target, 0.1) for one in (model, plain)))
    assert greedy(model, source) == greedy(plain, source)


def test_a_decoder_that_shares_a_layer_decodes_as_the_plain_one():
    model = random_model()
    model.decoder.layers[1] = model.decoder.layers[0]
    source = sentences([5, 2])
    assert greedy(model, source) == greedy(model, source, cache=False)


@torch.no_grad()
def test_the_cache_grows_and_supports_grouped_queries_and_rotation():
    torch.manual_seed(0)
    module, x = MultiHeadAttention(12, 4), torch.randn(2, 30, 12)
    module.key, module.value = torch.nn.Linear(12, 6), torch.nn.Linear(12, 6)
    by_position, cache = torch.rand(30, 3), KVCache()
    key, value = (split_heads(f(x), 2).repeat_interleave(2, 1) for f in (module.key, module.value))
    query = split_heads(module.query(x), 4)
    mixed, _ = masked_attention(query * by_position, key * by_position, value, causal_mask(30))
    steps = [
        self_attention(module, x[:, [t]], cache=cache, rotate=by_position[t].mul) for t in range(30)
    ]
    assert_close(torch.cat(steps, 1), module.output(merge_heads(mixed)))

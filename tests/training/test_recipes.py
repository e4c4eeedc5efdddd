import json

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils.flop_counter import FlopCounterMode

from tests import tiny
from transformer_course.cli import main
from transformer_course.cli.train import PRESETS
from transformer_lib.data.corpora import Corpus
from transformer_lib.model.config import Config
from transformer_lib.model.transformer import Transformer
from transformer_lib.training import loop, recipes
from transformer_lib.training.averaging import SPACING, Averager
from transformer_lib.training.history import History

LAPTOP, GPU = 150e9, 20e12


def corpus_of(pairs):
    return Corpus("captions", [("x", "y" * 60)] * pairs, [], [])


@pytest.mark.parametrize(
    ("pairs", "minutes", "peak", "preset", "dropout"),
    [
        (29_000, 1, LAPTOP, "small", False),
        (29_000, 20, LAPTOP, "medium", True),
        (29_000, 60, LAPTOP, "wide", True),
        (29_000, 60, LAPTOP / 20, "small", False),
        (29_000, 5, GPU, "wide", True),
        (300_000, 10, GPU, "large", True),
        (300_000, 10, LAPTOP, "small", False),
        (500, 60, GPU, "small", True),
    ],
)
def test_the_recipe_suits_the_budget_the_device_and_the_corpus(
    pairs, minutes, peak, preset, dropout
):
    recipe = recipes.choose(corpus_of(pairs), None, float(minutes), peak)
    assert (recipe.preset, recipe.p_drop > 0) == (preset, dropout)


@given(st.integers(1, 10**6), st.floats(1e9, 1e15))
def test_a_budget_in_steps_gets_one_recipe_on_every_machine(steps, peak):
    corpus = corpus_of(100)
    assert recipes.choose(corpus, steps, 0.0, peak) == recipes.choose(corpus, steps, 0.0, LAPTOP)


def test_the_count_of_operations_is_torchs_less_the_attention_scores():
    config = Config.preset("medium", vocab=500)
    tokens = torch.full((3, 1), 5)
    with FlopCounterMode(display=False) as counter:
        Transformer(config)(tokens, tokens).sum().backward()
    assert counter.get_total_flops() == pytest.approx(3 * recipes.flops_per_token(config), rel=0.01)


def test_the_published_recipe_is_as_published():
    recipe = recipes.choose(corpus_of(29_000), 8000, 0.0, GPU, "tiny")
    with torch.device("meta"):
        model = Transformer(Config.preset("tiny", vocab=recipe.vocab))
    assert round(sum(p.numel() for p in model.parameters()), -5) == 2_600_000
    assert [recipe.rate()(step) for step in (1000, 2000, 8000)] == [0.0025, 0.005, 0.0025]
    assert (recipe.p_drop, recipe.averaged, model.config.pre_norm) == (0.3, 10, False)
    assert set(PRESETS) == set(recipes.RECIPES)


@pytest.mark.parametrize("restart_at", [None, 985])
def test_a_run_ends_on_the_mean_of_its_last_checkpoints(restart_at):
    weights = torch.nn.Parameter(torch.zeros(1))
    optimizer = torch.optim.Adam([weights])
    optimizer.state[weights]["step"] = torch.tensor(1.0)
    averager = Averager(optimizer, 4)
    for step in range(1001):
        weights.data.fill_(step)
        if step == restart_at:
            optimizer.load_state_dict(optimizer.state_dict())
            averager = Averager(optimizer, 4)
        averager(History(1000, None, step=step))
    assert_close(weights.item(), 1000 - 1.5 * SPACING * 1000, atol=1, rtol=0)


def test_a_preset_is_stored_and_resumed(tmp_path, capsys):
    pairs = tmp_path / "pairs.tsv"
    pairs.write_text("".join(f"{a}\t{b}\n" for a, b in tiny.PAIRS[:6]), encoding="utf-8")

    def train(*flags):
        return main(["train", "--data", str(pairs), "--out", str(tmp_path / "run"), *flags])

    assert train("--preset", "tiny", "--steps", "2") == 0
    assert train("--resume", "--preset", "small") == 1
    assert "has the preset tiny" in capsys.readouterr().err
    assert train("--resume", "--steps", "3") == 0
    metrics = json.loads((tmp_path / "run/metrics.json").read_text(encoding="utf-8"))
    assert (metrics["step"], metrics["optimizer"]) == (3, "Adam")
    assert metrics["recipe"]["preset"] == "tiny"


@pytest.mark.parametrize(("start_up", "total"), [(0, 60), (20, 60), (100, 120)])
def test_minutes_cover_the_start_and_the_final_score(monkeypatch, tmp_path, start_up, total):
    """The clock is made up: a step takes a second, and so does the score."""
    now = [1000.0]

    def tick(*_):
        now[0] += 1
        return 1.0

    monkeypatch.setattr(loop.time, "monotonic", lambda: now[0])
    monkeypatch.setattr(loop.TranslationTask, "scores", lambda *_: tick() and None)
    fresh = tiny.fresh()
    options = {"minutes": 1.0, "update": tick, "out": tmp_path, "_began": now[0] - start_up}
    loop.train(fresh.model, fresh.tokenizer, tiny.corpus(), **options)
    assert total - 3 <= now[0] - 1000 + start_up <= total + (start_up > 60)


def test_resuming_in_python_keeps_the_commands_recipe(tmp_path):
    for steps, recipe in ((1, {"preset": "medium"}), (2, None)):
        fresh, options = tiny.fresh(), {"out": tmp_path, "resume": True, "_recipe": recipe}
        loop.train(fresh.model, fresh.tokenizer, tiny.corpus(), steps=steps, **options)
    metrics = json.loads((tmp_path / "metrics.json").read_text(encoding="utf-8"))
    assert (metrics["step"], metrics["recipe"]) == (2, {"preset": "medium"})

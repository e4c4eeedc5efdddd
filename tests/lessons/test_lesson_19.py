"""What lesson 19's prose suggests trying, offline; and the cells that its benchmark runs."""

import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.lessons.student import EveryLesson
from transformer_course.checks import find


def test_the_benchmark_finds_the_lessons_recipe_and_its_splits_share_no_date(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    from lora import ANSWERS, RECIPE, lesson_recipe

    lesson = lesson_recipe(SimpleNamespace(**{id: find(id).library for id in ANSWERS}))
    assert vars(lesson).keys() >= RECIPE
    splits = lesson.training_dates, lesson.validation_dates, lesson.test_dates
    assert len(set().union(*splits)) == sum(map(len, splits)) and len(lesson.test_dates) == 200
    assert lesson.examples_for([lesson.date(1998, 3, 4)] * 2) == [
        ("In ISO format: 4 March 1998", "1998-03-04"),
        ("In ISO format: March 4, 1998", "1998-03-04"),
    ]


def dpo_loss_shown(lesson, **values):
    return float(re.search(r"The loss is ([\d.]+)<", lesson.explorer("preference", **values))[1])


@pytest.mark.full
class TestLesson19(EveryLesson):
    number = "19"

    @pytest.fixture(scope="class", autouse=True)
    @classmethod
    def without_the_real_weights(cls):
        """With `CI` set the lesson loads SmolLM2, and nbval has run that."""
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("CI", raising=False)
            yield

    def test_the_small_llama_stands_in(self, lesson):
        assert lesson.run("print(original is small, instruct)").strip() == "True None"

    def test_other_loss_masks(self, lesson):
        counts = re.search(
            r"(\d+) of \d+ tokens carry loss, (\d+)",
            lesson.explorer("loss_mask", rule="everything"),
        )
        assert int(counts[2]) < int(counts[1]) / 2
        assert "never taught to stop" in lesson.explorer("loss_mask", rule="by id")

    def test_a_longer_answer_moves_the_padding_to_the_other_row(self, lesson):
        svg = lesson.explorer("loss_mask", answer="Yes, a tomato is a fruit, and so is a plum.")
        yours, other = map(int, re.findall(r"padding (\d+)", svg))
        assert yours == 0 < other

    def test_ranks(self, lesson):
        assert re.search(r"It misses [0-3]%", lesson.explorer("low_rank", rank=3))
        assert "576 parameters, against 576" in lesson.explorer("low_rank", rank=12, kind="noise")

    def test_a_question_of_ones_own(self, lesson):
        cell = lesson.cell("other_questions = ").replace("if instruct:", "if original:")
        shown = lesson.run(cell.replace("What is the capital of France?", "What is a comet?"))
        assert re.match(r"What is a comet\?\n.* before .* after ", shown, re.DOTALL)

    def test_the_dpo_loss_falls_though_both_answers_do(self, lesson):
        assert dpo_loss_shown(lesson, chosen=-2.0, rejected=-6.0) < dpo_loss_shown(lesson) == 0.69

    def test_a_large_beta_is_satisfied_by_a_small_margin(self, lesson):
        large, small = (dpo_loss_shown(lesson, rejected=-2.0, beta=beta) for beta in (2.0, 0.1))
        assert large < 0.05 and small > 0.5

    def test_training_and_merging_again_leave_the_original_as_it_was(self, lesson):
        lesson.run("_before = copy.deepcopy(original.state_dict())")
        for holding in ("tuned = with_lora", "merged = with_projections") * 2:
            lesson.run(lesson.cell(holding))
        same = "print(all(x.equal(_before[name]) for name, x in original.state_dict().items()))"
        assert lesson.run(same).strip() == "True"

"""Lesson 19's LoRA fine-tuning of SmolLM2: the seconds that it takes, and the test dates right.

python benchmarks/lora.py

The model, the adapter and the loss are the solutions' answers, and the data and the loop are the
lesson's own cells. `seconds` covers loading the weights, training and merging, on the CPU. Replies
are generated in full, and must be the exact date and then the end token. The target is 95% within
120 seconds on two cores. The last line printed is JSON.
"""

import argparse
import ast
import json
import time
from typing import Any

import torch
from answers import SOLUTIONS, own_parts
from torch import nn

from transformer_course.answers.notebooks import read_notebook
from transformer_course.answers.statements import parse_cell
from transformer_lib import Llama, generate, load_pretrained, load_pretrained_tokenizer

ANSWERS = ("Llama", "chat_template", "sft_batch", "answer_loss", "LoRALinear", "merge_adapter")
#: What the lesson defines outside its exercises, and the benchmark runs.
RECIPE = {
    *("INSTRUCT", "END", "ISO", "dates", "test_dates", "examples_for", "prompt_for", "encode"),
    *("trainable", "fine_tune", "with_projections", "with_lora"),
}


def lesson_recipe(parts: Any) -> argparse.Namespace:
    """Run the lesson's imports and the statements that define `RECIPE`, and nothing else."""
    statements = [
        statement.node
        for cell in read_notebook(SOLUTIONS / "19_fine_tuning.ipynb")
        if cell.kind == "code"
        for statement in parse_cell(cell.number, cell.source)
        if statement.is_import or statement.binds & RECIPE
    ]
    names = {"parts": parts, "device": torch.device("cpu")}
    exec(compile(ast.Module(statements, []), "lesson 19", "exec"), names)
    return argparse.Namespace(**names)


def count_right(model: nn.Module, tokenizer: Any, lesson: argparse.Namespace, count: int) -> int:
    """The merged weights go into the library's Llama, whose KV cache makes generating cheap."""
    cached = Llama(model.config)
    cached.load_state_dict(model.state_dict())
    right, stop_id = 0, tokenizer.token_to_id(lesson.END)
    for question, answer in lesson.examples_for(lesson.test_dates[:count]):
        prompt = tokenizer.encode(lesson.prompt_for(question)).ids
        written = generate(cached, torch.tensor([prompt]), 16, stop_id=stop_id)[0, len(prompt) :]
        right += tokenizer.decode(written.tolist(), False) == answer + lesson.END
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60, help="batches of 4; the lesson has 60")
    parser.add_argument("--dates", type=int, default=200, help="test dates to mark, up to 200")
    args = parser.parse_args()
    if args.steps < 1 or not 1 <= args.dates <= 200:
        parser.error("--steps must be at least 1, and --dates from 1 to 200.")

    parts = own_parts(*ANSWERS)
    lesson = lesson_recipe(parts)
    tokenizer = load_pretrained_tokenizer(lesson.INSTRUCT)
    load_pretrained(lesson.INSTRUCT)  # so that no download is timed

    start = time.perf_counter()
    original = load_pretrained(lesson.INSTRUCT, model_class=parts.Llama).requires_grad_(False)
    tuned = lesson.with_lora(original)
    lesson.fine_tune(tuned, tokenizer, lesson.examples_for(lesson.training_dates), args.steps)
    merged = lesson.with_projections(tuned, parts.merge_adapter)
    seconds = time.perf_counter() - start
    right = count_right(merged, tokenizer, lesson, args.dates)

    results = {
        "threads": torch.get_num_threads(),
        "steps": args.steps,
        "trained_parameters": sum(parameter.numel() for parameter in lesson.trainable(tuned)),
        "seconds": round(seconds, 1),
        "test_dates": args.dates,
        "right": right,
        "share_right": round(right / args.dates, 3),
    }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

"""Grading's time beside `nbgrader autograde`, and its time and memory as the class grows.

nbgrader is no dependency of the course. Install it in an environment of its own, and give its
program to --nbgrader; its kernels run this Python. It gets the same answers and the same checks,
and a process for each core. It is timed on the lesson as it is, and also on a notebook cut down to
the answers and their checks, which is its best case.
"""

import argparse
import csv
import json
import os
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from transformer_course.answers.reader import MARKER
from transformer_course.grading import sample

COURSE = [sys.executable, "-m", "transformer_course"]
CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else psutil.cpu_count()
NOTEBOOK = "02_attention.ipynb"
SHORT_SET_UP = "import math\nimport torch\nfrom transformer_lib import check"


def measure(command: list[Any], every: float = 1.0, **options: Any) -> dict[str, float]:
    """Seconds, and peak megabytes. On Linux, pages that forks share are counted once."""
    started, peak, peak_own = time.perf_counter(), 0, 0
    with tempfile.TemporaryFile() as log:
        process = psutil.Popen(command, stdout=log, stderr=log, **options)
        status = None
        while status is None:
            with suppress(psutil.Error):
                sizes = [memory_of(one) for one in (process, *process.children(recursive=True))]
                peak, peak_own = max(peak, sum(sizes)), max(peak_own, sizes[0])
            with suppress(psutil.TimeoutExpired):
                status = process.wait(every)
        if status:
            log.seek(0)
            sys.exit(log.read().decode(errors="replace"))
    seconds = round(time.perf_counter() - started, 1)
    return {"seconds": seconds, "peak_mb": peak >> 20, "main_process_peak_mb": peak_own >> 20}


def memory_of(process: psutil.Process) -> int:
    """Run as root to see it all: nbval's process lets no other user read its proportional size."""
    try:
        info = process.memory_full_info()
        return getattr(info, "pss", info.rss)
    except psutil.AccessDenied:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def grade(folder: Path) -> tuple[dict[str, float], list[dict[str, Any]]]:
    figures = measure([*COURSE, "grade", folder / "submissions", "--out", folder / "grades"])
    results = json.loads((folder / "grades" / "results.json").read_bytes())
    return {**figures, "sandbox": results["sandbox"]}, results["students"]


def for_nbgrader(notebook: dict[str, Any], whole: bool) -> str:
    """The notebook with nbgrader's metadata on its answers and checks."""
    cells = []
    for cell in notebook["cells"]:
        source = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
        answer, check = MARKER.search(source), re.match(r'check\("(\w+)"', source)
        if found := answer or check:
            cell["metadata"]["nbgrader"] = {
                "schema_version": 3,
                "grade_id": f"{'answer' if answer else 'check'}-{found[1]}",
                "solution": bool(answer),
                "grade": not answer,
                "locked": not answer,
                "task": False,
                **({} if answer else {"points": 1}),
            }
        elif not whole and "load_parts(" in source:
            cell["source"] = SHORT_SET_UP
        elif not whole:
            continue
        cells.append(cell)
    return json.dumps({**notebook, "cells": cells})


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def run_nbgrader(program: str, folder: Path, whole: bool) -> tuple[float, dict[str, float]]:
    """The seconds that `autograde` alone takes, and each student's total."""
    root = folder / ("whole" if whole else "cut")
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec = {"argv": argv, "display_name": "Python 3", "language": "python"}
    put(root / "kernels" / "python3" / "kernel.json", json.dumps(spec))
    env = {**os.environ, "JUPYTER_PATH": str(root), "OMP_NUM_THREADS": "1"}
    env["PATH"] = f"{Path(program).parent}{os.pathsep}{env['PATH']}"  # nbgrader runs its alembic

    def start(course: Path, *arguments: str) -> subprocess.Popen[bytes]:
        with (course / "log").open("wb") as log:
            return subprocess.Popen([program, *arguments], cwd=course, env=env, stderr=log)

    def finish(courses: list[Path], *arguments: str) -> None:
        for course, process in [(course, start(course, *arguments)) for course in courses]:
            if process.wait():
                sys.exit((course / "log").read_text(encoding="utf-8"))

    students = sorted((folder / "submissions").iterdir())
    courses = [root / str(core) for core in range(min(CORES, len(students)))]
    for number, course in enumerate(courses):
        put(course / "source" / "week" / NOTEBOOK, for_nbgrader(sample.answered({}), whole))
        for student in students[number :: len(courses)]:
            notebook = for_nbgrader(json.loads((student / NOTEBOOK).read_bytes()), whole)
            put(course / "submitted" / student.name / "week" / NOTEBOOK, notebook)
    finish(courses, "generate_assignment", "week")
    started = time.perf_counter()
    finish(courses, "autograde", "week")
    seconds = round(time.perf_counter() - started, 1)
    finish(courses, "export")
    sheets = [(course / "grades.csv").read_text(encoding="utf-8") for course in courses]
    rows = [row for sheet in sheets for row in csv.DictReader(sheet.splitlines())]
    return seconds, {row["student_id"]: float(row["score"]) for row in rows}


def side_by_side(program: str, folder: Path, size: int) -> dict[str, Any]:
    """No hangs or broken files here: they would measure time-outs rather than graders."""
    sample.write_class(folder / "submissions", size, mishaps=False)
    ours, students = grade(folder)
    figures: dict[str, Any] = {"students": size, "seconds": ours["seconds"]}
    for name, whole in (("nbgrader", True), ("nbgrader_answers_only", False)):
        seconds, totals = run_nbgrader(program, folder, whole)
        # It may give less: there, a wrong part also fails the later answers that use it.
        differences = [totals[student["student"]] - student["total"] for student in students]
        figures[name] = {
            "seconds": seconds,
            "ratio": round(seconds / ours["seconds"], 2),
            "same_total": differences.count(0),
            "lower_total": sum(difference < 0 for difference in differences),
        }
    return figures


def class_of(folder: Path, size: int) -> dict[str, Any]:
    """The sample class with all its mishaps, under the default limits."""
    sample.write_class(folder / "submissions", size)
    figures, students = grade(folder)
    marks = [mark for student in students for mark in student["exercises"].values()]
    # On a fast machine, the endless loop reaches the memory limit before the timeout.
    hangs = sum(mark["status"] in ("timeout", "memory") for mark in marks)
    rerun = grade(folder)[0]["seconds"]
    return {"students": size, **figures, "hangs": hangs, "rerun_seconds": rerun}


def gradescope(folder: Path) -> dict[str, Any]:
    """The autograder's own script, on right answers and on one that eats memory."""
    folder.mkdir()
    measure([*COURSE, "gradescope", folder / "autograder.zip", "--lesson", sample.LESSON])
    with zipfile.ZipFile(folder / "autograder.zip") as archive:
        archive.extractall(folder / "source")
    right = sample.choose_answers(random.Random(0), skill=1)
    hog = {"softmax": "kept = []\nwhile True:\n    kept.append(torch.ones(10**6))"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.defpath}"
    figures = {}
    for name, answers in (("right", right), ("memory_hog", right | hog)):
        put(folder / "submission" / NOTEBOOK, json.dumps(sample.answered(answers)))
        script = ["bash", folder / "source" / "run_autograder"]
        figures[name] = measure(script, 0.05, env={"AUTOGRADER": str(folder), "PATH": path})
        tests = json.loads((folder / "results" / "results.json").read_bytes())["tests"]
        figures[name]["score"] = sum(test["score"] for test in tests)
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--nbgrader", default=shutil.which("nbgrader"), metavar="PROGRAM")
    parser.add_argument("--sample", type=int, default=12, help="students, beside nbgrader (12)")
    parser.add_argument("--sizes", type=int, nargs="*", default=[30, 100, 300], metavar="N")
    parser.add_argument("--no-gradescope", action="store_true")
    args = parser.parse_args()
    if args.sample and not args.nbgrader:
        parser.error("give nbgrader's program with --nbgrader, or leave it out with --sample 0")
    report: dict[str, Any] = {"cores": CORES}

    def note(name: str, figures: dict[str, Any]) -> None:
        report[name] = figures
        print(name, figures, flush=True)

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.sample:
            program = str(Path(shutil.which(args.nbgrader) or args.nbgrader).absolute())
            note("side_by_side", side_by_side(program, folder / "sample", args.sample))
        for size in args.sizes:
            note(f"class_of_{size}", class_of(folder / str(size), size))
        if not args.no_gradescope:
            note("gradescope", gradescope(folder / "gradescope"))
    print(json.dumps(report))


if __name__ == "__main__":
    main()

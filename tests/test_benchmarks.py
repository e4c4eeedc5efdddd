"""CI times nothing. But every benchmark must be able to start, and a count needs no clock."""

import json
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).parents[1] / "benchmarks"


def test_every_benchmark_imports():
    modules = ", ".join(path.stem for path in FOLDER.glob("*.py"))
    subprocess.run([sys.executable, "-c", f"import {modules}"], cwd=FOLDER, check=True)


def test_a_gpu_step_on_the_fast_path_takes_far_fewer_operations():
    printed = subprocess.check_output([sys.executable, "operations.py"], cwd=FOLDER, text=True)
    counts = json.loads(printed.splitlines()[-1])
    for preset in ("toy", "small"):
        assert 0 < counts[f"{preset}, fast path"] < 0.6 * counts[f"{preset}, plain path"]

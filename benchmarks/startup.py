"""How long `transformer-course --help` and lesson 07's first cell take, beside importing torch.

python benchmarks/startup.py [--runs N]

The cell runs in a new kernel, with the solutions as the saved answers: once when none of them has
been checked, and again with their marks in the cache. The last line printed is JSON.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from answers import answered_folder
from jupyter_client.manager import run_kernel

from transformer_course.answers.notebooks import read_notebook

COMMANDS = {
    "help": ["-m", "transformer_course", "--help"],
    "bare_python": ["-c", "pass"],
    "import_torch": ["-c", "import torch"],
}


def seconds(arguments: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def first_cell_seconds(folder: Path) -> float:
    """Opening the notebook has started the kernel, so its start is not counted."""
    cells = read_notebook(folder / "07_transformer.ipynb")
    code = next(
        cell.source for cell in cells if cell.kind == "code" and "load_parts" in cell.source
    )
    shown: list[dict] = []
    with run_kernel(cwd=str(folder)) as kernel:
        start = time.perf_counter()
        reply = kernel.execute_interactive(code, output_hook=shown.append)
        taken = time.perf_counter() - start
    if reply["content"]["status"] != "ok" or "library's" in str(shown):
        sys.exit("error: the cell did not load every one of the solutions' answers.")
    return taken


def one_round() -> dict[str, float]:
    with answered_folder() as folder:
        cells = {name: first_cell_seconds(folder) for name in ("first_time", "after_that")}
    return {name: seconds(arguments) for name, arguments in COMMANDS.items()} | cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=5, metavar="N", help="of each (default 5)")
    rounds = [one_round() for _ in range(max(parser.parse_args().runs, 1))]
    medians = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
    for name, median in medians.items():
        print(f"{name:13} {median:6.3f} s  {median / medians['bare_python']:6.1f} x bare Python")
    print(json.dumps({"median_seconds": medians}))


if __name__ == "__main__":
    main()

"""The delay from a key press to the new picture, in real JupyterLab, for every explorer's controls.

The baseline is a 12 x 12 matplotlib heat map under a plain `interact`, timed in the same way.
"""

import argparse
import json
import sys
from itertools import islice
from pathlib import Path

import numpy as np

# The browser is driven by the tests' own code, which is not installed with the package.
sys.path.insert(0, str(Path(__file__).parents[1]))

from tests.browser.keys import CONTROLS, PICTURE, describe, moves
from tests.browser.lab import CHROMIUM, jupyterlab
from transformer_course import explore
from transformer_lib.data import toy

BASELINE = """
import matplotlib.pyplot as plt, numpy as np
from ipywidgets import interact

scores = np.random.default_rng(0).normal(size=(12, 12))

@interact(temperature=(1, 40))
def heat_map(temperature=10):
    weights = np.exp(scores * 10 / temperature)
    plt.imshow(weights / weights.sum(1, keepdims=True))
    plt.show()
"""


def p95(delays: list[float]) -> float:
    return round(float(np.percentile(delays, 95)), 1)


def report(name: str, label: str, delays: list[float]) -> None:
    figures = f"{len(delays):>7} {np.median(delays):>7.0f} {p95(delays):>7.0f} {max(delays):>7.0f}"
    print(f"{name:<16} {label[:30]:<30} {figures}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--only", nargs="+", choices=dir(explore), metavar="NAME")
    parser.add_argument("--presses", type=int, default=48, help="for each explorer (default 48)")
    args = parser.parse_args()
    if not CHROMIUM:
        parser.error("Chromium is not on the PATH.")
    # All different, so that no cache can answer for the model.
    sentences = [example.english for example in toy.examples("val", max(args.presses, 8))]
    # `loss_mask` spells out every new word, and has room for few tokens.
    to_type = {"loss_mask": [f"Is it {number}?" for number in range(len(sentences))]}
    results: dict[str, dict[str, float]] = {"p95_ms": {}, "translate_p95_ms": {}}
    print(f"{'explorer':<16} {'control':<30} presses  median     p95   worst (ms)")
    with jupyterlab() as lab:
        lab.open("benchmark.ipynb", [""])
        lab.run("from transformer_course import explore")
        for name in args.only or dir(explore):
            output = lab.run(f"explore.{name}()")
            output.locator(PICTURE).wait_for()
            controls = output.locator(CONTROLS).all()
            delays: dict[str, list[float]] = {kind: [] for kind in results}
            for control in controls:
                about = describe(control)
                if about["kind"] == "slider" and about["first"] and about["last"]:
                    # An earlier control has left this one no room to move: start afresh.
                    lab.run(f"explore.{name}()").locator(PICTURE).wait_for()
                presses = max(4, args.presses // len(controls))
                found = list(islice(moves(output, control, to_type.get(name, sentences)), presses))
                if output.get_by_role("alert").count():
                    sys.exit(f"{name} drew no picture: {output.get_by_role('alert').inner_text()}")
                delays["translate_p95_ms" if about["slow"] else "p95_ms"] += found
                report(name, about["label"] + " (slow)" * about["slow"], found)
            for kind, found in delays.items():
                if found:
                    results[kind][name] = p95(found)

        output = lab.run(BASELINE)
        output.locator("img").wait_for()
        slider = output.get_by_role("slider")
        baseline = list(islice(moves(output, slider, picture="img"), args.presses))
        report("baseline", "interact with matplotlib", baseline)
    print(json.dumps({**results, "baseline_p95_ms": p95(baseline)}))


if __name__ == "__main__":
    main()

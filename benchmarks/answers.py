"""The solutions' answers in the place of a student's."""

import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from transformer_course import load_parts
from transformer_course.checks.origin import is_library

SOLUTIONS = Path(__file__).parents[1] / "solutions"


@contextmanager
def answered_folder() -> Iterator[Path]:
    """A copy of the solutions, since `load_parts` keeps a cache beside the notebooks."""
    with tempfile.TemporaryDirectory() as folder:
        for notebook in SOLUTIONS.glob("*.ipynb"):
            shutil.copy(notebook, folder)
        yield Path(folder)


def own_parts(*ids: str) -> Any:
    """These answers. Exits if the library stands in for one, or for a smaller part inside one."""
    with answered_folder() as folder:
        parts = load_parts(*ids, folder=folder)
        if stand_ins := [id for id in dir(parts) if is_library(getattr(parts, id))]:
            sys.exit(f"error: the solutions have no passing {', '.join(stand_ins)}.")
    return parts

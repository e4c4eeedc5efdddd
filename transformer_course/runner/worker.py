"""The child that checks a student's own saved answers, for `load_parts` and `progress`."""

import gc
import sys
from dataclasses import asdict

from transformer_course.answers.reader import Answer
from transformer_course.runner import child


def main() -> None:
    """Each request is a list of answers: the last is to be checked, and the rest have passed."""
    connection = child.Connection()
    job = connection.receive()
    child.exit_with_parent(job["parent"])

    gc.disable()  # Collecting among torch's new objects takes a sixth of its import's time.
    from transformer_course.checks import judge
    from transformer_course.runner.evaluate import evaluate, set_notebook_builtins

    judge("softmax", None)  # Loads torch and the checks, so that no answer's time pays for them.
    gc.freeze()
    gc.enable()
    set_notebook_builtins()
    sys.path.append(job["folder"])  # An answer may import the student's own modules.
    sys.dont_write_bytecode = True
    child.mute(2)
    connection.send({})
    while True:
        *passed, answer = map(Answer.from_json, connection.receive())
        connection.send(asdict(evaluate(answer, passed)))


if __name__ == "__main__":
    main()

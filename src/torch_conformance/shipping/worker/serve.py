"""The program that loads an artifact with a backend's script and answers calls on a pipe.

It is run by its path and imports nothing of this project, so that the runtime works alone.
"""

import os
import pickle
import sys
import time
import traceback
from typing import Any


def serve() -> None:
    # What the runtime prints must not be taken for an answer.
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def answer(kind: str, value: Any) -> None:
        pickle.dump((kind, value), answers)
        answers.flush()

    try:
        source, questions, file, settings = pickle.load(sys.stdin.buffer)
        script: dict[str, Any] = {"__name__": "builtins", "__file__": str(file.with_name("run.py"))}
        exec(compile(source, "run.py", "exec"), script)
        try:
            model = script["Model"](file, settings)
        except NotImplementedError as reason:
            return answer("cannot execute", str(reason))
        facts = [script[question](model) for question in questions]
        answer("loaded", (model.inputs, model.outputs, *facts))
        while sys.stdin.buffer.peek(1):  # type: ignore[union-attr]
            arrays = pickle.load(sys.stdin.buffer)
            started = time.perf_counter()
            results = list(model(arrays))
            answer("called", (results, model.outputs, arrays, time.perf_counter() - started))
    except Exception as error:
        traceback.print_exc()
        answer("failed", f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    serve()

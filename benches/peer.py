"""Runs one peer, and prints its figures: `python benches/peer.py MODULE.FUNCTION DATA SETTINGS_JSON [score]`."""

import contextlib
import importlib
import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path

Figures = dict[str, float]
# The seconds of a peer's work, and a call that measures the result on the test part.
Timed = tuple[float, Callable[[], Figures]]


def timed(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def main(name: str, data: str, settings: str, score: str = "") -> None:
    module, function = name.split(".")
    with contextlib.redirect_stdout(sys.stderr):
        seconds, test = getattr(importlib.import_module(module), function)(Path(data), **json.loads(settings))
        # Read before scoring, whose arrays are the benchmark's and not the peer's.
        gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        figures = {"seconds": seconds, "gigabytes": gigabytes, "test": test() if score else {}}
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])

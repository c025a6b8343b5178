"""One side of a race: a call that does the work once, and says what it took."""

import csv
import itertools
import json
import os
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from measure import RUN, fit, options, script, tchrec


@dataclass
class Result:
    seconds: float
    gigabytes: float
    test: dict[str, float]


# Takes the number of the try, from 0.
Side = Callable[[int], Result]


def peer(name: str, data: Path, **settings: object) -> Side:
    """A function of one of the peers' modules. Races that share this side share its tries."""
    # RecTools needs an older NumPy than the other peers do.
    python = os.environ.get("RECTOOLS_PYTHON", sys.executable) if "rectools" in name else sys.executable

    @cache
    def attempt(number: int) -> Result:
        score = [] if number else ["score"]
        return Result(**script("peer.py", name, data, json.dumps(settings), *score, python=python).document())

    return attempt


def fitting(model: str, data: Path, settings: str = "", *more: str) -> Side:
    """On a folder without a validation part, the second fit is like a peer's: every training row, and no validation."""

    def attempt(_: int) -> Result:
        outcome = fit("train", model, data, *options(settings), *more)
        record = outcome.document()
        return Result(record.get("refit_seconds") or record["fit_seconds"], outcome.gigabytes, record["test"])

    return attempt


def stepping(model: str, data: Path, settings: str, *more: str) -> Side:
    """The median epoch."""

    @cache
    def attempt(_: int) -> Result:
        outcome = fit("train", model, data, *options(settings), *more)
        with (RUN / "curves.csv").open() as file:
            ends = [0.0, *(float(point["seconds"]) for point in csv.DictReader(file))]
        return Result(statistics.median(end - start for start, end in itertools.pairwise(ends)), outcome.gigabytes, {})

    return attempt


def command(*words: object, has_test: bool = False) -> Side:
    """A whole process, from start to exit."""

    def attempt(_: int) -> Result:
        outcome = tchrec(*words, *(["--format", "json"] if has_test else []))
        return Result(outcome.wall, outcome.gigabytes, outcome.document()["test"] if has_test else {})

    return attempt


def tuning(data: Path, task: str, budget: int, *more: str) -> Side:
    """`tune auto`, from start to exit."""

    def attempt(_: int) -> Result:
        outcome = fit("tune", "auto", data, "--task", task, f"--budget={budget}s", *more)
        return Result(outcome.wall, outcome.gigabytes, outcome.document()["test"])

    return attempt

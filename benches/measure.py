"""Runs tchrec and its peers, each in a process of its own, for their figures and peak memory.

A child's peak memory starts at its parent's, so nothing that run.py imports may import a numerical library.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

BENCHES = Path(__file__).resolve().parent
TEMPORARY = tempfile.TemporaryDirectory()
SCRATCH = Path(TEMPORARY.name)
RUN = SCRATCH / "run"


@dataclass
class Outcome:
    wall: float
    gigabytes: float
    output: Path

    def document(self) -> Any:
        return json.loads(self.output.read_text())


def execute(*words: object) -> Outcome:
    handle, output = tempfile.mkstemp(dir=SCRATCH)
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, words)), stdout=handle, stderr=errors)
        _, status, usage = os.wait4(child.pid, 0)
        wall = time.perf_counter() - began
        os.close(handle)
        if status:
            errors.seek(0)
            raise RuntimeError(" ".join(errors.read().splitlines()[-1:]))
    return Outcome(wall, usage.ru_maxrss * 1024 / 1e9, Path(output))


@cache
def built(kind: str, name: str) -> str:
    build = ["cargo", "build", "--release", f"--{kind}", name, "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=BENCHES, text=True).splitlines())
    programs = {each["target"]["name"]: str(each["executable"]) for each in messages if each.get("executable")}
    return programs[name]


def binary() -> str:
    return os.environ.get("TCHREC") or built("bin", "tchrec")


def tchrec(*words: object) -> Outcome:
    return execute(binary(), "--device", "cpu", *words)


def fit(*words: object) -> Outcome:
    """A command that saves a run in RUN. Its document is the run's record."""
    return tchrec(*words, "--no-refit", "--out", RUN, "--force", "--format", "json")


def options(settings: str) -> list[str]:
    return [f"--set={pair}" for pair in settings.split()]


def text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:.3g}" if cell < 100 else f"{cell:.0f}"


def row(*cells: object) -> None:
    print("|", " | ".join(map(text, cells)), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))


def script(name: str, *words: object, python: str = sys.executable) -> Outcome:
    return execute(python, BENCHES / name, *words)

"""Runs tchrec and its peers, each in a process of its own, for their figures and peak memory."""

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

ROOT = Path(__file__).resolve().parent.parent
SCRATCH = tempfile.TemporaryDirectory()
RUN = Path(SCRATCH.name) / "run"


@dataclass
class Outcome:
    wall: float
    megabytes: int
    output: Path

    def document(self) -> Any:
        return json.loads(self.output.read_text())


def execute(*words: object, **variables: str) -> Outcome:
    handle, output = tempfile.mkstemp(dir=SCRATCH.name)
    with tempfile.TemporaryFile("w+") as errors:
        began = time.perf_counter()
        child = subprocess.Popen(list(map(str, words)), stdout=handle, stderr=errors, env=os.environ | variables)
        _, status, usage = os.wait4(child.pid, 0)
        os.close(handle)
        if status:
            errors.seek(0)
            raise RuntimeError(" ".join(errors.read().splitlines()[-1:]))
    return Outcome(time.perf_counter() - began, usage.ru_maxrss // 1024, Path(output))


@cache
def programs() -> dict[str, str]:
    """Builds the command and the library's benchmark."""
    build = ["cargo", "build", "--release", "--bins", "--bench", "library", "--message-format", "json"]
    messages = map(json.loads, subprocess.check_output(build, cwd=ROOT, text=True).splitlines())
    return {message["target"]["name"]: message["executable"] for message in messages if message.get("executable")}


def tchrec(*words: object) -> Outcome:
    return execute(programs()["tchrec"], "--device", "cpu", *words)


def train(model: str, data: Path, settings: str) -> Outcome:
    overrides = [f"--set={pair}" for pair in settings.split()]
    return tchrec("train", model, data, *overrides, "--no-refit", "--out", RUN, "--force", "--format", "json")


def library(model: str, data: Path, settings: str, everyone: bool = True) -> Outcome:
    return execute(
        programs()["library"], model, data, *settings.split(), **({} if everyone else {"SKIP_EVERYONE": "1"})
    )


@cache
def peer(call: str, data: Path) -> Outcome:
    """`call` is Python such as `ranking_peers.sklearn_nmf(data, 20)`."""
    script = f"""import contextlib, json, pathlib, sys, ranking_peers, rating_peers
data = pathlib.Path(sys.argv[1])
with contextlib.redirect_stdout(sys.stderr):
    figures = {call}
print(json.dumps(figures))"""
    return execute(sys.executable, "-c", script, data, PYTHONPATH=str(ROOT / "benches"))


def row(*cells: object) -> None:
    print("|", " | ".join(f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def header(*names: str) -> None:
    print()
    row(*names)
    row(*["---"] * len(names))

"""`tchrec serve` beside implicit behind FastAPI and uvicorn. wrk loads each over loopback, on the same cores."""

import csv
import gzip
import json
import os
import random
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from measure import BENCHES, RUN, SCRATCH, binary, execute, fit, header, row, script
from sources import part

SECONDS = 5
CONNECTIONS = 16
LONGEST_HISTORY = 20
SOAK_REQUESTS = 1_000_000
MOST_SOAK_ROUNDS = 40


def request_files(data: Path) -> dict[str, Path]:
    """Known users in a random order, and the first clicks of each as a new history."""
    train = part(data, "train") or data
    histories = defaultdict(list)
    with gzip.open(train, "rt") if train.suffix == ".gz" else train.open() as file:
        for click in csv.DictReader(file):
            histories[click["user"]].append({"item": click["item"]})
    users = random.Random(1).sample(sorted(histories), len(histories))
    lines = {
        "known users": [f"/recommend?user={user}" for user in users],
        "new histories": [f"/recommend {json.dumps({'history': histories[user][:LONGEST_HISTORY]})}" for user in users],
    }
    for name, requests in lines.items():
        (SCRATCH / name).write_text("\n".join(requests))
    return {name: SCRATCH / name for name in lines}


@contextmanager
def server(*words: str, **variables: str) -> Iterator[tuple[int, int]]:
    """Its port and process. `{port}` in a word stands for a free one."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    child = subprocess.Popen([word.format(port=port) for word in words], env=os.environ | variables, stdout=sys.stderr)
    try:
        # Every worker has to load its model.
        time.sleep(SECONDS)
        yield port, child.pid
    finally:
        child.terminate()
        child.wait()


def load(port: int, requests: Path) -> Any:
    limits = ["-t1", f"-c{CONNECTIONS}", f"-d{SECONDS}s"]
    outcome = execute("wrk", *limits, "-s", BENCHES / "load.lua", f"http://127.0.0.1:{port}", "--", requests)
    figures = json.loads(outcome.output.read_text().splitlines()[-1])
    if figures["failures"] or not figures["requests"]:
        raise RuntimeError(f"the server failed: {figures}")
    return figures | {"rate": figures["requests"] / figures["seconds"]}


def best_loads(port: int, files: dict[str, Path]) -> dict[str, Any]:
    return {
        name: max((load(port, file) for _ in range(2)), key=lambda each: each["rate"]) for name, file in files.items()
    }


def ours() -> Any:
    return server(binary(), "serve", str(RUN), "--device=cpu", "--listen=127.0.0.1:{port}")


def race(data: Path) -> None:
    header(data.name, "peer", "requests", "a second, ours / peer", "ratio", "99th percentile, ms, ours / peer")
    files = request_files(data)
    for model, kind in [("item-knn", "cosine"), ("ials", "als")]:
        fit("train", model, data)
        with ours() as (port, _):
            our_loads = best_loads(port, files)
        script("serving_peer.py", data, kind, SCRATCH / "peer.pickle")
        uvicorn = [sys.executable, "-m", "uvicorn", "serving_peer:application", "--factory", f"--app-dir={BENCHES}"]
        uvicorn += ["--port={port}", f"--workers={os.cpu_count()}", "--no-access-log", "--log-level=warning"]
        with server(*uvicorn, PEER_MODEL=str(SCRATCH / "peer.pickle"), OPENBLAS_NUM_THREADS="1") as (port, _):
            their_loads = best_loads(port, files)
        for name in files:
            own, other = our_loads[name], their_loads[name]
            rates = f"{own['rate']:.0f} / {other['rate']:.0f}"
            percentiles = f"{own['p99_ms']:.1f} / {other['p99_ms']:.1f}"
            row(model, f"implicit {kind}", name, rates, f"{own['rate'] / other['rate']:.1f}x", percentiles)


def soak(data: Path) -> None:
    """Resident memory on Linux, as the requests mount up."""
    header("requests", "resident MB")
    files = list(request_files(data).values())
    fit("train", "item-knn", data)
    with ours() as (port, process):
        answered = 0
        for number in range(MOST_SOAK_ROUNDS):
            answered += load(port, files[number % len(files)])["requests"]
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            row(answered, pages * os.sysconf("SC_PAGESIZE") / 1e6)
            if answered >= SOAK_REQUESTS:
                break

"""The benchmark's data: what kind a folder is, copies of it with parts left out, and synthetic files."""

import gzip
from enum import Enum, auto
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

from measure import BENCHES, SCRATCH, script, tchrec

SYNTHETIC = Path("synthetic")
KEPT = BENCHES.parent / "target" / "benchmark-data"


class Kind(Enum):
    RATINGS = auto()
    NEW_USERS = auto()
    CATALOGUE = auto()
    NEW_ITEMS = auto()
    NEXT_PERIOD = auto()
    NEXT_ITEM = auto()
    FILE = auto()
    SYNTHETIC = auto()


def part(folder: Path, name: str) -> Path | None:
    return next(folder.glob(f"{name}.csv*"), None)


def kind_of(data: Path) -> Kind:
    if data == SYNTHETIC:
        return Kind.SYNTHETIC
    if data.is_file():
        return Kind.FILE
    if part(data, "test_history"):
        return Kind.NEW_USERS
    train = part(data, "train")
    if train is None:
        return Kind.NEXT_ITEM
    with gzip.open(train, "rt") if train.suffix == ".gz" else train.open() as file:
        columns = file.readline()
    if "rating" in columns:
        return Kind.RATINGS
    if "timestamp" in columns:
        return Kind.NEXT_PERIOD
    return Kind.NEW_ITEMS if part(data, "valid") else Kind.CATALOGUE


@cache
def without(folder: Path, *prefixes: str) -> Path:
    """A folder of links to the other files."""
    view = Path(mkdtemp(dir=SCRATCH))
    for file in folder.iterdir():
        if not file.name.startswith(prefixes):
            (view / file.name).symlink_to(file.resolve())
    return view


def synthetic(name: str, users: int, items: int, rows: int, column: str = "") -> Path:
    """Written once, and kept for later runs."""
    file = KEPT / f"{name}.csv"
    if not file.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        script("synthetic.py", partial, users, items, 1, rows)
        if column:
            script("rate.py", partial, column)
        partial.rename(file)
    return file


def anime_sized() -> Path:
    """A split with about the users, items and training ratings of the anime study."""
    folder = KEPT / "anime-sized"
    if not folder.exists():
        tchrec("split", synthetic("anime-sized", 52_000, 2_800, 4_300_000, "rating"), "--out", folder)
    return folder


def many_ratings() -> Path:
    return synthetic("20m-ratings", 138_000, 27_000, 24_000_000, "rating")


def many_events() -> Path:
    return synthetic("20m-events", 138_000, 27_000, 24_000_000, "timestamp")


def many_items() -> list[Path]:
    return [
        synthetic("100k-items", 50_000, 100_000, 2_100_000),
        synthetic("1m-items", 500_000, 1_000_000, 21_000_000),
    ]

"""Another tool's scoring of a file of lists."""

from pathlib import Path
from typing import Any

import pandas as pd
from peer import Figures, Timed, timed
from sources import part


def by_user(rows: Any, values: Any) -> dict[str, dict[str, float]]:
    """A plain loop, which is quicker than ranx's own `from_df`."""
    nested: dict[str, dict[str, float]] = {}
    for user, item, value in zip(rows["user"].tolist(), rows["item"].tolist(), values):
        nested.setdefault(user, {})[item] = value
    return nested


def ranx(folder: Path, lists: str, metrics: list[str]) -> Timed:
    """Reading both files, and scoring. A first pass, which compiles ranx's functions, is not timed."""
    from ranx import evaluate

    figures: Figures = {}

    def score() -> None:
        wanted = pd.read_csv(part(folder, "test"), usecols=["user", "item"], dtype=str)
        listed = pd.read_csv(lists, usecols=["user", "rank", "item"], dtype={"user": str, "item": str})
        relevant = by_user(wanted, [1] * len(wanted))
        ranked = by_user(listed, (1 / listed["rank"]).tolist())
        figures.update(evaluate(relevant, {user: ranked[user] for user in relevant}, metrics))

    score()
    return timed(score), lambda: figures

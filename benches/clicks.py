"""A split folder of clicks as sparse matrices, and the test of a peer's scores."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peer import Figures
from scipy import sparse
from sources import part

BATCH = 500


class Clicks:
    """The tested users are either new, and show a history, or the training users."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        train = self.read("train")
        self.items = pd.Index(train["item"].unique())
        self.train = self.matrix(train, whose=train)
        self.are_new = part(folder, "test_history") is not None
        if self.are_new:
            self.shown, self.hidden = self.held_out("test")
        else:
            self.shown = self.train
            self.hidden = self.matrix(self.read("test"), whose=train)

    def read(self, name: str) -> Any:
        return pd.read_csv(part(self.folder, name))

    def held_out(self, name: str) -> tuple[Any, Any]:
        hidden = self.read(name)
        return self.matrix(self.read(f"{name}_history"), whose=hidden), self.matrix(hidden, whose=hidden)

    def matrix(self, rows: Any, whose: Any) -> Any:
        people = pd.Index(whose["user"].unique())
        users = people.get_indexer(rows["user"])
        items = self.items.get_indexer(rows["item"])
        kept = (users >= 0) & (items >= 0)
        ones = np.ones(kept.sum(), "f4")
        return sparse.csr_matrix((ones, (users[kept], items[kept])), (len(people), len(self.items)))

    def hits(self, users: Any, scores: Any, length: int) -> Any:
        """For each place in the users' lists, whether its item is a hidden one."""
        costs = -np.asarray(scores, "f4")
        costs[self.shown[users].nonzero()] = np.inf
        rows = np.arange(len(users))[:, None]
        best = np.argpartition(costs, length, axis=1)[:, :length]
        return self.hidden[users[:, None], best[rows, np.argsort(costs[rows, best], axis=1)]].toarray()

    def figures(self, score: Callable[[Any], Any]) -> Figures:
        """The metrics that papers give for each protocol. `score` takes the indices of some tested users."""
        length = 100 if self.are_new else 20
        wanted = self.hidden.getnnz(axis=1)
        tested = np.flatnonzero(wanted)
        batches = np.split(tested, range(BATCH, len(tested), BATCH))
        hits = np.concatenate([self.hits(users, score(users), length) for users in batches])
        gains = 1 / np.log2(2 + np.arange(length))
        ndcg = float(np.mean(hits @ gains / gains.cumsum()[wanted[tested].clip(max=length) - 1]))
        if self.are_new:
            return {"ndcg@100": ndcg}
        return {"recall@20": float(np.mean(hits.sum(axis=1) / wanted[tested])), "ndcg@20": ndcg}

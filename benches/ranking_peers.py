"""Other tools' top-N models on a split folder of held-out users. Each returns its seconds and test NDCG@100."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from rating_peers import Figures, timed
from scipy import sparse


class Clicks:
    def __init__(self, folder: Path) -> None:
        train, shown, hidden = (pd.read_csv(folder / f"{name}.csv") for name in ("train", "test_history", "test"))
        self.items = pd.Index(train["item"].unique())
        self.train = self.matrix(train, train)
        self.shown, self.hidden = self.matrix(shown, hidden), self.matrix(hidden, hidden)

    def matrix(self, rows: Any, whose: Any) -> Any:
        people = pd.Index(whose["user"].unique())
        users, items = people.get_indexer(rows["user"]), self.items.get_indexer(rows["item"])
        kept = (users >= 0) & (items >= 0)
        return sparse.csr_matrix(
            (np.ones(kept.sum(), "f4"), (users[kept], items[kept])), (len(people), len(self.items))
        )

    def figures(self, seconds: float, score: Callable[[Any], Any]) -> Figures:
        gains, ratios = 1 / np.log2(2 + np.arange(100)), []
        for scores, shown, hidden in zip(np.array(score(self.shown), "f4"), self.shown, self.hidden):
            scores[shown.indices] = -np.inf
            hits = np.isin(np.argsort(-scores, kind="stable")[:100], hidden.indices)
            if hidden.nnz:
                ratios.append(gains[: len(hits)] @ hits / gains[: hidden.nnz].sum())
        return {"seconds": seconds, "ndcg@100": float(np.mean(ratios))}


def irspack(folder: Path, model: str, **settings: float) -> Figures:
    import irspack as library

    clicks = Clicks(folder)
    recommender = getattr(library, f"{model}Recommender")(clicks.train, **settings)
    return clicks.figures(timed(recommender.learn), recommender.get_score_cold_user)


def sklearn_nmf(folder: Path, factors: int) -> Figures:
    from sklearn.decomposition import NMF

    clicks, model = Clicks(folder), NMF(n_components=factors, init="nndsvda")
    return clicks.figures(
        timed(lambda: model.fit(clicks.train)), lambda rows: model.transform(rows) @ model.components_
    )


def implicit_top_ten(folder: Path, factors: int) -> Figures:
    """Only the batch `recommend` for every user is timed, with the better of its two ways to use the cores."""
    from implicit.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    clicks = Clicks(folder).train
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization=30.0, alpha=3.0, iterations=2, random_state=0)
        model.fit(clicks, show_progress=False)
        alone = timed(lambda: model.recommend(np.arange(clicks.shape[0]), clicks, N=10))
    return {"seconds": min(alone, timed(lambda: model.recommend(np.arange(clicks.shape[0]), clicks, N=10)))}


def pytorch_vae(folder: Path, epochs: int) -> Figures:
    """Mult-VAE with layers of 600, 200 and 600 on dense batches of 500. The seconds are of one epoch."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    clicks = Clicks(folder)
    users, items = clicks.train.shape
    encoder = nn.Sequential(nn.Linear(items, 600), nn.Tanh(), nn.Linear(600, 400))
    decoder = nn.Sequential(nn.Linear(200, 600), nn.Tanh(), nn.Linear(600, items))
    adam = torch.optim.Adam(nn.ModuleList([encoder, decoder]).parameters(), lr=0.001)
    began = time.perf_counter()
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(users).split(500):
            dense = torch.from_numpy(clicks.train[batch.numpy()].toarray())
            mean, log_variance = encoder(nn.functional.dropout(nn.functional.normalize(dense), 0.5)).split(200, dim=1)
            sample = mean + (log_variance / 2).exp() * torch.randn_like(mean)
            divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
            likelihood = (dense * decoder(sample).log_softmax(dim=1)).sum()
            adam.zero_grad()
            ((0.2 * epoch / epochs * divergence - likelihood) / len(batch)).backward()
            adam.step()

    def score(rows: Any) -> Any:
        return decoder(encoder(nn.functional.normalize(torch.from_numpy(rows.toarray())))[:, :200]).detach().numpy()

    return clicks.figures((time.perf_counter() - began) / epochs, score)

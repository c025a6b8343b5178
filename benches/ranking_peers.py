"""Other tools' top-N models on a split folder. Imports and reading the files are not timed."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from clicks import Clicks
from peer import Timed, timed
from threadpoolctl import threadpool_limits


def irspack_scorer(clicks: Clicks, recommender: Any) -> Any:
    if clicks.are_new:
        return lambda users: recommender.get_score_cold_user(clicks.shown[users])
    return recommender.get_score


def irspack(folder: Path, model: str, **settings: float) -> Timed:
    import irspack as library

    clicks = Clicks(folder)
    recommender = getattr(library, f"{model}Recommender")(clicks.train, **settings)
    return timed(recommender.learn), lambda: clicks.figures(irspack_scorer(clicks, recommender))


def irspack_tuned(folder: Path, budget: int) -> Timed:
    """irspack's own search of its two best models, on the validation users. A trial that has begun may finish."""
    import irspack as library

    clicks = Clicks(folder)
    judge = library.EvaluatorWithColdUser(*clicks.held_out("valid"), cutoff=100)
    began = time.perf_counter()
    finalists = []
    for model in (library.EDLAERecommender, library.IALSRecommender):
        settings, _ = model.tune(clicks.train, judge, n_trials=10_000, timeout=budget / 2, tuning_random_seed=0)
        finalists.append(model(clicks.train, **settings).learn())
    winner = max(finalists, key=judge.get_target_score)
    return time.perf_counter() - began, lambda: clicks.figures(irspack_scorer(clicks, winner))


def implicit_als(folder: Path, **settings: float) -> Timed:
    from implicit.als import AlternatingLeastSquares

    clicks = Clicks(folder)
    # implicit asks for this, since it runs threads of its own.
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**settings, random_state=0)
        seconds = timed(lambda: model.fit(clicks.train, show_progress=False))
    return seconds, lambda: clicks.figures(lambda users: model.user_factors[users] @ model.item_factors.T)


def implicit_top_ten(folder: Path, factors: int) -> Timed:
    """Only the batch `recommend` for every user is timed."""
    from implicit.als import AlternatingLeastSquares

    clicks = Clicks(folder).train
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(factors, regularization=30.0, alpha=3.0, iterations=2, random_state=0)
        model.fit(clicks, show_progress=False)
        return timed(lambda: model.recommend(np.arange(clicks.shape[0]), clicks, N=10)), dict


def sansa(folder: Path, ridge: float, density: float) -> Timed:
    import sansa as library

    clicks = Clicks(folder)
    factorizer = library.ICFGramianFactorizerConfig(factorization_shift_step=1e-3, factorization_shift_multiplier=2.0)
    inverter = library.UMRUnitLowerTriangleInverterConfig(scans=1, finetune_steps=5)
    model = library.SANSA(library.SANSAConfig(ridge, density, factorizer, inverter))
    # The fit rescales the matrix that it is given.
    copy = clicks.train.copy()
    seconds = timed(lambda: model.fit(copy))
    return seconds, lambda: clicks.figures(lambda users: model.forward(clicks.shown[users]).toarray())


def sklearn_nmf(folder: Path, factors: int) -> Timed:
    from sklearn.decomposition import NMF

    clicks = Clicks(folder)
    model = NMF(n_components=factors, init="nndsvda")
    seconds = timed(lambda: model.fit(clicks.train))
    return seconds, lambda: clicks.figures(lambda users: model.transform(clicks.shown[users]) @ model.components_)


def fit_vae(clicks: Clicks, epochs: int, device: str) -> Any:
    """Mult-VAE with layers of 600, 200 and 600 on batches of 500, cut from a dense matrix. Returns its scorer."""
    import torch
    from torch import nn

    torch.manual_seed(0)
    users, items = clicks.train.shape
    with torch.device(device):
        encoder = nn.Sequential(nn.Linear(items, 600), nn.Tanh(), nn.Linear(600, 400))
        decoder = nn.Sequential(nn.Linear(200, 600), nn.Tanh(), nn.Linear(600, items))
    adam = torch.optim.Adam(nn.ModuleList([encoder, decoder]).parameters(), lr=0.001, fused=True)
    matrix = torch.tensor(clicks.train.toarray(), device=device)
    for epoch in range(1, epochs + 1):
        for batch in torch.randperm(users, device=device).split(500):
            dense = matrix[batch]
            mean, log_variance = encoder(nn.functional.dropout(nn.functional.normalize(dense), 0.5)).split(200, dim=1)
            sample = mean + (log_variance / 2).exp() * torch.randn_like(mean)
            divergence = (mean.square() + log_variance.exp() - log_variance - 1).sum() / 2
            likelihood = (dense * decoder(sample).log_softmax(dim=1)).sum()
            adam.zero_grad()
            ((0.2 * epoch / epochs * divergence - likelihood) / len(batch)).backward()
            adam.step()

    def score(people: Any) -> Any:
        shown = nn.functional.normalize(torch.tensor(clicks.shown[people].toarray(), device=device))
        return decoder(encoder(shown)[:, :200]).detach().cpu().numpy()

    return score


def pytorch_vae(folder: Path, epochs: int) -> Timed:
    clicks = Clicks(folder)
    # The first call imports PyTorch.
    fit_vae(clicks, 0, "cpu")
    began = time.perf_counter()
    score = fit_vae(clicks, epochs, "cpu")
    return time.perf_counter() - began, lambda: clicks.figures(score)

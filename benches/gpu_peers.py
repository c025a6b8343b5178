"""Other tools on a GPU. Each fit is timed whole, from arrays on the host, after another has warmed the card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from clicks import Clicks
from peer import Timed, timed
from ranking_peers import fit_vae
from rating_peers import Ratings, pytorch_stepper


def warm_seconds(fit: Callable[[], object]) -> float:
    def finish() -> None:
        fit()
        torch.cuda.synchronize()

    finish()
    return timed(finish)


def pytorch_latent(folder: Path, steps: int, einsum: bool) -> Timed:
    data = Ratings(folder)

    def fit() -> None:
        step = pytorch_stepper(data, "cuda", einsum)
        for _ in range(steps):
            step()

    return warm_seconds(fit), dict


def pytorch_vae(folder: Path, epochs: int) -> Timed:
    clicks = Clicks(folder)
    scorers: list[Any] = []
    seconds = warm_seconds(lambda: scorers.append(fit_vae(clicks, epochs, "cuda")))
    return seconds, lambda: clicks.figures(scorers[-1])


def implicit_als(folder: Path, **settings: float) -> Timed:
    from implicit.gpu.als import AlternatingLeastSquares

    clicks = Clicks(folder)
    models = [AlternatingLeastSquares(**settings, random_state=0) for _ in range(2)]
    waiting = iter(models)
    seconds = warm_seconds(lambda: next(waiting).fit(clicks.train, show_progress=False))
    model = models[-1].to_cpu()
    return seconds, lambda: clicks.figures(lambda users: model.user_factors[users] @ model.item_factors.T)

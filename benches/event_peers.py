"""Other tools on the next period, the next item and new items. Imports and reading the files are not timed."""

from pathlib import Path

import numpy as np
import pandas as pd
from clicks import Clicks
from peer import Figures, Timed, timed
from scipy import sparse
from sources import part
from threadpoolctl import threadpool_limits


def ndcg(scores: np.ndarray, wanted: np.ndarray, length: int) -> float:
    """Over the users who have something to find."""
    counts = wanted.sum(axis=1)
    gains = 1 / np.log2(2 + np.arange(length))
    hits = np.take_along_axis(wanted, np.argsort(-scores, axis=1, kind="stable")[:, :length], axis=1)
    return float(np.mean((hits @ gains / gains.cumsum()[counts.clip(1, length) - 1])[counts > 0]))


def implicit_with_recency(folder: Path, half_life: float, **settings: float) -> Timed:
    """ALS on events whose weights halve every `half_life` days, scored on what is new to each person."""
    from implicit.als import AlternatingLeastSquares

    clicks = Clicks(folder)
    rows = clicks.read("train")
    times = pd.to_datetime(rows["timestamp"])
    weights = (0.5 ** ((times.max() - times).dt.days / half_life)).to_numpy("f4")
    recent = sparse.csr_matrix((weights, (pd.factorize(rows["user"])[0], clicks.items.get_indexer(rows["item"]))))
    with threadpool_limits(1, "blas"):
        model = AlternatingLeastSquares(**settings, random_state=1)
        seconds = timed(lambda: model.fit(recent, show_progress=False))

    def test() -> Figures:
        is_own = clicks.train.toarray() > 0
        scores = np.where(is_own, -np.inf, model.user_factors @ model.item_factors.T)
        return {"ndcg@100": ndcg(scores, (clicks.hidden.toarray() > 0) & ~is_own, 100)}

    return seconds, test


def own_most_bought(folder: Path) -> Timed:
    clicks = Clicks(folder)
    return timed(clicks.train.toarray), lambda: {
        "ndcg@10": ndcg(clicks.train.toarray(), clicks.hidden.toarray() > 0, 10)
    }


def tf_idf(folder: Path) -> Timed:
    """The test's items, ranked by their titles' likeness to those of the person's training and validation clicks."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    clicks = Clicks(folder)
    titles = clicks.read("items")
    clicks.items = pd.Index(titles["item"])
    test = clicks.read("test")
    hidden = clicks.matrix(test, whose=test)
    shown = clicks.matrix(pd.concat([clicks.read("train"), clicks.read("valid")]), whose=test)
    offered = np.flatnonzero(hidden.getnnz(axis=0))

    def scores() -> np.ndarray:
        words = TfidfVectorizer(stop_words="english", sublinear_tf=True).fit_transform(titles["title"].fillna(""))
        return np.asarray((shown @ words @ words[offered].T).toarray())

    def figures() -> Figures:
        wanted = hidden[:, offered].toarray() > 0
        found = np.take_along_axis(wanted, np.argsort(-scores(), axis=1, kind="stable")[:, :20], axis=1)
        return {"recall@20": float(np.mean(found.sum(axis=1) / wanted.sum(axis=1)))}

    return timed(scores), figures


def rectools_epoch(folder: Path) -> Timed:
    """One epoch of SASRec with a sampled softmax, without each user's last two events."""
    from pytorch_lightning import Trainer
    from rectools.dataset import Dataset
    from rectools.models import SASRecModel

    rows = pd.read_csv(part(folder, "ratings"))
    rows = rows[rows.groupby("user").cumcount(ascending=False) > 1]
    events = {"user_id": rows["user"], "item_id": rows["item"], "weight": 1, "datetime": pd.to_datetime(rows.index)}
    data = Dataset.construct(pd.DataFrame(events))
    quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    model = SASRecModel(
        n_blocks=2,
        n_heads=1,
        n_factors=64,
        dropout_rate=0.3,
        session_max_len=50,
        loss="sampled_softmax",
        n_negatives=256,
        get_trainer_func=lambda: Trainer(max_epochs=1, accelerator="cpu", **quiet),
    )
    return timed(lambda: model.fit(data)), dict

"""Other tools' rating models on a split folder. Imports and reading the files are not timed."""

import ctypes
import os
import statistics
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from peer import Figures, Timed, timed
from scipy import sparse
from sources import KEPT


class Ratings:
    """Ids as indices, with those of the training part first."""

    def __init__(self, folder: Path) -> None:
        train, test = (pd.read_csv(folder / name) for name in ("train.csv", "test.csv"))
        both = pd.concat([train, test])
        self.user, self.test_user = np.split(pd.factorize(both["user"])[0], [len(train)])
        self.item, self.test_item = np.split(pd.factorize(both["item"])[0], [len(train)])
        self.rating, self.test_rating = train["rating"].to_numpy("f4"), test["rating"].to_numpy("f4")
        self.users, self.items = both["user"].nunique(), both["item"].nunique()

    def errors(self, mean: Any, median: Any = None) -> Figures:
        mean = np.clip(np.nan_to_num(mean, nan=self.rating.mean()), self.rating.min(), self.rating.max())
        rounded = mean.round() if median is None else median
        return {
            "rmse": float(np.sqrt(np.mean((mean - self.test_rating) ** 2))),
            "mae_rounded": float(np.mean(abs(rounded - self.test_rating))),
        }

    def start(self) -> list[Any]:
        """The anime graph's variables: the offset, both biases and both factor tables."""
        random, sides = np.random.default_rng(0), (self.users, self.items)
        biases = [np.zeros(count, "f4") for count in sides]
        return [np.float32(6.9), *biases, *(random.normal(0, 0.35, (count, 3)).astype("f4") for count in sides)]


def pytorch_stepper(data: Ratings, device: str, einsum: bool) -> Callable[[], None]:
    import torch

    variables = [torch.tensor(start, device=device, requires_grad=True) for start in data.start()]
    offset, user_bias, item_bias, user_factors, item_factors = variables
    users, items, ratings = (torch.tensor(column, device=device) for column in (data.user, data.item, data.rating))
    adam = torch.optim.Adam(variables, lr=0.01, fused=True)

    def step() -> None:
        item_rows, user_rows = item_factors.index_select(0, items), user_factors.index_select(0, users)
        dots = torch.einsum("ij,ji->i", item_rows, user_rows.T) if einsum else (item_rows * user_rows).sum(1)
        errors = item_bias.index_select(0, items) + user_bias.index_select(0, users) + dots + offset - ratings
        adam.zero_grad()
        (errors.abs().sum() + 0.1 * sum(table.square().sum() for table in variables[1:])).backward()
        adam.step()

    return step


def pytorch_step(folder: Path, steps: int) -> Timed:
    step = pytorch_stepper(Ratings(folder), "cpu", einsum=True)
    return statistics.median(timed(step) for _ in range(steps)), dict


def xla_step(folder: Path, steps: int) -> Timed:
    import tensorflow.compat.v1 as tf

    data = Ratings(folder)
    tf.disable_eager_execution()
    variables = [tf.Variable(start) for start in data.start()]
    offset, user_bias, item_bias, user_factors, item_factors = variables
    with tf.xla.experimental.jit_scope():
        dots = tf.einsum(
            "ij,ji->i", tf.gather(item_factors, data.item), tf.transpose(tf.gather(user_factors, data.user))
        )
        errors = tf.gather(item_bias, data.item) + tf.gather(user_bias, data.user) + dots + offset - data.rating
        objective = tf.reduce_sum(abs(errors)) + 0.1 * sum(tf.reduce_sum(table**2) for table in variables[1:])
        update = tf.train.AdamOptimizer(0.01).minimize(objective)
    with tf.Session() as graph:
        graph.run(tf.global_variables_initializer())
        return statistics.median(timed(lambda: graph.run([update, objective])) for _ in range(steps)), dict


def compiled_libmf() -> Path:
    """Built with AVX from the mf.cpp in $LIBMF_SOURCE, and kept for later runs."""
    library = KEPT / "libmf.so"
    if not library.exists():
        KEPT.mkdir(parents=True, exist_ok=True)
        source = Path(os.environ["LIBMF_SOURCE"])
        flags = ["-O3", "-mavx", "-DUSEAVX", "-DUSEOMP", "-fopenmp", "-shared", "-fPIC", "-include", "string"]
        files = [source / "mf.cpp", Path(__file__).with_name("libmf_driver.cpp")]
        subprocess.run(["c++", *flags, f"-I{source}", *files, "-o", library], check=True)
    return library


def libmf(folder: Path, passes: int = 11) -> Timed:
    data = Ratings(folder)
    library = ctypes.CDLL(str(compiled_libmf()))
    library.fit.restype = ctypes.c_double
    rows = np.rec.fromarrays([data.user, data.item, data.rating], formats="i4,i4,f4")
    pairs = np.rec.fromarrays([data.test_user, data.test_item, data.test_rating], formats="i4,i4,f4")
    known, asked = ((ctypes.c_void_p(table.ctypes.data), ctypes.c_long(len(table))) for table in (rows, pairs))
    return library.fit(*known, data.users, data.items, passes, os.cpu_count(), *asked), lambda: data.errors(pairs.f2)


def cmfrec(folder: Path) -> Timed:
    from cmfrec import CMF

    data = Ratings(folder)
    frame = pd.DataFrame({"UserId": data.user, "ItemId": data.item, "Rating": data.rating})
    model = CMF(k=50, lambda_=0.07, scale_lam=True, use_float=True, verbose=False, precompute_for_predictions=False)
    return timed(lambda: model.fit(frame)), lambda: data.errors(model.predict(data.test_user, data.test_item))


def myfm(folder: Path, ordinal: bool, factors: int) -> Timed:
    """200 sweeps, with what each user rated and who rated each item as features."""
    from myfm import MyFMOrderedProbit, MyFMRegressor, RelationBlock

    data = Ratings(folder)
    rated = sparse.csr_matrix((np.ones(len(data.user)), (data.user, data.item)), shape=(data.users, data.items))
    users, items = (
        sparse.hstack([sparse.eye(side.shape[0]), side.multiply(1 / np.sqrt(side.sum(1).A.clip(1)))], format="csr")
        for side in (rated, rated.T)
    )
    known = [RelationBlock(data.user, users), RelationBlock(data.item, items)]
    asked = [RelationBlock(data.test_user, users), RelationBlock(data.test_item, items)]
    steps, ranks = np.unique(data.rating, return_inverse=True)
    model = (MyFMOrderedProbit if ordinal else MyFMRegressor)(rank=factors, random_seed=0)
    options = {"group_shapes": [data.users, data.items, data.items, data.users], "n_iter": 200, "n_kept_samples": 190}
    seconds = timed(lambda: model.fit(None, ranks if ordinal else data.rating.astype("f8"), X_rel=known, **options))

    def test() -> Figures:
        if not ordinal:
            return data.errors(model.predict(None, asked))
        chances = model.predict_proba(None, asked)
        return data.errors(chances @ steps, steps[np.argmax(chances.cumsum(1) >= 0.5, axis=1)])

    return seconds, test


def pandas_parse(file: Path) -> Timed:
    return timed(lambda: pd.read_csv(file)), dict

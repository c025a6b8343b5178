"""Writes synthetic ratings for timing: `python benches/synthetic.py FILE USERS ITEMS SEED [CLICKS]`.

138000 users and 27000 items give about 20 million rows. With CLICKS, it writes about that many clicks on a sparse
catalogue, which may have millions of items. Accuracy on them says nothing about real data.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd


def write(file: Path, users: int, items: int, seed: int) -> None:
    random = np.random.default_rng(seed)
    traits, quality = random.normal(size=(8, items)), random.normal(0, 0.4, items)
    fame = 1 / (np.arange(items) + 60.0) ** 1.5
    for first in range(0, users, 500):
        count = min(500, users - first)
        liking = random.normal(0, 0.2, (count, 8)) @ traits
        appeal = fame * np.exp(2 * liking)
        wanted = 20 + random.lognormal(4.6, 1.0, (count, 1))
        user, item = np.nonzero(random.random(appeal.shape) < appeal * wanted / appeal.sum(1, keepdims=True))
        rating = 3.2 + random.normal(0, 0.4, count)[user] + quality[item] + liking[user, item]
        rating = (rating + random.normal(0, 0.7, len(user))).round().clip(1, 5).astype(int)
        frame = pd.DataFrame({"user": first + user, "item": item, "rating": rating})
        frame.to_csv(file, mode="a" if first else "w", header=not first, index=False)


def write_clicks(file: Path, users: int, items: int, seed: int, clicks: int) -> None:
    """Each user has two topics of 500 items. A fifth of the clicks go by Zipf's law over the whole catalogue."""
    random = np.random.default_rng(seed)
    activity = random.lognormal(0, 1.0, users)
    user = np.repeat(np.arange(users), 2 + random.poisson(activity / activity.mean() * max(clicks / users - 2, 0)))

    def zipf(count: int, offset: float) -> np.ndarray:
        return (offset * (1 + count / offset) ** random.random(len(user)) - offset).astype(int)

    topics = max(items // 500, 1)
    topic = random.integers(topics, size=(users, 2))[user, random.integers(2, size=len(user))]
    item = np.where(random.random(len(user)) < 0.2, zipf(items, 10), topic + topics * zipf(items // topics, 50))
    pairs = np.unique(user * items + random.permutation(items)[item])
    pd.DataFrame({"user": pairs // items, "item": pairs % items}).to_csv(file, index=False)


if __name__ == "__main__":
    numbers = [int(argument) for argument in sys.argv[2:]]
    if len(numbers) == 4:
        write_clicks(Path(sys.argv[1]), *numbers)
    else:
        write(Path(sys.argv[1]), *numbers)

"""Writes synthetic ratings for timing: `python benches/synthetic.py FILE USERS ITEMS SEED`.

138000 users and 27000 items give about 20 million rows. Accuracy on them says nothing about real data.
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


if __name__ == "__main__":
    write(Path(sys.argv[1]), *map(int, sys.argv[2:5]))

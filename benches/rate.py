"""Adds a random column to a file of clicks, for timing: `python benches/rate.py FILE rating|timestamp`."""

import sys

import numpy as np
import pandas as pd

if __name__ == "__main__":
    clicks = pd.read_csv(sys.argv[1])
    random = np.random.default_rng(1)
    if sys.argv[2] == "rating":
        clicks["rating"] = random.normal(7.8, 1.6, len(clicks)).round().clip(1, 10).astype(int)
    else:
        clicks["timestamp"] = random.integers(1_700_000_000, 1_730_000_000, len(clicks))
    clicks.to_csv(sys.argv[1], index=False)

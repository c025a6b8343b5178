"""Gives each click of a file a random rating from 1 to 10, for timing: `python benches/rate.py FILE`."""

import sys

import numpy as np
import pandas as pd

if __name__ == "__main__":
    clicks = pd.read_csv(sys.argv[1])
    clicks["rating"] = np.random.default_rng(1).normal(7.8, 1.6, len(clicks)).round().clip(1, 10).astype(int)
    clicks.to_csv(sys.argv[1], index=False)

"""Cuts Online Retail's order lines into a split folder: `python benches/shop_split.py ORDERS OUT [FIRST_DAY]`.

The test is the 31 days from FIRST_DAY, for known customers and products. Guests, returns and postage are left out.
"""

import sys
from pathlib import Path

import pandas as pd

NAMES = {"CustomerID": "user", "StockCode": "item", "Quantity": "quantity", "InvoiceDate": "timestamp"}


def main(orders: str, out: str, first_day: str = "2011-11-09") -> None:
    lines = pd.read_csv(orders, dtype=str).rename(columns=NAMES).dropna(subset="user")
    lines = lines[(lines["quantity"].astype(int) > 0) & lines["item"].str.match(r"\d{5}")]
    days = (pd.to_datetime(lines["timestamp"]) - pd.Timestamp(first_day)).dt.days
    train = lines[days < 0]
    test = lines[days.between(0, 30) & lines["user"].isin(train["user"]) & lines["item"].isin(train["item"])]
    Path(out).mkdir(parents=True, exist_ok=True)
    for name, rows in {"train": train, "test": test}.items():
        rows[list(NAMES.values())].to_csv(Path(out, f"{name}.csv"), index=False)
    train.groupby("item")["Description"].last().rename("title").to_csv(Path(out, "items.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])

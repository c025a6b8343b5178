"""implicit behind FastAPI, with the routes of `tchrec serve`. As a script, it fits: `serving_peer.py DATA KIND FILE`."""

import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
from fastapi import FastAPI, Request
from fastapi.responses import JSONResponse
from scipy import sparse


def fit(folder: str, kind: str, file: str) -> None:
    from clicks import Clicks
    from implicit.als import AlternatingLeastSquares
    from implicit.nearest_neighbours import CosineRecommender

    clicks = Clicks(Path(folder))
    als = AlternatingLeastSquares(factors=256, regularization=60.0, alpha=40.0, num_threads=1, random_state=0)
    model = als if kind == "als" else CosineRecommender(K=200, num_threads=1)
    model.fit(clicks.train, show_progress=False)
    users = clicks.read("train")["user"].unique()
    Path(file).write_bytes(pickle.dumps((model, clicks.train, users.astype(str), clicks.items.astype(str).tolist())))


def application() -> Any:
    model, clicks, user_ids, item_ids = pickle.loads(Path(os.environ["PEER_MODEL"]).read_bytes())
    users = {name: row for row, name in enumerate(user_ids)}
    items = {name: column for column, name in enumerate(item_ids)}

    def answer(user: str, found: Any) -> Any:
        entries = enumerate(zip(*(part.tolist() for part in found)), start=1)
        rows = [{"user": user, "rank": rank, "item": item_ids[at], "score": score} for rank, (at, score) in entries]
        return JSONResponse({"recommendations": rows})

    # Handlers that are `async` and build their own response are FastAPI's quickest.
    async def known(user: str) -> Any:
        return answer(user, model.recommend(users[user], clicks[users[user]], N=10))

    async def new(request: Request) -> Any:
        columns = sorted({items[entry["item"]] for entry in (await request.json())["history"]})
        row = sparse.csr_matrix((np.ones(len(columns), "f4"), columns, [0, len(columns)]), (1, len(items)))
        return answer("you", model.recommend(0, row, N=10, recalculate_user=True))

    app = FastAPI()
    app.add_api_route("/recommend", known)
    app.add_api_route("/recommend", new, methods=["POST"])
    return app


if __name__ == "__main__":
    fit(*sys.argv[1:])

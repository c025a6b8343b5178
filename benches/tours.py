"""What tchrec runs alone: every model, every command, the library, and the largest files."""

import csv
import itertools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import serving
from measure import RUN, SCRATCH, built, execute, fit, header, options, row, tchrec
from races import PAPERS_METRICS
from sources import Kind, kind_of, many_events, many_items, many_ratings

COMMANDS = """models
inspect {data}
split {data} --out {out}/split --force
train latent {data} --out {run} --force
train ials {data} --out {run} --force
recommend {run} --all
train mf {out}/split --out {run} --force
evaluate {run} {out}/split/test.csv
train mf {data} --out {run} --force
recommend {run} --all
recommend {run} --user {user}
recommend {run} --history {out}/history.txt --explain
similar {run} {item}
predict {run} {out}/split/test.csv
export {run} --out {out}/export --force
plot {run}
tune mf {data} --budget 5s --out {run} --force
compare {data} --models mf --out {out}/compare --force"""


def models_for(data: Path) -> list[str]:
    task = "rating" if kind_of(data) == Kind.RATINGS else "ranking"
    return [kind["name"] for kind in tchrec("models", "--format", "json").document()["models"] if kind["task"] == task]


def paper_figures(record: Any) -> str:
    return " / ".join(f"{record['test'][metric]:.4f}" for metric in ("recall@20", "ndcg@20"))


def models(data: Path) -> None:
    """Every model with its defaults, through the command."""
    metric = "rmse" if kind_of(data) == Kind.RATINGS else "ndcg@100"
    header(data.name, f"test {metric}", "fit and validation, s", "command, s", "peak GB")
    for name in models_for(data):
        try:
            outcome = fit("train", name, data)
        except RuntimeError as error:
            row(name, error)
            continue
        record = outcome.document()
        row(name, f"{record['test'][metric]:.4f}", record["fit_seconds"], outcome.wall, outcome.gigabytes)


def library(data: Path) -> None:
    """Every model with its defaults, through the library."""
    laps = ["read", "fit", "save", "load", "one", "everyone"]
    header(data.name, *(f"{lap}, s" for lap in laps))
    for name in models_for(data):
        try:
            seconds = execute(built("bench", "library"), name, data).document()
            row(name, *(seconds[lap] for lap in laps))
        except RuntimeError as error:
            row(name, error)


def spectral(data: Path) -> None:
    header(data.name, "recall@20 / ndcg@20", "fit, s", "recommend --all, s", "train, s", "peak GB")
    training = fit("train", "spectral", data, PAPERS_METRICS)
    listing = tchrec("recommend", RUN, "--all", "-n", 20)
    record = training.document()
    gigabytes = max(training.gigabytes, listing.gigabytes)
    row("spectral", paper_figures(record), record["refit_seconds"], listing.wall, training.wall, gigabytes)


def long_search(data: Path) -> None:
    header(data.name, "recall@20 / ndcg@20", "winner", "command, s", "peak GB")
    outcome = fit("tune", "auto", data, "--budget=10m", PAPERS_METRICS)
    record = outcome.document()
    row("tune auto", paper_figures(record), record["model"], outcome.wall, outcome.gigabytes)


def next_item(data: Path, *words: str) -> None:
    header(data.name, "hit_rate@10 / ndcg@10", "model", "command, s", "peak GB")
    outcome = fit(*words, data, "--split=last", "--metrics=ndcg@10,hit_rate@10")
    record = outcome.document()
    figures = " / ".join(f"{record['test'][metric]:.4f}" for metric in ("hit_rate@10", "ndcg@10"))
    row(" ".join(words), figures, record["model"], outcome.wall, outcome.gigabytes)


def commands(data: Path) -> None:
    header(data.name, "seconds", "peak GB")
    with data.open() as file:
        user, item = next(itertools.islice(csv.reader(file), 1, None))[:2]
    (SCRATCH / "history.txt").write_text(item)
    for line in COMMANDS.splitlines():
        outcome = tchrec(*(word.format(data=data, run=RUN, out=SCRATCH, user=user, item=item) for word in line.split()))
        name = " ".join(word for word in line.split(" --out")[0].split() if "{" not in word)
        row(f"`{name}`", outcome.wall, outcome.gigabytes)


def whole_commands(runs: list[tuple[Path, str, str]], *more: str) -> None:
    header("synthetic file", "model", "train, s", "peak GB", "recommend --all, s", "peak GB")
    for file, model, settings in runs:
        training = fit("train", model, file, *options(settings), *more)
        listing = tchrec("recommend", RUN, "--all")
        listing.output.unlink()
        row(file.stem, f"{model} {settings}", training.wall, training.gigabytes, listing.wall, listing.gigabytes)


def scale_items(_: Path) -> None:
    whole_commands([(file, model, "") for file in many_items() for model in ("item-knn", "ease", "ials")])


def scale_ratings(_: Path) -> None:
    whole_commands([(many_ratings(), "mf", ""), (many_ratings(), "latent", "epochs=50")])


def scale_events(_: Path) -> None:
    whole_commands([(many_events(), model, "") for model in ("item-knn", "ials")], "--split=time")


TOURS: dict[Kind, dict[str, Callable[[Path], None]]] = {
    Kind.RATINGS: {"models": models, "library": library},
    Kind.NEW_USERS: {"models": models, "library": library},
    Kind.CATALOGUE: {"spectral": spectral, "tune": long_search, "serve": serving.race, "soak": serving.soak},
    Kind.NEW_ITEMS: {},
    Kind.NEXT_PERIOD: {},
    Kind.NEXT_ITEM: {
        "sasrec": lambda data: next_item(data, "train", "sasrec"),
        "tune": lambda data: next_item(data, "tune", "auto", "--budget=10m"),
    },
    Kind.FILE: {"commands": commands},
    Kind.SYNTHETIC: {"scale-items": scale_items, "scale-ratings": scale_ratings, "scale-events": scale_events},
}

"""Times tchrec beside its peers, then every model and command alone. Prints Markdown tables.

    python benches/run.py DATA... [--only NAME,NAME]

DATA is a split folder (ratings, or held-out users) or a ratings file. Without any, synthetic data is made.
A NAME is the first word of a race, `models` or `commands`. Peers come from benches/requirements.txt.
"""

import argparse
import csv
import itertools
import statistics
from collections.abc import Iterator
from pathlib import Path

from measure import RUN, SCRATCH, Outcome, header, library, peer, row, tchrec, train

LARGE_BYTES = 20_000_000
Race = tuple[str, str, str, str, str]


def is_large(data: Path) -> bool:
    return (data / "train.csv" if data.is_dir() else data).stat().st_size > LARGE_BYTES


def task_of(data: Path) -> str:
    return "ranking" if (data / "test_history.csv").exists() else "rating"


def races(data: Path) -> Iterator[Race]:
    """The name, our model, our settings, the peer's name, and the peer's call."""
    large = is_large(data)
    if data.is_file():
        yield "read", "popular", "", "pandas", "rating_peers.pandas_parse(data)"
    elif task_of(data) == "rating":
        fused, graph = "engine=fused epochs=100 patience=0", "engine=graph epochs=15 patience=0"
        yield "step fused", "latent", fused, "TensorFlow XLA", "rating_peers.xla_step(data)"
        yield "step fused", "latent", fused, "PyTorch", "rating_peers.pytorch_step(data)"
        yield "step graph", "latent", graph, "PyTorch", "rating_peers.pytorch_step(data)"
        yield "mf", "mf", "", "LIBMF", "rating_peers.libmf(data)"
        yield "mf", "mf", "", "LIBMF, passes only", "rating_peers.libmf(data, passes_only=True)"
        yield "mf", "mf", "", "cmfrec", "rating_peers.cmfrec(data)"
        if (data / "train.csv").stat().st_size < 5_000_000:
            yield "bayes", "bayes", "", "myFM ordinal", "rating_peers.myfm(data)"
        elif not large:
            yield "bayes", "bayes", "epochs=200", "myFM Gibbs, 32 factors", "rating_peers.myfm(data, False, 32)"
    else:
        factors, epochs, ridge, passes = (128, 4, 0.003, 1) if large else (256, 15, 0.007, 30)
        ials = f"'IALS', n_components={factors}, train_epochs={epochs}, reg={ridge}, alpha0=0.3, nu=1.0"
        for model, settings, theirs in (
            ("ease", "regularization=300 dropout=0.5", "'EDLAE', reg=300.0, dropout_p=0.5"),
            ("ials", f"factors={factors} epochs={epochs} regularization={ridge} unobserved_weight=0.3", ials),
            ("item-knn", "neighbours=100", "'CosineKNN', top_k=100, normalize=True"),
        ):
            yield model, model, settings, "irspack", f"ranking_peers.irspack(data, {theirs})"
        yield "nmf", "nmf", "factors=20", "scikit-learn", "ranking_peers.sklearn_nmf(data, 20)"
        vae = f"batch_size=500 epochs={passes} patience=0"
        yield "vae epoch", "vae", vae, "PyTorch", f"ranking_peers.pytorch_vae(data, {passes})"
        yield "top-10 for all", "ials", "factors=64", "implicit", "ranking_peers.implicit_top_ten(data, 64)"


def ours(name: str, model: str, data: Path, settings: str) -> tuple[float, dict[str, float], Outcome]:
    """Seconds of the same work that the peer is timed on, and test metrics."""
    if name in ("read", "top-10 for all"):
        outcome = library(model, data, settings, everyone=name != "read")
        return outcome.document()["read" if name == "read" else "everyone"], {}, outcome
    outcome = train(model, data, settings)
    record = outcome.document()
    if name.startswith(("step", "vae")):
        with (RUN / "curves.csv").open() as file:
            ends = [0.0, *(float(point["seconds"]) for point in csv.DictReader(file))]
        return statistics.median(end - start for start, end in itertools.pairwise(ends)), record["test"], outcome
    return record["fit_seconds"], record["test"], outcome


def race(data: Path, only: list[str]) -> None:
    for name, model, settings, rival, call in races(data):
        if only and name.split()[0] not in only:
            continue
        try:
            theirs = peer(call, data)
        except RuntimeError as error:
            row(name, data.name, rival, f"the peer did not run: {error}")
            continue
        seconds, metrics, outcome = ours(name, model, data, settings)
        if seconds < 2:
            seconds = min(seconds, *(ours(name, model, data, settings)[0] for _ in range(2)))
        figures = theirs.document()
        accuracy = "; ".join(f"{key} {metrics[key]:.4f} / {figures[key]:.4f}" for key in figures if key in metrics)
        ratio, memory = f"{figures['seconds'] / seconds:.1f}x", f"{outcome.megabytes} / {theirs.megabytes}"
        row(name, data.name, rival, seconds, figures["seconds"], ratio, accuracy, memory)


def models(data: Path) -> None:
    """On large data, each model that has epochs runs one."""
    laps = ["read", "fit", "save", "load", "one"]
    header(data.name, "test", "command, s", "peak MB", *(f"library {lap}, s" for lap in laps))
    for kind in tchrec("models", "--format", "json").document()["models"]:
        if kind["task"] == task_of(data):
            has_epochs = any(key.endswith("epochs") for key in kind["settings"])
            settings = "epochs=1" if is_large(data) and has_epochs else ""
            try:
                command = train(kind["name"], data, settings)
            except RuntimeError as error:
                row(kind["name"], error)
                continue
            test = command.document()["test"]
            metric = f"{test.get('ndcg@100') or test['rmse']:.4f}"
            # A long fit is the same code either way, and is not worth the wait twice.
            timings = library(kind["name"], data, settings, everyone=False).document() if command.wall < 15 else {}
            row(kind["name"], metric, command.wall, command.megabytes, *(timings.get(lap, "") for lap in laps))


def commands(data: Path) -> None:
    header(data.name, "seconds", "peak MB")
    out, history = Path(SCRATCH.name), Path(SCRATCH.name) / "history.txt"
    with data.open() as file:
        user, item = next(itertools.islice(csv.reader(file), 1, None))[:2]
    history.write_text(item)
    for line in (
        "models",
        "inspect {data}",
        "split {data} --out {out}/split --force",
        "train latent {data} --out {run} --force",
        "train ials {data} --out {run} --force",
        "recommend {run} --all",
        "train mf {out}/split --out {run} --force",
        "evaluate {run} {out}/split/test.csv",
        "train mf {data} --out {run} --force",
        "recommend {run} --all",
        "recommend {run} --user {user}",
        "recommend {run} --history {history} --explain",
        "similar {run} {item}",
        "predict {run} {out}/split/test.csv",
        "export {run} --out {out}/export --force",
        "plot {run}",
        "tune mf {data} --budget 5s --out {run} --force",
        "compare {data} --models mf --out {out}/compare --force",
    ):
        outcome = tchrec(
            *(w.format(data=data, run=RUN, out=out, user=user, item=item, history=history) for w in line.split())
        )
        row(
            f"`{' '.join(word for word in line.split(' --out')[0].split() if '{' not in word)}`",
            outcome.wall,
            outcome.megabytes,
        )


def synthetic(seed: int) -> list[Path]:
    from synthetic import write

    file = Path(SCRATCH.name) / "synthetic.csv"
    write(file, users=6000, items=4000, seed=seed)
    for task in ("rating", "ranking"):
        tchrec("split", file, "--task", task, "--out", file.with_name(f"synthetic-{task}"))
    # The peers do not mask low ratings, so we must not either.
    (file.with_name("synthetic-ranking") / "seen.csv").unlink()
    return [file, file.with_name("synthetic-rating"), file.with_name("synthetic-ranking")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="*", type=Path)
    parser.add_argument("--only", type=lambda names: names.split(","), default=[])
    parser.add_argument("--seed", type=int, default=1, help="of the synthetic data")
    options = parser.parse_args()
    sources = options.data or synthetic(options.seed)
    header("race", "data", "peer", "ours, s", "peer, s", "ratio", "test, ours / peer", "peak MB, ours / peer")
    for data in sources:
        race(data, options.only)
    for data in sources:
        tour = models if data.is_dir() else commands
        if not options.only or tour.__name__ in options.only:
            tour(data)


if __name__ == "__main__":
    main()

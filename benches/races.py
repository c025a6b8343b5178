"""Which of our models meets which peer on each kind of data, and the rules of a race."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from measure import RUN, fit, options, row, tchrec
from sides import Side, command, fitting, peer, stepping, tuning
from sources import Kind, anime_sized, many_ratings, part, without

COLUMNS = ["race", "data", "peer", "tries", "ours, s", "peer, s", "ratio", "test, ours / peer", "peak GB, ours / peer"]
PAPERS_METRICS = "--metrics=recall@20,ndcg@20"
SIX_METRICS = [f"{name}@20" for name in ("ndcg", "recall", "precision", "hit_rate", "mrr", "map")]
IMPLICIT_ALS = {"factors": 256, "iterations": 15, "regularization": 60.0, "alpha": 40.0}
ON_GPU = "--device=cuda"
STEPS = 30
SMALL_BYTES = 5_000_000


@dataclass
class Race:
    name: str
    rival: str
    ours: Side
    theirs: Side
    tries: int = 3

    def run(self, data: Path) -> None:
        """The sides take turns, and each keeps its best time."""
        try:
            turns = [(self.theirs(number), self.ours(number)) for number in range(self.tries)]
        except RuntimeError as error:
            row(self.name, data.name, self.rival, f"did not run: {error}")
            return
        theirs, ours = turns[0]
        their_seconds, our_seconds = (min(result.seconds for result in side) for side in zip(*turns))
        test = "; ".join(f"{key} {ours.test[key]:.4f} / {figure:.4f}" for key, figure in theirs.test.items())
        ratio = f"{their_seconds / our_seconds:.1f}x"
        memory = f"{ours.gigabytes:.2f} / {theirs.gigabytes:.2f}"
        row(self.name, data.name, self.rival, self.tries, our_seconds, their_seconds, ratio, test, memory)


def bare(data: Path) -> Path:
    """What a peer is given: no genres, and no validation part."""
    return without(data, "items", "valid")


def step(data: Path, _: int) -> Iterator[Race]:
    settings = f"einsum=true epochs={STEPS} patience=0"
    fused, graph = (stepping("latent", data, f"engine={engine} {settings}") for engine in ("fused", "graph"))
    pytorch = peer("rating_peers.pytorch_step", data, steps=STEPS)
    yield Race("latent step, fused", "TensorFlow with XLA", fused, peer("rating_peers.xla_step", data, steps=STEPS))
    yield Race("latent step, fused", "PyTorch", fused, pytorch, tries=1)
    yield Race("latent step, graph", "PyTorch", graph, pytorch, tries=1)


def mf(data: Path, _: int) -> Iterator[Race]:
    yield Race("mf", "LIBMF", fitting("mf", bare(data)), peer("rating_peers.libmf", data))
    yield Race("mf", "cmfrec", fitting("mf", bare(data)), peer("rating_peers.cmfrec", data))


def bayes(data: Path, _: int) -> Iterator[Race]:
    # On more rows, myFM's ordinal model is too slow to wait for.
    is_small = (data / "train.csv").stat().st_size < SMALL_BYTES
    rival = "myFM, ordinal" if is_small else "myFM, Gaussian"
    myfm = peer("rating_peers.myfm", data, ordinal=is_small, factors=16 if is_small else 32)
    yield Race("bayes", rival, fitting("bayes", bare(data)), myfm, tries=1)
    if part(data, "items"):
        yield Race("bayes, with genres", rival, fitting("bayes", without(data, "valid")), myfm, tries=1)


def ease(data: Path, _: int) -> Iterator[Race]:
    ours = fitting("ease", bare(data), "regularization=300 dropout=0.5 user_damping=0 discount=0")
    theirs = peer("ranking_peers.irspack", data, model="EDLAE", reg=300.0, dropout_p=0.5)
    yield Race("ease", "irspack EDLAE", ours, theirs)


def ials(data: Path, _: int) -> Iterator[Race]:
    ours = fitting("ials", bare(data), "factors=256 epochs=15 regularization=0.007 unobserved_weight=0.3")
    settings = {"n_components": 256, "train_epochs": 15, "reg": 0.007, "alpha0": 0.3, "nu": 1.0}
    yield Race("ials", "irspack iALS", ours, peer("ranking_peers.irspack", data, model="IALS", **settings))


def item_knn(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("ranking_peers.irspack", data, model="CosineKNN", top_k=100, normalize=True)
    yield Race("item-knn", "irspack cosine", fitting("item-knn", bare(data), "paper=true neighbours=100"), theirs)


def nmf(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("ranking_peers.sklearn_nmf", data, factors=20)
    yield Race("nmf", "scikit-learn", fitting("nmf", bare(data), "factors=20 patience=0"), theirs)


def vae(data: Path, _: int) -> Iterator[Race]:
    settings = "batch_size=500 epochs=30 patience=0"
    pytorch = peer("ranking_peers.pytorch_vae", data, epochs=30)
    yield Race("vae, sampled softmax", "PyTorch", fitting("vae", bare(data), settings), pytorch, tries=1)
    yield Race("vae, paper=true", "PyTorch", fitting("vae", bare(data), f"{settings} paper=true"), pytorch, tries=1)


def tune(data: Path, budget: int) -> Iterator[Race]:
    theirs = peer("ranking_peers.irspack_tuned", data, budget=budget)
    yield Race("tune auto", "irspack, Optuna", tuning(without(data, "items"), "ranking", budget), theirs, tries=1)


def catalogue_ials(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("ranking_peers.implicit_als", data, **IMPLICIT_ALS)
    yield Race("ials", "implicit ALS", fitting("ials", data, "", PAPERS_METRICS), theirs)


def catalogue_item_knn(data: Path, _: int) -> Iterator[Race]:
    settings = {"alpha": 0.7, "beta": 0.15, "top_k": 1000, "normalize_weight": True}
    theirs = peer("ranking_peers.irspack", data, model="RP3beta", **settings)
    yield Race("item-knn", "irspack RP3beta", fitting("item-knn", data, "", PAPERS_METRICS), theirs)


def catalogue_ease(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("ranking_peers.sansa", data, ridge=80.0, density=0.002)
    yield Race("ease", "SANSA", fitting("ease", data, "", PAPERS_METRICS), theirs, tries=1)


def lists(data: Path, _: int) -> Iterator[Race]:
    fit("train", "ials", data, *options("factors=64 search=false"))
    theirs = peer("ranking_peers.implicit_top_ten", data, factors=64)
    yield Race("recommend --all", "implicit", command("recommend", RUN, "--all"), theirs)


def evaluate(data: Path, _: int) -> Iterator[Race]:
    fit("train", "item-knn", data)
    file = tchrec("recommend", RUN, "--all", "-n", 20).output
    ours = command("evaluate", file, data, "--metrics", ",".join(SIX_METRICS), has_test=True)
    theirs = peer("metric_peers.ranx", data, lists=str(file), metrics=SIX_METRICS)
    yield Race("evaluate", "ranx", ours, theirs)


def next_period(data: Path, budget: int) -> Iterator[Race]:
    settings = {"half_life": 30.0, "factors": 64, "regularization": 50.0, "alpha": 20.0}
    als = peer("event_peers.implicit_with_recency", data, **settings)
    yield Race("ials, new products", "implicit ALS with recency", fitting("ials", data), als)
    yield Race("tune auto, new products", "implicit ALS with recency", tuning(data, "ranking", budget), als, tries=1)
    with_repeats = tuning(data, "ranking", budget, "--repeats", "--metrics=ndcg@10")
    own = peer("event_peers.own_most_bought", data)
    yield Race("tune auto --repeats", "the customer's own most bought", with_repeats, own, tries=1)


def sasrec(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("event_peers.rectools_epoch", data)
    yield Race("sasrec epoch", "RecTools", stepping("sasrec", data, "epochs=1", "--split=last"), theirs, tries=1)


def content(data: Path, _: int) -> Iterator[Race]:
    yield Race("content", "TF-IDF", fitting("content", data), peer("event_peers.tf_idf", data), tries=1)


def gpu_latent(data: Path, _: int) -> Iterator[Race]:
    for name, einsum in [("latent, 500 steps", False), ("latent, 500 steps, einsum", True)]:
        ours = fitting("latent", bare(data), f"epochs=500 patience=0 einsum={str(einsum).lower()}", ON_GPU)
        yield Race(name, "PyTorch", ours, peer("gpu_peers.pytorch_latent", data, steps=500, einsum=einsum))


def gpu_vae(data: Path, _: int) -> Iterator[Race]:
    ours = fitting("vae", bare(data), "batch_size=500 epochs=100 patience=0", ON_GPU)
    yield Race("vae, 100 epochs", "PyTorch", ours, peer("gpu_peers.pytorch_vae", data, epochs=100))


def gpu_ials(data: Path, _: int) -> Iterator[Race]:
    theirs = peer("gpu_peers.implicit_als", data, **IMPLICIT_ALS)
    yield Race("ials", "implicit ALS", fitting("ials", data, "", PAPERS_METRICS, ON_GPU), theirs)


def read(file: Path, _: int) -> Iterator[Race]:
    yield Race("inspect", "pandas", command("inspect", file), peer("rating_peers.pandas_parse", file))


# Each takes the data and the seconds that a search may use.
RACES: dict[Kind, dict[str, Callable[[Path, int], Iterator[Race]]]] = {
    Kind.RATINGS: {"mf": mf, "bayes": bayes, "step": step},
    Kind.NEW_USERS: {
        "ease": ease,
        "ials": ials,
        "item-knn": item_knn,
        "nmf": nmf,
        "vae": vae,
        "tune": tune,
        "gpu": gpu_vae,
    },
    Kind.CATALOGUE: {
        "evaluate": evaluate,
        "ials": catalogue_ials,
        "item-knn": catalogue_item_knn,
        "ease": catalogue_ease,
        "lists": lists,
        "gpu": gpu_ials,
    },
    Kind.NEW_ITEMS: {"content": content},
    Kind.NEXT_PERIOD: {"tune": next_period},
    Kind.NEXT_ITEM: {"sasrec": sasrec},
    Kind.FILE: {"read": read},
    Kind.SYNTHETIC: {
        "step": lambda _, budget: step(anime_sized(), budget),
        "read": lambda _, budget: read(many_ratings(), budget),
        "gpu": lambda _, budget: gpu_latent(anime_sized(), budget),
    },
}

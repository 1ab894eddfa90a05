"""Tables as people have them: text, typed dates and long lists of categories, with no cleaning for anyone.

    python benchmarks/raw.py --data path/to/data [--autogluon path/to/its/python] [--quick]

The race's method: a third of the rows held out, one thread each, and the final fit within the time. Each loss
is over that of a default LightGBM that takes every string for a category. The parts:

- raw: `tune` beside AutoGluon, FLAML and skrub's `tabular_pipeline`, which has no time limit.
- tidy: `preprocess="search"` beside `"plain"`, on the tidy tables.
- scale: the time and memory of the fullest preparation, at ten times the rows and ten times the text.
"""

import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import pandas as pd
import peers
from auto import autogluon
from datasets import supervised
from race import QUICK, report, table_of
from sklearn.model_selection import train_test_split
from store import Store, options

import optuna_zoo as oz
from optuna_zoo.data.choices import Choices
from optuna_zoo.estimators import TablePreparer

OURS = {
    "blend": {"model": "auto", "ensemble": True},
    "auto": {"model": "auto"},
    "search": {"model": "lightgbm", "preprocess": "search"},
    "plain": {"model": "lightgbm", "preprocess": "plain"},
}
PEERS = ["AutoGluon", "FLAML", "skrub"]
QUICK_RAW = ["employee_salaries", "amazon_access"]


def catalog(data: Path) -> pd.DataFrame:
    return pd.read_csv(data / "catalog.csv", index_col="name").sort_values("rows")


def contest(
    data: Path, python: Path, name: str, _: str, who: str, seconds: int, seed: int
) -> dict[str, float]:
    warnings.simplefilter("ignore")
    X = pd.read_parquet(data / f"{name}.parquet")
    classes = not catalog(data).task[name].endswith(("regression", "counts"))
    y = X.pop("target")
    y = pd.factorize(y, sort=True)[0] if classes else y.to_numpy(float)
    X = peers.clean(X) if who == "default" else X
    tables = train_test_split(X, y, test_size=1 / 3, random_state=seed, stratify=y if classes else None)
    if who == "AutoGluon":
        return autogluon(python, tables, classes, seconds)
    X, test_X, y, test_y = tables
    task = "classification" if classes else "regression"
    if who == "skrub":
        from skrub import tabular_pipeline
    start = time.monotonic()
    if who == "default":
        model = peers.build("lightgbm", classes, X, seed).fit(X, y)
    elif who == "FLAML":
        model = peers.flaml(as_objects(X), y, classes, seconds, seed, every_learner=True)
        test_X = as_objects(test_X)
    elif who == "skrub":
        model = tabular_pipeline(task).fit(X, y)
    else:
        settings = {"task": task, "scoring": "neg_log_loss" if classes else None, "n_jobs": 1, "verbose": 0}
        model = oz.tune(X=X, y=y, timeout=seconds, random_state=seed, **settings, **OURS[who])
    return {"seconds": time.monotonic() - start, "loss": peers.loss(model, test_X, test_y, classes)}


def as_objects(X: pd.DataFrame) -> pd.DataFrame:
    """FLAML knows strings by the `object` dtype."""
    return X.astype({name: object for name in X if pd.api.types.is_string_dtype(X[name])})


def scale(data: Path, rows: int, reviews: int) -> dict[str, float]:
    """Each row's text is `reviews` reviews, drawn at random and joined."""
    everything = pd.read_parquet(data / "clothing_reviews.parquet")
    X = everything.sample(rows, random_state=0).reset_index(drop=True)
    more = everything["Review Text"].fillna("")
    for seed in range(1, reviews):
        X["Review Text"] += " " + more.sample(rows, random_state=seed).to_numpy()
    y = X.pop("target").to_numpy()
    choices = Choices("pairs", "topics", arithmetic="all", linear=True, neighbours=True)
    preparer = TablePreparer(oz.Preparation("native", scale=False), "classification", choices=choices)
    preparer.fit_transform(X[:200], y[:200])  # Imports are not counted.
    start = time.process_time()
    preparer.fit_transform(X, y)
    seconds = time.process_time() - start
    tracemalloc.start()
    preparer.fit_transform(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {"seconds": seconds, "peak MB": peak / 1e6}


def report_raw(table: pd.DataFrame) -> None:
    report("raw", table)
    losses = table.pivot_table("relative", "set", ["who", "budget"], sort=False)
    is_peer = losses.columns.get_level_values("who").isin(PEERS)
    if is_peer.any() and not is_peer.all():
        ratios = losses.loc[:, ~is_peer].div(losses.loc[:, is_peer].min(axis=1), axis=0)
        print("\nOurs over the best peer on each set\n\n" + ratios.round(3).to_string())


def main() -> None:
    parser = options(__doc__, quick="two raw and three tidy tables, and 10 s for everyone")
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment with autogluon.tabular")
    parser.add_argument(
        "--parts", nargs="+", choices=["raw", "tidy", "scale"], default=["raw", "tidy", "scale"]
    )
    parser.add_argument("--who", nargs="+", choices=[*OURS, *PEERS], default=["blend", *PEERS], help="in raw")
    parser.add_argument("--seconds", type=int, help="in raw; default: 60")
    parser.add_argument("--sets", nargs="+", help="only these tables")
    parser.add_argument("--half", action="store_true", help="every second tidy table, by size")
    args = parser.parse_args()
    store = Store("raw", args.minutes)
    run = partial(contest, args.data, args.autogluon)

    def keys(sets: list[str], field: list[tuple[str, int]]) -> list[tuple[str, str, str, int, int]]:
        chosen = [name for name in sets if not args.sets or name in args.sets]
        return [(name, "any", *entry, 0) for name in chosen for entry in [("default", 0), *field]]

    if "raw" in args.parts:
        tasks = catalog(args.data).task
        sets = QUICK_RAW if args.quick else list(tasks.index[tasks.str.startswith("raw_")])
        seconds = args.seconds or (10 if args.quick else 60)
        field = [
            (who, 0 if who == "skrub" else seconds)
            for who in args.who
            if who != "AutoGluon" or args.autogluon
        ]
        report_raw(table_of(store.map(run, keys(sets, field))))
    if "tidy" in args.parts:
        sets = QUICK if args.quick else list(supervised(args.data).index)[args.half :: 1 + args.half]
        report("tidy", table_of(store.map(run, keys(sets, [("plain", 10), ("search", 10)]))))
    if "scale" in args.parts:
        sizes = [(2000, 1), (20_000, 1), (2000, 10)]
        costs = {size: store.get(["scale", *size], partial(scale, args.data, *size)) for size in sizes}
        print("\n" + pd.DataFrame(costs).T.rename_axis(["rows", "reviews a row"]).round(2).to_string())


if __name__ == "__main__":
    main()

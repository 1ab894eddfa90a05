"""What a tuned model costs to ship: its size, its load in a fresh process, one record and 100,000 rows.

    python benchmarks/shipping.py --data path/to/data [--autogluon path/to/its/python] [--quick]

- kinds: each kind of model on a raw record, beside the bare library on one prepared row.
- peer: our blend at 10 s beside AutoGluon's best preset at 300 s, in memory and without unused models.

Models are timed one at a time, with one thread. The first record is timed apart, since it pays for what
is set up on first use. They are kept under benchmarks/runs; delete shipping.jsonl there to time them again.
"""

import json
import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import pandas as pd
from auto import autogluon
from datasets import load
from race import split
from store import RUNS, Store, options

import optuna_zoo as oz

# The table, the model and the options of `tune`.
KINDS = {
    "linear": ("adult", "logistic", {}),
    "lightgbm": ("adult", "lightgbm", {}),
    "xgboost": ("adult", "xgboost", {}),
    "catboost": ("adult", "catboost", {}),
    "forest": ("adult", "extra_trees", {}),
    "network": ("adult", "neural_net", {}),
    "text": ("clothing_reviews", "lightgbm", {}),
    "lightgbm, 79 columns": ("ames", "lightgbm", {}),
    "blend with text": ("clothing_reviews", "auto", {"ensemble": True}),
    "detector": ("adult", "isolation_forest", {"task": "anomaly"}),
    "blend of detectors": ("adult", "auto", {"task": "anomaly", "ensemble": True}),
}
QUICK = ("lightgbm", "blend with text")
PEER_TABLES = ["adult", "wine_white", "california_housing", "credit_g"]
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"], "1")

# The process imports nothing before the clock starts, and reads its rows only after the load.
SERVE = """
import json, os, pickle, statistics, sys, time
def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start
def each(ask, inputs):
    return [1000 * timed(lambda: ask(one))[1] for one in inputs]
def load(path):
    if not os.path.isdir(path):
        return pickle.load(open(path, "rb"))
    from autogluon.tabular import TabularPredictor
    model = TabularPredictor.load(path, verbosity=0)
    model.delete_models(models_to_keep="best", dry_run=False)
    model.save_space()
    model.persist()
    return model
model, seconds = timed(lambda: load(sys.argv[1]))
is_peer = os.path.isdir(sys.argv[1])
import pandas as pd
table = pd.read_parquet(sys.argv[2])
frames = [table[row : row + 1] for row in range(51)]
first, *rest = each(model.predict, frames if is_peer else table[:51].to_dict("records"))
result = {
    "MB": (model.disk_usage() if is_peer else os.path.getsize(sys.argv[1])) / 1e6,
    "load s": seconds,
    "first ms": first,
    "record ms": statistics.median(rest),
    "frame ms": statistics.median(each(model.predict, frames)),
    "table s": timed(lambda: model.predict(table))[1],
}
if hasattr(type(model), "prepare") and hasattr(model, "model_"):
    takes_names = hasattr(model.model_, "feature_names_in_") or hasattr(model.model_, "feature_names_")
    prepared = (model.prepare if takes_names else model.features_.transform)(table[:51])
    rows = [prepared[row : row + 1] for row in range(51)]
    result["bare ms"] = statistics.median(each(model.model_.predict, rows))
print(json.dumps(result))
"""


def serve(python: object, model: Path, X: pd.DataFrame, rows: int) -> dict[str, float]:
    inputs = RUNS / "shipping-rows.parquet"
    X.sample(rows, replace=True, random_state=0).reset_index(drop=True).to_parquet(inputs)
    printed = subprocess.check_output([python, "-c", SERVE, model, inputs], env=os.environ | ONE_THREAD)
    return json.loads(printed.splitlines()[-1])


def fit_kind(data: Path, folder: Path, kind: str, seconds: int) -> int:
    name, model, more = KINDS[kind]
    X, y, _ = load(data, name, 10_000)
    labels = None if "task" in more else y
    search = oz.tune(model, X, labels, timeout=seconds, n_jobs=1, random_state=0, verbose=0, **more)
    return (folder / f"{kind}.pkl").write_bytes(pickle.dumps(search.best_estimator_))


def fit_blend(data: Path, folder: Path, python: Path, name: str, who: str, seconds: int) -> object:
    tables, task = split(data, name, 0, clean=who == "AutoGluon")
    if who == "AutoGluon":
        (folder / name).mkdir(exist_ok=True)
        return autogluon(python, tables, task == "classification", seconds, kept=folder / name)
    settings = {"task": task, "ensemble": True, "n_jobs": 1, "random_state": 0, "verbose": 0}
    search = oz.tune("auto", tables[0], tables[2], timeout=seconds, **settings)
    return (folder / f"{name}.pkl").write_bytes(pickle.dumps(search.best_estimator_))


def main() -> None:
    parser = options(__doc__, "two kinds, one table, short searches and 10,000 rows")
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment with autogluon.tabular")
    parser.add_argument("--parts", nargs="+", choices=["kinds", "peer"], default=["kinds", "peer"])
    parser.add_argument("--kinds", nargs="+", choices=KINDS)
    args = parser.parse_args()
    label, rows = ("shipping-quick", 10_000) if args.quick else ("shipping", 100_000)
    times, fits = Store(label, args.minutes), Store(f"{label}-fits", args.minutes)
    (folder := RUNS / label).mkdir(exist_ok=True)
    results = {}
    if "kinds" in args.parts:
        kinds = args.kinds or (QUICK if args.quick else KINDS)
        fits.map(partial(fit_kind, args.data, folder), [(kind, 10) for kind in kinds])
        for kind in kinds:
            X = load(args.data, KINDS[kind][0])[0]
            results[kind] = times.get([kind], partial(serve, sys.executable, folder / f"{kind}.pkl", X, rows))
    if "peer" in args.parts:
        field = [("AutoGluon", 60 if args.quick else 300)] * bool(args.autogluon) + [("blend", 10)]
        keys = [(name, *entry) for entry in field for name in PEER_TABLES[-1 if args.quick else 0 :]]
        fits.map(partial(fit_blend, args.data, folder, args.autogluon), keys)
        for name, who, _ in sorted(keys):
            X = split(args.data, name, 0, clean=who == "AutoGluon")[0][1]
            model = (args.autogluon, folder / name / "models")
            model = model if who == "AutoGluon" else (sys.executable, folder / f"{name}.pkl")
            results[f"{name}, {who}"] = times.get([name, who], partial(serve, *model, X, rows))
    print(f"A table has {rows:,} rows.\n\n" + pd.DataFrame(results).T.round(2).to_string())


if __name__ == "__main__":
    main()

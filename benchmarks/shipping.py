"""What a tuned model costs to ship: its size, its load in a fresh process, one record and 100,000 rows.

The first record is timed apart, since it pays for whatever is set up on first use. Models are kept under
benchmarks/runs; delete shipping.jsonl there to time the same ones again.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import pandas as pd
from datasets import load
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
    "blend": ("adult", "auto", {"ensemble": True}),
    "blend, 79 columns": ("ames", "auto", {"ensemble": True}),
    "blend with text": ("clothing_reviews", "auto", {"ensemble": True}),
    "detector": ("adult", "isolation_forest", {"task": "anomaly"}),
    "blend of detectors": ("adult", "auto", {"task": "anomaly", "ensemble": True}),
}
QUICK = ("lightgbm", "blend with text")

# The process imports nothing before the clock starts, and reads its rows only after the load.
SERVE = """
import json, pickle, statistics, sys, time
def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start
model, load = timed(lambda: pickle.load(open(sys.argv[1], "rb")))
records, table = pickle.load(open(sys.argv[2], "rb"))
first, *rest = (1000 * timed(lambda: model.predict(record))[1] for record in records)
print(json.dumps([load, first, statistics.median(rest), timed(lambda: model.predict(table))[1]]))
"""


def measure(data: Path, kind: str, folder: Path, seconds: int, rows: int) -> list[float]:
    name, model, more = KINDS[kind]
    X, y, _ = load(data, name)
    stored, inputs = folder / f"{kind}.pkl", folder / "rows.pkl"
    if not stored.exists():
        train = X.sample(min(len(X), 10_000), random_state=0).index
        labels = None if "task" in more else y[train]
        search = oz.tune(model, X.loc[train], labels, timeout=seconds, random_state=0, verbose=0, **more)
        stored.write_bytes(pickle.dumps(search.best_estimator_))
    table = X.sample(rows, replace=True, random_state=0)
    inputs.write_bytes(pickle.dumps((table[:31].to_dict("records"), table)))
    served = subprocess.run([sys.executable, "-c", SERVE, stored, inputs], check=True, stdout=subprocess.PIPE)
    models = count_models(pickle.loads(stored.read_bytes()))
    return [models, stored.stat().st_size / 1e6, *json.loads(served.stdout)]


def count_models(model: object) -> int:
    is_blend = isinstance(model, oz.estimators.blend.Average)
    return sum(map(count_models, model.estimators_)) if is_blend else 1


if __name__ == "__main__":
    parser = options(__doc__, "two kinds, short searches and 10,000 rows")
    parser.add_argument("--kinds", nargs="+", choices=KINDS)
    args = parser.parse_args()
    seconds, rows = (10, 10_000) if args.quick else (30, 100_000)
    store = Store("shipping", args.minutes)
    (folder := RUNS / f"shipping-{seconds}").mkdir(exist_ok=True)
    results = {
        kind: store.get((kind, seconds), lambda kind=kind: measure(args.data, kind, folder, seconds, rows))
        for kind in args.kinds or (QUICK if args.quick else KINDS)
    }
    columns = ["models", "MB", "load s", "first record ms", "record ms", f"{rows:,} rows s"]
    print(pd.DataFrame.from_dict(results, orient="index", columns=columns).round(2).to_string())

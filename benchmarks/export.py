"""ONNX files beside their models: agreement, one record's time, and the test loss under export="onnx".

    python benchmarks/export.py --data path/to/data [--tables adult ames] [--quick]
    python benchmarks/export.py --data path/to/data --part latency [--autogluon path/to/its/python]

Each table gets one model and a blend of "auto", with and without `export="onnx"`, on one thread each. An
answer agrees if its label is the same and it lies within 0.001 of the answers' standard deviation. The files
are kept under benchmarks/runs, and timed one at a time.

The part "latency" limits a blend to a tenth of the free blend's time for one record, and gives AutoGluon the
same `infer_limit`.
"""

import argparse
import json
import pickle
import subprocess
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from datasets import Split, held_out
from paired import summary
from sklearn.metrics import log_loss, root_mean_squared_error
from store import RUNS, Store, options

import optuna_zoo as oz

TABLES = [
    *("credit_g", "vehicle", "concrete", "ames", "splice"),
    *("phoneme", "california_housing", "adult", "bank_marketing", "amazon_access"),
]
KINDS = ("model", "blend")
TRAINING_ROWS, TEST_ROWS, RECORDS = 10_000, 5000, 200
_AUTOGLUON = """
import json, sys, time, numpy as np, pandas as pd
from autogluon.tabular import TabularPredictor
folder, kind, seconds, limit = sys.argv[1:]
train, test = (pd.read_parquet(f"{folder}/{name}.parquet") for name in ("train", "test"))
metric = "root_mean_squared_error" if kind == "regression" else "log_loss"
model = TabularPredictor("target", kind, metric, path=f"{folder}/models", verbosity=0).fit(
    train, time_limit=int(seconds), num_cpus=1, infer_limit=float(limit), infer_limit_batch_size=1
)
model.persist()
times = []
for record in [test[row : row + 1] for row in range(50)]:
    start = time.perf_counter()
    model.predict(record)
    times.append(time.perf_counter() - start)
answers = model.predict(test) if kind == "regression" else model.predict_proba(test).sort_index(axis=1)
print(json.dumps({"answers": answers.to_numpy(float).tolist(), "ms": 1000 * float(np.median(times))}))
"""


def opened(path: Path) -> onnxruntime.InferenceSession:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(path, settings)


def as_inputs(session: onnxruntime.InferenceSession, X: pd.DataFrame) -> dict[str, np.ndarray]:
    """What a caller does: numbers as floats, dates as seconds, and all else as strings."""
    feed = {}
    for name, described in json.loads(session.get_modelmeta().custom_metadata_map["inputs"]).items():
        if described["kind"] == "number":
            feed[name] = pd.to_numeric(X[name]).to_numpy(float, na_value=np.nan)
        elif described["kind"] == "date":
            since = pd.to_datetime(X[name], utc=True) - pd.Timestamp(0, tz="UTC")
            feed[name] = since.dt.total_seconds().to_numpy()
        elif described["kind"] != "leftover":
            feed[name] = X[name].astype("string").fillna("").to_numpy(object)
    return feed


def tuned(split: Split, **settings: object) -> oz.ZooSearchCV:
    warnings.simplefilter("ignore")
    settings |= {"task": split.task, "groups": split.groups, "n_jobs": 1, "random_state": 0, "verbose": 0}
    return oz.tune("auto", split.X, split.y, **settings)


def loss_of(split: Split, answers: np.ndarray) -> float:
    y = split.test_y[:TEST_ROWS]
    if answers.ndim == 1:
        return root_mean_squared_error(y, answers)
    return log_loss(y, answers / answers.sum(axis=1, keepdims=True), labels=np.unique(split.y))


def search(data: Path, folder: Path, name: str, kind: str, export: str | None, seconds: int) -> dict:
    split = held_out(data, name, rows=TRAINING_ROWS)
    X, classes = split.test_X[:TEST_ROWS], split.task == "classification"
    found = tuned(split, ensemble=kind == "blend", export=export, timeout=seconds)
    answers = found.predict_proba(X) if classes else found.predict(X)
    loss = loss_of(split, answers)
    path, start = folder / f"{name}-{kind}-{export}.onnx", time.perf_counter()
    try:
        found.to_onnx(path)
    except ValueError as error:
        return {"loss": loss, "refused": str(error)}
    written = {"MB": path.stat().st_size / 1e6, "write s": time.perf_counter() - start}
    feed = as_inputs(session := opened(path), X)
    path.with_suffix(".pkl").write_bytes(pickle.dumps(feed))
    outputs = session.run(None, feed)
    agree = (np.abs(outputs[-1] - answers) <= 1e-3 * answers.std()).reshape(len(X), -1).all(axis=1)
    agree &= outputs[0] == found.predict(X) if classes else True
    return {"loss": loss, "agree %": 100 * agree.mean(), **written}


def record_ms(path: Path) -> float:
    session, feed, times = opened(path), pickle.loads(path.with_suffix(".pkl").read_bytes()), []
    for row in range(RECORDS):
        record = {name: values[row : row + 1] for name, values in feed.items()}
        start = time.perf_counter()
        session.run(None, record)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times))


def blend_within(split: Split, seconds: int, latency: float | None) -> dict:
    try:
        found = tuned(split, ensemble=True, timeout=seconds, limits=latency and {"latency": latency})
    except RuntimeError as error:
        return {"refused": str(error)}
    model, X, times = found.best_estimator_, split.test_X[:TEST_ROWS], []
    for record in [X[row : row + 1] for row in range(50)]:
        start = time.perf_counter()
        model.predict(record)
        times.append(time.perf_counter() - start)
    answers = model.predict_proba(X) if split.task == "classification" else model.predict(X)
    return {"loss": loss_of(split, answers), "ms": 1000 * float(np.median(times))}


def autogluon_within(python: Path, split: Split, seconds: int, latency: float) -> dict:
    kind = "regression" if split.task == "regression" else "multiclass" if len(set(split.y)) > 2 else "binary"
    with tempfile.TemporaryDirectory() as folder:
        split.X.assign(target=split.y).to_parquet(f"{folder}/train.parquet")
        split.test_X[:TEST_ROWS].to_parquet(f"{folder}/test.parquet")
        command = [python, "-c", _AUTOGLUON, folder, kind, str(seconds), str(latency)]
        run = subprocess.run(command, text=True, capture_output=True, check=False)
    if run.returncode:  # It raises if its own preparation is slower than the limit.
        return {"refused": run.stderr.strip()[-400:]}
    result = json.loads(run.stdout.splitlines()[-1])
    return {"loss": loss_of(split, np.array(result["answers"])), "ms": result["ms"]}


def under_a_limit(data: Path, python: Path | None, name: str, seconds: int) -> dict[str, dict]:
    split = held_out(data, name, rows=TRAINING_ROWS)
    free = blend_within(split, seconds, None)
    runs = {"limited": blend_within} | ({"AutoGluon": partial(autogluon_within, python)} if python else {})
    limit = {"limit ms": free["ms"] / 10}
    return {"free": free} | {
        who: run(split, seconds, free["ms"] / 10_000) | limit for who, run in runs.items()
    }


def latency_part(args: argparse.Namespace, store: Store, tables: list[str], seconds: int) -> None:
    found = store.map(partial(under_a_limit, args.data, args.autogluon), [(name, seconds) for name in tables])
    rows = {(name, who): row for (name, _), runs in found.items() for who, row in runs.items()}
    for (name, who), row in rows.items():
        if "refused" in row:
            print(f"{name}, {who}: {row['refused']}")
    results = pd.DataFrame(rows).T[["loss", "ms", "limit ms"]].astype(float)
    print(results.round(4).to_string())
    kept, losses = (results.ms <= results["limit ms"]).unstack(), results.loss.unstack()
    print("\nTables on which the limit was kept:", kept.drop(columns="free").sum().to_dict())
    for other in losses.columns.drop("limited"):
        if len(ratios := (losses.limited / losses[other]).dropna()) > 1:
            print(f"The limited blend's loss against {other}, in percent:", summary(ratios))


def main() -> None:
    parser = options(__doc__, "three tables and searches of 5 seconds")
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--part", choices=["onnx", "latency"], default="onnx")
    parser.add_argument("--autogluon", type=Path, help="the Python of an environment with autogluon.tabular")
    args = parser.parse_args()
    label, seconds = ("export-quick", 5) if args.quick else ("export", 20)
    tables = args.tables or (TABLES[:3] if args.quick else TABLES)
    store, folder = Store(label, args.minutes), RUNS / label
    if args.part == "latency":
        latency_part(args, store, tables, seconds)
        return
    folder.mkdir(exist_ok=True)
    keys = [(name, kind, export, seconds) for name in tables for kind in KINDS for export in (None, "onnx")]
    rows = {}
    for (name, kind, export, _), result in store.map(partial(search, args.data, folder), keys).items():
        rows[kind, name, export or "free"] = row = dict(result)
        if refusal := row.pop("refused", None):
            print(f"{name}, {kind}, export={export!r}: {refusal}")
        else:
            path = folder / f"{name}-{kind}-{export}.onnx"
            row["record ms"] = store.get([path.name], partial(record_ms, path))
    results = pd.DataFrame(rows).T.sort_index()
    print(results.round(3).to_string())
    for kind in KINDS:
        losses = results.loss[kind].unstack()
        print(f'\nThe {kind}\'s loss under export="onnx", in percent:', summary(losses.onnx / losses.free))


if __name__ == "__main__":
    main()

"""ONNX files beside their models: agreement, one record's time, and the test loss under export="onnx".

    python benchmarks/export.py --data path/to/data [--tables adult ames] [--quick]

Each table gets one model and a blend of "auto", with and without `export="onnx"`, on one thread each. An
answer agrees if its label is the same and it lies within 0.001 of the answers' standard deviation. The files
are kept under benchmarks/runs, and timed one at a time.
"""

import json
import pickle
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from datasets import held_out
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


def search(data: Path, folder: Path, name: str, kind: str, export: str | None, seconds: int) -> dict:
    warnings.simplefilter("ignore")
    split = held_out(data, name, rows=TRAINING_ROWS)
    X, y, classes = split.test_X[:TEST_ROWS], split.test_y[:TEST_ROWS], split.task == "classification"
    settings = {"task": split.task, "groups": split.groups, "n_jobs": 1, "random_state": 0, "verbose": 0}
    found = oz.tune(
        "auto", split.X, split.y, ensemble=kind == "blend", export=export, timeout=seconds, **settings
    )
    answers = found.predict_proba(X) if classes else found.predict(X)
    loss = log_loss(y, answers, labels=found.classes_) if classes else root_mean_squared_error(y, answers)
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


def main() -> None:
    parser = options(__doc__, "three tables and searches of 5 seconds")
    parser.add_argument("--tables", nargs="+")
    args = parser.parse_args()
    label, seconds = ("export-quick", 5) if args.quick else ("export", 20)
    tables = args.tables or (TABLES[:3] if args.quick else TABLES)
    store, folder = Store(label, args.minutes), RUNS / label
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

"""The neural and semi-supervised families.

    python benchmarks/neural.py --data DIR [PART ...] [--seeds N]

methods     mnist5k with 100 labels: each method at its defaults, beside the labels alone
tuning      the same rows: mean_teacher tuned for 45 s, and the strongest method for 300 s
table       a table with 2% of its labels, beside scikit-learn's semi-supervised models
sequences   lstm and rnn tuned on italy_power
supervised  neural_net tuned on six tables, beside scikit-learn's default MLP
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import load
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.semi_supervised import LabelSpreading, SelfTrainingClassifier
from store import Store, options

import optuna_zoo as oz
from optuna_zoo.families import family_named

METHODS = ["pi_model", "temporal_ensembling", "mean_teacher", "dual_student", "fast_swa", "vat", "mixmatch"]
STRONGEST = "mixmatch"
TABLE = "letter"
TABLES = ["vehicle", "credit_g", "phoneme", "concrete", "abalone", "california_housing"]
ALONE = "labels alone"


def few_labels(data: Path, name: str, labels: float, seed: int) -> tuple[np.ndarray, ...]:
    """Training rows, their labels with NaN for the hidden ones, and a fifth of the rows to test on."""
    X, y, _ = load(data, name)
    X, y = X.to_numpy(np.float32), pd.factorize(y, sort=True)[0].astype(float)
    X = X.reshape(-1, 28, 28) if name == "mnist5k" else X
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    _, hidden = train_test_split(np.arange(len(y)), train_size=labels, stratify=y, random_state=seed)
    y[hidden] = np.nan
    return X, y, X_test, y_test


def accuracy(fit: Callable[[Any, Any], Any], X: Any, y: Any, X_test: Any, y_test: Any) -> dict[str, float]:
    start = time.perf_counter()
    model = fit(X, y)
    seconds = time.perf_counter() - start
    return {"accuracy": 100 * float(np.mean(model.predict(X_test) == y_test)), "seconds": seconds}


def untuned(name: str, seed: int, **params: Any) -> Any:
    family, own = ("pi_model", {"consistency_weight": 0.0}) if name == ALONE else (name, {})
    return family_named(family).estimator("classification").set_params(random_state=seed, **own, **params)


def tuner(name: str, seconds: float, seed: int, **more: Any) -> Callable[[Any, Any], Any]:
    return lambda X, y: oz.tune(name, X, y, timeout=seconds, random_state=seed, verbose=0, **more)


def show(title: str, results: dict[tuple[Any, ...], dict[str, float]]) -> None:
    """Each key is (part, model, seed)."""
    frame = pd.DataFrame([{"model": key[1], "seed": key[2], **result} for key, result in results.items()])
    table = frame.pivot(index="model", columns="seed", values="accuracy").loc[frame.model.unique()]
    table = table.assign(mean=table.mean(axis=1), seconds=frame.groupby("model").seconds.mean())
    print(f"\n{title}: test accuracy in % by seed\n{table.round(1).to_string()}")


def methods(store: Store, data: Path, seeds: range, quick: bool) -> None:
    def run(_: str, name: str, seed: int) -> dict[str, float]:
        model = untuned(name, seed, **({"epochs": 2} if quick else {}))
        return accuracy(model.fit, *few_labels(data, "mnist5k", 100, seed))

    keys = [("methods", name, seed) for seed in seeds for name in (ALONE, *METHODS)]
    show("mnist5k, 100 labels, defaults on one core", store.map(run, keys))


def tuning(store: Store, data: Path, seeds: range, quick: bool) -> None:
    results = {}
    for name, seconds in [("mean_teacher", 15)] if quick else [("mean_teacher", 45), (STRONGEST, 300)]:
        for seed in seeds:
            key, fit = ("tuning", f"{name}, {seconds} s", seed), tuner(name, seconds, seed)
            results[key] = store.get(
                key, lambda f=fit, s=seed: accuracy(f, *few_labels(data, "mnist5k", 100, s))
            )
    show("mnist5k, 100 labels, tuned", results)


def table(store: Store, data: Path, seeds: range, quick: bool) -> None:
    """Each scikit-learn model gets the best of its settings by the test rows, which flatters it."""
    forest = RandomForestClassifier(random_state=0)
    peers = {
        "SelfTrainingClassifier": [
            SelfTrainingClassifier(model, threshold=threshold, max_iter=5)
            for model in (LogisticRegression(C=10, max_iter=300), forest)
            for threshold in (0.6, 0.9)
        ],
        "LabelSpreading": [
            LabelSpreading("knn", n_neighbors=k, alpha=alpha)
            for k in (5, 10, 20)
            for alpha in (0.2, 0.8, 0.95)
        ],
    }

    def run(_: str, name: str, seed: int) -> dict[str, float]:
        X, y, X_test, y_test = rows = few_labels(data, TABLE, 0.02, seed)
        if name not in peers:
            return accuracy(untuned(name, seed, **({"epochs": 2} if quick else {})).fit, *rows)
        with warnings.catch_warnings(action="ignore"):
            fits = (
                make_pipeline(StandardScaler(), model).fit for model in peers[name][: 1 if quick else None]
            )
            scores = [accuracy(fit, X, np.nan_to_num(y, nan=-1), X_test, y_test) for fit in fits]
        return max(scores, key=lambda score: score["accuracy"])

    results = store.map(run, [("table", name, seed) for seed in seeds for name in (*peers, ALONE, *METHODS)])
    seconds = 10 if quick else 30
    for seed in seeds:
        key, fit = ("table", f"mean_teacher, {seconds} s", seed), tuner("mean_teacher", seconds, seed)
        results[key] = store.get(key, lambda f=fit, s=seed: accuracy(f, *few_labels(data, TABLE, 0.02, s)))
    show(f"{TABLE}, 2% of the labels", results)


def sequences(store: Store, data: Path, seeds: range, quick: bool) -> None:
    X, y, _ = load(data, "italy_power")

    def run(_: str, name: str, seed: int) -> dict[str, float]:
        fit = tuner(name, 10 if quick else 30, seed, n_jobs=1)
        return accuracy(fit, X[:67], y[:67], X[67:], y[67:])

    keys = [("sequences", name, seed) for seed in seeds for name in ("lstm", "rnn")]
    show("italy_power, the UCR split of 67 training rows, tuned on one core", store.map(run, keys))


def default_mlp(task: str, seed: int) -> Any:
    """With the columns and the target prepared, without which it would do far worse."""
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    if task == "classification":
        return make_pipeline(columns, MLPClassifier(random_state=seed))
    return make_pipeline(
        columns, TransformedTargetRegressor(MLPRegressor(random_state=seed), transformer=StandardScaler())
    )


def supervised(store: Store, data: Path, seeds: range, quick: bool) -> None:
    def run(_: str, name: str, seed: int) -> dict[str, float]:
        X, y, task = load(data, name)
        classes = y if task == "classification" else None
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.25, stratify=classes, random_state=seed)
        with warnings.catch_warnings(action="ignore"):
            models = {"default MLP": default_mlp(task, seed).fit(X, y)}
        models["neural_net"] = tuner("neural_net", 10 if quick else 30, seed, task=task, n_jobs=1)(X, y)
        if task == "classification":
            return {who: log_loss(y_test, model.predict_proba(X_test)) for who, model in models.items()}
        return {who: root_mean_squared_error(y_test, model.predict(X_test)) for who, model in models.items()}

    keys = [("supervised", name, seed) for seed in seeds for name in TABLES[: 2 if quick else None]]
    losses = pd.DataFrame(store.map(run, keys)).T.groupby(level=1, sort=False).mean()
    losses["ratio"] = losses["neural_net"] / losses["default MLP"]
    print(f"\nTest log loss or RMSE, tuned on one core\n{losses.to_string(float_format='{:.5g}'.format)}")


def main() -> None:
    parts = {part.__name__: part for part in (methods, tuning, table, sequences, supervised)}
    parser = options(__doc__, "one seed, short fits and short searches")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(parts):
        parser.error(f"no part is named {min(unknown)}")
    store = Store("neural-quick" if args.quick else "neural", args.minutes)
    for name in args.parts or parts:
        parts[name](store, args.data, range(1 if args.quick else args.seeds), args.quick)


if __name__ == "__main__":
    main()

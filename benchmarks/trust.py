"""Prediction intervals beside MAPIE's, and how well `drift` tells changed rows from unchanged ones.

    python benchmarks/trust.py --data path/to/data

Every search has a fixed number of trials, so the figures do not depend on the machine's load.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from datasets import HALVES, Split, held_out, tidy
from lightgbm import LGBMRegressor
from mapie import regression as mapie
from paired import summary
from sklearn.model_selection import GroupKFold, GroupShuffleSplit
from store import Store, options

import optuna_zoo as oz
from optuna_zoo.data.schema import Schema
from optuna_zoo.model.drift.table import TableSummary

ROWS = 3000
COVERAGE = 0.9
BLEND = ["lightgbm", "svm", "ridge"]
# Quantiles overfit sooner than the mean, so MAPIE's quantile models are also tried with these settings.
CAUTIOUS = {"n_estimators": 200, "learning_rate": 0.05, "num_leaves": 15, "min_child_samples": 30}
QUANTILE = {"objective": "quantile", "alpha": 0.5}  # MAPIE sets the levels itself.
SPLITS = 20  # Of each table into halves, for `drift`.


def judged(bounds: np.ndarray, y: np.ndarray) -> dict[str, float]:
    """The interval score is the width, plus a penalty for the distance by which an interval misses."""
    low, high = np.sort(bounds.reshape(-1, 2)).T
    miss = np.maximum(low - y, y - high).clip(0)
    return {"coverage": np.mean(miss == 0), "score": np.mean(high - low + 2 / (1 - COVERAGE) * miss)}


def mapie_bounds(split: Split, tuned: dict[str, object]) -> dict[str, list[np.ndarray]]:
    """For each of the two methods, its intervals under each of several settings."""
    both = pd.concat([split.X, split.test_X], ignore_index=True)
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    both.columns = [f"x{place}" for place in range(both.shape[1])]
    X, y, test_X = both[: len(split.y)], split.y, both[len(split.y) :]
    groups = np.arange(len(y)) if split.groups is None else split.groups
    folds = GroupKFold(5, shuffle=True, random_state=0)
    booster = partial(LGBMRegressor, verbose=-1, n_jobs=1, random_state=0)

    cross = []
    for score in ("absolute", "gamma") if y.min() > 0 else ("absolute",):
        model = mapie.CrossConformalRegressor(booster(**tuned), COVERAGE, score, cv=folds)
        try:
            cross.append(model.fit_conformalize(X, y, groups).predict_interval(test_X)[1])
        except ValueError:  # The gamma score refuses a prediction that is not positive.
            if score == "absolute":
                raise
    model = mapie.CrossConformalizedQuantileRegressor(booster(**CAUTIOUS | QUANTILE), COVERAGE, cv=folds)
    quantile = [model.fit_conformalize(X, y, groups).predict_interval(test_X)[1]]
    train, rest = next(GroupShuffleSplit(1, test_size=0.25, random_state=0).split(X, y, groups))
    for params in (tuned, CAUTIOUS):
        model = mapie.ConformalizedQuantileRegressor(booster(**params | QUANTILE), COVERAGE)
        model.fit(X.iloc[train], y[train]).conformalize(X.iloc[rest], y[rest])
        quantile.append(model.predict_interval(test_X)[1])
    return {"MAPIE cross-conformal": cross, "MAPIE quantile": quantile}


def intervals(data: Path, name: str) -> dict[str, dict[str, float]]:
    """MAPIE gets our tuned settings, and on each table its variant with the best test score counts."""
    split = held_out(data, name, rows=ROWS)
    test = np.random.default_rng(0).permutation(len(split.test_y))[:ROWS]
    split = split._replace(test_X=split.test_X.iloc[test], test_y=split.test_y[test])
    tune = partial(oz.tune, X=split.X, y=split.y, groups=split.groups, task="regression", n_jobs=1, verbose=0)
    single = tune("lightgbm", n_trials=4, preprocess="plain", random_state=0)
    blend = tune(BLEND, n_trials=8, ensemble=True, random_state=0)
    bounds = {
        "lightgbm": [single.predict_interval(split.test_X)],
        "blend": [blend.predict_interval(split.test_X)],
    }
    return {
        who: min((judged(each, split.test_y) for each in variants), key=lambda result: result["score"])
        for who, variants in (bounds | mapie_bounds(split, single.best_params_)).items()
    }


def drift(data: Path, name: str) -> dict[str, float]:
    """The share of splits into halves with a false alarm, and in which each change of a column is found."""
    split, rng, results = held_out(data, name, rows=ROWS), np.random.default_rng(0), []
    schema = Schema.infer(split.X, y=split.y, task="regression")
    numbers, categories = (
        [c.name for c in schema.of_kind(kind) if kind == "category" or split.X[c.name].dtype.kind in "iuf"]
        for kind in ("number", "category")
    )
    groups = np.arange(len(split.y)) if split.groups is None else split.groups
    for old, new in GroupShuffleSplit(SPLITS, test_size=0.5, random_state=0).split(split.X, groups=groups):
        known = TableSummary.of(
            schema, split.X.iloc[old], None if split.groups is None else groups[old], False
        )
        X, fifth = split.X.iloc[new], rng.random(len(new)) < 0.2
        number, any_column = rng.choice(numbers), rng.choice(numbers + categories)
        changes = {
            "a number times 100": (number, X[number] * 100.0),
            "a number over 100": (number, X[number] / 100),
            "20% new gaps": (any_column, X[any_column].mask(fifth)),
        }
        if categories:
            category = rng.choice(categories)
            changes["20% new categories"] = category, X[category].astype(object).mask(fifth, "brand new")
        found = {
            change: known.drift(X.assign(**{column: values})).shifted[column]
            for change, (column, values) in changes.items()
        }
        results.append({"false alarm": known.drift(X).shifted.any()} | found)
    return pd.DataFrame(results).mean().to_dict()


def report_intervals(results: dict[str, dict[str, dict[str, float]]]) -> None:
    coverage, score = (
        pd.DataFrame({name: {who: own[key] for who, own in each.items()} for name, each in results.items()}).T
        for key in ("coverage", "score")
    )
    print("Coverage\n\n" + pd.concat([coverage, coverage.agg(["mean", "sem"])]).round(3).to_string())
    pairs = {
        (ours, peer): summary(score[ours] / score[peer])
        for ours in ("lightgbm", "blend")
        for peer in ("MAPIE cross-conformal", "MAPIE quantile")
    }
    print("\nOur interval score beside the peer's, as 100 times the log of the ratio\n")
    print(pd.DataFrame(pairs).T.to_string())


def report_drift(results: dict[str, dict[str, float]]) -> None:
    shares = pd.DataFrame(results).T
    print(
        "\nShare of halves flagged\n\n"
        + pd.concat([shares, shares.agg(["mean", "sem"])]).round(3).to_string()
    )


def main() -> None:
    parts = {"intervals": (intervals, report_intervals), "drift": (drift, report_drift)}
    parser = options(__doc__, quick="every fifth table")
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--half", choices=HALVES, default="reporting", help="make choices only on the first")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    names = tidy(args.data).query(f"task == 'regression' and half == {args.half!r}").index
    store = Store("trust", args.minutes)
    for part in args.parts:
        run, report = parts[part]
        chosen = names[:: 5 if args.quick else 1]
        report({name: store.get([part, name], partial(run, args.data, name)) for name in chosen})


if __name__ == "__main__":
    main()

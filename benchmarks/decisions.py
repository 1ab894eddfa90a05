"""Tuning for the decision: the cut, claim counts, and time order.

    python benchmarks/decisions.py --data path/to/data [--quick]

cut:    `tune` for 10 s, its final fit included, beside a hand-written LightGBM study for 30 s, after which
        `TunedThresholdClassifierCV` takes the time that it needs. A third of the rows are held out.
claims: Poisson deviance of claims a year, weighted by exposure, beside a hand-written Poisson study.
time:   how far the shuffled and the forward score each lie from the score on a later year.

Every contestant has one thread.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import optuna
import pandas as pd
import peers
from datasets import load
from sklearn.metrics import get_scorer, mean_poisson_deviance
from sklearn.model_selection import KFold, StratifiedKFold, TunedThresholdClassifierCV, train_test_split
from store import Store, options

import optuna_zoo as oz

# The two-class tables whose rarer class has under a quarter of the rows.
IMBALANCED = ["caravan", "online_shoppers", "credit_default", "bank_marketing", "adult", "amazon_access"]
SCORES = ["f1", "balanced_accuracy"]
OUR_SECONDS, PEER_SECONDS = 10, 30
QUIET = {"n_jobs": 1, "verbose": 0}


def study(
    build: Callable[..., Any],
    X: pd.DataFrame,
    y: np.ndarray,
    weights: np.ndarray,
    splits: list[Any],
    seed: int,
) -> Any:
    """TPE on LightGBM's own loss, with early stopping and a median pruner. The best model, unfitted."""
    end, space = time.monotonic() + PEER_SECONDS, peers.SPACES["lightgbm"]

    def objective(trial: optuna.Trial) -> float:
        params = {}
        for name, (_, low, high) in space.items():
            suggest: Callable[..., Any] = trial.suggest_int if isinstance(low, int) else trial.suggest_float
            params[name] = suggest(name, low, high, log=high > 10 * low)
        losses, rounds = [], []
        for fold, (a, b) in enumerate(splits):
            model = build(n_estimators=2000, **params).fit(
                X.iloc[a],
                y[a],
                sample_weight=weights[a],
                eval_X=(X.iloc[b],),
                eval_y=(y[b],),
                eval_sample_weight=[weights[b]],
                callbacks=[lightgbm.early_stopping(50, verbose=False)],
            )
            losses.extend(model.best_score_["valid_0"].values())
            rounds.append(model.best_iteration_)
            trial.report(float(np.mean(losses)), fold)
            if trial.number and (time.monotonic() > end or trial.should_prune()):
                raise optuna.TrialPruned
        trial.set_user_attr("rounds", round(1.1 * np.mean(rounds)))
        return float(np.mean(losses))

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    search.enqueue_trial({name: first for name, (first, _, _) in space.items()})
    search.optimize(objective, timeout=PEER_SECONDS)
    return build(n_estimators=search.best_trial.user_attrs["rounds"], **search.best_params)


def cut(data: Path, name: str, seed: int) -> dict[str, float]:
    X, labels, _ = load(data, name)
    y = (labels == labels.value_counts().idxmin()).to_numpy().astype(int)
    train, test = train_test_split(np.arange(len(y)), test_size=1 / 3, stratify=y, random_state=seed)
    clean, folds = peers.clean(X), StratifiedKFold(5, shuffle=True, random_state=seed)
    model = study(
        lambda **params: peers.build("lightgbm", True, clean, seed, **params),
        clean.iloc[train],
        y[train],
        np.ones(len(train)),
        list(folds.split(train, y[train])),
        seed,
    )
    results = {}
    for score in SCORES:
        theirs = TunedThresholdClassifierCV(model, scoring=score, cv=folds).fit(clean.iloc[train], y[train])
        ours = oz.tune(
            "lightgbm",
            X.iloc[train],
            y[train],
            scoring=score,
            timeout=OUR_SECONDS,
            random_state=seed,
            **QUIET,
        )
        results[f"{score}, tune"] = get_scorer(score)(ours, X.iloc[test], y[test])
        results[f"{score}, by hand"] = get_scorer(score)(theirs, clean.iloc[test], y[test])
    return results


def claims(data: Path, seed: int) -> dict[str, float]:
    X, counts, _ = load(data, "be_motor_claims")
    years = X.pop("expo").to_numpy()
    rates = counts.to_numpy() / years
    train, test = train_test_split(np.arange(len(rates)), test_size=1 / 3, random_state=seed)
    clean = peers.clean(X)
    theirs = study(
        lambda **params: peers.build("lightgbm", False, clean, seed, objective="poisson", **params),
        clean.iloc[train],
        rates[train],
        years[train],
        list(KFold(3, shuffle=True, random_state=seed).split(train)),
        seed,
    ).fit(clean.iloc[train], rates[train], sample_weight=years[train])
    ours = oz.tune(
        "lightgbm",
        X.iloc[train],
        rates[train],
        sample_weight=years[train],
        scoring="neg_mean_poisson_deviance",
        timeout=PEER_SECONDS,
        random_state=seed,
        **QUIET,
    )
    predictions = {
        "tune": ours.predict(X.iloc[test]),
        "by hand": theirs.predict(clean.iloc[test]),
        "constant": np.full(len(test), np.average(rates[train], weights=years[train])),
    }
    return {
        name: float(mean_poisson_deviance(rates[test], predicted, sample_weight=years[test]))
        for name, predicted in predictions.items()
    }


def rain(data: Path, forward: bool, seed: int) -> dict[str, float]:
    X, y, _ = load(data, "rain_australia")
    days = pd.to_datetime(X["Date"])
    later = days > days.max() - pd.DateOffset(years=1)
    search = oz.tune(
        "lightgbm",
        X[~later],
        y[~later],
        scoring="roc_auc",
        time="Date" if forward else None,
        timeout=PEER_SECONDS,
        random_state=seed,
        **QUIET,
    )
    actual = search.score(X[later], y[later])
    return {"best_score_": search.best_score_, "the later year": actual, "gap": search.best_score_ - actual}


def main() -> None:
    arguments = options(__doc__, quick="one seed").parse_args()
    store, data, seeds = (
        Store("decisions", arguments.minutes),
        arguments.data,
        range(1 if arguments.quick else 3),
    )

    def run(part: Callable[..., dict[str, float]], cases: list[tuple[Any, ...]]) -> pd.DataFrame:
        keys = [(part.__name__, *case, seed) for case in cases for seed in seeds]
        results = store.map(lambda _, *key: part(data, *key), keys)
        return pd.DataFrame(results.values(), index=[key[-2] for key in results]).groupby(level=0).mean()

    cuts = run(cut, [(name,) for name in IMBALANCED])
    cuts.loc["mean"] = cuts.mean()
    times = run(rain, [(False,), (True,)]).rename(index={False: "shuffled", True: "forward"})
    tables = {"Test scores": cuts, "Poisson deviance": run(claims, [()]), "ROC AUC on rain_australia": times}
    for title, table in tables.items():
        print(f"\n{title}\n{table.round(4).to_string()}")


if __name__ == "__main__":
    main()

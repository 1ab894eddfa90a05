"""What every family must pass."""

import pickle
import warnings
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.utils import get_tags

from optuna_zoo._quiet import no_optuna_logs
from optuna_zoo._text import did_you_mean
from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.estimators.common.protocol import weight_argument
from optuna_zoo.families import Family, family_and_estimator
from optuna_zoo.objectives import Objective, get_space
from optuna_zoo.search import ZooSearchCV, tune
from optuna_zoo.testing.tables import messy_table, numeric_table, uneven_table

_PLAIN_TASKS = ("classification", "regression")


@dataclass(frozen=True)
class _Case:
    """A family on one of its tasks. `model` is what goes to `tune`."""

    model: object
    family: Family
    task: str
    space: ReadOnlyParams | None

    def tune(self, X: Any, y: Any, **options: Any) -> ZooSearchCV:
        usual: Params = {"cv": 2, "n_trials": 3, "space": self.space, "preprocess": "plain"}
        fixed: Params = {"task": self.task, "random_state": 0, "verbose": 0, "n_jobs": 1}
        return tune(self.model, X, y, error_score="raise", **fixed | usual | options)

    def objective(self, X: Any, y: Any, **options: Any) -> Objective:
        """Its score rewards class weights, so that they are in the space."""
        scoring = "balanced_accuracy" if self.task == "classification" else None
        return Objective(
            self.model, X, y, task=self.task, scoring=scoring, space=self.space, n_jobs=1, **options
        )

    @property
    def one_thread(self) -> Params:
        return {self.family.threads: 1} if self.family.threads else {}

    def outputs(self, objective: Objective, params: Params, X: pd.DataFrame, y: Any) -> np.ndarray:
        """The finest answers of the model with `params`, for rows near those that it is fitted on."""
        params = params | self.one_thread
        fitted = objective.problem.lead.wrap(objective.build(params), params).fit(X, y)
        method = next(m for m in ("decision_function", "predict_proba", "predict") if hasattr(fitted, m))
        return getattr(fitted, method)(X.assign(x0=X.x0 + 0.1))


def check_family(
    family: Family | type | str,
    *,
    task: str | None = None,
    space: ReadOnlyParams | None = None,
    checks: Iterable[str] | None = None,
) -> None:
    """Run a family on generated tables, and raise an `AssertionError` at the first check that it fails.

    | Check | What must hold |
    |---|---|
    | `"valid_settings"` | Drawn settings fit, give finite answers and use nothing deprecated |
    | `"parameters_matter"` | Each searched parameter changes the model somewhere in its branch |
    | `"default_first"` | The first trial scores what the estimator's defaults do |
    | `"messy_table"` | The winner on a raw table can be pickled, cloned and asked about new rows |
    | `"rare_classes"` | Classes of one and two rows get probabilities |
    | `"sparse"` | A sparse table stays sparse, or is refused with an error that says so |
    | `"zero_weights"` | The targets of rows of weight zero are not learned, if the regressor takes weights |

    Tasks other than classification and regression get only the first check.

    Args:
        family: A family, its class or its name. It need not be registered.
        task: One of the family's tasks. None checks each.
        space: Laid over the family's, for example to fix a few rounds and so keep the fits brief.
        checks: The names of those to run. None runs all.
    """
    model = family() if isinstance(family, type) and issubclass(family, Family) else family
    known = family_and_estimator(model)[0]
    names = list(_CHECKS if checks is None else checks)
    for name in set(names) - set(_CHECKS):
        raise ValueError(f"Unknown check {name!r}. {did_you_mean(name, _CHECKS)}")
    if not (getattr(known, "name", None) and getattr(known, "estimators", None)):
        raise AssertionError("A family needs a name and a dict of estimators by task.")
    for each in [task] if task else known.estimators:
        for name in (name for name in names if each in _PLAIN_TASKS or name == "valid_settings"):
            try:
                with no_optuna_logs(), warnings.catch_warnings(action="ignore"):
                    _CHECKS[name](_Case(model, known, each, space))
            except Exception as error:
                raise AssertionError(f"{known.name} fails the check {name!r} for {each}: {error}") from error


def _require(holds: object, failure: str) -> None:
    if not holds:
        raise AssertionError(failure)


def _draw(objective: Objective, point: ReadOnlyParams, seed: int) -> tuple[optuna.Trial, Params]:
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
    study.enqueue_trial(dict(point))
    trial = study.ask()
    return trial, objective.suggest(trial)


def _valid_settings(case: _Case) -> None:
    with warnings.catch_warnings(record=True, action="always") as caught:
        if case.task in _PLAIN_TASKS:
            X, y = uneven_table(case.task, rows=240)
            labels = np.where(X.x1 > 1, 2, y) if case.task == "classification" else y
            objective = case.objective(X, labels)
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
            for params in (objective.suggest(study.ask()) for _ in range(20)):
                finite = np.isfinite(case.outputs(objective, params, X, labels)).all()
                _require(finite, f"the answers with {params} are not finite")
        else:
            _search_other_task(case)
    deprecated = [
        str(w.message) for w in caught if issubclass(w.category, DeprecationWarning | FutureWarning)
    ]
    _require(not deprecated, f"it uses something deprecated: {deprecated[:1]}")


def _search_other_task(case: _Case) -> None:
    X, amount = numeric_table("regression")
    targets = {
        "anomaly": (amount > np.quantile(amount, 0.9)).astype(int),
        "ranking": np.digitize(amount, [0, 2]),
        "survival": np.column_stack([np.exp(amount / 3), X[:, 4] < 0.5]),
    }
    groups = np.arange(len(X)) // 10 if case.task == "ranking" else None
    case.tune(X, targets.get(case.task), groups=groups, n_trials=10, sampler=optuna.samplers.RandomSampler(0))


def _parameters_matter(case: _Case) -> None:
    X, y = uneven_table(case.task)
    objective = case.objective(X, y, preprocess="plain")
    draws, known = [_draw(objective, {}, seed) for seed in range(120)], {}

    def matters(name: str, trial: optuna.Trial, params: Params) -> bool:
        spread: Any = trial.distributions[name]
        ends = getattr(spread, "choices", None) or (spread.low, spread.high)
        others = (
            _draw(objective, {**trial.params, name: end}, 0)[1] for end in ends if end != trial.params[name]
        )
        if (key := repr(params)) not in known:
            known[key] = case.outputs(objective, params, X, y)
        answers = (case.outputs(objective, other, X, y) for other in others)
        return any(not np.allclose(known[key], each, atol=1e-9, rtol=0) for each in answers)

    for name in sorted({name for trial, _ in draws for name in trial.params}):
        active = [draw for draw in draws if name in draw[0].params][:25]
        _require(any(matters(name, *draw) for draw in active), f"{name} never changed the model")


def _score_on_folds(model: Any, search: ZooSearchCV, X: Any, y: Any) -> float:
    scoring = search.scorer_
    return float(cross_val_score(model, X, y, cv=search.splits_, scoring=scoring, error_score="raise").mean())


def _default_first(case: _Case) -> None:
    X, y = numeric_table(case.task, rows=90)
    search = case.tune(X, y, n_trials=1, preprocess=False, space=None)
    default = case.family.estimator(case.task).set_params(**case.one_thread)
    if case.family.seed in case.family.parameter_names(default):
        default.set_params(**{case.family.seed: 0})
    score = _score_on_folds(default, search, X, y)
    same = np.isclose(search.best_score_, score, rtol=1e-5, atol=1e-12)
    _require(same, f"the first trial scores {search.best_score_}, and the estimator's defaults {score}")
    missing = set(get_space(case.model, X, y, task=case.task, preprocess=False)) - set(search.best_params_)
    _require(not missing, f"the first trial has no value for {sorted(missing)}")


def _messy_table(case: _Case) -> None:
    X, y = messy_table(case.task)
    before, search = X.copy(), case.tune(X, y)
    _require(X.equals(before), "the user's table was changed")
    new, _ = messy_table(case.task, seed=1)
    new.loc[:4, "town"] = "Atlantis"
    batch = pickle.loads(pickle.dumps(search.best_estimator_)).predict(new[new.columns[::-1]])[:8]
    singly = np.concatenate([search.predict(new.iloc[[i]]) for i in range(8)])
    _require(_agree(batch, singly), "a pickled copy answers otherwise in a batch than the model row by row")
    used = case.family.fitted_params(search.best_model_)
    _require(
        {name: used[name] for name in search.best_params_} == search.best_params_,
        "best_params_ are not those of the fitted model",
    )
    again = _score_on_folds(clone(search.best_estimator_), search, X, y)
    _require(
        np.isclose(again, search.best_score_, rtol=1e-5, atol=1e-12),  # 32-bit sums depend on the threads.
        f"a clone scores {again} on the same folds, not {search.best_score_}",
    )


def _agree(first: np.ndarray, second: np.ndarray) -> bool:
    if first.dtype.kind == "f":
        return np.allclose(first, second, rtol=1e-6, atol=1e-12)
    return np.array_equal(first, second)


def _rare_classes(case: _Case) -> None:
    if case.task != "classification":
        return
    X, y = numeric_table(rows=250)
    y[:3] = [2, 3, 3]
    search = case.tune(X, y, scoring="neg_log_loss", cv=3, n_trials=4)
    scores = [search.cv_results_[f"split{i}_test_score"] for i in range(3)]
    _require(np.isfinite(scores).all(), "a fold's log loss is not finite")
    _require(search.predict_proba(X).shape == (250, 4), "predict_proba lacks a class")


def _sparse(case: _Case) -> None:
    dense, y = numeric_table(case.task)
    X = sparse.coo_array(np.where(np.abs(dense) > 0.4, dense, 0))
    try:
        search = case.tune(X, y)
    except (TypeError, ValueError) as error:
        takes_it = case.family.takes_sparse and get_tags(case.family.estimator(case.task)).input_tags.sparse
        if takes_it or "sparse" not in str(error).lower():
            raise
        return
    _require(sparse.issparse(search.best_estimator_.features_.transform(X)), "the table was made dense")
    _require(_agree(search.predict(X.toarray()), search.predict(X)), "dense rows get other answers")


def _zero_weights(case: _Case) -> None:
    if case.task != "regression" or weight_argument(case.family.estimator(case.task)) is None:
        return
    X, y = numeric_table("regression", rows=300)
    weights = np.arange(300) % 3 > 0
    clean, spoilt = (case.tune(X, each, sample_weight=weights) for each in (y, np.where(weights, y, -y)))
    alike = abs(spoilt.score(X, y) - clean.score(X, y)) < 0.1
    _require(
        alike and np.isclose(spoilt.best_score_, clean.best_score_, rtol=0.15),
        "wrong targets in rows of weight zero changed the result",
    )


_CHECKS: dict[str, Callable[[_Case], None]] = {
    "valid_settings": _valid_settings,
    "parameters_matter": _parameters_matter,
    "default_first": _default_first,
    "messy_table": _messy_table,
    "rare_classes": _rare_classes,
    "sparse": _sparse,
    "zero_weights": _zero_weights,
}

"""`ZooSearchCV` and `tune`."""

import os
import secrets
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import optuna
import pandas as pd
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._quiet import no_optuna_logs
from optuna_zoo.data.dataset import as_vector, as_weights
from optuna_zoo.data.table import column_names, indexable, shape_of
from optuna_zoo.estimators.prepared import with_task
from optuna_zoo.estimators.protocol import fresh_with_parts
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.objective import as_seed
from optuna_zoo.objectives.request import stated_model, stated_task
from optuna_zoo.objectives.scoring import get_scorer, needs_probabilities
from optuna_zoo.report.results import cv_results
from optuna_zoo.report.summary import Outcome, summary
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.procedure import Procedure, Result
from optuna_zoo.search.runner import Callback
from optuna_zoo.search.storage import Shelf, copy_study, open_storage
from optuna_zoo.space.labels import plain

_PROBLEM_DEFAULTS = {
    "task": None,
    "scoring": None,
    "cv": None,
    "test_size": None,
    "space": None,
    "preprocess": True,
}


def _has(method: str) -> Callable[["ZooSearchCV"], bool]:
    def check(search: "ZooSearchCV") -> bool:
        if hasattr(search, "best_estimator_"):
            return hasattr(search.best_estimator_, method)
        return search._will_have(method)

    return check


class ZooSearchCV(MetaEstimatorMixin, BaseEstimator):
    """Tunes a model by cross-validation, then fits the best one. `print` it to see the result.

    Args:
        model: A family name, an estimator or its class, or an `Objective`, which brings its own data.
        n_trials: The study's total, with pruned and failed trials.
        timeout: Seconds for the whole call. With neither limit, the search takes 100 trials or 60 s.
        trial_timeout: Seconds after which one trial is stopped.
        target_score: Stop once a trial scores this much.
        task: "classification" or "regression"; else from the model, then `scoring`, then `y`.
        scoring: A scikit-learn scorer or its name. Default: log loss, accuracy for classifiers without
            probabilities, RMSE for regression. Higher is better, so losses are negated.
        cv: A number of folds, a hold-out fraction, "bootstrap", a splitter, or index pairs.
        test_size: A fraction or number of rows to set aside and score once, as `test_score_`.
        space: A dict laid over the family's space, or a `Space` that replaces it.
        sampler, pruner, callbacks: As in Optuna. Default: `MutationSampler`, and racing the folds.
        storage: A journal file's path, a database URL or an Optuna storage. Default: memory.
        study_name: By default it comes from the problem, so the same call resumes.
        preprocess: Impute, encode and scale as the family needs, inside each fold.
        n_jobs: Cores in total, processes times their threads. Default: all.
        client: A Dask client, on whose workers the fits run.
        random_state: Seeds the folds, the sampler and the models.
        verbose: 1 shows what is searched and a progress bar; 0 shows nothing.

    Attributes:
        best_estimator_: The preparation and the best model, fitted.
        best_model_: The model inside it.
        best_params_: Its searched parameters. They assume the preparation.
        best_score_: The best trial's mean score on `splits_`.
        best_family_, cv_results_, study_, splits_: What was searched, and how.
        final_rows_: The rows of the final fit: all but the test rows, unless the timeout allowed fewer.
        test_score_, test_rows_: None without `test_size`.
    """

    def __init__(
        self,
        model: Any,
        *,
        n_trials: int | None = None,
        timeout: float | None = None,
        trial_timeout: float | None = None,
        target_score: float | None = None,
        task: str | None = None,
        scoring: Any = None,
        cv: Any = None,
        test_size: float | None = None,
        space: Any = None,
        sampler: optuna.samplers.BaseSampler | None = None,
        pruner: optuna.pruners.BasePruner | None = None,
        callbacks: Sequence[Callback] | None = None,
        storage: Any = None,
        study_name: str | None = None,
        preprocess: bool = True,
        n_jobs: int | None = None,
        client: Any = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.model = model
        self.n_trials = n_trials
        self.timeout = timeout
        self.trial_timeout = trial_timeout
        self.target_score = target_score
        self.task = task
        self.scoring = scoring
        self.cv = cv
        self.test_size = test_size
        self.space = space
        self.sampler = sampler
        self.pruner = pruner
        self.callbacks = callbacks
        self.storage = storage
        self.study_name = study_name
        self.preprocess = preprocess
        self.n_jobs = n_jobs
        self.client = client
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self, X: Any = None, y: Any = None, *, groups: Any = None, sample_weight: Any = None
    ) -> "ZooSearchCV":
        budget = Budget.begin(self.n_trials, self.timeout, self.trial_timeout, self.target_score)
        self._check_optuna_parts()
        given_seed = as_seed(self.random_state)
        own_seed = self.model.random_state if isinstance(self.model, Objective) else None
        seed = next(s for s in (own_seed, given_seed, secrets.randbits(31)) if s is not None)
        objective = self._objective(X, y, groups, sample_weight, seed)

        with no_optuna_logs():
            seeded = given_seed is not None or own_seed is not None
            shelf = Shelf(objective, self.storage, self.study_name, seed if seeded else None)
        procedure = Procedure(
            budget, self.sampler, self.pruner, self.callbacks or (), self.n_jobs, self.client, self.verbose
        )
        self._keep(procedure.run(objective, shelf, seed), budget)
        return self

    def _check_optuna_parts(self) -> None:
        for name, kind in (("sampler", optuna.samplers.BaseSampler), ("pruner", optuna.pruners.BasePruner)):
            if not isinstance(getattr(self, name), kind | None):
                raise TypeError(
                    f"{name} must be an instance of an Optuna {name}, not {getattr(self, name)!r}."
                )
        if self.callbacks is not None and not (
            isinstance(self.callbacks, Sequence) and all(map(callable, self.callbacks))
        ):
            raise TypeError("callbacks must be a list of functions that take (study, trial).")
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise TypeError(f"client must be a dask.distributed.Client, not {self.client!r}.")

    def _objective(self, X: Any, y: Any, groups: Any, sample_weight: Any, seed: int) -> Objective:
        options = {name: getattr(self, name) for name in _PROBLEM_DEFAULTS}
        data = {"X": X, "y": y, "groups": groups, "sample_weight": sample_weight}
        if not isinstance(self.model, Objective):
            return Objective(self.model, **data, **options, n_jobs=self.n_jobs, random_state=seed)
        if extra := [
            name for name, value in (data | options).items() if value is not _PROBLEM_DEFAULTS.get(name)
        ]:
            raise ValueError(
                f"An Objective brings its own data and options. Pass {', '.join(extra)} to it instead."
            )
        return self.model

    def _keep(self, result: Result, budget: Budget) -> None:
        objective, study, best, final = result.objective, result.study, result.best, result.final
        problem, estimator, changes = objective.problem, final.fitted.estimator, final.changes
        if final.fitted.cut_at is not None:
            changes = changes | {problem.recipe.rounds_name: final.fitted.cut_at}
        searched = objective.params_of(best)
        params = searched | changes
        if records.is_untuned(best):  # Add what the library chose by itself.
            fitted, family = problem.request.family.fitted_params(estimator.model_), problem.request.family
            unset = (name for name in problem.recipe.untuned_names if name not in params)
            params |= {n: fitted[own] for n in unset if (own := family.aliases.get(n, n)) in fitted}
        if best.user_attrs.get(records.CAPPED):
            params["max_iter"] = estimator.model_.max_iter
        on_the_model = (
            problem.recipe.fixed.keys() - problem.request.spelled(problem.request.entry_nodes).keys()
        )
        self.best_params_ = {name: plain(value) for name, value in params.items() if name not in on_the_model}
        self.best_estimator_, self.best_model_ = estimator, estimator.model_
        self.best_score_, self.best_index_ = best.values[0], best.number
        self.best_family_ = problem.request.family.name
        self.study_, self.splits_ = study, objective.splits
        self.test_score_, self.test_rows_ = final.fitted.test_score, problem.plan.test_rows
        self.final_rows_ = final.fitted.rows
        self.cv_results_ = cv_results(objective, study)
        self._scoring = problem.scoring if objective.options["scoring"] is not None else None
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if len(shape := shape_of(problem.data.X)) == 2:
            self.n_features_in_ = shape[1]
        if (names := column_names(problem.data.X)) and all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, dtype=object)
        outcome = Outcome(
            best=best,
            params=self.best_params_,
            changes={name: (searched.get(name), value) for name, value in changes.items()},
            fitted=final.fitted,
            shortfall=final.shortfall,
            ended_by=result.ended_by,
            search_seconds=result.search_seconds,
            total_seconds=budget.elapsed,
            notes=result.notes,
        )
        self._summary = summary(objective, study, outcome)
        if self.verbose and final.shortfall:
            print(f"The model was fitted on only {len(self.final_rows_):,} rows: {final.shortfall}.")

    def _fitted(self) -> Any:
        check_is_fitted(self, "best_estimator_")
        return self.best_estimator_

    def predict(self, X: Any) -> np.ndarray:
        return self._fitted().predict(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Any) -> np.ndarray:
        return self._fitted().predict_proba(X)

    @available_if(_has("decision_function"))
    def decision_function(self, X: Any) -> np.ndarray:
        return self._fitted().decision_function(X)

    @available_if(_has("score_samples"))
    def score_samples(self, X: Any) -> np.ndarray:
        return self._fitted().score_samples(X)

    @available_if(_has("transform"))
    def transform(self, X: Any) -> Any:
        return self._fitted().transform(X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The score by `scoring` if that was given; else accuracy, or R² for regression."""
        estimator = self._fitted()
        if self._scoring is None:
            return estimator.score(X, y, sample_weight)
        X = indexable(X)
        return self._scoring.score_new_rows(estimator, X, as_vector(y, "y", X), as_weights(sample_weight, X))

    @property
    def classes_(self) -> np.ndarray:
        return self._fitted().classes_

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """By the user's column names and in their units; a row for each class if there are several."""
        return self._fitted().coef_

    @property
    def intercept_(self) -> float | pd.Series:
        return self._fitted().intercept_

    @property
    def feature_importances_(self) -> pd.Series:
        return self._fitted().feature_importances_

    def save_study(self, path: str | os.PathLike[str]) -> None:
        """Add the study to a journal file, or to the database at a URL, for optuna-dashboard to open."""
        self._fitted()
        storage = open_storage(path)
        if self.study_.study_name in optuna.get_all_study_names(storage):
            raise ValueError(
                f"That storage already holds a study named {self.study_.study_name!r}. Choose another."
            )
        copy_study(self.study_, storage)

    def _will_have(self, method: str) -> bool:
        """Before `fit`: whether the stated model has `method`. Ensembles and scorers ask."""
        try:
            model = stated_model(self.model, self.task)
            if (
                method == "predict_proba"
                and self.scoring is not None
                and needs_probabilities(get_scorer(self.scoring))
            ):
                return True
        except (TypeError, ValueError):
            return False
        return hasattr(model, method)

    def __str__(self) -> str:
        return vars(self).get("_summary") or repr(self)

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__(), client=None)
        if "study_" in state:  # A deployed model must load where the storage cannot be reached.
            state["study_"] = copy_study(self.study_, open_storage(None))
        return state

    def __sklearn_clone__(self) -> "ZooSearchCV":
        return fresh_with_parts(self, shared=("storage", "callbacks", "client"))

    def __sklearn_tags__(self) -> Tags:
        try:
            task = stated_task(self.model, self.task)
        except (TypeError, ValueError):
            task = None  # `fit` says what is wrong.
        return with_task(super().__sklearn_tags__(), task)


def tune(
    model: Any, X: Any = None, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **options: Any
) -> ZooSearchCV:
    """Tune `model` on a table and return the fitted search. `ZooSearchCV` lists the options."""
    return ZooSearchCV(model, **options).fit(X, y, groups=groups, sample_weight=sample_weight)

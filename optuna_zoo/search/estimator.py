"""`ZooSearchCV`: a search as a scikit-learn estimator."""

import copy
import math
import os
import secrets
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import field, replace
from typing import Any, Literal

import numpy as np
import optuna
import pandas as pd
from optuna.storages import BaseStorage
from sklearn.base import BaseEstimator, MetaEstimatorMixin
from sklearn.exceptions import NotFittedError
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import Tags, get_tags
from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._migration import Stored
from optuna_zoo._quiet import no_optuna_logs
from optuna_zoo._random import as_seed
from optuna_zoo._text import some
from optuna_zoo._types import Estimator, Params, RandomState, ReadOnlyParams, Table, Vector
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.order import Gap
from optuna_zoo.data.pairwise import is_pairwise
from optuna_zoo.data.splits import Split
from optuna_zoo.estimators.common.parameters import parameters
from optuna_zoo.estimators.common.protocol import fresh_with_parts, is_estimator
from optuna_zoo.model.base import with_task
from optuna_zoo.model.export import to_onnx
from optuna_zoo.model.output.interval import predict_interval
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.scores import scored_rows
from optuna_zoo.objectives import Objective
from optuna_zoo.problem.call import is_choice, members_of, stated_task
from optuna_zoo.problem.models import stated_model
from optuna_zoo.report import dashboard
from optuna_zoo.report.page import Page
from optuna_zoo.report.passwords import Url, masked
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scoring.goals import pick, scores_in
from optuna_zoo.scoring.routing import fit_requests, score_requests
from optuna_zoo.scoring.scorer import get_scorer, needs_probabilities, task_of_scoring
from optuna_zoo.search.findings import Findings, results_of
from optuna_zoo.search.first_trials import settings_in, stored_form
from optuna_zoo.search.importances import column_importances
from optuna_zoo.search.listeners import Callback, DashboardNote, Listeners
from optuna_zoo.search.retraining import retrained
from optuna_zoo.search.sampler_copy import copyable
from optuna_zoo.search.search import Search
from optuna_zoo.search.storage import Storage, open_storage
from optuna_zoo.search.study_store import Snapshot, StudyStore
from optuna_zoo.space.labels import same
from optuna_zoo.tasks import TASKS
from optuna_zoo.tasks.base import Task
from optuna_zoo.tasks.options import DEFAULTS, Options

# The options that are passed on to the `Objective`, with their defaults.
_PROBLEM_DEFAULTS = DEFAULTS | {"time": None, "gap": None}


def _has(method: str) -> Callable[["ZooSearchCV"], bool]:
    def check(search: "ZooSearchCV") -> bool:
        if hasattr(search, "best_estimator_"):
            return hasattr(search.best_estimator_, method)
        return bool(search.refit) and search._will_have(method)

    return check


class _Results:
    """The attributes that `fit` sets. They stand apart so that they are not taken for parameters."""

    best_estimator_: Estimator
    best_model_: Estimator
    best_params_: Params
    best_score_: float
    best_family_: str
    best_index_: int
    cv_results_: Params
    study_: optuna.Study
    splits_: list[Split]
    column_kinds_: dict[Hashable, str] | None
    oof_predictions_: np.ndarray | None
    leaderboard_: pd.DataFrame
    pareto_front_: pd.DataFrame | None
    final_rows_: np.ndarray
    test_rows_: np.ndarray | None
    test_score_: float | None
    test_scores_: dict[str, float] | None
    _findings: Findings
    _snapshot: Snapshot | None = None  # Of a study whose storage may go away.


@parameters
class ZooSearchCV(Stored, _Results, MetaEstimatorMixin, BaseEstimator):
    """Tunes a model by cross-validation, then fits the best one. `print` it to see the result.

    The parameters are those of `tune`, which describes each. The data goes to `fit`.

    Attributes:
        best_estimator_: The preparation and the best model, fitted, or the blend: the thing to deploy.
        best_model_: The best single model, bare. It takes the rows that `prepare` gives.
        best_params_: Its searched parameters and the fixed values of `space`, by the model's own names. They
            assume the preparation.
        best_score_: The best trial's mean score on `splits_`. It was selected, so it is optimistic.
        best_family_: The name of the winner's family.
        best_index_: The winner's row in `cv_results_`.
        cv_results_: The columns of `GridSearchCV`'s, a row a trial, with `number`, `state` and `failure`.
        study_: The Optuna study.
        splits_: The training and validation rows of each split, as positions in `X`.
        column_kinds_: How each column was read. None if the model got `X` as given.
        oof_predictions_: The best trial's out-of-fold answers, a row for each row of `X`: probabilities where
            it has them, and NaN for a row that no fold validated.
        leaderboard_: One row a model, best first.
        pareto_front_: For a trade-off, the trials that no other beats on every goal. Otherwise None.
        final_rows_: The rows of the final fit: all but the test rows, unless the timeout allowed fewer.
        test_rows_: The rows that `test_size` set aside, or None.
        test_score_: The optimised score on those rows, or None.
        test_scores_: Every score on them, by name, or None.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> from sklearn.svm import SVC
        >>> X, y = load_iris(return_X_y=True)
        >>> search = oz.ZooSearchCV(SVC(), space=oz.Space(C=[0.001, 1.0]), random_state=0, verbose=0)
        >>> search.fit(X, y).best_score_ > 0.9
        True
    """

    model: Any = field(kw_only=False)
    n_trials: int | None = None
    timeout: float | None = None
    trial_timeout: float | None = None
    target_score: float | None = None
    patience: int | None = None
    first_trials: "Sequence[ReadOnlyParams | ZooSearchCV] | ZooSearchCV | None" = None
    task: str | None = None
    scoring: Any = None
    threshold: float | Literal["auto"] | None = "auto"
    pos_label: object = None
    cv: Any = None
    time: "Vector | str | None" = None
    gap: Gap | None = None
    test_size: float | None = None
    final_rows: Literal["train", "all"] = "train"
    export: Literal["onnx"] | None = None
    limits: Mapping[str, float] | None = None
    space: ReadOnlyParams | list[ReadOnlyParams] | None = None
    sampler: optuna.samplers.BaseSampler | None = None
    pruner: optuna.pruners.BasePruner | None = None
    callbacks: Sequence[Callback] | None = None
    storage: Storage = None
    study_name: str | None = None
    preprocess: bool | Literal["plain", "search"] = True
    columns: ReadOnlyParams | None = None
    refit: bool | str = True
    return_train_score: bool = False
    error_score: float | Literal["raise"] = math.nan
    n_jobs: int | None = None
    client: Any = None
    ensemble: bool = False
    anomaly_label: object = None
    contamination: float | None = None
    unlabeled: object = None
    random_state: RandomState = None
    verbose: int = 1

    def fit(
        self, X: Any = None, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> "ZooSearchCV":
        """Run the search, then the final fit.

        `params` go to the model's `fit`, cut by fold where they have a value a row. With metadata routing
        on, they go to the model and the scorers that request them.
        """
        budget = Budget(self.n_trials, self.timeout, self.trial_timeout, self.target_score, self.patience)
        self._check_optuna_parts()
        given_seed = as_seed(self.random_state)
        own_seed = self.model.random_state if isinstance(self.model, Objective) else None
        seed = next(s for s in (own_seed, given_seed, secrets.randbits(31)) if s is not None)
        objective = self._objective(
            {"X": X, "y": y, "groups": groups, "sample_weight": sample_weight}, params, seed
        )
        problem, overrides = objective.problem, objective.overrides
        self._check_against(problem.task)

        with no_optuna_logs():
            seeded = given_seed is not None or own_seed is not None
            store = StudyStore(problem, overrides, self.storage, self.study_name, seed if seeded else None)
        outcome = self._search(objective, budget).run(store, seed)
        results = results_of(outcome)
        for name in [name for name in vars(self) if name.endswith("_") and not name.startswith("_")]:
            delattr(self, name)
        self.__dict__.update(results, _snapshot=Snapshot.of(outcome.study) if store.is_shared else None)
        self.study_ = store.for_the_user(outcome.study)
        if self.verbose and outcome.final and outcome.final.shortfall:
            rows = len(outcome.final.fitted.rows)
            print(f"The model was fitted on only {rows:,} rows: {outcome.final.shortfall}.")
        if store.is_shared:
            note = DashboardNote(outcome.study, budget, self._page)
            Listeners([note]).tell(lambda listener: listener.close(finished=True))
        return self

    def _search(self, objective: Objective, budget: Budget) -> Search:
        return Search(
            objective=objective,
            budget=budget,
            sampler=self.sampler,
            pruner=self.pruner or optuna.pruners.NopPruner(),
            callbacks=self.callbacks or (),
            first_trials=settings_in(self.first_trials, objective.problem),
            n_jobs=self.n_jobs,
            client=self.client,
            verbose=self.verbose,
            ensemble=bool(self.ensemble),
            refit=bool(self.refit),
            command=dashboard.command_for(self.storage),
            raises=self.error_score == "raise",
        )

    def _check_against(self, task: Task) -> None:
        if task.goals.several and (self.ensemble or self.pruner is not None):
            raise ValueError("ensemble and pruner need one score to go by, but scoring is a list.")
        if self.ensemble and not task.can_blend:
            raise ValueError("ensemble=True cannot blend reducers, or classifiers of several targets.")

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

    def _objective(self, data: Params, params: Params, seed: int) -> Objective:
        options = {name: getattr(self, name) for name in _PROBLEM_DEFAULTS}
        if self.time is None:  # When the search is nested, the times have to come with the rows.
            options["time"] = params.pop("time", None)
        given: Params = data | options | {"fit_params": params or None}
        if not isinstance(self.model, Objective):
            return Objective(self.model, **given, refit=self.refit, n_jobs=self.n_jobs, random_state=seed)
        if extra := [name for name, value in given.items() if not same(value, _PROBLEM_DEFAULTS.get(name))]:
            raise ValueError(
                f"An Objective brings its own data and options. Pass {', '.join(extra)} to it instead."
            )
        return self.model

    def _single(self) -> PreparedModel:
        self._fitted()
        return self._findings.single

    def _fitted(self) -> Estimator:
        check_is_fitted(self, "best_params_")
        if not hasattr(self, "best_estimator_"):
            raise NotFittedError("This search has refit=False, so it fitted no final model.")
        return self.best_estimator_

    def _page(self) -> Page:
        return self._findings.page(self._own_study().trials)

    def _own_study(self) -> Snapshot:
        return self._snapshot or Snapshot.of(self.study_)

    def retrain(
        self, X: Table, y: Any = None, *, groups: Any = None, sample_weight: Any = None, **params: Any
    ) -> Estimator:
        """A new model with the winner's settings, fitted on these rows with no search.

        The columns' kinds, the cut, the calibration and the intervals are learned anew, on the search's kind
        of folds. `params` go to the model's `fit`. A `time` that names a column holds again, as does `gap`;
        pass `groups`, and any other `time`, for the new rows. The search's `limits` hold too: if all rows
        would break one, it warns and fits on a sample.
        """
        winner, findings = self._fitted(), self._findings
        if isinstance(self.model, Objective):
            options = self.model.problem.call.options
        else:
            given = {name: getattr(self, name) for name in DEFAULTS}
            options = Options(**given | {"scoring": pick(self.scoring, self.refit)[0]})
        usual = findings.scoring.name if findings.scoring.is_named else findings.scoring.scorer
        scoring = next(filter(None, scores_in(options.scoring)), usual)
        options = replace(options, task=findings.task, scoring=scoring, score_name=None, reported=None)
        time = params.pop("time", self.time if isinstance(self.time, str | int) else None)
        gap, inner = params.pop("gap", self.gap), findings.inner or InnerSplitter()
        if time is None and (self.time is not None or inner.order is not None):
            raise ValueError("The search had a time for each row. Pass time= for the new rows too.")
        if gap is None and inner.clock is not None:
            raise ValueError("The search's Objective had a gap. Pass gap= for the new rows too.")
        rows = {"X": X, "y": y, "groups": groups, "sample_weight": sample_weight, "time": time, "gap": gap}
        seed = as_seed(self.random_state) or 0
        return retrained(winner, findings.single, options, seed, rows | params, len(self.final_rows_))

    def prepare(self, X: Table) -> Table:
        """`X` exactly as `best_model_` takes it."""
        return self._single().prepare(X)

    @available_if(_has("explain"))
    def explain(self, X: Table, label: Hashable = None) -> pd.DataFrame:
        """What each column adds to each row's answer, in a frame with the rows and columns of `X`.

        A row's sum plus `attrs["baseline"]` is its prediction; for classes, the probability of `pos_label` or
        of `label`. For a detector, a cell is what the column adds to the row's anomaly score.
        """
        return self._fitted().explain(X, **({} if label is None else {"label": label}))

    def column_importances(self, X: Table, y: Any, **params: Any) -> pd.DataFrame:
        """The score that is lost when each column is shuffled, largest first, with its standard `error`.

        It is measured on the test rows, or on the folds if the model has seen all rows. `X`, `y` and `params`
        must be those of `fit`. The search remembers the weights, groups and times.
        """
        return column_importances(self, X, y, params)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write `best_estimator_` as one ONNX file, from raw columns to the answer."""
        to_onnx(self._fitted(), path)

    @available_if(_has("predict"))
    def predict(self, X: Table, **params: Any) -> Any:
        """Your own labels, or amounts in the target's unit, for raw rows or one record.

        `params`, such as `return_std=True`, go to the model.
        """
        return self._fitted().predict(X, **params)

    def predict_interval(self, X: Table, coverage: float = 0.9) -> np.ndarray:
        """For regression: a lower and an upper bound a row, which hold the truth in that share of rows."""
        return predict_interval(self._fitted(), X, coverage)

    def drift(self, X: Table) -> pd.DataFrame:
        """How each column differs from the training rows, most changed first: `shifted`, `size`, `what`."""
        return self._fitted().drift(X)

    @available_if(_has("predict_proba"))
    def predict_proba(self, X: Table, **params: Any) -> np.ndarray:
        """A column for each of `classes_`."""
        return self._fitted().predict_proba(X, **params)

    @available_if(_has("predict_proba"))
    def predict_log_proba(self, X: Table) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @available_if(_has("decision_function"))
    def decision_function(self, X: Table) -> np.ndarray:
        """The model's margins. A detector's are zero at its threshold."""
        return self._fitted().decision_function(X)

    @available_if(_has("score_samples"))
    def score_samples(self, X: Table) -> np.ndarray:
        """For a detector: higher for more normal rows."""
        return self._fitted().score_samples(X)

    @available_if(_has("transform"))
    def transform(self, X: Table) -> Any:
        """For a reducer: the rows in its fewer columns."""
        estimator = self._fitted()
        container = getattr(self, "_sklearn_output_config", {}).get("transform", "default")
        if container == "default":
            return estimator.transform(X)
        named = FunctionTransformer(
            estimator.transform, feature_names_out=lambda *_: self.get_feature_names_out()
        )
        return named.set_output(transform=container).transform(X)

    @available_if(_has("inverse_transform"))
    def inverse_transform(self, X: Table) -> Table:
        """Undoes `transform`, for a model that got its rows with no preparation."""
        return self._fitted().inverse_transform(X)

    @available_if(_has("transform"))
    def set_output(self, *, transform: str | None = None) -> "ZooSearchCV":
        """What `transform` gives: "default", "pandas" or "polars"."""
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}
        return self

    @available_if(_has("transform"))
    def fit_transform(self, X: Any, y: Any = None, **arguments: Any) -> Any:
        """`fit`, then `transform`."""
        return self.fit(X, y, **arguments).transform(X)

    @available_if(_has("transform"))
    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """The columns that `transform` gives."""
        return self._single().model_.get_feature_names_out()

    def score(self, X: Any, y: Any = None, sample_weight: Any = None, **params: Any) -> float:
        """By `scoring` if it was given; else accuracy, R², or the task's default. Ranking needs `groups`."""
        estimator, findings = self._fitted(), self._findings
        if unused := params.keys() - findings.scoring.requests.values():
            raise ValueError(
                f"score got {some(sorted(unused))}, which the scorer has not requested. "
                "That is only supported if enable_metadata_routing=True."
            )
        if not TASKS[findings.task].scores_use_y:
            return findings.scoring.score_new_rows(estimator, X, y, None)
        if not findings.scoring_is_given:
            return estimator.score(X, y, sample_weight, **params)
        rows = scored_rows(findings.single.target, X, y, sample_weight)
        return findings.scoring.score_new_rows(estimator, *rows, params)

    @property
    def threshold_(self) -> float:
        """With two classes: the cut on the positive one's probability, or margin, that `predict` uses."""
        return self._fitted().threshold_

    @property
    def scorer_(self) -> Any:
        """The scorer that was optimised. With a dict of scorers, all of them by name."""
        check_is_fitted(self, "best_params_")
        return self._findings.scorers or self._findings.scoring.scorer

    @property
    def classes_(self) -> np.ndarray:
        """The labels, as they were given."""
        return self._fitted().classes_

    @property
    def coef_(self) -> pd.Series | pd.DataFrame:
        """By the user's column names and in their units; a row for each class if there are several."""
        return self._single().coef_

    @property
    def intercept_(self) -> float | pd.Series:
        """The intercept that goes with `coef_`."""
        return self._single().intercept_

    @property
    def feature_importances_(self) -> pd.Series:
        """By the user's columns, and for a booster by gain. A generated column credits its sources."""
        return self._single().feature_importances_

    def save_study(self, path: str | os.PathLike[str], figures: Sequence[Any] = ()) -> None:
        """Add the study to a journal file, or to the database at a URL, for optuna-dashboard to open.

        Plotly `figures`, such as those of `optuna_zoo.plot`, are shown there too.
        """
        check_is_fitted(self, "best_params_")
        storage, study = open_storage(path), self._own_study()
        if study.name in optuna.get_all_study_names(storage):
            raise ValueError(f"That storage already holds a study named {study.name!r}. Choose another.")
        command = dashboard.command_for(path)
        page = self._page().filled("Dashboard", command or "")
        dashboard.publish(study.store(storage), page, figures)
        if self.verbose:
            install = "" if dashboard.is_installed() else "pip install optuna-dashboard && "
            print(f"Open it with: {install}{command}")

    def to_code(self) -> str:
        """Print a script that builds the winner anew and fits it on `X` and `y`, and return it."""
        estimator = self._fitted()
        print(code := self._findings.script(estimator))
        return code

    def _scorers(self) -> list[Any]:
        scoring = list(self.scoring.values()) if isinstance(self.scoring, Mapping) else self.scoring
        return [score for score in scores_in(scoring) if score is not None]

    def get_metadata_routing(self) -> MetadataRequest:
        """Beside its own requests, a search asks for whatever its model, scorers and splitter ask for."""
        request = super().get_metadata_routing()
        models = self.model if isinstance(self.model, list | tuple) else [self.model]
        scored = {name for scorer in self._scorers() for name in score_requests(scorer).values()}
        fitted = {name for model in models for name in fit_requests(model).values()}
        split = (
            get_routing_for_object(self.cv).consumes("split", ["groups"])
            if hasattr(self.cv, "split")
            else set()
        )
        for method, names in ((request.fit, fitted | scored | split), (request.score, scored)):
            for name in names:
                if method.requests.get(name) is None:
                    method.add_request(param=name, alias=True)
        return request

    def _will_have(self, method: str) -> bool:
        """Before `fit`: whether the stated model has `method`. Ensembles and scorers ask."""
        try:
            task = stated_task(members_of(self.model), self.task)
            if method in (methods := TASKS.get(task or "", Task).methods):
                return methods[method]
            if method == "predict_proba" and task in (None, "classification"):
                scores = self._scorers()
                if is_choice(self.model) or any(needs_probabilities(get_scorer(s)) for s in scores):
                    return True
            return all(
                hasattr(stated_model(model, task), method) for model in members_of(self.model) or ["auto"]
            )
        except (TypeError, ValueError):
            return method == "predict"  # `fit` says what is wrong.

    def get_params(self, deep: bool = True) -> Params:
        params = super().get_params(deep)
        return params | {"storage": Url(self.storage)} if masked(self.storage) is not self.storage else params

    def __str__(self) -> str:
        return self._page().text() if "_findings" in vars(self) else repr(self)

    @property
    def _repr_html_(self) -> Callable[[], str]:
        return self._page().html if "_findings" in vars(self) else super()._repr_html_

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if "_findings" not in vars(self):
            return super()._repr_mimebundle_(**options)
        return {"text/plain": str(self), "text/html": self._repr_html_()}

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__(), client=None, sampler=copyable(self.sampler), _snapshot=None)
        state["first_trials"] = stored_form(self.first_trials)
        if "study_" in state:  # A deployed model must load where the storage cannot be reached.
            state["study_"] = self._own_study().store(open_storage(None))
            if isinstance(self.storage, BaseStorage) or masked(self.storage) != self.storage:
                state["storage"] = None  # Nor should it carry a password,
            if isinstance(self.model, Objective):
                state["model"] = self._findings.single.model  # or the user's rows.
        return state

    def __sklearn_clone__(self) -> "ZooSearchCV":
        twin = fresh_with_parts(self, shared=("storage", "callbacks", "client", "sampler", "first_trials"))
        twin.sampler = copy.deepcopy(copyable(self.sampler))
        return twin

    def __sklearn_tags__(self) -> Tags:
        if "best_estimator_" in vars(self):
            # A scorer turns a detector's sign round only if it is a classifier.
            return get_tags(self.best_estimator_)
        tags = super().__sklearn_tags__()
        try:
            tags.input_tags.pairwise = is_estimator(self.model) and is_pairwise(self.model)
            task = stated_task(members_of(self.model), self.task)
            task = task or next(filter(None, map(task_of_scoring, self._scorers())), None)
        except (TypeError, ValueError):
            return with_task(tags, None)  # `fit` says what is wrong.
        # An outer cross-validation stratifies a classifier only if `y` holds labels: that suits both tasks.
        return TASKS[task or "classification"].tags(tags)

"""The rows, splits and scorers that every model of a search is judged by."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit

from optuna_zoo._types import (
    Estimator,
    Preparer,
    ReadOnlyParams,
    ScorerLike,
    Table,
    Target,
    TargetCoder,
    Vector,
)
from optuna_zoo.data.chunks import Rows, lazily
from optuna_zoo.data.dataset import Dataset, Rowset, as_vector, plainest
from optuna_zoo.data.eval_sets import with_eval_sets
from optuna_zoo.data.gaps import PartialLabelCoder, labelled, refuse_unclear_marker
from optuna_zoo.data.pairwise import check_square, is_pairwise
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner, Split
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.data.target import (
    LabelCoder,
    NoTarget,
    TargetScaler,
    TaskName,
    as_amounts,
    check_classes,
    distinct_labels,
    label_codes,
    ordinary_labels,
)
from optuna_zoo.estimators.common.protocol import E, last_step, parts_of, weight_argument
from optuna_zoo.estimators.common.requests import (
    WEIGHTS,
    declines_weights,
    requested_weights,
    stated_requests,
)
from optuna_zoo.families import Family
from optuna_zoo.model.blend import Blend, answers_of, margins_of
from optuna_zoo.model.fold_average import FoldAverage
from optuna_zoo.model.prepared import PreparedModel, plain_score
from optuna_zoo.model.reducer import PreparedReducer
from optuna_zoo.model.replay import Replay
from optuna_zoo.problem.booster_objectives import only_ranks, read_offsets
from optuna_zoo.problem.decision import Decision, OutOfFold
from optuna_zoo.problem.losses import learnable_splits, own_score
from optuna_zoo.problem.models import Models, takes_several_targets
from optuna_zoo.problem.options import Options
from optuna_zoo.problem.spec import ModelSpec
from optuna_zoo.problem.weights import weight_unit
from optuna_zoo.scoring.goals import Goals, scores_in
from optuna_zoo.scoring.scorer import Scoring


class Task:
    """Classification or regression with one target. Building one runs the checks on `y` and `cv`.

    The subclasses alone know about anomalies, missing labels, several targets and reduction.

    Attributes:
        labels: `y` as the user gave it. `data.y` numbers the classes where scikit-learn would refuse them.
        classes: Those of `data.y`, if it has any.
        weights: Those for the scores. `data.weights` is None if metadata routing keeps them from every model.
        offsets: What the boosters are trained on top of, if anything.
        title: The task in the summary's words.
        own_options: The options that mean something for this kind of task only.
        is_proxy: The score stands in for one that would need labels.
        can_blend: Its models' answers can be averaged.
        scores_training_rows: The score on a model's own rows says whether it overfits.
        refit_fits: The final fit costs this many fits.
        opening_trials: Among several models, each likely one gets this many trials before any is favoured.
    """

    own_options: tuple[str, ...] = ()
    is_proxy = False
    can_blend = True
    scores_training_rows = True
    refit_fits = 1.0
    opening_trials = 0

    def __init__(self, models: Models, data: Dataset, options: Options, seed: int) -> None:
        self.models, self.options, self.seed, self.name = models, options, seed, models.lead.task
        for name, task in _SPECIAL_OPTIONS.items():
            if getattr(options, name) is not None and name not in self.own_options:
                raise ValueError(f"{name} is only for {task}, and this search is not that. Leave it out.")
        self.weights = data.weights
        if data.weights is not None and self._only_scores_are_weighted(data.weights):
            data = replace(data, weights=None, score_params={**data.score_params, WEIGHTS: data.weights})
        specs = [replace(spec, fit_params=data.fit_params) for spec in models.specs.values()]
        self.offsets = read_offsets(specs, data.X) if data.fit_params else None
        self.labels, self.data = data.y, data
        self.classes: np.ndarray | None = None
        self.planner = replace(
            self._read_target(),
            copies=data.copies,
            order=data.inner.order,
            default_folds=options.default_folds,
        )
        self.decision = Decision(self.data, self.classes if self.name == "classification" else None, options)
        if options.preprocess and self.name in ("classification", "regression"):
            self.data = replace(self.data, weight_unit=weight_unit(data.weights, models.specs.values()))
        if any(map(self.is_pairwise, models.specs.values())):
            check_square(data.X)
        streams = models.lead.family.streams and hasattr(models.lead.model, "partial_fit")
        if streams and not models.is_choice and self.data.y.ndim == 1:
            self.data = replace(self.data, X=lazily(data.X))
        data = self.data
        self.plan = self.planner.plan(options.cv, options.test_size, data.X, data.y, self._max_rows())
        self.goals = Goals(options.scoring, self._scoring, options.score_name, options.reported)
        splits = learnable_splits(self.plan.splits, data.y, specs, self.goals.every_scoring)
        if left_out := len(self.plan.splits) - len(splits):
            description = f"{self.plan.description}, less {left_out} that trained on a constant y"
            self.plan = replace(self.plan, splits=splits, description=description)
        for scoring in self.goals.every_scoring:
            self._rehearse(scoring)
        self.decision.tune_for(self.goals, self.labelled(self.plan.rows))

    def _only_scores_are_weighted(self, weights: np.ndarray) -> bool:
        """Whether each model declines the weights, or cannot take those that a scorer has requested."""
        scorers = [*scores_in(self.options.scoring), *(self.options.reported or {}).values()]
        is_requested = any(stated_requests(scorer, "score").get(WEIGHTS) is True for scorer in scorers)

        def goes_without(model: Estimator) -> bool:
            if any(WEIGHTS in stated_requests(part, "fit") for part in parts_of(model)):
                return not requested_weights(model, weights)
            return is_requested and weight_argument(model) is None

        return all(goes_without(spec.model) for spec in self.models.specs.values())

    def _read_target(self) -> Planner:
        """Set `data` and `classes`."""
        return self._plan_for(as_vector(self.data.y, "y", self.data.X))

    def _plan_for(self, y: np.ndarray) -> Planner:
        strata = np.zeros(len(y), dtype=int)
        if self.name == "classification":
            check_classes(y)
            self.classes = distinct_labels(y)
            strata = label_codes(y, self.classes)
            if not ordinary_labels(self.classes):
                y, self.classes = strata, np.arange(len(self.classes))
        else:
            y = as_amounts(y)
        self.data = replace(self.data, y=y)
        return Planner(strata, self.data.groups, self.seed)

    def _max_rows(self) -> int | None:
        bounds = [spec.family.max_rows for spec in self.models.specs.values()]
        return None if None in bounds else max(filter(None, bounds))

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        is_default = scoring is None
        if is_default and self.name == "regression" and any(map(only_ranks, self.models.specs.values())):
            raise ValueError(
                "This model predicts hazards or ranking scores, so their distance from y says nothing. "
                "Pass scoring: a function of (estimator, X, y), such as a concordance or an NDCG."
            )
        if scoring is None and self.name == "regression" and self.data.y.ndim == 1:
            scoring = own_score(self.models.specs.values(), self.data.y)
        if scoring is None:
            probabilities = self.models.differ or hasattr(self.models.lead.untuned, "predict_proba")
            scoring = "neg_log_loss" if probabilities and self.classes is not None else "accuracy"
            scoring = "neg_root_mean_squared_error" if self.name == "regression" else scoring
        made = Scoring(scoring, self.name, self.classes, positive=self.decision.positive)
        if is_default and declines_weights(last_step(self.models.lead.model), "score"):
            made.is_weighted = False
        return made

    def _rehearse(self, scoring: Scoring) -> None:
        scoring.rehearse(self.data.y, self.weights, [valid for _, valid in self.plan.splits])

    @property
    def scoring(self) -> Scoring:
        return self.goals.scorings[0]

    @property
    def title(self) -> str:
        return self.name

    @property
    def final_rows(self) -> np.ndarray:
        """The rows that the deployed model is to be fitted on."""
        return np.arange(n_rows(self.data.X)) if self.fits_test_rows else self.plan.rows

    @property
    def fits_test_rows(self) -> bool:
        return self.options.final_rows == "all" and self.plan.test_rows is not None

    def adjusted(self, schema: Schema) -> Schema:
        """How the table is read for this task, given how it would be read for any."""
        return schema

    def is_pairwise(self, spec: ModelSpec) -> bool:
        """Whether `X` is a precomputed kernel or matrix of distances for this model."""
        return self.name in ("classification", "regression") and is_pairwise(spec.untuned)

    @property
    def name_for_features(self) -> TaskName | None:
        """The task, if the preparation of `X` may learn from `y`."""
        return self.name if self.data.y.ndim == 1 and self.data.known is None else None

    @cached_property
    def deploys_fold_models(self) -> bool:
        """Whether a fold's model can be handed to the user as it is: it answers in their own labels."""
        labels = plainest(self.labels[self.labelled(self.plan.rows)]) if self.classes is not None else None
        return labels is None or ordinary_labels(distinct_labels(labels))

    def target(self, spec: ModelSpec) -> TargetCoder:
        """The preparation of `y` for one model."""
        if self.name == "classification":
            return LabelCoder(spec.family.preparation.encode_labels)
        if not (self.options.preprocess and spec.allows_target_scaling):
            return TargetScaler("never")
        return TargetScaler("always" if spec.family.preparation.scale_target else "extreme")

    def wrap(
        self,
        model: Estimator,
        spec: ModelSpec,
        params: ReadOnlyParams,
        features: Preparer,
        target: TargetCoder,
    ) -> PreparedModel:
        """`model`, which has `params`, with its preparation."""
        needs_probabilities = any(scoring.needs_probabilities for scoring in self.goals.every_scoring)
        needs_probabilities |= self.models.differ and self.decision.is_fixed  # One cut has one meaning.
        has_probabilities = hasattr(model, "predict_proba")
        return PreparedModel(
            model,
            features=features,
            target=target,
            calibrate=needs_probabilities and self.classes is not None and not has_probabilities,
            min_class_rows=spec.family.preparation.min_class_rows,
            chunked=isinstance(self.data.X, Rows),
            weight_unit=self.data.weight_unit,
            **self.decision.fixed(has_probabilities or needs_probabilities),
        )

    def for_scoring_only(self, estimator: PreparedModel) -> PreparedModel:
        """`estimator`, less the work that the search's own scorers do not need."""
        return estimator

    def learned_rows(self, spec: ModelSpec, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that a model is fitted on."""
        return rows

    def training_part(self, rows: np.ndarray) -> Rowset:
        """`rows` for a fold's model. Where `data.y` numbers the classes, an `eval_set` does too."""
        part = self.data.training_part(rows)
        if not part.fit_params or self.classes is None or self.deploys_fold_models:
            return part
        own = distinct_labels(plainest(self.labels[self.labelled(np.arange(len(self.labels)))]))
        coded = with_eval_sets(part.fit_params, lambda X, y: (X, label_codes(y, own), np.arange(len(y))))
        return replace(part, fit_params=coded)

    def training_bound(self, spec: ModelSpec) -> float:
        """Among several models, a slow one trains on a sample of each default fold."""
        if self.models.differ and self.options.cv is None:
            return spec.family.max_rows or math.inf
        return math.inf

    def learned_bound(self, spec: ModelSpec) -> float:
        """The most rows that a model learns from, however many it is given."""
        return math.inf

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` on which `data.y` can be believed."""
        return rows if self.data.known is None else rows[self.data.known[rows]]

    def class_sizes(self, trains: list[np.ndarray]) -> list[np.ndarray]:
        """For each fold, the training rows of each class in it."""
        if self.name != "classification":
            return []
        codes = self.planner.strata if self.data.y.ndim == 1 else self.data.y[:, 0].astype(str)
        sizes = [np.unique(codes[self.labelled(train)], return_counts=True)[1] for train in trains]
        if self.classes is not None and max(map(len, sizes)) < 2:
            raise ValueError(
                "Every training fold has only one class. Shuffle the rows, or use the default cv."
            )
        return sizes

    def validation_weights(self, rows: np.ndarray) -> np.ndarray | None:
        """How much each of `rows` counts in a score."""
        return take(self.weights, rows)

    def with_offsets(self, estimator: E, rows: np.ndarray | None) -> E:
        """What answers for `estimator` when it is scored on `rows`."""
        if self.offsets is None or rows is None:
            return estimator
        return cast(E, self.offsets.added_to(estimator, rows))

    def truth(self, split: Split) -> np.ndarray:
        """What a model's answers for the validation rows are held against."""
        return self.data.y[split[1]]

    def test_rows(self) -> tuple[Table, np.ndarray, np.ndarray | None]:
        """`X`, `y` and weights of the rows that `test_size` set aside."""
        rows = self.plan.test_rows
        if rows is None:
            raise ValueError("No rows were set aside. Pass test_size.")
        y = self.truth((self.plan.rows, rows)) if self.labels is None else plainest(self.labels[rows])
        return take(self.data.X, rows), y, self.validation_weights(rows)

    def test_score(self, scoring: Scoring, estimator: Estimator) -> float:
        X, y, weights = self.test_rows()
        assert self.plan.test_rows is not None
        estimator = self.with_offsets(estimator, self.plan.test_rows)
        return scoring.score_new_rows(
            estimator, X, y, weights, self.data.score_params_of(self.plan.test_rows)
        )

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray | None:
        """What is kept of a fold's model about its validation rows, and what a blend averages."""
        return answers_of(estimator, X)

    def readable(self, answers: np.ndarray) -> np.ndarray:
        """`answers` as `oof_predictions_` shows them."""
        return answers

    def replay(self, answers: np.ndarray, X: Table) -> Replay:
        """An estimator that gives those answers about `X`, for a scorer to ask."""
        if self.classes is None:
            return Replay({"predict": answers}, None, X)
        outputs = {"predict_proba": answers, "decision_function": margins_of(answers)}
        return Replay(outputs | {"predict": self.decision.labels(answers)}, self.classes, X)

    def fold_average(self, models: list[PreparedModel]) -> Estimator:
        """One trial's fold models as one. Fitted again, it draws such folds as these."""
        cv = self.options.cv if self.options.default_folds is None else len(self.plan.splits)
        if isinstance(cv, Iterable | PredefinedSplit) and not isinstance(cv, str):
            cv = len(self.plan.splits)  # Positions would suit only these rows.
        return FoldAverage(clone(models[0]), cv, len(models), self.seed).adopt(models)

    def blend(self, members: list[Estimator], weights: list[float]) -> Estimator:
        """The weighted mean of fitted models."""
        return Blend.of_fitted(members, weights)

    def finish(self, estimator: Estimator, oof: OutOfFold | None) -> None:
        """Settle what the deployed model learns from the out-of-fold answers, if there was time for them."""
        if isinstance(estimator, Blend):
            self.decision.deploy(estimator, self.decision.blend_cut(self.scoring, estimator, oof or []))
        if oof is not None and self.offsets is None:  # The model's own probabilities lack the offsets.
            self.decision.calibrate(self.scoring, estimator, oof)
        if self.models.differ:  # What the result can do must not depend on who wins.
            self.decision.give_probabilities(estimator, oof)

    def notes(self, estimator: Estimator) -> Sequence[str]:
        """What the summary should say about the task and the deployed model."""
        return self.decision.notes(estimator)


_SPECIAL_OPTIONS = {
    "anomaly_label": "anomaly detection",
    "contamination": "anomaly detection",
    "unlabeled": "semi-supervised learning",
}


class SemiSupervisedTask(Task):
    """Rows with no label train in every fold, and are never scored."""

    own_options = ("unlabeled",)

    def _read_target(self) -> Planner:
        stated = [last_step(spec.model).get_params().get("unlabeled") for spec in self.models.specs.values()]
        self.unlabeled = next((m for m in (self.options.unlabeled, *stated) if m is not None), None)
        refuse_unclear_marker(self.labels, self.unlabeled)
        known = labelled(self.labels, self.unlabeled)
        if not known.any():
            raise ValueError("No row has a label. A semi-supervised model needs a few of each class.")
        self._plan_for(plainest(self.labels[known]))
        places = np.maximum(np.cumsum(known) - 1, 0)  # An unlabelled row borrows a label that is never read.
        self.data = replace(self.data, y=self.data.y[places], known=known)
        assert self.classes is not None
        strata = np.where(known, label_codes(self.data.y, self.classes), len(self.classes))
        return Planner(strata, self.data.groups, self.seed, unscored=~known, scarce=known)

    def target(self, spec: ModelSpec) -> TargetCoder:
        return PartialLabelCoder(None if pd.isna(self.unlabeled) else self.unlabeled)

    def notes(self, estimator: Estimator) -> Sequence[str]:
        assert self.data.known is not None
        known = self.data.known
        note = f"{known.sum():,} rows have a label. The other {(~known).sum():,} are never scored."
        return [note, *super().notes(estimator)]


class MultiOutputTask(Task):
    """`y` has several columns, which go to the model together."""

    def _read_target(self) -> Planner:
        for spec in self.models.specs.values():
            if not takes_several_targets(last_step(spec.untuned)):
                wrapper = "MultiOutputRegressor" if self.name == "regression" else "MultiOutputClassifier"
                raise ValueError(
                    f"y must be one column for {type(last_step(spec.model)).__name__}, but its shape is "
                    f"{self.labels.shape}. Pass one column, or wrap the model in scikit-learn's {wrapper}."
                )
        if self.name == "regression":
            self.data = replace(self.data, y=as_amounts(self.labels))
        elif len({isinstance(label, str) for label in self.labels[0]}) > 1:
            raise ValueError("Some columns of y hold text and some numbers. Pass y.astype(str).")
        return Planner(np.zeros(len(self.labels), dtype=int), self.data.groups, self.seed)

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        if scoring is None and self.name == "classification" and not set(self.labels.ravel()) <= {0, 1}:
            return Scoring.own("accuracy", plain_score)  # scikit-learn's takes only 0 and 1 here.
        return super()._scoring(scoring)

    @property
    def can_blend(self) -> bool:  # type: ignore[override]
        return self.name == "regression"

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray | None:
        return estimator.predict(X)

    def _rehearse(self, scoring: Scoring) -> None:
        if self.name == "regression":
            super()._rehearse(scoring)

    def target(self, spec: ModelSpec) -> TargetCoder:
        return NoTarget() if self.name == "classification" else super().target(spec)


class ReductionTask(Task):
    """The family says how well a reducer suits held-out rows."""

    can_blend = False

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray | None:
        return None

    def _read_target(self) -> Planner:
        if len({spec.family.score_name for spec in self.models.specs.values()}) > 1:
            raise ValueError("These reducers have scores of different kinds. Tune each on its own.")
        nothing = np.zeros(n_rows(self.data.X), dtype=int)
        self.data = replace(self.data, y=nothing if self.labels is None else self.labels)
        return Planner(nothing, self.data.groups, self.seed)

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        family = self.models.lead.family
        return (
            Scoring.own(family.score_name, _HeldOut(family)) if scoring is None else super()._scoring(scoring)
        )

    def target(self, spec: ModelSpec) -> TargetCoder:
        return NoTarget()

    def wrap(
        self,
        model: Estimator,
        spec: ModelSpec,
        params: ReadOnlyParams,
        features: Preparer,
        target: TargetCoder,
    ) -> PreparedModel:
        return PreparedReducer(model, features=features, target=target)


class _HeldOut:
    def __init__(self, family: Family) -> None:
        self._family = family

    def __call__(
        self, estimator: Estimator, X: Table, y: Target, sample_weight: Vector | None = None
    ) -> float:
        return self._family.held_out_score(estimator.model_, estimator.features_.transform(X))

"""What a task must say, and what holds unless it says otherwise."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from sklearn.utils import Tags, get_tags

from optuna_zoo._types import Estimator, Preparer, ReadOnlyParams, ScorerLike, Table, TargetCoder
from optuna_zoo.data.chunks import Rows
from optuna_zoo.data.dataset import Dataset, Rowset
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner, Split
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.data.target import NoTarget, TaskName
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.estimators.common.requests import declines_weights
from optuna_zoo.families import AUTO, Entrant, ModelSpec
from optuna_zoo.model.base import answers_of, with_task
from optuna_zoo.model.blend import Blend
from optuna_zoo.model.output.base import OutputStep
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.replay import Replay
from optuna_zoo.scoring.goals import Goals
from optuna_zoo.scoring.offsets import Offsets
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.decision import Decision
from optuna_zoo.tasks.options import Options

Curve = Literal["log", "sqrt"]


class Parts(NamedTuple):
    """An unfitted model and its preparation. `only_scored` means that only the search's scorers ask it."""

    model: Estimator
    spec: ModelSpec
    params: ReadOnlyParams
    features: Preparer
    target: TargetCoder
    only_scored: bool


@dataclass(eq=False, repr=False)
class Task:
    """A target with its splits and scores. Building one checks `y`, `cv` and `scoring`; then it is only read.

    A subclass needs `name`, `_read_target` and `_scoring`. All else has a default.

    Attributes:
        specs: The models that compete.
        models_differ: They are of several kinds, and not one model under several spaces.
        data: The rows. Once the target is read, `data.y` is what the folds are scored against.
        weights: Those for the scores. `data.weights` is None if metadata routing keeps them from every model.
        offsets: What the boosters are trained on top of, if anything.
    """

    specs: list[ModelSpec]
    models_differ: bool
    data: Dataset
    options: Options
    seed: int
    weights: np.ndarray | None
    offsets: Offsets | None

    # What is known before there is data.
    name: ClassVar[TaskName]  # As in `task=` and in a family's `estimators`.
    title: ClassVar[str | None] = None  # The summary's words for the task, if they are not its name.
    estimator_type: ClassVar[str | None] = None  # As in scikit-learn's tags.
    # What the result has or lacks, whoever wins.
    methods: ClassVar[Mapping[str, bool]] = {"predict": True, "explain": True}
    own_options: ClassVar[Mapping[str, str]] = {}  # Options of this task alone, with what they are for.
    losses: ClassVar[re.Pattern[str] | None] = None  # Found in a booster's loss, it implies the task.
    score_names: ClassVar[re.Pattern[str] | None] = None  # A scorer's name that matches implies the task.
    needs_y = True
    scores_use_y = True
    has_cut = False  # `threshold` and `pos_label` apply, if there are two classes.
    can_blend = True
    samples_rows = False  # The model itself samples its rows down to the family's `max_rows`.
    scores_training_rows = True  # The score on a model's own rows says whether it overfits.
    fold_rows = math.inf  # The default folds are sampled down to this many training rows.
    shown_answers: ClassVar[Any] = np.s_[:]  # The part of `answers` that `oof_predictions_` shows.

    # What `_read_target` may set.
    classes: np.ndarray | None = field(default=None, init=False)  # Those of `data.y`.
    class_codes: np.ndarray | None = field(default=None, init=False)  # Each row's, to size the classes.
    feature_task: TaskName | None = field(default=None, init=False)  # What the encoders may learn from `y`.
    unlearned: np.ndarray | None = field(default=None, init=False)  # A mask of rows that no model is fit on.
    is_proxy = False  # The score stands in for one that would need labels.
    deploys_fold_models = True  # A fold's model can be handed to the user as it is.
    refit_fits = 1.0  # The final fit costs this many fits.
    opening_trials = 0  # Among several models, each likely one gets this many trials before any is favoured.

    @classmethod
    def claims(cls, estimator: Estimator) -> bool:
        """Whether giving this estimator implies the task."""
        has_type = cls.estimator_type is not None and hasattr(estimator, "__sklearn_tags__")
        return has_type and get_tags(estimator).estimator_type == cls.estimator_type

    @classmethod
    def tags(cls, tags: Tags) -> Tags:
        """scikit-learn's tags for a search that is not yet fitted."""
        return with_task(tags, cls.name)

    @classmethod
    def entrants(cls, data: Dataset, options: Options) -> tuple[list[Entrant], dict[str, str]]:
        """The families of "auto", and for each that the task leaves out, the reason."""
        if cls.name not in AUTO:
            raise ValueError(f"'auto' has no families for {cls.name}. Name one, such as 'pca'.")
        return AUTO[cls.name], {}

    def __post_init__(self) -> None:
        self.planner = replace(self._read_target(), default_folds=self.options.default_folds)
        options, data = self.options, self.data
        self.decision = Decision(data, self.classes if self.has_cut else None, options)
        most = min(max(spec.family.max_rows or math.inf for spec in self.specs), self.fold_rows)
        bound = None if most == math.inf else int(most)
        self.plan = self.planner.plan(options.cv, options.test_size, data.X, data.y, bound)
        self.goals = Goals(options.scoring, self._scoring, options.score_name, options.reported)
        self.scoring = self.goals.scorings[0]
        self._check_splits()
        if options.own_score and self.scoring.mode == "pooled":
            self.scoring.mode = "plain"

    def _read_target(self) -> Planner:
        """Check `y`, set `data.y`, and return the planner of the splits: mostly `self._planner()`."""
        raise NotImplementedError

    def _planner(self, strata: np.ndarray | None = None) -> Planner:
        """The usual splits, which respect groups, copies and time, and keep each stratum's share."""
        data = self.data
        strata = np.zeros(n_rows(data.X), dtype=int) if strata is None else strata
        return Planner(
            strata, data.groups, self.seed, copies=data.copies, order=data.inner.order, clock=data.inner.clock
        )

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        """One of the user's scorers, checked. None stands for the task's default score."""
        raise NotImplementedError

    def _check_splits(self) -> None:
        """Fail now if a score cannot be computed on the validation rows."""
        for scoring in self.goals.every_scoring:
            scoring.check(self.data.y, self.weights, [valid for _, valid in self.plan.splits])

    def suited(self, spec: ModelSpec) -> ModelSpec:
        """The model with what the task fixes in its space, such as the loss that matches the score."""
        return spec

    def schema(self, usual: Schema) -> Schema:
        """How the table is read for this task, given how it would be read for any."""
        return usual

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        """The preparation of `y` for one model. `curve` is what the trial drew for a skewed target."""
        return NoTarget()

    def wrap(self, parts: Parts) -> PreparedModel:
        """The model together with its preparation."""
        needs_probabilities = any(scoring.needs_probabilities for scoring in self.goals.every_scoring)
        # A cut that the user fixed must mean the same for every model.
        needs_probabilities |= self.models_differ and self.decision.is_fixed
        has_probabilities = hasattr(parts.model, "predict_proba")
        return PreparedModel(
            parts.model,
            features=parts.features,
            target=parts.target,
            calibrate=needs_probabilities and self.classes is not None and not has_probabilities,
            min_class_rows=parts.spec.family.preparation.min_class_rows,
            chunked=isinstance(self.data.X, Rows),
            weight_unit=self.data.weight_unit,
            **self.decision.fixed(has_probabilities or needs_probabilities),
        )

    def training(self, rows: np.ndarray) -> Rowset:
        """What a fold's model is fitted on."""
        return self.data.training_part(rows)

    def validation(self, split: Split) -> tuple[np.ndarray, np.ndarray | None]:
        """What the answers about a split's validation rows are scored against, and each row's weight."""
        return self.data.y[split[1]], take(self.weights, split[1])

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray | None:
        """What is kept of a fold's model about its validation rows, and what a blend averages."""
        return answers_of(estimator, X)

    def replay(self, answers: np.ndarray, X: Table) -> Replay:
        """An estimator that gives those answers about `X`, for a scorer to ask."""
        return Replay({"predict": answers}, None, X)

    def unit_of(self, answers: list[np.ndarray]) -> float:
        """What a blend divides a model's answers by, given those for each fold, so that members compare."""
        return 1.0

    def blend(self, members: list[Estimator], weights: list[float]) -> Estimator:
        """The weighted mean of fitted models."""
        return Blend.of_fitted(members, weights)

    def output_steps(self) -> list[OutputStep]:
        """The unfitted output steps of the deployed model or blend, in the order in which they apply."""
        return []

    def notes(self, estimator: Estimator) -> list[str]:
        """What the summary should say about the task and the deployed model."""
        return []


def checked_scoring(task: Task, scoring: ScorerLike | None, default: ScorerLike) -> Scoring:
    """`scoring`, or else `default`, which is unweighted if the first model's `score` declines weights."""
    chosen = default if scoring is None else scoring
    made = Scoring(chosen, task.name, task.classes, positive=task.decision.positive)
    if scoring is None and declines_weights(last_step(task.specs[0].model), "score"):
        made.is_weighted = False
    return made


def labelled_rows(task: Task, rows: np.ndarray) -> np.ndarray:
    """`rows`, less those that only train since they have no label."""
    return rows if task.planner.unscored is None else rows[~task.planner.unscored[rows]]

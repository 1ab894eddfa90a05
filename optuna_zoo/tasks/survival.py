"""Which rows meet their event sooner, when some were not watched for long enough to see it."""

import re
from dataclasses import replace

import numpy as np

from optuna_zoo._types import Estimator, ScorerLike, TargetCoder
from optuna_zoo.data.dataset import Dataset
from optuna_zoo.data.splits import Planner
from optuna_zoo.data.survival import SurvivalTarget, as_outcomes, check_events, has_comparable_pair
from optuna_zoo.estimators.common.protocol import fresh, last_step, library_of
from optuna_zoo.estimators.linear.cox import CoxRegression
from optuna_zoo.families import BoostingFamily, Entrant, ModelSpec, family_of
from optuna_zoo.model.fitting.orderings import check_survival_weights
from optuna_zoo.scoring.orderings import CONCORDANCE, survival_scoring
from optuna_zoo.scoring.scorer import Scoring
from optuna_zoo.tasks.base import Curve
from optuna_zoo.tasks.booster_objectives import given_objectives
from optuna_zoo.tasks.options import Options
from optuna_zoo.tasks.ordering import Ordering


class Survival(Ordering):
    """`data.y` is a column of times and one of events, or the signed times that a Cox booster was given."""

    name = "survival"
    losses = re.compile("surviv|cox", re.IGNORECASE)
    score_names = re.compile(CONCORDANCE)
    needed = "an event and a row that outlasted it"

    @classmethod
    def claims(cls, estimator: Estimator) -> bool:
        is_sksurv = any(kind.__module__.startswith("sksurv.") for kind in type(estimator).__mro__)
        return is_sksurv or isinstance(estimator, CoxRegression) or super().claims(estimator)

    @classmethod
    def entrants(cls, data: Dataset, options: Options) -> tuple[list[Entrant], dict[str, str]]:
        every = [Entrant("cox"), Entrant("xgboost", 1.0, 5e5), Entrant("catboost", 0.5, 4e5, untuned=8.0)]
        return every, {} if data.weights is None else {"catboost": "the rows have weights"}

    def _read_target(self) -> Planner:
        if self.offsets is not None:
            raise ValueError("Survival takes no offsets among the fit parameters. Make them a column of X.")
        losses = [given_objectives(spec) for spec in self.specs]
        is_cox = all(own and all("cox" in str(loss).lower() for loss in own) for own in losses)
        self._signed = is_cox and self.data.y.ndim == 1
        self._outcomes = as_outcomes(self.data.y, self._signed)
        check_events(self._outcomes)
        event = self._outcomes["event"]
        if not self._signed:
            y = np.column_stack([self._outcomes["time"], event])
            self.data = replace(self.data, y=y, labels=y)
        return replace(self._planner(event.astype(int)), scarce=event, splits_by_strata=True)

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
        return survival_scoring(CONCORDANCE if scoring is None else scoring)

    def _can_score(self, rows: np.ndarray) -> bool:
        return has_comparable_pair(
            self._outcomes[rows if self.weights is None else rows[self.weights[rows] > 0]]
        )

    def suited(self, spec: ModelSpec) -> ModelSpec:
        """A booster that was given no loss starts from Cox's."""
        model, given = fresh(spec.model), given_objectives(spec)
        booster = last_step(model)
        if library_of(booster) is None:
            return spec
        check_survival_weights(booster, self.data.weights)
        if wrong := [loss for loss in given if not self.losses.search(str(loss))]:
            raise ValueError(f"{wrong[0]!r} is no loss for survival. Leave the loss out, and it is searched.")
        if not given and isinstance(family := family_of(type(booster)), BoostingFamily):
            booster.set_params(**{family.loss: next(iter(family.task_losses[self.name]))})
        return replace(spec, model=model)

    def target(self, spec: ModelSpec, curve: Curve | None) -> TargetCoder:
        return SurvivalTarget(self._signed)

"""Which of several models gets the next trial: the one with the most promise for the time it has had.

It reads only the study, so a resumed or shared search goes on in the same way.
"""

import math
import statistics
from dataclasses import dataclass

import optuna
from optuna.trial import FrozenTrial, TrialState

from optuna_zoo.families import Entrant
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.records import FAMILY
from optuna_zoo.search.budget import Budget

_REACH = 0.2  # The share of its loss that tuning may yet remove after a model's first trial.
_UNTRIED = 0.5  # The promise of a model that has no score yet.
_VARIETY = 4
_LEAD_TRIALS = 2  # In "auto", before any other family: a sound model comes first.


@dataclass(frozen=True)
class _Arm:
    """Attributes:
    merits: For each trial, its value for the first goal, with higher better; -inf where it has none.
    spent, next_cost: In seconds. With no clock they count trials, so that the search repeats.
    """

    objective: Objective
    entrant: Entrant
    trials: list[FrozenTrial]
    merits: list[float]
    spent: float
    next_cost: float

    @property
    def best(self) -> float:
        return max(self.merits, default=-math.inf)

    def promise(self, top: float, floor: float) -> float:
        if self.best == -math.inf:
            return self.entrant.prior * _UNTRIED * 0.3 ** len(self.trials)
        loss = 1 - top if 0 < top <= 1 else abs(top)  # Scores are best at 0 or at 1.
        hope = math.exp(-(top - self.best) / max(loss, 1e-12) * math.sqrt(len(self.trials)) / _REACH)
        stalled = len(self.merits) - 1 - self.merits.index(self.best)
        patience = 4 + len(self.objective.problem.recipe.searched)
        return (
            max(hope, floor)
            * (1 if self.best == top else self.entrant.prior)
            / (1 + (stalled / patience) ** 2)
        )


class Schedule:
    def __init__(self, objective: Objective, study: optuna.Study, budget: Budget, blends: bool) -> None:
        # Trials are scarce too, and a model whose trials are all but free must not use them up.
        self._blends, self._least = blends, max(0.1, 0.5 * budget.seconds / budget.n_trials)
        self._objective, self._study, self._timed = objective, study, budget.seconds < math.inf

    def enqueue_next(self, seconds_left: float) -> None:
        """A model's untuned trial, else its next first trial, else its name for the sampler to complete."""
        trials = self._study.get_trials(deepcopy=False)
        if any(trial.state == TrialState.WAITING for trial in trials):
            return
        arms = [self._arm(self._objective.at({FAMILY: label}), trials) for label in self._objective.problems]
        arm = self._choose(arms, seconds_left)
        own, recipe = arm.objective, arm.objective.problem.recipe
        if not any(map(records.is_untuned, arm.trials)):
            own.enqueue_untuned(self._study, own.problem.label)
            return
        tried = [trial.params for trial in arm.trials if not (records.is_untuned(trial) and recipe.rounds)]
        points = (point for point in map(own.placed, recipe.first_points) if point not in tried)
        early = len(arm.trials) <= len(recipe.first_points)
        self._study.enqueue_trial(next(points, own.placed({})) if early else own.placed({}), own.named({}))

    def _choose(self, arms: list[_Arm], seconds_left: float) -> _Arm:
        auto, detects = bool(self._objective.lineup.entrants), self._objective.exam.task == "anomaly"
        if auto and self._timed and len(arms[0].trials) < _LEAD_TRIALS and not detects:
            return arms[0]
        if not (auto and self._timed) and (untried := [arm for arm in arms if not arm.trials]):
            return untried[0]
        top, floor = max(arm.best for arm in arms), 0.01 if auto else 0.1
        if self._objective.exam.goals.several:  # A model that is behind on one goal may lead on another.
            floor = 0.5
        variety = _VARIETY if self._blends else 1  # A blend gains most from a new family's first trials.

        def claim(arm: _Arm) -> tuple[bool, bool, bool, float]:
            has_more = len(arm.trials) < arm.objective.problem.recipe.space.size
            fits = arm.next_cost < seconds_left * (1 if arm.trials else 0.4)
            # Detectors differ far more from each other than from their own tuned selves.
            opens = detects and len(arm.trials) <= min(len(arm.objective.problem.recipe.first_points), 2)
            return (
                has_more,
                fits,
                opens and arm.entrant.prior >= 0.5,
                arm.promise(top, floor)
                * (variety if len(arm.trials) < 3 else 1)
                / (arm.spent + arm.next_cost),
            )

        return max(arms, key=claim)

    def _arm(self, own: Objective, every: list[FrozenTrial]) -> _Arm:
        problem, sign = own.problem, own.exam.goals.signs[0]
        mine = [trial for trial in every if trial.user_attrs.get(FAMILY) == problem.label]
        trials = [trial for trial in mine if not trial.user_attrs.get(records.INTERRUPTED)]
        merits = [sign * t.values[0] if t.state == TrialState.COMPLETE else -math.inf for t in trials]
        entrant = own.lineup.entrants.get(problem.label, Entrant(problem.label))
        if not self._timed:
            return _Arm(own, entrant, trials, merits, len(trials), 1.0)
        seconds = [max(_seconds(trial), self._least) for trial in mine if trial.duration is not None]
        # Most models cost far less than twice as much on twice the columns.
        work = problem.plan.train_rows * math.sqrt(20 * problem.work / len(problem.plan.rows))
        guess = len(problem.splits) * (0.02 + (work / entrant.speed) ** problem.recipe.family.fit_growth)
        usual = statistics.median(seconds[-5:]) if seconds else guess
        return _Arm(own, entrant, trials, merits, sum(seconds) + usual * (len(mine) - len(seconds)), usual)


def _seconds(trial: FrozenTrial) -> float:
    """Its duration, less any wait for a worker to start."""
    assert trial.duration is not None
    folds = len(trial.user_attrs.get(records.FOLD_SCORES, ())) or math.inf
    return min(trial.duration.total_seconds(), 0.3 + 2 * folds * (records.fold_seconds(trial) or math.inf))

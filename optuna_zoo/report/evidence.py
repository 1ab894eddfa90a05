"""How sure the deployed model's score is, and whether its gains exceed what selection finds in noise."""

import contextlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import sklearn
from optuna.trial import FrozenTrial
from scipy import stats

from optuna_zoo._quiet import no_warnings
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.evaluation.evaluator import TestScores
from optuna_zoo.objectives import records
from optuna_zoo.report.held_out import HeldOut, Outputs
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.scoring.paired import Estimate, RowScore, paired_bootstrap

_QUICK = ("neg_root_mean_squared_error", "neg_log_loss")
_DRAWS, _SLOW_DRAWS = 300, 100  # For those scores, and for the others, which take ten times as long.
_SHUFFLES = 30
_UNBOUNDED = ("positive_likelihood_ratio", "mutual_info_score")
_Z = 1.96  # A 95% interval reaches this many standard errors to each side.
_FEWEST_OF_A_CLASS = 4  # A bootstrap cannot show how much fewer rows of the rarer class would vary.


@dataclass(frozen=True)
class Gain:
    """A difference of scores, and the most that noise and selection explain. That may be infinite."""

    value: float
    noise: float

    @property
    def is_clear(self) -> bool:
        return self.value > self.noise


@dataclass(frozen=True)
class Verdict:
    """`score` is on the folds. A gain is None where there is nothing to compare with.

    Attributes:
        learned_nothing: It is no better than a constant, or than its own answers dealt to the rows at random.
    """

    score: Estimate
    test: Estimate | None
    over_untuned: Gain | None
    over_constant: Gain | None
    learned_nothing: bool


@dataclass(frozen=True)
class Scored:
    """A model's score, with its folds' scores and outputs. Either list is empty if they are not known."""

    value: float
    folds: Sequence[float]
    outputs: Sequence[Outputs] = ()


@dataclass(frozen=True)
class Evidence:
    """What a verdict needs. Collecting it takes next to no time, and `verdict` does the work.

    Attributes:
        choices: The number of models that the deployed one was selected from.
        has_target: The score is about a target, so a constant can be scored.
    """

    rows: HeldOut
    deployed: Scored
    untuned: Scored | None
    constant: Scored | None
    test: tuple[HeldOut, Scored] | None
    choices: int
    has_target: bool

    @classmethod
    def of(
        cls, outcome: Outcome, trials: int, untuned: FrozenTrial | None, constants: list[float]
    ) -> "Evidence":
        """`constants` are the constant predictor's scores."""
        task, blended = outcome.problem.task, outcome.blended
        replays = not (outcome.overrides.score or task.scoring.requests)

        def scored(trial: FrozenTrial, answers: Sequence[np.ndarray]) -> Scored:
            known = replays and len(answers) == len(outcome.splits)
            outputs = [task.replay(own, None).outputs for own in answers] if known else []
            folds = trial.user_attrs.get(records.FOLD_SCORES, [])
            return Scored(task.goals.main_score(trial.values), folds, outputs)

        deployed, choices = scored(outcome.best, [own for _, own in outcome.oof]), trials
        if blended is not None and blended.score is not None:
            deployed = replace(scored(outcome.best, blended.answers), value=blended.score)
            choices = trials ** min(len(blended.shares), 2)
        rows, test = HeldOut.of(task, outcome.splits), None
        if isinstance(tested := outcome.test_scores, TestScores) and outcome.test_score is not None:
            own = replace(rows, classes=tested.classes, folds=[tested.rows], truths=[tested.truth])
            test = own, Scored(outcome.test_score, [], [tested.outputs] if replays else [])
        return cls(
            rows=rows,
            deployed=deployed,
            untuned=scored(untuned, outcome.untuned_answers.get(untuned.number, [])) if untuned else None,
            constant=Scored(float(np.mean(constants)), constants) if constants else None,
            test=test,
            choices=max(choices, 1),
            has_target=task.scores_use_y and not task.is_proxy,
        )

    def verdict(self, until: float) -> Verdict:
        """By a bootstrap of the rows. Without answers, or past the time `until`, by the folds' scores."""
        verdict = self._by_folds()
        with no_warnings(), sklearn.config_context(skip_parameter_validation=True):
            # A scorer of the user's own may fail in any way on stored answers.
            with contextlib.suppress(Exception):
                verdict = replace(verdict, test=self._on_test_rows(until) or verdict.test)
            with contextlib.suppress(Exception):
                verdict = self._by_rows(verdict, until) if self.deployed.outputs else verdict
        test = verdict.test and self._possible(verdict.test)
        return replace(verdict, score=self._possible(verdict.score), test=test)

    def _possible(self, estimate: Estimate) -> Estimate:
        """Return it with an interval that ends no higher than a perfect score."""
        metric = self.rows.scoring.metric
        if metric is None or metric.stock_name in (None, *_UNBOUNDED) or estimate.high == math.inf:
            return estimate
        return estimate._replace(
            high=max(min(estimate.high, float(metric.greater_is_better)), estimate.value)
        )

    def _noise(self, error: float) -> float:
        """Return the gain that selection may find in noise, given its standard `error`.

        The largest of n normal errors is seldom above the root of 2 log n. Folds train on each other's
        rows, so a chance pattern counts twice, which can double the variance.
        """
        variance = 2 if len(self.rows.folds) > 1 else 1
        return error * math.sqrt(variance * _Z**2 + 2 * math.log(self.choices))

    def _by_folds(self) -> Verdict:
        own = self.deployed

        def gain(other: Scored | None) -> Gain | None:
            if other is None:
                return None
            paired = np.subtract(own.folds, other.folds) if len(own.folds) == len(other.folds) else []
            return Gain(own.value - other.value, self._noise(_margin(paired) / _Z))

        test = self.test and _around(self.test[1].value, math.inf)
        score, constant = _around(own.value, _margin(own.folds)), gain(self.constant)
        learned_nothing = constant is not None and constant.value <= constant.noise < math.inf
        return Verdict(score, test, gain(self.untuned), constant, learned_nothing)

    def _on_test_rows(self, until: float) -> Estimate | None:
        if self.test is None or not any(self.test[1].outputs):
            return None
        rows, tested = self.test
        found = _bootstrap(rows, _remembering(rows.scorer(tested.outputs[0]), until))
        return found if math.isclose(found.value, tested.value, rel_tol=1e-4, abs_tol=1e-9) else None

    def _by_rows(self, by_folds: Verdict, until: float) -> Verdict:
        if time.monotonic() > until:
            return by_folds
        rows, value, untuned = self.rows, self.deployed.value, self.untuned
        outputs = rows.joined(self.deployed.outputs)
        own = _remembering(rows.scorer(outputs), until)

        # The folds are scored together here, so the interval is moved to the mean of their scores.
        found = _bootstrap(rows, own)
        if not math.isfinite(found.value):
            return by_folds
        score = Estimate(value, value + (found.low - found.value), value + (found.high - found.value))
        verdict = replace(by_folds, score=score)
        if untuned is not None and untuned.outputs and untuned.value != value:
            paired = _bootstrap(rows, own, _remembering(rows.scorer(rows.joined(untuned.outputs)), until))
            verdict = replace(verdict, over_untuned=Gain(value - untuned.value, self._noise(_error(paired))))
        elif untuned is not None and len(untuned.folds) < 2:
            # An earlier run left only its score, so the two errors are taken as independent.
            noise = self._noise(math.sqrt(2) * _error(score))
            verdict = replace(verdict, over_untuned=Gain(value - untuned.value, noise))
        return self._against_chance(verdict, outputs, own, until) if self.has_target else verdict

    def _against_chance(self, verdict: Verdict, outputs: Outputs, own: RowScore, until: float) -> Verdict:
        """Compare with a constant, and with the model's own answers dealt to the rows at random.

        The second test finds weaker signals, and is not misled by a score that dislikes constants, such as
        macro F1. It carries the allowance for selection, so a gain that passes it needs no second one.
        """
        rows, every = self.rows, np.arange(len(self.rows.rows))
        constant = _remembering(rows.scorer(rows.constant(outputs)), until)
        paired = _bootstrap(rows, own, constant)
        gain, error = paired.value, _error(paired)
        # Pooled, a constant that differs between the folds scores below chance.
        if self.constant is not None and rows.scoring.mode != "pooled":
            gain = self.deployed.value - self.constant.value
        if gain <= 0 or error == math.inf:
            return replace(verdict, over_constant=Gain(gain, _Z * error), learned_nothing=gain <= 0)
        shuffled = (rows.scorer(rows.shuffled(outputs, seed)) for seed in range(_SHUFFLES))
        chance = [_remembering(each, until)(every) for each in shuffled]
        lead, noise = own(every) - np.mean(chance), self._noise(float(np.std(chance, ddof=1)))
        if lead > noise and not rows.ties.independent:
            # Shuffles ignore groups and time, so their scatter is widened as the bootstrap's is.
            untied = _error(_bootstrap(replace(rows, ties=InnerSplitter()), own, constant))
            noise *= max(error / untied, 1.0) if untied else 1.0
        if lead > noise:
            return replace(verdict, over_constant=Gain(gain, _Z * error), learned_nothing=False)
        return replace(verdict, over_constant=Gain(gain, self._noise(error)), learned_nothing=True)


def _bootstrap(rows: HeldOut, a: RowScore, b: RowScore | None = None) -> Estimate:
    positions = rows.rows
    if rows.classes is not None and len(rows.classes) == 2:
        labels = rows.y[np.unique(positions, return_index=True)[1]]
        if min(same := int((labels == labels[0]).sum()), len(labels) - same) < _FEWEST_OF_A_CLASS:
            every = np.arange(len(positions))
            return _around(a(every) - (b(every) if b else 0.0), math.inf)
    draws = _DRAWS if rows.scoring.name in _QUICK else _SLOW_DRAWS
    return paired_bootstrap(a, b, len(positions), rows.ties.part(positions), draws)


def _remembering(score: RowScore, until: float) -> RowScore:
    """Every bootstrap draws the same rows, so a model that is in several is scored once."""
    known: dict[int, float] = {}

    def on(rows: np.ndarray) -> float:
        if time.monotonic() > until:
            raise TimeoutError
        if (key := hash(rows.tobytes())) not in known:
            known[key] = score(rows)
        return known[key]

    return on


def _margin(folds: "Sequence[float] | np.ndarray") -> float:
    """Return half the width of the 95% interval of their mean."""
    if len(folds) < 2:
        return math.inf
    return float(stats.t.ppf(0.975, len(folds) - 1) * np.std(folds, ddof=1) / math.sqrt(len(folds)))


def _around(value: float, margin: float) -> Estimate:
    return Estimate(value, value - margin, value + margin)


def _error(estimate: Estimate) -> float:
    return (estimate.high - estimate.low) / (2 * _Z)

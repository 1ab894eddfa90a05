"""A blend of the best trials: chosen greedily on their out-of-fold answers, then fitted on every row."""

import contextlib
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo._quiet import no_warnings
from optuna_zoo._threads import native_threads
from optuna_zoo.data.table import take
from optuna_zoo.estimators.blend import Blend, DetectorBlend, margins_of
from optuna_zoo.estimators.replay import Replay
from optuna_zoo.objectives import Objective, records
from optuna_zoo.objectives.anomaly import AnomalyExam
from optuna_zoo.objectives.jobs import Score
from optuna_zoo.objectives.racing import best_first
from optuna_zoo.report.outcome import Blended
from optuna_zoo.search.budget import Budget
from optuna_zoo.search.crew import Crew
from optuna_zoo.search.final import Final, FinalFit
from optuna_zoo.workers.jobs import Limit, OutOfTime

_CANDIDATES, _MEMBERS, _STEPS = 20, 6, 16


def candidates(complete: Sequence[FrozenTrial]) -> list[FrozenTrial]:
    """Each family's best, then each one's second best, and so on: a blend gains from variety."""
    seen: dict[Any, int] = defaultdict(int)
    places = {}
    for trial in (ranked := best_first(complete)):
        family = trial.user_attrs.get(records.FAMILY)
        places[trial.number], seen[family] = seen[family], seen[family] + 1
    return sorted(ranked, key=lambda trial: places[trial.number])[:_CANDIDATES]


class Blender:
    def __init__(
        self, objective: Objective, budget: Budget, crew: Crew, final_fit: Callable[[FrozenTrial], FinalFit]
    ) -> None:
        self._objective, self._budget, self._crew, self._final_fit = objective, budget, crew, final_fit
        data, exam = objective.exam.data, objective.exam
        self._rows = [(take(data.X, s[1]), exam.truth(s), take(data.weights, s[1])) for s in objective.splits]
        self.notes: list[str] = []

    @property
    def _left(self) -> float:
        budget = self._budget
        return budget.seconds - budget.elapsed if budget.covers_final_fit else math.inf

    def run(
        self, best: FrozenTrial, complete: Sequence[FrozenTrial], votes: dict[int, list[Any]]
    ) -> tuple[Final, Blended | None]:
        """The best trial's final fit, and the blend if one is better than that trial alone."""
        trials = {trial.number: trial for trial in [best, *candidates(complete)]}
        fits = {number: self._final_fit(trial) for number, trial in trials.items()}
        counts = Counter([best.number])
        try:
            votes = self._with_missing(trials, votes, 1.5 * fits[best.number].seconds)
            if best.number in votes:
                with no_warnings():
                    counts = self._select(best.number, votes, {n: fit.seconds for n, fit in fits.items()})
        except KeyboardInterrupt:
            self._crew.cancel()
        except Exception as error:  # A score of the user's own; the search should not be lost to it.
            self.notes.append(f"Nothing was blended, since stored predictions could not be scored: {error}.")
        if len(counts) == 1:
            self.notes = self.notes or ["No blend that the time allowed beat the best trial alone."]
            return fits[best.number].run(self._crew, interrupted=False), None

        finals = self._fit_members({n: fits[n] for n in [best.number, *(n for n, _ in counts.most_common())]})
        weights = np.array([counts[number] for number in finals]) / sum(counts[number] for number in finals)
        members = [final.fitted.estimator for final in finals.values()]
        kind = DetectorBlend if self._objective.exam.task == "anomaly" else Blend
        with no_warnings(), native_threads(self._objective._threads()):
            exam = self._objective.exam
            blend = kind(members, weights.tolist()).adopt(members, exam.rows(exam.plan.rows)[0])
            score = self._score(
                [np.average(f, 0, weights) for f in zip(*map(votes.get, finals), strict=True)]
            )
            test_score = None if exam.plan.test_rows is None else self._objective.test_score(blend)
        shares = [(trials[number], float(weight)) for number, weight in zip(finals, weights, strict=True)]
        return finals[best.number], Blended(blend, shares, score, test_score)

    def _with_missing(
        self, trials: dict[int, FrozenTrial], votes: dict[int, list[Any]], reserved: float
    ) -> dict[int, list[Any]]:
        """Trials of an earlier run or another process left no answers here, so the best are scored again."""
        objective, votes = self._objective, {n: v for n, v in votes.items() if n in trials}
        deadline = time.monotonic() + (self._left - reserved) / 2
        for trial in [trial for trial in trials.values() if trial.number not in votes][:_MEMBERS]:
            params, untuned = objective.params_of(trial), records.is_untuned(trial)
            job = Score(params, untuned, objective.problem.size, forecasts=True, keeps_votes=True)
            if time.monotonic() < deadline:
                with contextlib.suppress(OutOfTime):
                    votes[trial.number] = self._crew.start(job, Limit(deadline=deadline)).result().votes
        return votes

    def _select(self, first: int, votes: dict[int, list[Any]], seconds: dict[int, float]) -> Counter[int]:
        """Adds, again and again, the trial that helps most and can still be fitted (Caruana's method)."""
        until, allowed = time.monotonic() + 0.2 * self._left, 0.65 * self._left
        counts, total = Counter([first]), votes[first]
        best, best_score = counts.copy(), self._score(total)
        for size in range(2, _STEPS + 1):
            room = allowed - sum(seconds[number] for number in counts) if len(counts) < _MEMBERS else -1.0
            sums = {
                number: [a + b for a, b in zip(total, own, strict=True)]
                for number, own in votes.items()
                # Doubling the first would only repeat its score, and hide a blend that pays a step later.
                if (number in counts and size > 2) or (number not in counts and seconds[number] < room)
            }
            scores = {
                n: self._score([each / size for each in s])
                for n, s in sums.items()
                if time.monotonic() < until
            }
            if not scores:
                break
            chosen = max(scores, key=scores.__getitem__)
            counts[chosen] += 1
            total = sums[chosen]
            if scores[chosen] > best_score + 1e-5 * abs(best_score):
                best, best_score = counts.copy(), scores[chosen]
        return best

    def _score(self, means: list[np.ndarray]) -> float:
        objective, scoring = self._objective, self._objective.exam.scoring
        folds = [(self._replay(mean, rows[0]), *rows) for mean, rows in zip(means, self._rows, strict=True)]
        if scoring.mode == "pooled":
            return scoring.pool([scoring.ask(*fold) for fold in folds])
        return float(np.mean([objective._score(*fold) for fold in folds]))

    def _replay(self, mean: np.ndarray, X: Any) -> Replay:
        exam, classes = self._objective.exam, self._objective.exam.classes
        if isinstance(exam, AnomalyExam):
            coder, (scores, cuts) = exam.coder, mean.T
            answers = {"score_samples": scores, "decision_function": coder.sign * (cuts - scores)}
            return Replay(answers | {"predict": coder.inverse_transform(scores < cuts)}, coder.classes_, X)
        if classes is None:
            return Replay({"predict": mean}, None, X)
        answers = {"predict_proba": mean, "decision_function": margins_of(mean)}
        return Replay(answers | {"predict": classes[mean.argmax(axis=1)]}, classes, X)

    def _fit_members(self, fits: dict[int, FinalFit]) -> dict[int, Final]:
        """The first is always fitted; the others, as far as the time goes or until Ctrl-C."""
        finals: dict[int, Final] = {}
        for place, (number, fit) in enumerate(fits.items()):
            ahead = sum(each.seconds for each in list(fits.values())[place:]) if self._left < math.inf else 0
            fit = fit.as_member(0.9 * fit.seconds / ahead if ahead else 1 / len(fits))
            if not finals:
                finals[number] = fit.run(self._crew, interrupted=False)
            elif 1.3 * fit.seconds < self._left:
                try:
                    finals[number] = fit.run(self._crew, interrupted=False)
                except RuntimeError as error:
                    self.notes.append(f"Trial {number} was left out of the blend. {error}")
            if fit.interrupted:
                break
        return finals

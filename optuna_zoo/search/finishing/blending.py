"""A blend of the best trials, chosen greedily on their out-of-fold answers (Caruana's method)."""

from collections import Counter
from collections.abc import Iterable, Mapping
from pickle import PicklingError

import numpy as np
from optuna.trial import FrozenTrial

from optuna_zoo._quiet import no_warnings
from optuna_zoo.evaluation import Deadline
from optuna_zoo.evaluation.fold_store import Standing, varied_first
from optuna_zoo.evaluation.refit import Fitted
from optuna_zoo.objectives import records
from optuna_zoo.report.outcome import Blended, Final
from optuna_zoo.scoring.footprint import pickled_bytes
from optuna_zoo.search.context import Context
from optuna_zoo.search.finishing.final_fit import FinalFit
from optuna_zoo.search.finishing.lean_blend import beats_noise, lean_members

_LEAST_GAIN = 1e-5  # The share of the score that another member must gain.


class Blender:
    """A member averages its trial's fold models. It is refitted only if those were not kept."""

    def __init__(self, context: Context, final_fit: FinalFit) -> None:
        self._context, self._final_fit, self._policy = context, final_fit, context.budget.policy
        self._score = context.answer_scorer()
        self.notes: list[str] = []

    def run(self, best: FrozenTrial) -> tuple[Final, Blended | None]:
        """The best trial's model, and the blend unless that model is better alone."""
        context, counts = self._context, Counter([best.number])
        try:
            self._evaluate_missing(best)
            if best.number in context.store.results:
                with no_warnings():
                    counts = self._select(best.number)
        except KeyboardInterrupt:
            context.executor.cancel()
        except Exception as error:  # A scorer of the user's own may fail here. The search must survive that.
            self.notes.append(f"Nothing was blended, since stored predictions could not be scored: {error}.")
        context.executor.end_trials()
        averages_best = context.has_fold_models(best) and context.budget.covers_refit
        if len(counts) == 1 and not averages_best:
            bounds = "the time and the limits" if context.problem.task.options.limits else "the time"
            self.notes = self.notes or [f"No blend that {bounds} allowed beat the best trial alone."]
            return self._final_fit.run(best), None

        order = dict.fromkeys([best.number, *(number for number, _ in counts.most_common())])
        finals = self._members([context.history.complete[number] for number in order])
        if len(finals) > 1:
            finals = self._lean(finals, counts)
            if len(finals) == 1 and not averages_best:
                final = finals[best.number]
                return self._final_fit.run(best) if final.of_a_fold else final, None
        total = sum(counts[number] for number in finals)
        shares = {number: counts[number] / total for number in finals}
        problem, results = context.problem, context.store.results
        members = [
            problem.fold_average(results[number].fold_models) if final.of_a_fold else final.fitted.estimator
            for number, final in finals.items()
        ]
        with no_warnings():
            answers = self._mean(shares)
            weights = np.array([share / self._unit(number) for number, share in shares.items()])
            blend = problem.task.blend(members, (weights / weights.sum()).tolist())
            score = None if self.notes and len(counts) == 1 else self._score(answers)
        models = sum(len(answers) if final.of_a_fold else 1 for final in finals.values())
        trials = [(context.history.complete[number], share) for number, share in shares.items()]
        return finals[best.number], Blended(blend, trials, score, answers, models)

    def _lean(self, finals: dict[int, Final], counts: Counter[int]) -> dict[int, Final]:
        """`finals` without the members that take far more room than they earn."""
        context = self._context

        def gains(*blends: list[int]) -> bool:
            return beats_noise(context, *(self._mean({n: counts[n] for n in each}) for each in blends))

        try:
            sizes = {
                n: pickled_bytes(final.fitted.estimator) * (len(context.splits) if final.of_a_fold else 1)
                for n, final in finals.items()
            }
        except (TypeError, PicklingError):  # A model of the user's own need not pickle.
            return finals
        with no_warnings():
            kept = lean_members(sizes, gains)
        if dropped := [number for number in finals if number not in kept]:
            trials = f"{'trials' if dropped[1:] else 'trial'} {', '.join(map(str, dropped))}"
            self.notes.append(
                f"The blend leaves out {trials}: it would be ten times as large, for a gain within noise."
            )
        return {number: finals[number] for number in kept}

    def _keeps_limits(self, numbers: Iterable[int]) -> bool:
        """Whether these trials' models keep to the limits together, even if they share nothing."""
        limits, trials = self._context.problem.task.options.limits or {}, self._context.history.complete
        figures = [records.footprint_of(trials[number], limits) for number in numbers]
        return all(sum(own[name] for own in figures) <= limit for name, limit in limits.items())

    def _refit_seconds(self, number: int) -> float:
        trial = self._context.history.complete[number]
        return 0.0 if self._context.has_fold_models(trial) else self._context.planner(trial).seconds

    def _evaluate_missing(self, best: FrozenTrial) -> None:
        context, history = self._context, self._context.history
        standings = {n: Standing(history.label(t), history.merit(t)) for n, t in history.complete.items()}
        missing = [
            n for n in varied_first(standings)[: context.store.capacity] if n not in context.store.results
        ]
        spare = context.budget.left - self._policy.refit_margin * self._refit_seconds(best.number)
        deadline = Deadline(deadline=context.budget.clock() + spare / 2, shortens=True)
        for number in missing[: self._policy.blend_members]:
            if context.budget.clock() < deadline.deadline:
                context.evaluate_again(history.complete[number], deadline)

    def _select(self, first: int) -> Counter[int]:
        """At each step, add the trial that helps most and can still be fitted in time."""
        policy, budget = self._policy, self._context.budget
        seconds = {n: self._refit_seconds(n) for n in self._context.store.answers()}
        allowed = min(budget.end - budget.clock(), max(budget.share(policy.selection_share), budget.left / 4))
        until = budget.clock() + allowed / 2 if budget.covers_refit else np.inf
        room = budget.left / policy.refit_margin**2
        counts = best = Counter([first])
        best_score = self._score(self._mean(counts))
        for size in range(1, policy.blend_steps):
            spare = (
                max(room - sum(seconds[n] for n in counts), 0) if len(counts) < policy.blend_members else -1
            )
            # The second member must differ from the first, or a blend that gains a step later is missed.
            options = [n for n in seconds if (size > 1 if n in counts else seconds[n] <= spare)]
            options = [n for n in options if self._keeps_limits({n, *counts})]
            mean = self._mean(counts)
            scores = {
                n: self._score(
                    [(size * a + b) / (size + 1) for a, b in zip(mean, self._answers(n), strict=True)]
                )
                for n in options
                if budget.clock() < until
            }
            if not scores:
                break
            chosen = max(scores, key=scores.__getitem__)
            counts = counts + Counter([chosen])
            if scores[chosen] > best_score + _LEAST_GAIN * abs(best_score):
                best, best_score = counts, scores[chosen]
        return best

    def _answers(self, number: int) -> list[np.ndarray]:
        unit = self._unit(number)
        return [fold / unit for fold in self._context.store.results[number].oof_predictions]

    def _unit(self, number: int) -> float:
        return self._context.problem.task.unit_of(self._context.store.results[number].oof_predictions)

    def _mean(self, weights: Mapping[int, float]) -> list[np.ndarray]:
        by_fold = zip(*map(self._answers, weights), strict=True)
        return [np.average(answers, axis=0, weights=list(weights.values())) for answers in by_fold]

    def _members(self, trials: list[FrozenTrial]) -> dict[int, Final]:
        """The first trial always gets its model. The others do until the time is up or Ctrl-C is pressed."""
        context, finals = self._context, dict[int, Final]()
        for place, trial in enumerate(trials):
            seconds = [self._refit_seconds(each.number) for each in trials[place:]]
            fits = (
                self._policy.refit_margin * seconds[0] < context.budget.left
                and not self._final_fit.interrupted
            )
            if context.has_fold_models(trial):
                first = Fitted(context.store.results[trial.number].fold_models[0], context.splits[0][0])
                finals[trial.number] = Final(first, {}, None, of_a_fold=True)
            elif fits or not finals:
                try:
                    finals[trial.number] = self._final_fit.run(trial, seconds[0] / (sum(seconds) or 1) or 1)
                except RuntimeError as error:
                    if not finals:
                        raise
                    self.notes.append(f"Trial {trial.number} was left out of the blend. {error}")
        return finals

"""The first rows of the summary: the score to report, whether the gain is real, and whether to go on."""

import math
import time
from dataclasses import dataclass, replace
from typing import Any

from optuna.trial import FrozenTrial

from optuna_zoo._text import count, number
from optuna_zoo.objectives import records
from optuna_zoo.report.evidence import Evidence, Gain, Verdict
from optuna_zoo.report.outcome import Outcome
from optuna_zoo.report.page import Page

SCORE, GAIN, PROGRESS = "Score", "Gain", "More time"
_MOST_SECONDS = 15.0  # For the bootstrap, where no deadline is nearer.
_ENOUGH_TRIALS = 10
_NOTABLE = 0.125  # A late gain counts from this share of the width of the score's interval,
_NOTABLE_SHARE = 0.005  # or from this share of the score if there is no interval.


@dataclass(frozen=True)
class Progress:
    """How the search was going when it ended.

    Attributes:
        late_gain: What the later half of the trials added to the best score.
        is_cut_short: The time limit took rows or rounds from the winner.
    """

    trials: int
    late_gain: float
    is_exhausted: bool
    is_cut_short: bool

    @classmethod
    def of(cls, outcome: Outcome, trials: list[FrozenTrial]) -> "Progress":
        goals, final = outcome.problem.task.goals, outcome.final
        middle = trials[len(trials) // 2].number
        scores = {trial.number: goals.main_score(trial.values) for trial in outcome.eligible}
        early = max((score for n, score in scores.items() if n < middle), default=min(scores.values()))
        unfinished = outcome.budget.covers_refit and outcome.best.user_attrs.get(records.STILL_IMPROVING)
        sampled = final is not None and "timeout" in (final.shortfall or "")
        is_cut_short = bool(unfinished or sampled or (final and final.fitted.cut))
        return cls(len(trials), max(scores.values()) - early, outcome.is_exhausted, is_cut_short)

    def words(self, verdict: Verdict) -> str:
        if self.is_cut_short:
            return "may help: the winner's training was cut short"
        if self.is_exhausted:
            return "would not help: every setting was tried"
        if self.trials < _ENOUGH_TRIALS:
            return f"may help: with {count(self.trials, 'trial')}, it is too early to tell"
        if verdict.learned_nothing:
            return "is unlikely to help; more rows or other columns might"
        value, low, high = verdict.score
        notable = _NOTABLE * (high - low) if high < math.inf else _NOTABLE_SHARE * abs(value)
        late = f"the last {count(self.trials - self.trials // 2, 'trial')} added"
        if self.late_gain > notable:
            return f"may help: the search was still improving; {late} {number(self.late_gain, 2)}"
        added = f"only {number(self.late_gain, 2)}" if self.late_gain else "nothing"
        return f"is unlikely to help: the search had levelled off; {late} {added}"


@dataclass
class Headline:
    """The bootstrap waits until the summary is shown or pickled. Only its result is kept after that.

    Attributes:
        name, where: The score's name, and the rows that the score to report is on.
        untuned: The words for the untuned model.
        on_noise: The rows of the page that change if nothing was learned, by label.
    """

    evidence: Evidence | Verdict
    progress: Progress
    name: str
    where: str
    untuned: str
    on_noise: dict[str, str]

    def verdict(self, until: float = math.inf) -> Verdict:
        if isinstance(evidence := self.evidence, Evidence):
            self.evidence = evidence = evidence.verdict(min(until, time.monotonic() + _MOST_SECONDS))
        return evidence

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"evidence": self.verdict()}

    def fill(self, page: Page) -> Page:
        verdict = self.verdict()
        value, low, high = verdict.test or verdict.score
        interval = f" (95% interval {_ends(low, high)})" if high - low < math.inf else ""
        texts = {
            SCORE: f"{number(value, 5)}{interval} in {self.name}, higher is better, on {self.where}",
            GAIN: self._gains(verdict),
            PROGRESS: self.progress.words(verdict),
        } | (self.on_noise if verdict.learned_nothing else {})
        return replace(page, rows=[(label, texts.get(label, text)) for label, text in page.rows])

    def _gains(self, verdict: Verdict) -> str:
        constant, untuned = verdict.over_constant, verdict.over_untuned
        if constant is not None and verdict.learned_nothing:
            if constant.is_clear:
                return (
                    "nothing was learned: the same answers, dealt to the rows at random, score about as well"
                )
            if constant.value <= 0:
                return "nothing was learned: it scores no better than a constant"
            return f"nothing was learned that stands out: it is {_words(constant, 'a constant')}"
        gains = ((untuned, self.untuned), (constant, "a constant"))
        return "; ".join(_words(gain, other) for gain, other in gains if gain)


def _words(gain: Gain, other: str) -> str:
    if gain.value == 0:
        return f"none over {other}"
    size = f"{'+' * (gain.value > 0)}{number(gain.value, 3)}"
    if gain.noise == math.inf:
        return f"{size} over {other}, with too little held-out data to tell it from noise"
    sizes = f"({size}, where noise could give {number(gain.noise, 2)})"
    if gain.is_clear:
        return f"clear over {other} {sizes}"
    return (
        f"a loss against {other} ({size})" if -gain.value > gain.noise else f"within noise of {other} {sizes}"
    )


def _ends(low: float, high: float) -> str:
    """With enough digits to show the width."""
    spread = max(abs(low), abs(high)) / (high - low) if high > low else 1.0
    digits = min(max(3, 2 + math.ceil(math.log10(spread))), 8)
    return f"{number(low, digits)} to {number(high, digits)}"

"""Keeps a blend from growing tenfold for a gain that is within noise."""

import math
from collections.abc import Callable, Mapping
from contextlib import suppress

import numpy as np

from optuna_zoo.evaluation.answers import AnswerScorer
from optuna_zoo.search.context import Context

_MOST_GROWTH = 10
_SMALL_BYTES = 1e6  # A blend below this size is in nobody's way.
_FEWEST_PARTS = 5


def lean_members(sizes: Mapping[int, int], gains: Callable[[list[int], list[int]], bool]) -> list[int]:
    """The members to keep, of those whose bytes are in `sizes`. The first always stays.

    `gains(more, fewer)` says whether a blend of `more` members is better beyond noise.
    """
    kept, fewer = list(sizes), list(sizes)
    for largest in sorted(kept[1:], key=sizes.__getitem__, reverse=True):
        fewer = [number for number in fewer if number != largest]
        before, after = (sum(sizes[number] for number in each) for each in (kept, fewer))
        if before >= max(_MOST_GROWTH * after, _SMALL_BYTES):
            if gains(kept, fewer):
                break
            kept = fewer
    return kept


def beats_noise(context: Context, answers: list[np.ndarray], others: list[np.ndarray]) -> bool:
    """Whether `answers` score more than a standard error above `others`, paired by fold.

    Few folds are cut into parts. If a part has no score, the gain counts as real.
    """
    task, gains = context.problem.task, []
    parts = math.ceil(_FEWEST_PARTS / len(answers))
    with suppress(Exception):  # A scorer of the user's own may fail in any way on so few rows.
        for (train, valid), ours, theirs in zip(context.splits, answers, others, strict=True):
            for part in (slice(start, None, parts) for start in range(parts)):
                score = AnswerScorer(task, context.evaluator.score, [(train, valid[part])])
                gains.append(score([ours[part]]) - score([theirs[part]]))
        return not np.mean(gains) <= np.std(gains, ddof=1) / math.sqrt(len(gains))
    return True

"""Chooses the rule for a detector's threshold, and applies it."""

import numpy as np
from sklearn.metrics import get_scorer

from optuna_zoo._types import ScorerLike, TargetCoder
from optuna_zoo.data.features import TablePreparer
from optuna_zoo.data.folds import Prepared
from optuna_zoo.data.gaps import ANOMALY, UNKNOWN
from optuna_zoo.data.table import take
from optuna_zoo.estimators.common.normality import own_threshold
from optuna_zoo.estimators.common.protocol import last_step
from optuna_zoo.estimators.detectors.sketch import sketch
from optuna_zoo.estimators.detectors.standout import TAIL_SHARE, standout_cut
from optuna_zoo.model.anomaly.detector import QUANTILE_ROWS, Fitted, PreparedDetector, Rule
from optuna_zoo.model.fitting.detector import fit_detector, learns
from optuna_zoo.model.replay import Replay
from optuna_zoo.model.threshold.held_out import Score, held_out_scores
from optuna_zoo.model.threshold.labelled import Judge, best_cut, cut_among_unknown, f1, with_positive
from optuna_zoo.model.threshold.unlabelled import cross_checked_cut


def rule_for(chain: PreparedDetector, train: Prepared) -> Rule:
    if chain.contamination is not None:
        return "contamination"
    if ANOMALY in train.y:
        return "labels"
    return "own" if chain.own_threshold and own_threshold(chain.model_) is not None else "tail"


def place_threshold(chain: PreparedDetector, train: Prepared, shuffled: np.ndarray) -> float:
    """Return the threshold that `chain.rule_` gives for the detector that was fitted on `train`."""

    def scorer(fitted: Fitted | None) -> Score:
        return lambda rows: chain.prepared_scores(take(train.X, rows), fitted)

    def refitted(rows: np.ndarray) -> Score:
        return scorer(fit_detector(chain, train, rows, scores_only=True))

    if chain.contamination is not None:
        return float(np.quantile(scorer(None)(shuffled[:QUANTILE_ROWS]), chain.contamination))
    if chain.rule_ == "own" and (own := own_threshold(chain.model_)) is not None:
        return own
    rows, scores, weights = held_out_scores(
        refitted, scorer(None), train.y, train.inner, shuffled, learns=learns(chain.model)
    )
    if chain.rule_ == "labels":
        codes, weights = train.y[rows], weights if train.weights is None else weights * train.weights[rows]
        judge = _judge(chain.scoring, train.target) if chain.scoring else f1
        if UNKNOWN in codes:
            return cut_among_unknown(scores, codes, weights, judge)
        return best_cut(scores, codes == ANOMALY, weights, judge)
    if UNKNOWN not in train.y:  # Every row is known to be normal, however far out it lies.
        return float(np.quantile(scores, TAIL_SHARE))
    if isinstance(train.features, TablePreparer) and last_step(chain.model) is chain.model and len(rows) > 1:
        return cross_checked_cut(scores, sketch(take(train.X, rows)))
    return standout_cut(scores)


def _judge(scoring: ScorerLike, target: TargetCoder) -> Judge:
    scorer = get_scorer(with_positive(scoring, target.anomaly_))

    def judge(truth: np.ndarray, flagged: np.ndarray, weights: np.ndarray) -> float:
        y, predicted = map(target.inverse_transform, (truth, flagged))
        return scorer(Replay({"predict": predicted}, target.classes_), None, y, sample_weight=weights)

    return judge

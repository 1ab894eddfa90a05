"""What makes a detector's alerts usable: its threshold, what it learns from labels, and its reasons."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.base import BaseEstimator, clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import f1_score, precision_recall_curve, roc_auc_score
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

from optuna_zoo.data.features import AsGiven, Preparation, TablePreparer
from optuna_zoo.data.gaps import ANOMALY, UNKNOWN, AnomalyCoder
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.estimators.detectors.gaussian import GaussianDetector
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.estimators.detectors.parzen import ParzenDetector
from optuna_zoo.estimators.detectors.standout import standout_cut
from optuna_zoo.estimators.learners.positive_unlabelled import PositiveUnlabelledDetector
from optuna_zoo.estimators.learners.supervised import SupervisedDetector
from optuna_zoo.model.anomaly.detector import PreparedDetector
from optuna_zoo.model.threshold.labelled import cut_among_unknown, f1

FOREST = IsolationForest(n_estimators=40, random_state=0)
LEARNERS = [PositiveUnlabelledDetector(random_state=0), SupervisedDetector(random_state=0)]
NUMBERS, CATEGORIES = ["a", "b", "c", "amount"], ["town", "kind"]


def prepared(model, features=None, **options):
    features = features or TablePreparer(Preparation(), "anomaly")
    return PreparedDetector(model, features=features, target=AnomalyCoder(), own_threshold=False, **options)


def table(rows, seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 4)), columns=NUMBERS)
    X["b"] = 0.8 * X.a + 0.6 * X.b
    X["amount"] = 5000 + 300 * X.amount
    X["town"] = rng.choice(["north", "south", "east", "west"], rows, p=[0.5, 0.3, 0.16, 0.04])
    X["kind"] = pd.Categorical(rng.choice(["x", "y"], rows), ["x", "y", "new"])
    return X


def with_one_odd_cell(X, columns):
    X, culprits = X.copy(), np.resize(columns, len(X))
    for i, (row, column) in enumerate(zip(X.index, culprits, strict=True)):
        size = (8 + i % 3) * (-1) ** (i // len(columns))
        X.loc[row, column] = (
            "new" if column in CATEGORIES else 5000 + 300 * size if column == "amount" else size
        )
    return X, culprits


@pytest.mark.parametrize("tail", [stats.norm, stats.expon, stats.lognorm(1), stats.pareto(2), stats.uniform])
def test_a_smooth_tail_raises_few_alarms_however_heavy(tail):
    rates = [tail.sf(-standout_cut(-tail.rvs(size=1000, random_state=seed))) for seed in range(40)]
    assert np.mean(rates) < 0.01
    assert np.quantile(rates, 0.9) < 0.02


@pytest.mark.parametrize("outliers", [1, 8, 50])
@pytest.mark.parametrize("model", [FOREST, GaussianDetector(), KNNDistanceDetector()], ids=repr)
def test_without_labels_every_planted_outlier_is_flagged_and_few_clean_rows(model, outliers):
    rng = np.random.default_rng(outliers)
    X = rng.normal(size=(1000, 5))
    X[:outliers] = rng.choice([-1, 1], (outliers, 5)) * rng.uniform(4, 7, (outliers, 5))
    detector = prepared(model).fit(X)
    assert (detector.predict(X[:outliers]) == -1).all()
    assert (detector.predict(rng.normal(size=(2000, 5))) == -1).mean() < 0.02
    assert detector.flagged_ == ((detector.predict(X) == -1).sum(), 1000)


@pytest.mark.parametrize(
    "model", [GaussianDetector(support_fraction=0.7), Consensus(random_state=0)], ids=repr
)
def test_a_small_category_is_no_anomaly(model):
    detector = prepared(model).fit(table(1000, 0))
    assert (detector.predict(table(2000, 1)) == -1).mean() < 0.02


@pytest.mark.parametrize("labelled", [False, True])
@pytest.mark.parametrize("tie", ["groups", "copies"])
def test_the_threshold_holds_for_new_groups(tie, labelled):
    """A row's neighbours are its own group, so held-out rows would look far more normal than new ones."""
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 4)
    X = rng.normal(size=(300, 4))[groups] + (tie == "groups") * 0.01 * rng.normal(size=(1200, 4))
    y = None
    if labelled:
        X, y = np.vstack([X, 6 + rng.normal(size=(10, 4)) * 2]), np.arange(1210) >= 1200
        groups = np.append(groups, 300 + np.arange(10))
    detector = prepared(KNNDistanceDetector(1)).fit(X, y, groups=groups if tie == "groups" else None)
    assert (detector.score_samples(rng.normal(size=(1000, 4))) < detector.offset_).mean() < 0.02


class Recorder(BaseEstimator):
    """Its one column is the time. It notes the latest that it learned from, and the earliest asked first."""

    calls = []

    def fit(self, X, y=None):
        self.latest_, self.asked_ = X.max(), False
        return self

    def score_samples(self, X):
        if not self.asked_:
            self.calls.append((self.latest_, X.min()))
        self.asked_ = True
        return -np.abs(np.sin(X[:, 0]))


def test_the_threshold_is_placed_forward_in_time():
    time = np.random.default_rng(0).permutation(400)
    prepared(Recorder(), AsGiven()).fit(time[:, None].astype(float), time=time)
    inner = [(latest, earliest) for latest, earliest in Recorder.calls if latest < 399]
    assert len(inner) == 3
    assert all(latest < earliest for latest, earliest in inner)


@pytest.mark.parametrize("share", [0.02, 0.2])
def test_the_cut_allows_for_hidden_anomalies(share):
    ratios = []
    for seed in range(10):
        rng = np.random.default_rng(seed)
        truth = np.arange(2000) < 2000 * share
        scores = rng.normal(size=2000) - 3 * truth
        cut = cut_among_unknown(scores, np.where(np.arange(2000) < 8, ANOMALY, UNKNOWN), np.ones(2000), f1)
        precision, recall, _ = precision_recall_curve(truth, -scores)
        ratios.append(f1_score(truth, scores < cut) / np.max(2 * precision * recall / (precision + recall)))
    assert np.mean(ratios) > 0.85


def two_kinds(rows, seed):
    """Kind 1 is mild and needs labels. Kind 2 lies far out the other way, and never has a label."""
    rng = np.random.default_rng(seed)
    X, kind = rng.normal(size=(rows, 12)), np.zeros(rows, dtype=int)
    kind[: rows // 20], kind[-(rows // 60) :] = 1, 2
    X[kind == 1, :2] = 1.9 + 0.3 * X[kind == 1, :2]
    X[kind == 2, :6] -= 5
    return X, kind


@pytest.mark.parametrize("other_kind_in_training", [True, False])
@pytest.mark.parametrize("stacked", [True, False])
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda each: type(each).__name__)
def test_a_learner_gains_from_labels_and_still_catches_another_kind(learner, stacked, other_kind_in_training):
    (X, kind), (new, new_kind) = two_kinds(720, 0), two_kinds(1200, 1)
    X = X if other_kind_in_training else X[kind != 2]
    y = np.where(np.arange(len(X)) < 12, 1, np.nan)
    detector = prepared(clone(learner).set_params(stacked=stacked)).fit(X, y)
    scores, flagged = detector.score_samples(new), detector.predict(new) == 1
    blind = Consensus(random_state=0).fit(X).score_samples(new)
    mild = new_kind != 2
    assert roc_auc_score(new_kind[mild], -blind[mild]) < 0.8
    assert roc_auc_score(new_kind[mild], -scores[mild]) > 0.95
    assert flagged[new_kind == 2].all()
    assert flagged[new_kind == 0].mean() < 0.08


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda each: type(each).__name__)
def test_a_learner_takes_any_labels_weights_and_sparse_rows(learner):
    X, kind = two_kinds(240, 0)
    learner = clone(learner)
    for y in (None, np.where(np.arange(240) == 239, 1, np.nan), np.where(kind == 2, -1, 1)):
        assert roc_auc_score(kind == 2, -learner.fit(X, y).score_samples(X)) > 0.98
    weights = np.arange(240) % 2
    plain = learner.fit(X, kind == 1, weights).score_samples(X)
    spoiled = sparse.csr_array(np.where(weights[:, None], X, 99))
    assert learner.fit(spoiled, kind == 1, 1000 * weights).score_samples(X) == pytest.approx(plain)


@pytest.mark.parametrize("columns", [NUMBERS, CATEGORIES])
@pytest.mark.parametrize("model", [FOREST, GaussianDetector(), Consensus(random_state=0)], ids=repr)
def test_the_top_reason_is_the_planted_column(model, columns):
    detector = pickle.loads(pickle.dumps(prepared(model).fit(table(500, 0))))
    alerts, culprits = with_one_odd_cell(table(60, 1).set_axis(np.arange(60)[::-1] + 7), columns)
    before = alerts.copy()
    reasons = detector.explain(alerts)
    assert (reasons.idxmax(axis=1) == culprits).mean() >= 0.9
    assert reasons.index.equals(alerts.index) and reasons.columns.equals(alerts.columns)
    assert (reasons >= 0).all(axis=None)
    pd.testing.assert_frame_equal(alerts, before)
    shuffled = detector.explain(alerts[alerts.columns[::-1]].assign(extra=1.0))
    pd.testing.assert_frame_equal(shuffled[alerts.columns], reasons)
    assert not shuffled.extra.any()


@pytest.mark.parametrize("model", [ParzenDetector(width=0.05), KNNDistanceDetector(1)], ids=repr)
def test_a_training_row_does_not_vouch_for_its_own_variants(model):
    X = np.random.default_rng(0).normal(size=(300, 12))
    X[np.arange(12), np.arange(12)] = 9
    reasons = prepared(model).fit(X).explain(X)
    assert reasons.shape == X.shape
    assert reasons[:12].idxmax(axis=1).tolist() == list(range(12))


def test_a_reason_is_the_gain_in_score():
    """Under independent Gaussian columns, that is half the squared standard score."""
    X = np.random.default_rng(0).normal(size=(2000, 3))
    detector = prepared(GaussianDetector(covariance_type="diag", shrinkage=0.0)).fit(X)
    rows = np.array([[6.0, 0.0, -3.0]])
    expected = ((rows - X.mean(axis=0)) / X.std(axis=0)) ** 2 / 2
    assert detector.explain(rows).to_numpy() == pytest.approx(expected, abs=0.01)
    assert detector.explain(rows[:0]).shape == (0, 3)


def test_a_pipeline_is_explained_in_the_users_columns():
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "c"])), FOREST)
    alerts, _ = with_one_odd_cell(table(8, 1), ["c"])
    reasons = prepared(model, AsGiven()).fit(table(300, 0)).explain(alerts.assign(amount=1e9))
    assert set(reasons.idxmax(axis=1)) == {"c"}
    assert not reasons.drop(columns=["a", "c"]).any(axis=None)


@pytest.mark.parametrize("model", [KNNDistanceDetector(), GaussianMixture()], ids=repr)
def test_sparse_rows_are_explained(model):
    rng = np.random.default_rng(0)
    X = sparse.random_array((320, 700), density=0.01, random_state=rng).tolil()
    X[np.arange(300, 320), np.arange(20)] = 40
    reasons = prepared(model).fit(X.tocsr()[:300]).explain(X.tocsr()[300:])
    assert reasons.shape == (20, 700)
    assert reasons.idxmax(axis=1).tolist() == list(range(20))

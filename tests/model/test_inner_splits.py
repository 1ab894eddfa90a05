"""Splits that a model makes inside its own rows keep groups, copies and time order."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import StackingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from tables import numeric_table

from optuna_zoo.data.features import AsGiven
from optuna_zoo.data.target import LabelCoder
from optuna_zoo.estimators import GeneticFeatureSelector, PreparedModel

X, y = numeric_table(columns=3)
KEY = np.random.default_rng(0).permutation(200) // 5
KEYED = np.repeat(KEY[:, None], 3, axis=1) + np.random.default_rng(1).random((200, 3)) / 2
SPLITS = []


class Spy(ClassifierMixin, BaseEstimator):
    """Notes the keys that it was fitted on, and those that it is asked about."""

    def fit(self, X, y, sample_weight=None):
        self.classes_, self.keys_ = np.unique(y), X[:, 0].astype(int)
        return self

    def decision_function(self, X):
        SPLITS.append((self.keys_, X[:, 0].astype(int)))
        return X[:, 0] % 1 - 0.25

    def predict(self, X):
        return (self.decision_function(X) > 0).astype(int)


def prepared(model, **options):
    return PreparedModel(model, features=AsGiven(), target=LabelCoder(), **options)


SELECTOR = GeneticFeatureSelector(Spy(), population_size=2, n_generations=1, random_state=0)
MODELS = {
    "calibration": prepared(Spy(), calibrate=True),
    "selector": prepared(SELECTOR),
    "selector in a pipeline": prepared(make_pipeline(FunctionTransformer(), SELECTOR)),
    "stack": prepared(StackingClassifier([("spy", Spy())])),
}


@pytest.mark.parametrize("tie", ["groups", "time", "copies"])
@pytest.mark.parametrize("name", MODELS)
def test_inner_splits_follow_the_ties(name, tie):
    SPLITS.clear()
    if tie == "copies":
        rows = np.tile(np.arange(100), 2)
        MODELS[name].fit(np.arange(100)[rows, None] + X[rows] % 0.5, y[rows])
    else:
        MODELS[name].fit(KEYED, y, **{tie: KEY})
    assert SPLITS
    for train, valid in SPLITS:
        assert not np.isin(valid, train).any()
        assert tie != "time" or name == "stack" or train.max() < valid.min()


def test_a_model_calibrated_forward_has_seen_every_row():
    assert len(MODELS["calibration"].fit(KEYED, y, time=KEY).model_.keys_) == 200


@pytest.mark.parametrize("tie", ["groups", "time"])
def test_a_network_stops_early_on_whole_groups_or_the_latest_rows(tie, monkeypatch):
    pytest.importorskip("torch")
    from optuna_zoo.estimators import NeuralNetClassifier
    from optuna_zoo.estimators.neural import _fit

    held, stopping = [], _fit.EarlyStopping
    monkeypatch.setattr(
        _fit, "EarlyStopping", lambda *given: held.extend(given[1].tolist()) or stopping(*given)
    )
    prepared(NeuralNetClassifier(epochs=1, random_state=0)).fit(X, y, **{tie: KEY})
    assert len(held) == 20
    assert len(set(KEY[held])) == 4
    assert tie != "time" or KEY[held].min() == 36

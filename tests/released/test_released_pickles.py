"""Pickles of a released version open whole, and answer as they did."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from calls import HERE, PICKLES, answers

pytestmark = pytest.mark.skipif(
    not (sklearn.__version__.startswith("1.9.") and pd.__version__.startswith("3.")),
    reason="The pickles hold objects of scikit-learn 1.9 and pandas 3.",
)


def load(name, kind):
    search = pickle.loads((HERE / f"{name}.search.pkl").read_bytes())
    return search if kind == "search" else search.best_estimator_


def assert_as_stored(model, name):
    stored = pd.read_csv(HERE / f"{name}.csv").predicted.to_numpy()
    if stored.dtype.kind == "f":
        np.testing.assert_allclose(answers(model, name), stored, rtol=1e-9, atol=1e-12)
    else:
        assert list(answers(model, name)) == list(stored)


@pytest.mark.parametrize("kind", ["model", "search"])
@pytest.mark.parametrize("name", PICKLES)
def test_it_predicts_as_it_did_also_once_stored_again(name, kind):
    model = load(name, kind)
    assert_as_stored(model, name)
    assert_as_stored(pickle.loads(pickle.dumps(model)), name)


@pytest.mark.parametrize("name", PICKLES)
def test_a_search_is_whole(name):
    search, (_, X, y, _) = load(name, "search"), PICKLES[name]
    assert len(search.study_.trials) == 8
    assert "Best" in str(search)
    assert "ZooSearchCV" in repr(sklearn.clone(search))
    assert "model.fit(X" in search.to_code()
    if not name.endswith(("unlabelled", "few_anomalies")):
        assert np.isfinite(search.score(X, y))


@pytest.mark.parametrize("name", PICKLES)
def test_a_model_can_be_fitted_again(name):
    _, X, y, _ = PICKLES[name]
    assert len(answers(sklearn.clone(load(name, "model")).fit(X, y), name)) == len(X)

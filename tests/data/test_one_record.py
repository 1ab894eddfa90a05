"""One record takes a shorter way than a table does, and must get the same answer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from tables import messy_table, tune

from optuna_zoo.model import few_rows

GENERATED = {"prep__categories": "pairs", "prep__arithmetic": True}


def table(task):
    X, y = messy_table("regression", rows=150)
    rng = np.random.default_rng(0)
    X = X.assign(
        weight=[f"{value:.1f} {rng.choice(['kg', 'lb'])}" for value in rng.uniform(1, 99, 150)],
        hired=X[7].dt.strftime("%d.%m.%Y").mask(X.index % 9 == 0, "unknown"),
        sensor=np.where(X.index % 7 == 0, -9999, rng.normal(size=150)).astype(np.float32),
        shift=rng.choice(["early", "late"], 150),
    )
    y = y + 4 * ((X.town == "Oslo") ^ (X["shift"] == "late"))
    return X, y if task == "amounts" else pd.qcut(y, task, list("abc")[:task]).astype(str)


@pytest.mark.parametrize("task", ["amounts", 2, 3])
@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost", "linear", "extra_trees", "neural_net"])
def test_a_record_gets_the_answer_that_it_gets_in_a_table(family, task, monkeypatch):
    if family == "neural_net":
        pytest.importorskip("torch")
    X, y = table(task)
    small = {"catboost": {"iterations": 10}, "linear": {}, "neural_net": {"epochs": 1}}
    space = GENERATED | small.get(family, {"n_estimators": 10})
    space |= {} if family == "linear" else {"prep__linear": True, "prep__neighbours": True}
    family = family.replace("linear", "ridge" if task == "amounts" else "logistic")
    model = tune(family, X, y, space=space, preprocess="search", n_trials=1, cv=0.3).best_estimator_
    ask = model.predict if task == "amounts" else model.predict_proba
    size = len(pickle.dumps(model))
    assert len(X) > few_rows.FEW_ROWS
    expected, labels = ask(X), model.predict(X)
    monkeypatch.setattr(type(model.features_), "joined", None)  # The shortcut builds no frame.
    for row, record in enumerate(X[:15].to_dict("records")):
        for form in (record, [record], X[row : row + 1]):
            np.testing.assert_allclose(ask(form), expected[[row]], rtol=1e-5, atol=1e-6)
    assert task == "amounts" or model.predict(X[:15]).tolist() == labels[:15].tolist()
    assert len(pickle.dumps(model)) < 1.01 * size


def test_a_record_that_lacks_a_column_is_refused_by_name():
    X, y = table("amounts")
    model = tune("ridge", X, y, n_trials=1, cv=0.3)
    with pytest.raises(ValueError, match=r"lacks columns.*'town'"):
        model.predict(X.drop(columns="town").iloc[0].to_dict())

"""A model in use: in another process, on one record, in MLflow and under SHAP."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.base import clone
from tables import messy_table, tune

from optuna_zoo.data import features
from optuna_zoo.data.encoders import text
from optuna_zoo.estimators import Blend, FoldAverage


def reviews(rows=240):
    rng = np.random.default_rng(0)
    words = rng.choice(["fine", "awful", "late", "cheap", "well", "made", "parcel", "came"], (rows, 9))
    X = pd.DataFrame(
        {
            "review": [" ".join(row) for row in words],
            "price": rng.normal(size=rows),
            "town": rng.choice(["a", "b", "c"], rows),
        }
    )
    X.loc[:2, "town"] = ["aa", "bb", "cc"]  # Folds then number the towns differently.
    liking = (words == "fine").sum(axis=1) + X.price + 2 * (X.town == "b")
    return X, np.where(liking > liking.median(), "yes", "no")


X, y = reviews()


@pytest.fixture(scope="module")
def members():
    """Each fitted alone, as in a worker."""
    models = [tune(name, X, y, n_trials=1, cv=2).best_estimator_ for name in ("lightgbm", "logistic", "knn")]
    return [FoldAverage(clone(model), cv=3).fit(X, y) for model in models]


@pytest.fixture(scope="module")
def blend(members):
    return Blend.of_fitted(pickle.loads(pickle.dumps(members)), [3, 2, 1])


@pytest.mark.parametrize("most_shared", [0, 10**7])
def test_a_blend_reads_the_rows_once_and_answers_as_its_models_do(blend, members, most_shared, monkeypatch):
    new = X.assign(review=X.review + " again")
    by_member = [np.mean([each.predict_proba(new) for each in own.estimators_], axis=0) for own in members]
    blend, calls = pickle.loads(pickle.dumps(blend)), []
    monkeypatch.setattr(features, "_MOST_SHARED_VALUES", most_shared)
    for module, name in [(features, "read"), (text, "hashed_ngrams")]:
        work = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, work=work, **k: calls.append(work) or work(*a, **k))
    assert blend.predict_proba(new) == pytest.approx(np.average(by_member, axis=0, weights=[3, 2, 1]))
    assert len(calls) == 2


def test_a_blend_keeps_one_of_equal_preparations(blend):
    models = [each for member in blend.estimators_ for each in member.estimators_]
    encoders = [step.encoder for each in models for step in each.features_.steps_]
    scores = [encoder for encoder in encoders if isinstance(encoder, text.TextScores)]
    assert (len(scores), len(set(scores))) == (9, 3)


def test_a_blend_serves_records_in_threads_and_keeps_none(blend):
    records = X[:20].to_dict("records")
    with ThreadPoolExecutor(4) as threads:
        answers = np.vstack(list(threads.map(blend.predict_proba, records)))
    assert answers == pytest.approx(blend.predict_proba(X)[:20], abs=1e-6)
    blend.predict(record := records[0])
    record.update(records[1])
    assert blend.predict_proba(record)[0] == pytest.approx(answers[1])


def test_a_blend_with_text_answers_in_a_fresh_process(blend):
    Path("model.pkl").write_bytes(pickle.dumps(blend))
    record = X[:1].to_dict("records")[0]
    code = f"import pickle; print(pickle.load(open('model.pkl', 'rb')).predict_proba({record!r})[0, 1])"
    answer = subprocess.check_output([sys.executable, "-c", code], text=True)
    assert float(answer) == pytest.approx(blend.predict_proba(X)[0, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("model", "classes"),
    [
        ("lightgbm", 0),
        ("lightgbm", 2),
        ("lightgbm", 3),
        (LGBMRegressor(objective=lambda y, guess: (guess - y, np.ones(len(y)))), 0),
    ],
)
def test_lightgbm_answers_a_few_rows_as_it_does_many(model, classes):
    X, amount = messy_table("regression")
    y = pd.qcut(amount, classes, labels=list("abc")[:classes]).astype(str) if classes else amount
    fitted = tune(model, X, y, n_trials=2, cv=2).best_estimator_
    X.loc[:4, "town"] = ["Nowhere", None, "Oslo", "Zürich", "Oslo"]
    for method in ("predict", "predict_proba")[: 1 + bool(classes)]:
        np.testing.assert_array_equal(getattr(fitted, method)(X[:30]), getattr(fitted, method)(X)[:30])


@pytest.mark.parametrize("kind", ["one model", "blend"])
def test_mlflow_logs_and_loads_it(kind, blend, members, tmp_path, monkeypatch):
    import mlflow.sklearn

    model = blend if kind == "blend" else members[0].estimators_[0]
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    mlflow.set_tracking_uri(f"sqlite:///{tmp_path / 'mlflow.db'}")
    with mlflow.start_run(experiment_id=mlflow.create_experiment(kind, (tmp_path / "files").as_uri())):
        logged = mlflow.sklearn.log_model(
            model,
            name="model",
            serialization_format="cloudpickle",
            signature=mlflow.models.infer_signature(X, y),
            pip_requirements=[],
        )
    assert (mlflow.sklearn.load_model(logged.model_uri).predict_proba(X) == model.predict_proba(X)).all()
    assert (mlflow.pyfunc.load_model(logged.model_uri).predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "catboost", "random_forest", "ridge"])
def test_shap_values_add_up_to_the_prediction(name):
    import shap

    X, y = messy_table("regression")
    space = {"iterations": 20} if name == "catboost" else {}
    search = tune(name, X, y, n_trials=1, cv=2, space=space)
    rows = search.best_estimator_.prepare(X)
    explainer = shap.Explainer(search.best_model_, rows if name == "ridge" else None)
    explained = explainer(rows)
    assert explained.values.sum(axis=1) + explained.base_values == pytest.approx(search.predict(X), abs=1e-3)
    assert explained.feature_names[np.abs(explained.values).mean(axis=0).argmax()].startswith("size")

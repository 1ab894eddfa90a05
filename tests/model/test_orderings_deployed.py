"""What a deployed model offers holds for rankers and survival models too."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRanker, CatBoostRegressor
from lightgbm import LGBMRanker
from tables import tune
from xgboost import XGBRanker, XGBRegressor

import optuna_zoo as oz

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(200, 3)), columns=["a", "b", "c"])
RANKING = {"y": (X.a + RNG.normal(size=200) > 0.5).to_numpy(), "groups": RNG.integers(0, 25, 200)}
SURVIVAL = {"y": np.rec.fromarrays([RNG.random(200) < 0.7, RNG.exponential(50 * np.exp(-X.a))])}
BRIEF = {"n_trials": 1, "cv": 2}


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (LGBMRanker(n_estimators=5), RANKING),
        (XGBRanker(n_estimators=5), RANKING),
        (CatBoostRanker(iterations=5), RANKING),
        ("cox", SURVIVAL),
        *((XGBRegressor(objective=f"survival:{k}", n_estimators=5), SURVIVAL) for k in ("cox", "aft")),
        *((CatBoostRegressor(loss_function=k, iterations=5), SURVIVAL) for k in ("Cox", "SurvivalAft")),
    ],
)
def test_reasons_and_an_onnx_file_give_the_prediction(model, rows, tmp_path):
    search = tune(model, X, **rows, **BRIEF)
    predicted, reasons = search.predict(X[:5]), search.explain(X[:5])
    np.testing.assert_allclose(reasons.sum(axis=1) + reasons.attrs["baseline"], predicted, atol=1e-4)
    runtime = pytest.importorskip("onnxruntime")
    search.to_onnx(tmp_path / "model.onnx")
    session = runtime.InferenceSession(tmp_path / "model.onnx")
    (answers,) = session.run(None, {name: X[name].to_numpy()[:5] for name in X})
    np.testing.assert_allclose(answers.ravel(), predicted, atol=1e-4)


@pytest.mark.parametrize(("model", "rows"), [(LGBMRanker(n_estimators=5), RANKING), ("cox", SURVIVAL)])
def test_importances_drift_and_a_comparison_find_the_true_column(model, rows):
    search = tune(model, X, **rows, **BRIEF)
    assert search.column_importances(X, rows["y"]).index[0] == "a"
    assert search.drift(X.assign(b=X.b + 3)).index[0] == "b"
    blind = search.retrain(X.assign(a=X.c), **rows)
    found = oz.compare(search, blind, X, **rows)
    assert found.difference == pytest.approx(search.score(X, **rows) - blind.score(X, **rows))
    assert found.low < found.difference < found.high
    with pytest.raises((TypeError, ValueError, AttributeError), match="regress"):
        search.predict_interval(X)

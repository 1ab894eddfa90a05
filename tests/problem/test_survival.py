"""Survival with Cox's linear model and the boosters' losses."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRegressor
from sklearn.base import clone
from sklearn.model_selection import LeaveOneOut, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import tune
from xgboost import XGBRegressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(300, 3)), columns=["a", "b", "c"])
LIFE, WATCHED = RNG.exponential(1000 * np.exp(X.b - X.a)), RNG.exponential(2000, 300)
TIME, EVENT = np.minimum(LIFE, WATCHED).round(-1), LIFE < WATCHED  # With ties, and some times of zero.
Y = pd.DataFrame({"days": TIME, "died": EVENT})


def concordance(risk, rows=slice(None)):
    time, event = TIME[rows], EVENT[rows]
    is_pair = event[:, None] & ((time[:, None] < time) | ((time[:, None] == time) & ~event))
    return (np.sign(risk[:, None] - risk)[is_pair].mean() + 1) / 2


def survive(model, X=X, y=Y, **options):
    return tune(model, X, y, **{"cv": 2, "n_trials": 2, "error_score": "raise"} | options)


@pytest.mark.parametrize(
    "model",
    [
        "cox",
        XGBRegressor(objective="survival:cox"),
        XGBRegressor(objective="survival:aft"),
        CatBoostRegressor(loss_function="Cox", learning_rate=0.3, iterations=60, early_stopping_rounds=9),
        CatBoostRegressor(loss_function="SurvivalAft", learning_rate=0.3, iterations=20),
        make_pipeline(StandardScaler(), XGBRegressor(objective="survival:aft", n_estimators=20)),
    ],
)
def test_a_model_implies_the_task_and_predicts_a_risk(model):
    search = survive(model, test_size=0.3)
    folds = [concordance(search.oof_predictions_[valid], valid) for _, valid in search.splits_]
    assert search.best_score_ == pytest.approx(np.mean(folds)) and search.best_score_ > 0.7
    rows, seen = search.test_rows_, search.final_rows_
    risk = search.predict(X.iloc[rows])
    assert search.test_score_ == pytest.approx(concordance(risk, rows)) and search.test_score_ > 0.7
    assert search.score(X.iloc[rows], Y.iloc[rows]) == search.test_score_
    again = clone(search.best_estimator_).fit(X.iloc[seen], Y.iloc[seen])
    np.testing.assert_allclose(again.predict(X.iloc[rows]), risk, atol=1e-5)
    assert search.predict(X.iloc[rows[0]].to_dict()) == pytest.approx(risk[:1], abs=1e-5)
    if "aft" in str(search.best_model_.get_params()).lower():
        assert 500 < np.median(np.exp(-risk)) < 2000


@pytest.mark.parametrize("model", [XGBRegressor(n_estimators=10), CatBoostRegressor(iterations=10)])
def test_both_kinds_of_loss_are_searched(model):
    search = survive(model, X.assign(kind=np.where(X.c > 0, "p", "q")), task="survival", n_trials=3)
    losses = [str(p.get("objective") or p["loss_function"]).lower() for p in search.cv_results_["params"]]
    assert ["cox" in loss for loss in losses] == [True, True, False] and "aft" in losses[2]


def test_a_blend_of_auto_takes_records_and_ships_without_optuna(tmp_path):
    records = np.rec.fromarrays([EVENT, TIME], names=["status", "days"])
    options = {"space": {"catboost": {"iterations": 15}}, "preprocess": True, "cv": StratifiedKFold(2)}
    search = survive("auto", y=records, ensemble=True, n_trials=8, **options)
    model = search.best_estimator_
    assert len(model.estimators_) > 1
    assert model.score(X, records) == pytest.approx(concordance(model.predict(X)))
    assert clone(model).fit(X, records).score(X, Y) > 0.75 and search.retrain(X, Y).score(X, Y) > 0.75
    (tmp_path / "model").write_bytes(pickle.dumps((model, X, model.predict(X))))
    code = "import pickle, sys; sys.modules['optuna'] = None; m, X, p = pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert (m.predict(X) == p).all()", tmp_path / "model"], check=True
    )


def test_a_cox_booster_takes_its_librarys_signed_times():
    model, signed = (
        XGBRegressor(objective="survival:cox", n_estimators=10),
        np.where(EVENT, 1, -1) * (TIME + 1),
    )
    search = survive(model, y=signed, n_trials=1)
    assert search.best_score_ == survive(model, n_trials=1).best_score_
    bare = clone(search.best_model_).fit(X, np.where(EVENT, signed, signed - 1))
    np.testing.assert_allclose(search.predict(X), bare.predict(X, output_margin=True), atol=1e-4)


@pytest.mark.parametrize("model", ["cox", *(XGBRegressor(objective=f"survival:{k}") for k in ("cox", "aft"))])
def test_weights_decide_which_rows_are_learned(model):
    is_true = np.arange(300) % 3 == 0
    search = survive(model, X.mul(np.where(is_true, 1, -1), axis=0), sample_weight=np.where(is_true, 1, 1e-3))
    assert concordance(search.predict(X)) > 0.65


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("cox", {"y": Y.assign(days=TIME - 50)}, "negative time"),
        ("cox", {"y": Y.assign(died=False)}, "no event"),
        ("cox", {"y": Y.assign(died=EVENT + 1)}, "1 or True"),
        ("cox", {"y": Y.assign(died=np.where(EVENT, "yes", "no"))}, "events as 0 or 1"),
        ("xgboost", {"y": TIME, "task": "survival"}, "two columns"),
        ("cox", {"cv": LeaveOneOut()}, "larger folds"),
        ("cox", {"scoring": "r2"}, "not for survival"),
        ("lightgbm", {"task": "survival"}, "not for survival"),
        ("catboost", {"task": "survival", "sample_weight": TIME + 1}, "sample_weight"),
        (XGBRegressor(objective="survival:cox"), {"fit_params": {"base_margin": X.a}}, "no offsets"),
        (XGBRegressor(objective="reg:gamma"), {"task": "survival"}, "no loss for survival"),
        (XGBRegressor(objective="survival:cox"), {"task": "regression"}, "is for survival"),
    ],
)
def test_bad_input_names_its_cause(model, options, message):
    with pytest.raises(ValueError, match=message):
        survive(model, **options)

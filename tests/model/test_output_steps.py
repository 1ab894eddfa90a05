"""Output steps: fitted on out-of-fold answers, and the same for one model and for a blend."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import BayesianRidge, LogisticRegression, RidgeClassifier
from sklearn.metrics import log_loss, make_scorer, mean_pinball_loss
from tables import numeric_table, tune

from optuna_zoo.data.dataset import Dataset
from optuna_zoo.estimators import (
    AsGiven,
    Blend,
    FoldAverage,
    LabelCoder,
    PreparedModel,
    QuantileShift,
    TargetScaler,
)
from optuna_zoo.model.output.base import OutOfFold, OutputStep, fit_output_steps
from optuna_zoo.model.output.calibration import Calibration
from optuna_zoo.model.output.cut import Cut

X, AMOUNT = numeric_table("regression")
LABELS = np.where(AMOUNT > 0, "yes", "no")


@pytest.fixture(params=["one model", "blend"])
def deployed(request):
    def fitted(model, y):
        target = LabelCoder() if y is LABELS else TargetScaler()
        one = PreparedModel(model, features=AsGiven(), target=target)
        return (one if request.param == "one model" else Blend([one, one], [1, 3])).fit(X, y)

    return fitted


def out_of_fold(answers, y, weights=None, **more):
    data = Dataset.read(np.zeros((len(y), 1)), y, None, weights, None, {})
    folds = [(rows, answers[rows]) for rows in np.array_split(np.arange(len(y)), 3)]
    return OutOfFold(data, folds, np.unique(y) if answers.ndim == 2 else None, **more)


def shares_and_labels(power, rows=20_000):
    """Shares whose log-odds are the true ones divided by `power`."""
    rng = np.random.default_rng(0)
    logits = rng.normal(size=rows)
    shares = expit(logits / power)
    return np.column_stack([1 - shares, shares]), np.where(rng.random(rows) < expit(logits), "yes", "no")


@pytest.mark.parametrize("power", [0.5, 2])
def test_calibration_finds_the_true_temperature(deployed, power):
    model, (shares, y) = deployed(LogisticRegression(), LABELS), shares_and_labels(power)
    before, labels = model.predict_proba(X), model.predict(X)
    (note,) = fit_output_steps(model, [Calibration()], out_of_fold(shares, y))
    assert model.sharpening[0] == pytest.approx(power, rel=0.15) and "calibrated" in note
    assert log_loss(y, Calibration(*model.sharpening).apply(shares)) < log_loss(y, shares)
    assert (model.predict(X) == labels).all() and not np.allclose(model.predict_proba(X), before)
    assert (model.set_params(sharpening=None).predict_proba(X) == before).all()


def test_a_blend_is_calibrated_on_fewer_rows_than_one_model(deployed):
    model, (shares, y) = deployed(LogisticRegression(), LABELS), shares_and_labels(2, rows=500)
    assert fit_output_steps(model, [Calibration()], out_of_fold(shares, y)) == []
    fit_output_steps(model, [Calibration()], out_of_fold(shares, y, blended=True))
    assert model.sharpening[0] == pytest.approx(2, rel=0.3)


def test_true_probabilities_are_left_alone(deployed):
    model = deployed(LogisticRegression(), LABELS)
    assert fit_output_steps(model, [Calibration()], out_of_fold(*shares_and_labels(1))) == []
    assert model.sharpening is None


def test_a_forest_gives_no_class_a_chance_of_zero(deployed):
    """The trial's 100 trees give no zero out of fold, but a final fit that had time for 25 gives some."""
    model = deployed(RandomForestClassifier(25, random_state=0), LABELS)
    shares, y = shares_and_labels(1, rows=2000)
    assert not model.predict_proba(X).all()
    fit_output_steps(model, [Calibration()], out_of_fold(shares.round(2), y))
    assert model.predict_proba(X).min() > 1e-6


def test_a_cut_is_tuned_on_the_calibrated_answers(deployed):
    model, (shares, y) = deployed(RidgeClassifier(), LABELS), shares_and_labels(2)
    cut = Cut(pos_label="yes", tune=lambda oof: oof.joined()[0][0, 1])
    fit_output_steps(model, [Calibration(completes=True), cut], out_of_fold(shares, y))
    assert model.threshold_ == Calibration(*model.sharpening).apply(shares)[0, 1]
    assert ((model.predict(X) == "yes") == (model.predict_proba(X)[:, 1] >= model.threshold_)).all()


def test_a_cut_on_margins_is_at_the_tuned_share(deployed):
    model = deployed(RidgeClassifier(), LABELS)
    fit_output_steps(model, [Cut(pos_label="no", tune=lambda oof: 0.3)], out_of_fold(*shares_and_labels(1)))
    assert ((model.predict(X) == "no") == (model.answers(X)[:, 0] >= 0.3)).all()


def test_giving_probabilities_keeps_the_labels_of_an_earlier_cut(deployed):
    model = deployed(RidgeClassifier(), LABELS).set_params(threshold=0.4, pos_label="no")
    labels = model.predict(X)
    fit_output_steps(model, [Calibration(completes=True)], out_of_fold(*shares_and_labels(2)))
    assert hasattr(model, "predict_proba") and (model.predict(X) == labels).all()


def test_a_blend_of_fold_averages_gives_the_mean_share_that_its_steps_were_fitted_on():
    one = PreparedModel(RidgeClassifier(), features=AsGiven(), target=LabelCoder())
    blend = Blend([FoldAverage(one, cv=2)], [1], sharpening=(1.0, 0.0)).fit(X, LABELS)
    shares = [expit(2 * each.decision_function(X)) for each in blend.estimators_[0].estimators_]
    assert blend.predict_proba(X)[:, 1] == pytest.approx(np.mean(shares, axis=0))


def test_a_shift_is_the_weighted_quantile_of_the_residuals(deployed):
    model, y = deployed(BayesianRidge(), AMOUNT), np.arange(1000.0)
    before, spread = model.predict(X, return_std=True)
    oof = out_of_fold(np.zeros(1000), y, weights=y + 1, lasting=0.5)
    fit_output_steps(model, [QuantileShift(0.81)], oof)
    for twin in (model, pickle.loads(pickle.dumps(model)), clone(model).fit(X, AMOUNT)):
        assert twin.predict(X) - before == pytest.approx(0.5 * 900, abs=1)  # 0.9 ** 2 of the weight is below.
    assert np.allclose(model.predict(X, return_std=True), (model.predict(X), spread))


def test_a_new_step_needs_nothing_from_the_model(deployed):
    @dataclass(frozen=True)
    class Cap(OutputStep):
        def apply(self, answers):
            return np.minimum(answers, 0.5)

    model = deployed(BayesianRidge(), AMOUNT).set_params(output_steps=(QuantileShift(0.5, 1.0), Cap()))
    assert model.predict(X) == pytest.approx(np.minimum(BayesianRidge().fit(X, AMOUNT).predict(X) + 1, 0.5))


@pytest.mark.parametrize("model", ["ridge", ["ridge", "knn"]])
def test_a_searchs_shift_is_in_its_script(model):
    pinball = make_scorer(mean_pinball_loss, greater_is_better=False, alpha=0.9)
    search = tune(model, X, AMOUNT, scoring=pinball, n_trials=4, cv=2, ensemble=model != "ridge")
    exec(search.to_code(), names := {"X": X, "y": AMOUNT})
    assert names["model"].output_steps == search.best_estimator_.output_steps != ()
    assert np.mean(names["model"].predict(X) >= AMOUNT) == pytest.approx(0.9, abs=0.07)
    if model == "ridge":
        linear = X @ search.best_estimator_.coef_.to_numpy() + search.best_estimator_.intercept_
        assert linear == pytest.approx(search.predict(X))

"""Discriminant analysis, against scikit-learn's, SciPy's densities and brute force."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal, multivariate_t
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator

from optuna_zoo.estimators.linear import discriminant
from optuna_zoo.estimators.linear.discriminant import DiscriminantClassifier


def classes(rows, columns=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
    return rng.normal(size=(rows, columns)) * (1 + y[:, None] / 4) + np.eye(3, columns)[y], y


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_estimator_checks():
    check_estimator(DiscriminantClassifier())


def test_full_pooling_is_linear_discriminant_analysis():
    X, y = classes(200)
    model = DiscriminantClassifier(pooling=1, shrinkage=1e-9, calibrate=False).fit(X, y)
    expected = LinearDiscriminantAnalysis(solver="lsqr").fit(X, y).predict_proba(X)
    assert model.predict_proba(X) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("calibrate", "rows", "columns"), [(False, 200, 4), (True, 200, 4), (False, 20, 30)])
def test_no_pooling_gives_each_class_its_own_density(calibrate, rows, columns):
    (X, y), (new, _) = classes(rows, columns), classes(50, columns, seed=1)
    model = DiscriminantClassifier(pooling=0, shrinkage=0.2, calibrate=calibrate).fit(X, y)
    logits = []
    for own in (X[y == code] for code in range(3)):
        shape = own.mean(axis=0), 0.8 * np.cov(own.T, ddof=0) + 0.2 * np.diag(X.var(axis=0))
        density = (
            multivariate_t(*shape, model.degrees_of_freedom_) if calibrate else multivariate_normal(*shape)
        )
        logits.append(np.log(len(own)) + density.logpdf(new) / model.temperature_)
    assert model.predict_proba(new) == pytest.approx(softmax(logits, axis=0).T)


@pytest.mark.parametrize("pooling", [0.0, 0.5, 1.0])
def test_calibration_lowers_the_loss_on_new_rows(pooling):
    (X, y), (new_X, new_y) = classes(150, 20), classes(3000, 20, seed=1)
    plain, model = (DiscriminantClassifier(pooling=pooling, calibrate=each) for each in (False, True))
    before, after = (log_loss(new_y, each.fit(X, y).predict_proba(new_X)) for each in (plain, model))
    assert after < min(before, np.log(3))


def test_classes_of_one_row_constant_columns_and_more_columns_than_rows():
    X, y = classes(20, 50)
    X[:, 3], y[0] = 0.1, 3
    model = DiscriminantClassifier(pooling=0, shrinkage=1e-6).fit(X, y)
    moved = X + 100 * np.eye(1, 50, 3)
    assert model.predict_proba(moved) == pytest.approx(model.predict_proba(X))
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(np.ones(20))


def test_a_table_with_no_varying_column_gives_the_priors():
    model = DiscriminantClassifier().fit(np.ones((8, 2)), [0] * 6 + [1] * 2)
    assert model.predict_proba([[5, 1]])[0] == pytest.approx([0.75, 0.25])


def test_too_many_covariances_are_refused_before_they_are_made(monkeypatch):
    monkeypatch.setattr(discriminant, "_MOST_CELLS", 20)
    with pytest.raises(MemoryError, match="pooling=1"):
        DiscriminantClassifier().fit(*classes(50))
    assert len(DiscriminantClassifier(pooling=1).fit(*classes(50)).whitening_) == 1

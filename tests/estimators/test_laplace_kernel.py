"""The kernel machine, against scikit-learn's kernel ridge, brute force and known probabilities."""

import tracemalloc

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.special import expit
from sklearn.kernel_ridge import KernelRidge
from sklearn.utils.estimator_checks import check_estimator

import optuna_zoo as oz
from optuna_zoo.estimators.kernels.kernel_ridge import Kernel, Rows, solve_exactly, solve_on_landmarks
from optuna_zoo.estimators.kernels.laplace_kernel import LaplaceKernelClassifier, LaplaceKernelRegressor


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def weighted_rows(n):
    X = normal(n, 3) / 4
    return Rows(X, np.sin(4 * X[:, :2]) + normal(n, 2, seed=1) / 10, 0.5 + np.arange(n) % 3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("kind", [LaplaceKernelClassifier, LaplaceKernelRegressor])
def test_estimator_checks(kind):
    check_estimator(kind())


@pytest.mark.parametrize("exponent", [0.7, 1.0, 2.0])
def test_with_a_fixed_metric_it_is_kernel_ridge(exponent):
    rows, new = weighted_rows(120), normal(30, 3, seed=2) / 4
    X, y, weights = rows.X, rows.targets[:, 0], rows.weights / rows.weights.mean()
    model = LaplaceKernelRegressor(bandwidth=2, exponent=exponent, alpha=0.1, metric_steps=0)
    width, centre = 2 * np.sqrt(6) * X.std(axis=0), np.average(y, weights=weights)
    train, test = (np.exp(-(cdist(each / width, X / width) ** exponent)) for each in (X, new))
    expected = KernelRidge(alpha=0.1, kernel="precomputed").fit(train, y - centre, weights).predict(test)
    assert model.fit(X, y, 7 * weights).predict(new) == pytest.approx(expected + centre, abs=3e-3)


@pytest.mark.parametrize("landmarks", [40, 15])
def test_leave_one_out_answers_are_those_of_a_fit_without_the_row(landmarks):
    rows = weighted_rows(40)
    kernel = Kernel(rows.X[:landmarks], 1.0)
    exact = landmarks == len(rows)
    solution = solve_exactly(kernel(rows.X), rows, 0.05) if exact else solve_on_landmarks(kernel, rows, 0.05)
    for back in range(1, 6):
        others = rows[np.arange(40) != 40 - back]
        centres = others.X[:landmarks]
        K, penalty = np.exp(-cdist(others.X, centres)), 0.05 * np.exp(-cdist(centres, centres))
        coef = np.linalg.solve(K.T * others.weights @ K + penalty, K.T * others.weights @ others.targets)
        expected = np.exp(-cdist(rows.X[[-back]], centres)) @ coef
        assert solution.left_out[-back] == pytest.approx(expected[0], abs=2e-3)


@pytest.mark.parametrize("exponent", [1.0, 1.6])
def test_gradients_agree_with_finite_differences(exponent):
    Z, coef = normal(25, 3) / 4, normal(25, 1, seed=1)
    kernel = Kernel(Z, exponent)

    def without_own_term(z, row):
        return np.delete(np.exp(-(cdist([z], Z)[0] ** exponent)) * coef[:, 0], row).sum()

    expected = np.array([approx_fprime(Z[row], without_own_term, 1e-7, row) for row in range(25)])
    assert exponent * kernel.gradients(kernel(Z), coef) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("columns", "shrinkage"), [(15, 0.0), (15, 1.0), (510, 0.0)])
def test_the_metric_finds_the_columns_that_matter(columns, shrinkage):
    X = normal(1000, columns)
    y = np.tanh(2 * X[:, 0]) + np.tanh(2 * X[:, 1])

    def error(**options):
        model = LaplaceKernelRegressor(metric_shrinkage=shrinkage, random_state=0, **options)
        return 1 - model.fit(X[:600], y[:600]).score(X[600:], y[600:])

    assert error() < error(metric_steps=0) / 3


def test_the_penalty_follows_the_noise():
    X = normal(500, 2)
    clean, noisy = (LaplaceKernelRegressor().fit(X, X[:, 0] + s * normal(500, seed=1)) for s in (0, 3))
    assert noisy.alpha_ > 100 * clean.alpha_


@pytest.mark.parametrize("n_landmarks", [2000, 200])
@pytest.mark.parametrize("copies", [1, 3])
def test_probabilities_are_near_the_true_ones(n_landmarks, copies):
    X = normal(2500, 3)
    chances = expit(2 * X[:, 0] - 1)
    y = np.random.default_rng(1).random(2500) < chances
    model = LaplaceKernelClassifier(n_landmarks=n_landmarks, random_state=0)
    model.fit(X[:1500].repeat(copies, axis=0), y[:1500].repeat(copies))
    assert np.abs(model.predict_proba(X[1500:])[:, 1] - chances[1500:]).mean() < 0.04


def test_with_landmarks_every_row_counts_and_memory_stays_small():
    X = normal(20_000, 2)
    y = X[:, 0] + normal(20_000, seed=1)
    tracemalloc.start()
    model = LaplaceKernelRegressor(n_landmarks=300, random_state=0).fit(X, y)
    error = np.sqrt(np.mean((model.predict(X) - X[:, 0]) ** 2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 300 * 4
    assert (len(model.landmarks_), error < 0.12) == (300, True)


@pytest.mark.parametrize("n_landmarks", [2000, 100])
def test_near_copies_extreme_units_and_a_constant_column_do_not_break_the_solver(n_landmarks):
    x = np.tile(np.linspace(-1, 1, 300), 3) + 1e-9 * normal(900)
    X = np.column_stack([1e9 + 1e3 * x, np.full(900, 0.1)])
    model = LaplaceKernelRegressor(exponent=2, bandwidth=1, alpha=1e-12, n_landmarks=n_landmarks)
    assert model.fit(X, 1e60 * x).predict([[1e9 + 500, 99.0]]) == pytest.approx([5e59], rel=0.02)


def test_a_constant_target_or_table_gives_the_mean():
    assert LaplaceKernelRegressor().fit(normal(60, 3), np.full(60, 2.0)).predict(normal(1, 3)) == [2.0]
    model = LaplaceKernelClassifier().fit(np.ones((60, 2)), [0] * 45 + [1] * 15)
    assert model.predict_proba([[1, 1]])[0] == pytest.approx([0.75, 0.25], abs=0.01)


@pytest.mark.parametrize("bad", [{"exponent": 3}, {"alpha": "best"}, {"n_landmarks": 0}, {"bandwidth": 0}])
def test_a_bad_parameter_is_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        LaplaceKernelRegressor(**bad).fit(normal(20, 2), normal(20))


def test_the_search_chooses_the_penalty_only_where_rows_are_grouped():
    X, y = normal(100, 3), normal(100, seed=1)
    assert "alpha" not in oz.get_space("laplace_kernel", X, y)
    assert "alpha" in oz.Objective("laplace_kernel", X, y, groups=np.arange(100) // 5).space

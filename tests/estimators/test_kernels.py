"""Polynomial, landmark and string models, against brute force and scikit-learn's own solvers."""

import pickle
from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_circles
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from sklearn.svm import SVC, LinearSVC, LinearSVR
from sklearn.utils.estimator_checks import check_estimator
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.estimators import (
    LandmarkSVC,
    LandmarkSVR,
    PolynomialClassifier,
    PolynomialRegressor,
    StringSVC,
    StringSVR,
)
from optuna_zoo.estimators.kernels import landmark_svm, string_svm, subsequences
from optuna_zoo.estimators.kernels.squared_hinge import fit_squared_hinge


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "model",
    [
        LandmarkSVC(n_landmarks=60),
        LandmarkSVR(n_landmarks=100),
        PolynomialClassifier(),
        PolynomialRegressor(),
    ],
    ids=lambda model: type(model).__name__,
)
def test_estimator_checks(model):
    check_estimator(model)


@pytest.mark.parametrize(("rows", "columns"), [(300, 5), (30, 50)])
@pytest.mark.parametrize("task", ["classification", "regression"])
def test_newton_solver_agrees_with_liblinear(task, rows, columns):
    X, y = numeric_table(task, rows, columns)
    weights = np.random.default_rng(0).uniform(0.5, 2, rows)
    options = {"C": 0.7, "dual": False, "tol": 1e-12, "intercept_scaling": 1e3}
    if task == "classification":
        low, high, peer = np.where(y, 1, -np.inf), np.where(y, np.inf, -1), LinearSVC(**options)
    else:
        low, high, peer = (
            y - 0.4,
            y + 0.4,
            LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.4, **options),
        )
    coef, intercept = fit_squared_hinge(X, low[:, None], high[:, None], 0.7 * weights)
    peer.fit(X, y, sample_weight=weights)
    assert coef.ravel() == pytest.approx(peer.coef_.ravel(), abs=1e-4)
    assert intercept == pytest.approx(peer.intercept_, abs=1e-4)


def test_with_every_row_a_landmark_the_regressor_is_kernel_ridge():
    X, y = numeric_table("regression", rows=80)
    ours = LandmarkSVR(C=2.0, gamma=0.2).fit(X + 1e8, y)
    peer = KernelRidge(alpha=1 / 4, kernel="rbf", gamma=0.2).fit(X, y - ours.bias_)
    assert ours.predict(X + 1e8 + 0.3) == pytest.approx(peer.predict(X + 0.3) + ours.bias_, abs=1e-5)


def test_few_landmarks_match_the_exact_svm_within_the_memory_bound(monkeypatch):
    monkeypatch.setattr(landmark_svm, "MAX_CELLS", 25 * 1000)
    X, y = make_circles(2000, noise=0.2, factor=0.4, random_state=0)
    ours = LandmarkSVC(random_state=0).fit(X[:1000], y[:1000])
    assert len(ours.landmarks_) == 25
    assert np.mean(ours.predict(X[1000:]) == SVC().fit(X[:1000], y[:1000]).predict(X[1000:])) > 0.97


@pytest.mark.parametrize("interaction_only", [False, True])
@pytest.mark.parametrize("linear_model", ["ridge", "lasso", "svm"])
def test_polynomial_under_the_cap_is_the_plain_pipeline(linear_model, interaction_only):
    X, y = numeric_table("regression", columns=4)
    ours = PolynomialRegressor(3, interaction_only=interaction_only, linear_model=linear_model, alpha=0.05)
    peer = make_pipeline(
        StandardScaler(),
        PolynomialFeatures(3, interaction_only=interaction_only, include_bias=False),
        StandardScaler(),
        Lasso(0.05 * y.std()) if linear_model == "lasso" else Ridge(0.05 * len(y)),
    )
    assert ours.fit(X, y).predict(X + 0.2) == pytest.approx(peer.fit(X, y).predict(X + 0.2), abs=1e-3)


def test_the_cap_keeps_the_products_that_matter():
    X = np.random.default_rng(0).normal(size=(1500, 80))
    y = 3 * X[:, 0] + X[:, 17] * X[:, 60] * (1 + X[:, 5]) + X[:, 33] ** 2
    model = PolynomialRegressor(3, max_terms=20, alpha=1e-6).fit(X[:1000], y[:1000])
    assert len(model.terms_) == 80 + 20
    assert {(17, 60), (33, 33), (5, 17, 60)} <= set(model.terms_)
    assert model.score(X[1000:], y[1000:]) > 0.99


def test_a_two_valued_column_is_not_squared():
    X, y = numeric_table(columns=3)
    X[:, 1], X[:, 2] = X[:, 1] > 0, 4.0
    assert PolynomialClassifier().fit(X, y).terms_ == [(0,), (1,), (2,), (0, 0), (0, 1)]


@pytest.mark.parametrize("family", ["polynomial", "landmark_svm"])
def test_tuning_learns_a_ring(family):
    X, y = make_circles(400, noise=0.1, factor=0.5, random_state=0)
    assert tune(family, X[:200], y[:200], cv=2).score(X[200:], y[200:]) > 0.95


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LandmarkSVC(gamma="auto"), r"gamma must be a number in \(0, inf\)"),
        (LandmarkSVR(epsilon=-1), r"epsilon must be a number in \[0, inf\)"),
        (PolynomialClassifier(degree=1.5), "degree must be a whole number"),
        (PolynomialRegressor(linear_model="tree"), "one of 'ridge', 'lasso', 'svm'"),
        (StringSVC(decay=2), r"decay must be a number in \(0, 1\]"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*numeric_table())


def brute_force(first, second, length, decay):
    def counts(string):
        found = Counter()
        string = string.ljust(length, "\0")
        for places in combinations(range(len(string)), length):
            found["".join(string[i] for i in places)] += decay ** (places[-1] - places[0] + 1)
        norm = np.linalg.norm(list(found.values()))
        return Counter({part: count / norm for part, count in found.items()})

    columns = [counts(string) for string in second]
    return np.array([[sum(a[part] * b[part] for part in a) for b in columns] for a in map(counts, first)])


def random_strings(n, letters, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return ["".join(rng.choice(list(letters), rng.integers(*sizes))) for _ in range(n)]


@pytest.mark.parametrize(("length", "fixed"), [(k, way) for k in (1, 2, 4) for way in (None, *range(k))])
def test_every_way_to_the_subsequence_kernel_agrees_with_brute_force(length, fixed, monkeypatch):
    monkeypatch.setattr(subsequences, "_plan", lambda *_: (0.0, fixed))
    monkeypatch.setattr(subsequences, "_TILE_CELLS", 50)
    first, second = (
        ["", *random_strings(14, "aé🙂", (1, 12))],
        ["x\ud800", *random_strings(6, "aé", (0, 9), 1)],
    )
    for other in (None, second):
        ours = subsequences.subsequence_kernel(first, other, length=length, decay=0.6)
        assert ours == pytest.approx(brute_force(first, other or first, length, 0.6), abs=1e-12)


def test_subsequence_kernel_of_cat_and_car():
    kernel = subsequences.subsequence_kernel(["cat"], ["car"], length=2, decay=0.5)
    assert kernel.item() == pytest.approx(1 / (2 + 0.5**2))


def test_anchoring_charges_for_shifts():
    for anchoring, expected in [(0, [2 / 5, 2 / 5]), (0.5, [0.7, 2 / 5]), (1, [1, 2 / 5])]:
        distances = string_svm.edit_distances(["abcde"], ["bcdef", "abc"], anchoring)
        assert distances[0] == pytest.approx(expected)


@pytest.mark.parametrize("n", [200, 500])
def test_the_levenshtein_kernel_is_made_definite_and_no_more(n):
    strings = random_strings(n, "ab", (1, 12))
    kernel = np.exp(-string_svm.edit_distances(strings, strings))
    before = kernel.copy()
    string_svm.make_definite(kernel)
    assert np.linalg.eigvalsh(before)[0] < -0.1
    assert -1e-9 < np.linalg.eigvalsh(kernel)[0] < 0.02
    assert np.array_equal(np.triu(kernel, 1), np.triu(before, 1))


def motif_strings(n=160, seed=0):
    y = np.arange(n) % 2
    ends = zip(
        random_strings(n, "acgt", (2, 8), seed), random_strings(n, "acgt", (2, 8), seed + 1), strict=True
    )
    return [a + ("gattaca" if k else "ccgcgtc") + b for k, (a, b) in zip(y, ends, strict=True)], y


@pytest.mark.parametrize("kernel", ["levenshtein", "subsequence"])
def test_string_models_take_every_container_and_gaps(kernel):
    X, y = motif_strings()
    X[:3] = [None, "", "日本語"]
    model = StringSVC(kernel).fit(X, np.array(["no", "yes"])[y])
    new, truth = motif_strings(60, seed=5)
    assert model.score(new, np.array(["no", "yes"])[truth]) > 0.95
    margins = model.decision_function(X)
    assert margins[0] == margins[1]
    for same in (pd.Series(X), pd.DataFrame({"s": X}, dtype="category"), np.array(X)[:, None], tuple(X)):
        again = pickle.loads(pickle.dumps(clone(model).fit(same, y)))
        assert again.decision_function(same) == pytest.approx(margins)
    assert model.decision_function(X[5:6]) == pytest.approx(margins[5:6])
    assert cross_val_score(StringSVR(kernel), X, y, cv=2).min() > 0.6


def test_strings_of_weight_zero_do_not_train():
    X, y = motif_strings()
    weights = np.arange(len(y)) >= 40
    weighted = StringSVC().fit(X, np.where(weights, y, 1 - y), sample_weight=weights)
    assert weighted.decision_function(X) == pytest.approx(
        StringSVC().fit(X[40:], y[40:]).decision_function(X)
    )


def test_a_regressor_with_no_support_vectors_predicts_the_constant():
    for kernel in ("levenshtein", "subsequence"):
        assert StringSVR(kernel).fit(["a", "bc"], [2.0, 2.0]).predict(["abc"]) == pytest.approx([2.0])


@pytest.mark.parametrize(
    "X",
    [
        "ab",
        [1, 2],
        [b"a", b"b"],
        [["a", "b"], ["c", "d"]],
        [["a"], ["b", "c"]],
        sparse.eye(2),
        [],
        {"a", "b"},
    ],
)
def test_what_is_not_strings_is_refused(X):
    with pytest.raises(ValueError, match="a list, a Series or one column of strings"):
        StringSVC().fit(X, [0, 1])


def test_size_limits_are_stated():
    X, y = motif_strings(20)
    with pytest.raises(MemoryError, match="max_rows=10"):
        StringSVC(max_rows=10).fit(X, y)
    with pytest.warns(UserWarning, match="first 30 characters of 1 longer"):
        model = StringSVC("subsequence", max_chars=30).fit(["ga" * 10**6, *X[1:]], y)
    assert np.ptp(model.decision_function(["ga" * 15, "ga" * 15 + "ccgcgtc" * 9])) < 1e-12


def test_subsequences_are_only_as_long_as_the_strings_allow():
    def longest(X):
        return dict(oz.get_space("string_svm", X, np.arange(len(X)) % 2).walk())["length"].high

    assert longest(random_strings(200, "acgt", (20, 30))) == 6
    assert longest(random_strings(200, "acgt", (3, 4))) == 3
    assert longest(random_strings(600, "abcdefghijklmnopqrstuvwxyz", (200, 300))) == 3


def test_string_svm_end_to_end():
    X, y = motif_strings()
    search = tune("string_svm", pd.DataFrame({"dna": X}), y, scoring="neg_log_loss", cv=2)
    assert not any(search.cv_results_["failure"])
    assert {params["kernel"] for params in search.cv_results_["params"]} == {"levenshtein", "subsequence"}
    new, truth = motif_strings(60, seed=5)
    assert np.mean(search.predict_proba(new).argmax(axis=1) == truth) > 0.95
    with pytest.raises(ValueError, match="one column of strings"):
        tune("string_svm", *numeric_table())

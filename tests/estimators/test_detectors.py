"""The detectors, their scalers and families, and `WithoutOutliers`."""

import pickle
import tracemalloc
import warnings

import numpy as np
import optuna
import pandas as pd
import pytest
from scipy import integrate, optimize, sparse, stats
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.cluster import DBSCAN
from sklearn.covariance import EllipticEnvelope, ShrunkCovariance
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import pairwise_distances, roc_auc_score
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from sklearn.utils.estimator_checks import check_estimator
from tables import messy_table, tune

import optuna_zoo as oz
from optuna_zoo.estimators import (
    SVDD,
    AutoencoderDetector,
    DBSCANDetector,
    GaussianDetector,
    GaussianMixtureDetector,
    ParzenDetector,
    WithoutOutliers,
)
from optuna_zoo.estimators.common.normality import normality, own_threshold
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.estimators.detectors.ecod import ECODDetector
from optuna_zoo.estimators.detectors.knn_distance import KNNDistanceDetector
from optuna_zoo.estimators.detectors.scalers import SCALERS, make_scaler

OWN = [
    GaussianDetector(),
    GaussianDetector(support_fraction=0.8),
    GaussianMixtureDetector(),
    ParzenDetector(),
    AutoencoderDetector(epochs=2),
    SVDD(),
    SVDD(leave_one_out=True),
    DBSCANDetector(),
    KNNDistanceDetector(support_fraction=0.8),
    ECODDetector(),
    Consensus(),
]
WITH_RULES = [
    IsolationForest(n_estimators=30, random_state=0),
    OneClassSVM(nu=0.1),
    EllipticEnvelope(random_state=0),
]
FAMILIES = oz.list_families("anomaly")
CLAIMED = [EllipticEnvelope, GaussianMixture, KernelDensity, DBSCAN]


def cloud(rows=150, columns=3, seed=0):
    """Correlated columns, off the origin."""
    mixing = np.eye(columns) + np.random.default_rng(columns).normal(scale=0.3, size=(columns, columns))
    return np.random.default_rng(seed).normal(size=(rows, columns)) @ mixing + 2


def with_anomalies(rows=150, columns=3, seed=0):
    """Every 25th row is far out, each in a direction of its own."""
    X, y = cloud(rows, columns, seed), np.arange(rows) % 25 == 0
    directions = np.random.default_rng(seed + 1).normal(size=(y.sum(), columns))
    X[y] = 2 + 9 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return X, y


def seeded(detector, **params):
    return clone(detector).set_params(random_state=0, **params)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("detector", OWN, ids=repr)
def test_scikit_learn_checks(detector):
    results = check_estimator(detector)
    assert "check_outliers_train" in {result["check_name"] for result in results}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("detector", OWN, ids=repr)
def test_degenerate_tables_give_finite_scores(detector):
    X = cloud(30)
    for rows in (np.ones((9, 3)), X[:2], X[:, :1], X[:, [0, 0, 1]] * [1, 1, 0], cloud(12, 400)):
        scores = seeded(detector).fit(rows).score_samples(np.vstack([rows, rows[0] + 1e3]))
        assert np.isfinite(scores).all()
        assert len(rows) == 2 or scores[-1] <= np.median(scores)


@pytest.mark.parametrize("detector", OWN, ids=repr)
def test_units_and_origin_do_not_change_the_order(detector):
    X, new = cloud(), cloud(seed=1)
    plain = seeded(detector).fit(X).score_samples(new)
    for unit, origin in [(1e-9, 0), (1, 1e9)]:
        moved = seeded(detector).fit(X * unit + origin).score_samples(new * unit + origin)
        assert stats.spearmanr(plain, moved).statistic > 0.999


@pytest.mark.parametrize("detector", [ParzenDetector(), SVDD(), DBSCANDetector()], ids=repr)
def test_quadratic_detectors_sample_and_score_in_chunks(detector):
    X = cloud(30_000)
    tracemalloc.start()
    try:
        flagged = seeded(detector, max_samples=500).fit(X).predict(X) == -1
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 30_000 * 500 * 8 / 5
    assert flagged.mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(
    ("detector", "message"),
    [
        (GaussianDetector(covariance_type="tied"), "covariance_type must be one of"),
        (GaussianMixtureDetector(0), "n_components .* whole number, 1 or more"),
        (ParzenDetector(width=0), r"width .* \(0, inf\)"),
        (ParzenDetector(contamination="auto"), "contamination .* not 'auto'"),
        (SVDD(nu=1), r"nu .* \(0, 1\)"),
        (SVDD(kernel="sigmoid"), "kernel .* 'rbf'"),
        (DBSCANDetector(max_samples=0.5), "max_samples"),
        (AutoencoderDetector(noise=np.nan), "noise"),
    ],
)
def test_bad_parameters_are_named(detector, message):
    with pytest.raises(ValueError, match=message):
        detector.fit(cloud())


@pytest.mark.parametrize("shape", ["full", "diag", "spherical"])
def test_gaussian_is_the_shrunk_normal_density(shape):
    X, new = cloud(), cloud(seed=1)
    full = ShrunkCovariance(shrinkage=0.2).fit(X).covariance_
    covariance = {"full": full, "diag": np.diag(np.diag(full)), "spherical": np.trace(full) / 3}[shape]
    scores = GaussianDetector(covariance_type=shape, shrinkage=0.2).fit(X).score_samples(new)
    assert scores == pytest.approx(stats.multivariate_normal(X.mean(axis=0), covariance).logpdf(new))


def test_gaussian_is_exact_on_wide_rows_of_low_rank():
    X, new = cloud(40, 320), cloud(5, 320, seed=1)
    reference = stats.multivariate_normal(X.mean(axis=0), ShrunkCovariance(shrinkage=0.3).fit(X).covariance_)
    assert GaussianDetector(shrinkage=0.3).fit(X).score_samples(new) == pytest.approx(reference.logpdf(new))


def test_robust_gaussian_is_not_masked_by_a_tight_group():
    X, y = cloud(200), np.arange(200) < 40
    X[y] = 12 + X[y] / 20
    plain, robust = (GaussianDetector(support_fraction=s).fit(X).score_samples(X) for s in (1.0, 0.7))
    assert roc_auc_score(y, -plain) < 0.9
    assert roc_auc_score(y, -robust) == 1


def test_mixture_finds_the_density_of_two_groups():
    X = np.random.default_rng(0).normal(size=(2000, 1)) + np.tile([[-5], [5]], (1000, 1))
    new = np.array([[-6], [-5], [4], [5.5]])
    truth = (stats.norm.pdf(new, -5) + stats.norm.pdf(new, 5)).ravel() / 2
    mixture = GaussianMixtureDetector(2, regularization=1e-6, random_state=0).fit(X)
    assert np.exp(mixture.score_samples(new)) == pytest.approx(truth, rel=0.08)


@pytest.mark.parametrize("kernel", ["gaussian", "exponential", "cauchy"])
def test_parzen_is_a_density_that_leaves_a_training_row_out(kernel):
    X = cloud(25, 2)
    parzen = ParzenDetector(kernel=kernel).fit(X)

    def density(x, rows):
        h = parzen.bandwidth_
        if kernel == "cauchy":
            return stats.multivariate_t(x, h**2, df=1).pdf(rows).mean()
        if kernel == "gaussian":
            return stats.multivariate_normal(x, h**2).pdf(rows).mean()
        mass = integrate.quad(lambda r: 2 * np.pi * r * np.exp(-r / h), 0, np.inf)[0]
        return np.exp(-np.linalg.norm(rows - x, axis=1) / h).mean() / mass

    assert np.exp(parzen.score_samples(X + 0.1)) == pytest.approx([density(x, X) for x in X + 0.1])
    others = [density(x, np.delete(X, i, axis=0)) for i, x in enumerate(X)]
    assert np.exp(parzen.score_samples(X)) == pytest.approx(others)


@pytest.mark.parametrize(("metric", "columns"), [("euclidean", 2), ("euclidean", 9), ("manhattan", 9)])
def test_dbscan_detector_flags_exactly_the_noise_of_dbscan(metric, columns):
    X = cloud(120, columns)
    X = np.vstack([X, X[:10]])
    fifth = np.sort(pairwise_distances(X, metric=metric), axis=1)[:, 4]
    for eps in np.quantile(fifth, [0.2, 0.5, 0.8]) * 1.0001:
        reference = DBSCAN(eps, min_samples=5, metric=metric).fit(X)
        detector = DBSCANDetector(eps, min_samples=5, metric=metric)
        assert np.array_equal(detector.fit_predict(X) == -1, reference.labels_ == -1)
    assert detector.set_params(border=False).fit(X).score_samples(X) == pytest.approx(-fifth)


def test_dbscan_detector_asks_a_sample_for_the_same_density():
    X = cloud(3000, 2)
    noise = DBSCAN(0.3, min_samples=41).fit_predict(X) == -1
    flagged = DBSCANDetector(0.3, min_samples=41, max_samples=750, random_state=0).fit_predict(X) == -1
    assert (flagged == noise).mean() > 0.93


def test_linear_autoencoder_learns_the_principal_components():
    X = np.random.default_rng(0).normal(size=(300, 4)) * [3, 2, 0.5, 0.3]
    pca = PCA(2).fit(X)
    errors = np.square(X - pca.inverse_transform(pca.transform(X))).mean(axis=1)
    scores = AutoencoderDetector(activation="identity", random_state=0).fit(X).score_samples(X)
    assert np.corrcoef(-scores, errors)[0, 1] > 0.98


@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "laplacian"])
@pytest.mark.parametrize("nu", [0.01, 0.23])
def test_svdd_agrees_with_a_general_solver(kernel, nu):
    X, new = cloud(30), cloud(20, seed=1)
    options = {"gamma": 0.1, "degree": 3, "coef0": 0.5}
    everything = pairwise_kernels(np.vstack([X, new]), metric=kernel, filter_params=True, **options)
    K, bound = everything[:30, :30] / everything.max(), 1 / (nu * 30)
    a = optimize.minimize(
        lambda a: (a @ K @ a - a @ np.diag(K), 2 * K @ a - np.diag(K)),
        np.full(30, 1 / 30),
        jac=True,
        method="SLSQP",
        bounds=[(0, bound)] * 30,
        constraints=optimize.LinearConstraint(np.ones(30), 1, 1),
        options={"ftol": 1e-15, "maxiter": 1000},
    ).x
    squares = np.diag(everything) - 2 * everything[:, :30] @ a + a @ everything[:30, :30] @ a
    svdd = SVDD(kernel=kernel, nu=nu, **options).fit(X)
    assert -svdd.score_samples(np.vstack([X, new])) == pytest.approx(squares, rel=1e-3)
    assert svdd.radius_**2 == pytest.approx(squares[:30][(a > 1e-6) & (a < bound - 1e-6)].mean(), rel=1e-3)
    assert (svdd.predict(X) == -1).mean() <= nu <= len(svdd.dual_coef_) / 30


def test_svdd_is_the_one_class_svm_under_rbf():
    X, new = cloud(), cloud(seed=1)
    margins = OneClassSVM(gamma=0.2, nu=0.15, tol=1e-8).fit(X).decision_function(new)
    svdd = SVDD(gamma=0.2, nu=0.15).fit(X)
    assert svdd.decision_function(new) == pytest.approx(2 * margins / (0.15 * 150), abs=1e-5)


def test_svdd_can_leave_a_support_vector_out_of_the_centre():
    X = cloud(40)
    svdd = SVDD(kernel="linear", nu=0.2, leave_one_out=True).fit(X)
    vectors, weights = svdd.support_vectors_, svdd.dual_coef_
    centres = [np.average(np.delete(vectors, i, 0), 0, np.delete(weights, i)) for i in range(len(weights))]
    assert -svdd.score_samples(vectors) == pytest.approx(np.square(vectors - centres).sum(axis=1))


@pytest.mark.parametrize("name", SCALERS)
def test_scalers_keep_the_total_variance(name):
    X = np.column_stack([cloud() ** 3, np.arange(150) == 0, np.zeros(150), cloud()[:, 0] ** 3])
    for rows in (StandardScaler().fit_transform(X), cloud(10, 400), np.zeros((5, 2))):
        assert make_scaler(name).fit_transform(rows).var(axis=0).sum() == pytest.approx(
            rows.var(axis=0).sum()
        )


def test_each_scaler_evens_out_what_it_names():
    X = cloud(3000) ** 3
    minmax, robust, whitened = (make_scaler(n).fit_transform(X) for n in ("minmax", "robust", "whitened"))
    for spreads in (np.ptp(minmax, axis=0), stats.iqr(robust, axis=0)):
        assert spreads == pytest.approx(spreads[0])
    assert np.corrcoef(whitened.T) == pytest.approx(np.eye(3), abs=0.01)
    with pytest.raises(ValueError, match="'whitened', not 'white'"):
        make_scaler("white")


class LikePyOD(BaseEstimator):
    def fit(self, X, y=None):
        self.decision_scores_, self.threshold_ = self.decision_function(X), 6.0
        return self

    def decision_function(self, X):
        return np.linalg.norm(X - 2, axis=1)

    def predict(self, X):
        return (self.decision_function(X) > self.threshold_).astype(int)


EVERY_KIND = [
    *WITH_RULES,
    LocalOutlierFactor(novelty=True),
    LocalOutlierFactor(),
    DBSCAN(1.5),
    GaussianMixture(),
    KernelDensity(bandwidth=2),
    LikePyOD(),
    make_pipeline(StandardScaler(), DBSCAN(0.9)),
    ParzenDetector(),
]


@pytest.mark.parametrize("detector", [*EVERY_KIND, KernelDensity(kernel="tophat", bandwidth=3)], ids=repr)
def test_normality_is_finite_and_higher_for_normal_rows(detector):
    X, y = with_anomalies(seed=1)
    scores = normality(clone(detector).fit(cloud()), X)
    assert np.isfinite(scores).all()
    assert roc_auc_score(y, -scores) > 0.98


def test_normality_of_many_rows_is_the_local_outlier_factor():
    X, new = cloud(), cloud(11_000, seed=1)
    expected = LocalOutlierFactor(novelty=True).fit(X).score_samples(new)
    assert np.array_equal(normality(LocalOutlierFactor().fit(X), new), expected)


def test_own_threshold_is_the_detectors_rule():
    X, _ = with_anomalies()
    rules = [(d, -1) for d in [*WITH_RULES, DBSCAN(0.8), DBSCAN(1e-9), make_pipeline(PCA(), SVDD())]]
    for detector, anomaly in [*rules, (LikePyOD(), 1)]:
        model = clone(detector).fit(X)
        answers = model.predict(X) if hasattr(model, "predict") else model.labels_
        assert np.array_equal(normality(model, X) < own_threshold(model), answers == anomaly)
    assert own_threshold(GaussianMixture().fit(X)) is None


@pytest.mark.parametrize("method", ["largest", "mean"])
def test_knn_distance_is_the_distance_to_other_rows(method):
    X, new = cloud(), cloud(seed=1)
    detector = KNNDistanceDetector(4, method=method).fit(X)
    for rows, first in ((new, 0), (X, 1)):
        nearest = np.sort(pairwise_distances(rows, X), axis=1)[:, first : first + 4]
        expected = nearest[:, -1] if method == "largest" else nearest.mean(axis=1)
        assert -detector.score_samples(rows) == pytest.approx(expected)


def test_a_tight_group_of_anomalies_does_not_vouch_for_itself_but_a_small_category_stays_normal():
    X, group = cloud(600), np.arange(600) < 20
    X[group] = 12 + 0.1 * X[group]
    assert roc_auc_score(group, -KNNDistanceDetector().fit(X).score_samples(X)) < 0.5
    assert roc_auc_score(group, -KNNDistanceDetector(support_fraction=0.8).fit(X).score_samples(X)) > 0.9999
    X = np.column_stack([cloud(600), 6.0 * group])
    for robust in (KNNDistanceDetector(support_fraction=0.7), GaussianDetector(support_fraction=0.7)):
        scores = seeded(robust).fit(X).score_samples([[2, 2, 2, 6], [2, 2, 2, -6]])
        plain = seeded(robust, support_fraction=1.0).fit(X).score_samples([[2, 2, 2, 6]])
        assert scores[0] == pytest.approx(plain[0], rel=0.4)


def test_ecod_sums_the_log_tail_shares_and_sees_how_far_a_value_is():
    X, new = cloud(), cloud(seed=1)
    tails = np.minimum((new[:, None] >= X).sum(axis=1), (new[:, None] <= X).sum(axis=1))
    plain = ECODDetector(distance_weight=0).fit(X)
    assert plain.score_samples(new) == pytest.approx(np.log((tails + 1) / 151).sum(axis=1))
    far = [[20, 2, 2], [200, 2, 2]]
    assert np.diff(plain.score_samples(far)) == 0
    assert np.diff(ECODDetector().fit(X).score_samples(far)) < 0


@pytest.mark.parametrize("detector", OWN, ids=repr)
def test_sparse_rows(detector):
    X = np.maximum(cloud() - 2, 0)
    dense = seeded(detector).fit(X).score_samples(X)
    assert seeded(detector).fit(sparse.coo_array(X)).score_samples(sparse.csr_array(X)) == pytest.approx(
        dense
    )
    # Rows of 50,000 columns draw on 30 of them. The odd ones also fill columns that were never seen.
    rng = np.random.default_rng(0)
    wide = sparse.lil_array((220, 50_000))
    wide[:, :30] = rng.random((220, 30)) < 0.2
    wide[210:, 1000:1030] = 1
    scores = seeded(detector).fit(wide.tocsr()[:200]).score_samples(wide.tocsr()[200:])
    assert roc_auc_score(np.arange(20) >= 10, -scores) > 0.9


def test_consensus_ranks_each_row_on_its_own():
    X, y = with_anomalies(1500)
    consensus = Consensus(random_state=0).fit(X)
    scores = consensus.score_samples(X)
    assert roc_auc_score(y, -scores) > 0.99
    assert Consensus(random_state=0).fit(X).score_samples(X[:7]) == pytest.approx(scores[:7])


def corrupted_line():
    X, far = with_anomalies(200)
    return X, np.where(far, 0, X @ [3.0, -2.0, 1.0]), far


@pytest.mark.parametrize("detector", [d for d in EVERY_KIND if d is not EVERY_KIND[1]], ids=repr)
def test_cleaning_recovers_a_line_from_corrupted_rows(detector):
    X, y, far = corrupted_line()
    model = WithoutOutliers(detector, LinearRegression()).fit(X, y)
    assert model.dropped_[far].all()
    assert model.dropped_.mean() < 0.2
    assert model.coef_ == pytest.approx([3, -2, 1])
    assert model.predict(X) == pytest.approx(X @ [3, -2, 1])


def test_cleaning_passes_weights_and_hides_weightless_rows_from_the_detector():
    X, y, _ = corrupted_line()
    weights = np.arange(200) % 4
    model = WithoutOutliers(DBSCAN(1.0), Ridge(10)).fit(pd.DataFrame(X), pd.Series(y), weights)
    kept = np.flatnonzero(weights)[DBSCAN(1.0).fit_predict(X[weights > 0]) != -1]
    assert model.coef_ == pytest.approx(Ridge(10).fit(X[kept], y[kept], weights[kept]).coef_)


def test_cleaning_never_drops_a_whole_class_or_every_row():
    X, far = with_anomalies()
    y = np.where(far, "rare", np.where(X[:, 0] > 2, "high", "low"))
    model = WithoutOutliers(DBSCAN(0.8), LogisticRegression()).fit(X, y)
    assert np.array_equal(model.dropped_, (DBSCAN(0.8).fit_predict(X) == -1) & ~far)
    assert model.classes_.tolist() == ["high", "low", "rare"]
    with pytest.warns(UserWarning, match="flagged every row"):
        assert not WithoutOutliers(DBSCAN(1e-9), Ridge()).fit(X, X[:, 0]).dropped_.any()
    with pytest.raises(TypeError, match="The order is"):
        WithoutOutliers(Ridge(), DBSCAN()).fit(X, X[:, 0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("inner", [LogisticRegression(), Ridge()], ids=repr)
def test_cleaning_passes_scikit_learn_checks_as_its_estimator_does(inner):
    model = WithoutOutliers(GaussianDetector(contamination=0.02), inner)
    assert (is_classifier(model), is_regressor(model)) == (is_classifier(inner), is_regressor(inner))
    assert hasattr(model, "predict_proba") == is_classifier(inner)
    reason = "Repeating a row makes it look more normal to the detector; a weight does not."
    failing = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=failing)


def brief(model):
    return {"isolation_forest": {"n_estimators": 10}, "autoencoder": {"epochs": oz.Int(1, 3)}}.get(model)


def draws_of(model):
    """Draws a setting near a given point, and gives the scores of a setting."""
    X, y = with_anomalies(75, 4)
    X[:, 0] **= 3
    objective = oz.Objective(model, X, y, task="anomaly", space=brief(model), n_jobs=1)

    def draw(seed, point):
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        study.enqueue_trial(point)
        trial = study.ask()
        return trial, objective.suggest(trial)

    known = {}

    def scores(params):
        if (key := repr(params)) not in known:
            fitted = objective.problem.lead.wrap(objective.build(params), params).fit(X, y)
            known[key] = fitted.score_samples(X + 0.1)
        return known[key]

    return draw, scores


@pytest.mark.parametrize("model", FAMILIES + CLAIMED)
def test_settings_are_valid_and_every_parameter_changes_the_scores(model):
    draw, scores = draws_of(model)
    draws = [draw(seed, {}) for seed in range(25)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert all(np.isfinite(scores(params)).all() for _, params in draws[:8])
        for name in {name for trial, _ in draws for name in trial.params}:
            for trial, params in (each for each in draws if name in each[0].params):
                spread, before = trial.distributions[name], scores(params)
                ends = getattr(spread, "choices", None) or (spread.low, spread.high)
                others = (draw(0, {**trial.params, name: e})[1] for e in ends if e != trial.params[name])
                if any(not np.allclose(before, scores(other), atol=1e-9, rtol=0) for other in others):
                    break
            else:
                pytest.fail(f"{name} never changed the scores")
    assert [w for w in caught if issubclass(w.category, DeprecationWarning | FutureWarning)] == []


def messy_anomalies(seed):
    X, _ = messy_table(rows=160, seed=seed)
    y = np.arange(160) % 20 == 0
    for column, unit in [("size [m²]", 9000.0), ("wait", pd.Timedelta(hours=6))]:
        X.loc[y, column] += unit * pd.Series(np.random.default_rng(seed).choice([-2, -1, 1, 2], 160))[y]
    return X, y


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("model", FAMILIES)
def test_messy_table_end_to_end(model, labelled):
    X, y = messy_anomalies(0)
    space = {"n_estimators": 40} if model == "isolation_forest" else None
    search = tune(model, X, y if labelled else None, cv=2, n_trials=3, space=space)
    assert not any(search.cv_results_["failure"])

    new_X, new_y = messy_anomalies(1)
    new_X.loc[:4, "town"] = "Atlantis"
    scores = pickle.loads(pickle.dumps(search)).score_samples(new_X[new_X.columns[::-1]])
    assert roc_auc_score(new_y, -scores) > 0.7
    assert search.score_samples(new_X.iloc[[3]]) == pytest.approx(scores[3])
    assert set(search.predict(new_X)) <= ({False, True} if labelled else {-1, 1})


@pytest.mark.parametrize("detector", [DBSCAN(), DBSCANDetector(), SVDD()], ids=repr)
def test_tuning_a_cleaning_step_searches_how_much_it_drops(detector):
    X, y, far = corrupted_line()
    search = tune(WithoutOutliers(detector, Ridge()), X, y, cv=2, scoring="neg_median_absolute_error")
    assert {"detector__eps", "detector__contamination", "detector__nu"} & set(search.best_params_)
    assert "estimator__alpha" in search.best_params_
    assert search.predict(X[~far]) == pytest.approx(y[~far], abs=0.5)

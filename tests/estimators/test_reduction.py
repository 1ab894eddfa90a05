"""PCA, MDS and genetic selection, on data whose answer is planted."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist, pdist
from sklearn import manifold
from sklearn.base import is_classifier, is_regressor
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.model_selection import KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import check_estimator
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.estimators import MDS, GeneticFeatureSelector
from optuna_zoo.estimators.reduction.likelihood import share_a_unit
from optuna_zoo.families import family_named
from optuna_zoo.samplers import Operators

BRIEF = {"population_size": 2, "n_generations": 1, "cv": 2}


def planted(rank, rows=300, columns=20, noise=0.3, seed=0):
    """The columns differ in variance, and the noise is the same in all."""
    rng = np.random.default_rng(seed)
    loadings = rng.normal(size=(rank, columns)) * np.geomspace(0.3, 3, columns)
    return rng.normal(size=(rows, rank)) @ loadings + rng.normal(scale=noise, size=(rows, columns))


def four_of_thirty(task, rows=400, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 30))
    amount = X[:, [3, 11, 12, 28]] @ [2, -1.5, 1, 1] + rng.normal(size=rows)
    return X, amount if task == "regression" else amount > 0


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        MDS(),
        MDS(method="stress", max_iter=10),
        MDS(metric="precomputed"),
        GeneticFeatureSelector(LogisticRegression(), **BRIEF),
        GeneticFeatureSelector(Ridge(), **BRIEF),
    ],
    ids=["classical", "stress", "precomputed", "classifier", "regressor"],
)
def test_estimator_checks(model):
    reason = "Repeated rows fall into other folds than one weighted row does."
    failures = {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in ("dense", "sparse")}
    check_estimator(model, expected_failed_checks=failures)


@pytest.mark.parametrize("count", [1, 4, 19, None])
def test_the_likelihood_is_scikit_learns(count):
    X = planted(4)
    model = PCA(count).fit(X[:200])
    assert family_named("pca").held_out_score(model, X[200:]) == pytest.approx(model.score(X[200:]), abs=1e-5)


def test_the_likelihood_of_wide_and_sparse_rows_is_the_gaussians():
    X = planted(3, rows=30, columns=40)
    values, vectors = np.linalg.eigh(np.cov(X[:20].T))
    values[:-3] = values[:-3].mean()
    expected = (
        stats.multivariate_normal(X[:20].mean(axis=0), vectors * values @ vectors.T).logpdf(X[20:]).mean()
    )
    for kind in (np.asarray, sparse.csr_array):
        score = family_named("pca").held_out_score(PCA(3, random_state=0).fit(kind(X[:20])), kind(X[20:]))
        assert score == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("rank", "options"),
    [(1, {}), (5, {}), (12, {"columns": 40}), (4, {"noise": 0}), (3, {"rows": 50, "columns": 90})],
)
def test_pca_recovers_a_planted_rank(rank, options):
    X = planted(rank, **options)
    search = tune("pca", X, n_trials=8)
    assert search.best_params_ == {"n_components": rank}
    assert np.isfinite(search.cv_results_["split0_test_score"]).all()
    assert search.transform(X[:7]).shape == (7, rank)


def test_columns_are_standardised_unless_they_share_a_unit():
    wine = load_wine().data
    assert share_a_unit(planted(2)) and not share_a_unit(wine)
    search = tune(PCA(), wine, n_trials=3)
    peer = make_pipeline(StandardScaler(), PCA(**search.best_params_))
    assert search.transform(wine) == pytest.approx(peer.fit_transform(wine))


@pytest.mark.parametrize("family", ["pca", "mds"])
def test_reducers_take_a_messy_table(family):
    X, _ = messy_table(rows=120)
    search = tune(family, X, cv=2)
    assert not any(search.cv_results_["failure"])
    assert np.isfinite([search.best_score_, *search.transform(messy_table(seed=1)[0]).ravel()]).all()


def test_classical_mds_of_euclidean_distances_is_pca_on_new_rows_too():
    X = planted(4)
    ours, peer = MDS(3).fit(X[:200] + 1e7), PCA(3).fit(X[:200])
    assert np.abs(ours.transform(X[200:] + 1e7)) == pytest.approx(np.abs(peer.transform(X[200:])), abs=1e-6)


@pytest.mark.skipif(not hasattr(manifold, "ClassicalMDS"), reason="needs scikit-learn 1.8 to compare with")
def test_mds_of_other_distances_agrees_with_scikit_learn():
    X = planted(4, rows=60)
    distances = cdist(X, X, "cityblock")
    peer = manifold.ClassicalMDS(3, metric="manhattan").fit_transform(X)
    assert pdist(MDS(3, metric="manhattan").fit_transform(X)) == pytest.approx(pdist(peer))
    peer = manifold.MDS(3, metric="precomputed", init="classical_mds").fit_transform(distances)
    ours = MDS(3, method="stress", metric="precomputed").fit(distances)
    assert pdist(ours.embedding_) == pytest.approx(pdist(peer))
    errors = [np.linalg.norm(cdist(rows, rows) - distances) for rows in (ours.transform(distances), peer)]
    assert errors[0] <= errors[1]


def test_stress_places_new_rows_better_than_the_classical_map():
    X, errors = planted(5), {}
    for method in ("classical", "stress"):
        model = MDS(2, method=method, n_landmarks=100, random_state=0).fit(X[:200])
        errors[method] = np.linalg.norm(pdist(model.transform(X[200:])) - pdist(X[200:]))
        true = cdist(X[200:], X[model.landmark_rows_])
        error = cdist(model.transform(X[200:]), model.embedding_) - true
        assert model.score(X[200:]) == pytest.approx(-np.linalg.norm(error) / np.linalg.norm(true))
    assert errors["stress"] < 0.9 * errors["classical"]


@pytest.mark.parametrize("method", ["classical", "stress"])
def test_dimensions_that_the_distances_do_not_fill_are_zero(method):
    X = planted(2, rows=40, noise=0)
    places = MDS(5, method=method).fit(X[:30]).transform(X[30:])
    assert not places[:, 2:].any()
    assert pdist(places) == pytest.approx(pdist(X[30:]), abs=1e-6)
    assert not MDS(method=method).fit_transform(np.ones((5, 3))).any()


@pytest.mark.parametrize(("rank", "noise"), [(1, 0.1), (3, 0.0), (3, 0.3), (6, 0.3)])
def test_mds_finds_the_fewest_dimensions_that_keep_the_distances(rank, noise):
    search = tune("mds", planted(rank, rows=150, columns=40, noise=noise), n_trials=10, cv=3)
    assert search.best_params_["n_components"] == rank


def test_mds_is_not_tuned_on_a_matrix_of_distances():
    X = planted(2, rows=40)
    with pytest.raises(ValueError, match="Pass the table"):
        tune(MDS(metric="precomputed"), cdist(X, X))


@pytest.mark.parametrize("step", [PCA(), MDS()], ids=["pca", "mds"])
def test_a_reducer_is_searched_as_a_step(step):
    X = planted(6, rows=120)
    y = PCA(6).fit_transform(X)[:, 4]
    search = tune(make_pipeline(step, Ridge()), X, y, n_trials=5, cv=2)
    assert not any(search.cv_results_["failure"])
    assert search.score(X, y) > 0.9


def test_pca_after_a_step_of_varying_width_searches_a_share_of_the_variance():
    pipeline = make_pipeline(MDS(), PCA(), Ridge())
    share = oz.get_space(pipeline, *numeric_table("regression"))["pca__n_components"]
    assert 0 < share.low < share.high < 1


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_selector_keeps_the_informative_columns_and_few_others(task):
    X, y = four_of_thirty(task)
    model = LinearRegression() if task == "regression" else LogisticRegression()
    selector = GeneticFeatureSelector(model, random_state=0).fit(X, y)
    kept = selector.get_support(indices=True)
    assert {3, 11, 12, 28} <= set(kept) and len(kept) <= 8
    assert selector.predict(X) == pytest.approx(model.fit(X[:, kept], y).predict(X[:, kept]))
    assert (is_classifier(selector), is_regressor(selector)) == (is_classifier(model), is_regressor(model))


def test_the_selector_finds_the_best_of_all_masks():
    X, y = numeric_table("regression", rows=40)
    options = {"scoring": "neg_mean_absolute_error", "cv": KFold(2)}
    masks = [np.array([bits >> i & 1 for i in range(5)], bool) for bits in range(1, 32)]
    best = max(cross_val_score(Ridge(), X[:, mask], y, **options).mean() for mask in masks)
    selector = GeneticFeatureSelector(Ridge(), parsimony=0, random_state=0, **options).fit(X, y)
    assert selector.score_ == pytest.approx(best)


def test_fewer_columns_win_a_tie():
    y = np.arange(60) % 2
    X = pd.DataFrame(dict.fromkeys("abcdef", y))
    selector = GeneticFeatureSelector(DecisionTreeClassifier(), parsimony=0, random_state=0)
    assert selector.set_output(transform="pandas").fit_transform(X, y).shape == (60, 1)


def test_the_selector_breeds_with_the_given_operators_within_max_features():
    class Counting(Operators):
        flips = 0

        def mutate(self, axis, values, rng, scale=0.15):
            self.flips += len(values)
            return super().mutate(axis, values, rng)

    options = {"population_size": 5, "n_generations": 4, "mutation_rate": 0.25, "max_features": 2}
    selector = GeneticFeatureSelector(Ridge(), operators=Counting(), random_state=0, **options)
    assert selector.fit(*four_of_thirty("regression")).support_.sum() <= 2
    assert selector.operators.flips == pytest.approx(0.25 * 30 * (4 * 5) * 4, rel=0.15)


def test_groups_keep_the_selector_from_a_column_that_names_them():
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 10
    y = rng.integers(0, 2, 30)[groups]
    X = np.column_stack([rng.random(30)[groups], y ^ (rng.random(300) < 0.15)])
    selector = GeneticFeatureSelector(DecisionTreeClassifier(), max_features=1, random_state=0)
    assert selector.fit(X, y).support_.tolist() == [True, False]
    assert selector.fit(X, y, groups=groups).support_.tolist() == [False, True]


def test_selection_inside_the_fold_finds_nothing_in_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(60, 60)), rng.normal(size=60)
    selector = GeneticFeatureSelector(Ridge(), population_size=10, n_generations=8, random_state=0)
    assert selector.fit(X, y).score(X, y) > 0.1
    assert cross_val_score(make_pipeline(selector, Ridge()), X, y, cv=3).mean() < 0

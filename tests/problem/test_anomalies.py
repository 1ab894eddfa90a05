"""The conventions that hold for any detector."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.cluster import DBSCAN
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.metrics import average_precision_score, f1_score, make_scorer, roc_auc_score
from sklearn.model_selection import GroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KernelDensity, LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from tables import messy_table, tune

import optuna_zoo as oz
from optuna_zoo.model.threshold.labelled import best_cut, f1


def planted(rows=400, anomalies=20, seed=0):
    """Any detector can be perfect here."""
    rng = np.random.default_rng(seed)
    X, truth = rng.normal(size=(rows, 4)), np.arange(rows) < anomalies
    directions = rng.normal(size=(anomalies, 4))
    X[truth] = 12 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    order = rng.permutation(rows)
    return X[order], truth[order]


@pytest.mark.parametrize(
    ("normal", "anomaly", "named"),
    [
        (0, 1, False),
        (False, True, False),
        (1, -1, False),
        ("ok", "fraud", True),
        ("fine", "odd", True),
        (1, 0, True),
    ],
)
@pytest.mark.parametrize("scoring", [None, "average_precision", "f1"])
def test_labels_mean_what_users_expect(normal, anomaly, named, scoring):
    (X, truth), (new_X, new_truth) = planted(), planted(seed=1)
    y, new_y = np.where(truth, anomaly, normal), np.where(new_truth, anomaly, normal)
    search = tune("gaussian", X, y, scoring=scoring, anomaly_label=anomaly if named else None, n_trials=2)
    assert search.best_score_ > 0.98
    assert type(search.predict(new_X).tolist()[0]) is type(normal)
    assert (search.predict(new_X) == new_y).mean() > 0.99
    assert roc_auc_score(new_y, search.decision_function(new_X)) == 1
    assert roc_auc_score(new_truth, -search.score_samples(new_X)) == 1
    assert search.score(new_X, new_y) > 0.93
    assert not hasattr(search, "predict_proba")


@pytest.mark.parametrize("model", ["lof", IsolationForest(n_estimators=30), LocalOutlierFactor])
def test_without_labels_it_follows_scikit_learn(model):
    X, truth = planted()
    search = pickle.loads(pickle.dumps(tune(model, X, contamination=0.05, n_trials=3)))
    assert (search.predict(X) == np.where(truth, -1, 1)).mean() > 0.99
    assert ((search.decision_function(X) < 0) == (search.predict(X) == -1)).all()
    assert search.score(X, truth) > 0.99
    assert "proxy" in str(search)
    type(search.best_model_)(**search.best_params_)


def test_a_detectors_own_contamination_sets_the_threshold():
    X, _ = planted()
    search = tune(IsolationForest(n_estimators=30, contamination=0.2), X, n_trials=2, preprocess=False)
    assert search.predict(X).tolist() == search.best_model_.predict(X).tolist()


def test_no_detector_or_scaler_learns_from_a_known_anomaly():
    X, truth = planted()
    search = tune("lof", X, truth, n_trials=2)
    assert search.best_model_.n_samples_fit_ == (~truth).sum()
    assert search.best_estimator_.features_.scale_ == pytest.approx(X[~truth].std(axis=0))


@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision"])
def test_the_score_is_that_of_a_plain_loop(scoring):
    X, truth = planted()
    X[truth] /= 5
    search = tune(
        LocalOutlierFactor(), X, np.where(truth, -1, 1), scoring=scoring, preprocess=False, n_trials=5
    )
    metric, scores = roc_auc_score if scoring == "roc_auc" else average_precision_score, []
    for train, valid in search.splits_:
        plain = LocalOutlierFactor(**search.best_params_ | {"novelty": True}).fit(X[train[~truth[train]]])
        scores.append(metric(truth[valid], -plain.score_samples(X[valid])))
    assert 0.1 < search.best_score_ < 0.99
    assert search.best_score_ == pytest.approx(np.mean(scores))


def five_labels(truth, known_normals):
    y = pd.Series([pd.NA] * len(truth), dtype="Int64")
    y[np.flatnonzero(truth)[:5]], y[np.flatnonzero(~truth)[:known_normals]] = 1, 0
    return y


@pytest.mark.parametrize("known_normals", [0, 6, 60])
def test_unknown_rows_count_as_normal_at_half_weight(known_normals):
    X, truth = planted(600, 12)
    y = five_labels(truth, known_normals)
    assert f1_score(truth, tune("lof", X, y, n_trials=3).predict(X)) > 0.9

    X[truth] /= 4
    search = tune(LocalOutlierFactor(), X, y, n_trials=1, preprocess=False)
    known, weights, scores = (y == 1).fillna(False).to_numpy(bool), np.where(y.isna(), 0.5, 1), []
    for train, valid in search.splits_:
        assert known[valid].sum() == 5
        plain = LocalOutlierFactor(novelty=True).fit(X[train]).score_samples(X[valid])
        scores.append(roc_auc_score(known[valid], -plain, sample_weight=weights[valid]))
    assert len(np.unique(np.concatenate([valid for _, valid in search.splits_]))) == 600
    assert search.best_score_ == pytest.approx(np.mean(scores))


def test_a_scorer_that_takes_no_weights_still_works_with_unknown_rows():
    X, truth = planted()
    scorer = make_scorer(lambda y, s: roc_auc_score(y, s), response_method="decision_function")
    assert tune("gaussian", X, five_labels(truth, 6), scoring=scorer, n_trials=1).best_score_ > 0.9


def test_learners_are_validated_on_anomalies_that_they_never_saw():
    """Labels on random rows can be learned by heart, and predict nothing."""
    X = np.random.default_rng(0).normal(size=(300, 6))
    y = np.where(np.arange(300) < 15, 1, np.nan)
    search = tune("auto", X, y, task="anomaly", n_trials=2)
    assert set(search.leaderboard_.family) == {"positive_unlabelled", "supervised"}
    assert "fewer than 20 known" in " ".join(str(search).split())
    assert search.best_score_ < 0.7 < 0.85 < roc_auc_score(y == 1, search.decision_function(X))
    assert sorted(row for _, valid in search.splits_ for row in valid if row < 15) == list(range(15))


def test_one_known_anomaly_is_enough_for_auto():
    X, truth = planted()
    y = np.where(np.arange(400) == truth.argmax(), 1, np.nan)
    assert f1_score(truth, tune("auto", X, y, task="anomaly", n_trials=1).predict(X)) > 0.9


@pytest.mark.parametrize(
    "model", ["isolation_forest", "gaussian", "one_class_svm", DBSCAN(), "auto"], ids=str
)
def test_by_default_only_rows_that_stand_out_are_flagged(model):
    X, truth = planted()
    search = tune(model, X, task="anomaly", n_trials=3)
    flagged = search.predict(X) == -1
    assert flagged[truth].all()
    assert (search.predict(np.random.default_rng(5).normal(size=(2000, 4))) == -1).mean() < 0.02
    assert f"flags {flagged.sum()} of the 400 training rows" in " ".join(str(search).split())


def test_a_blend_is_explained_and_plotted():
    X, truth = planted()
    X[truth] /= 4
    X = pd.DataFrame(X, columns=["a", "<b>", "c", "d"])
    members = [tune(name, X, n_trials=1).best_estimator_ for name in ("parzen", "isolation_forest")]
    blend = oz.estimators.DetectorBlend(members, [0.5, 0.5]).fit(X)
    alerts = X[~truth][:4] + 9 * np.eye(4)
    assert blend.explain(alerts).idxmax(axis=1).tolist() == list(X.columns)

    search = tune("gaussian", X, n_trials=1)
    assert search.explain(alerts.iloc[1].to_dict()).idxmax(axis=1).tolist() == ["<b>"]
    (heat,) = oz.plot.explanation(search, pd.concat([alerts[1:2], X[~truth][4:]]), rows=1, columns=2).data
    assert heat.x[0] == "&lt;b&gt;" and heat.y == (str(alerts.index[1]),)
    assert heat.z.shape == (1, 2) and heat.z[0, 0] > 0.9
    assert float(heat.text[0, 0]) == pytest.approx(alerts.iloc[1, 1], rel=1e-5)


@pytest.mark.parametrize("model", [*oz.list_families("anomaly"), DBSCAN, KernelDensity], ids=str)
def test_sparse_rows(model):
    X, truth = planted(150, 6)
    X = sparse.csr_array(np.where(np.abs(X) > 0.7, X, 0))
    space = {"isolation_forest": {"n_estimators": 30}, "autoencoder": {"epochs": 3}}.get(model)
    search = tune(model, X, truth, task="anomaly", n_trials=2, cv=2, space=space)
    assert not any(search.cv_results_["failure"])
    assert search.score(X, truth) > 0.9
    assert search.score_samples(X.toarray()) == pytest.approx(search.score_samples(X))


def test_prepare_includes_the_scaler():
    X, _ = planted()
    search = tune("gaussian", X, space={"scaler": "whitened"}, n_trials=1)
    prepared = search.best_estimator_.prepare(X).to_numpy()
    assert search.best_model_.score_samples(prepared) == pytest.approx(search.score_samples(X))


def test_only_normal_labels_give_a_proxy_score_and_the_users_labels():
    X, truth = planted()
    search = tune("gaussian", X[~truth], np.zeros((~truth).sum(), dtype=int), contamination=0.01, n_trials=2)
    assert search.predict(X)[truth].tolist() == [1] * 20
    assert "proxy" in str(search)


def test_an_unseen_category_is_an_anomaly_and_a_messy_row_is_not():
    X, _ = messy_table(rows=400)
    search = tune("gaussian", X, contamination=0.05, n_trials=1)
    new, _ = messy_table(rows=200, seed=1)
    assert (search.predict(new) == -1).mean() < 0.15
    assert (search.predict(new.assign(town="Atlantis")) == -1).mean() > 0.9


@pytest.mark.parametrize("labelled", [True, False])
def test_several_detectors_and_their_blend(labelled):
    X, truth = planted()
    X[truth] /= 3
    models = ["gaussian", "lof", "parzen"] if labelled else ["consensus", "knn_distance", "gaussian"]
    search = tune(
        models, X, truth if labelled else None, task="anomaly", n_trials=9, ensemble=True, test_size=0.2
    )
    assert len(search.leaderboard_) == 3
    assert roc_auc_score(truth, -search.score_samples(X)) > 0.95
    assert 0.01 * labelled < (search.predict(X) == (True if labelled else -1)).mean() < 0.2
    assert search.test_score_ > 0.7
    again = clone(search.best_estimator_).fit(
        X[search.final_rows_], truth[search.final_rows_] if labelled else None
    )
    assert again.score_samples(X) == pytest.approx(search.score_samples(X))


def test_with_no_labels_auto_returns_the_reference_at_once_unless_it_has_a_score_to_go_by():
    X, truth = planted()
    search = oz.tune("auto", X, task="anomaly", timeout=60, random_state=0, verbose=0)
    assert (search.best_family_, len(search.study_.trials)) == ("consensus", 1)
    assert roc_auc_score(truth, -search.score_samples(X)) > 0.95
    assert "Raise n_trials" not in str(search)

    def spread(estimator, X, y=None):
        return estimator.score_samples(X).std()

    assert len(tune("auto", X, task="anomaly", scoring=spread, n_trials=3).leaderboard_) == 3


def test_a_pipeline_groups_and_nesting():
    X, truth = planted()
    model, groups = make_pipeline(StandardScaler(), LocalOutlierFactor()), np.arange(400) // 10
    search = tune(model, X, truth, groups=groups, cv=GroupKFold(3), n_trials=2)
    assert "localoutlierfactor__n_neighbors" in search.best_params_
    assert search.score(X, truth) == 1
    inner = oz.ZooSearchCV("gaussian", n_trials=1, verbose=0)
    assert cross_val_score(inner, X, truth, scoring="roc_auc", cv=StratifiedKFold(2)).tolist() == [1, 1]


def test_the_cut_is_the_best_of_all_cuts():
    rng = np.random.default_rng(0)
    truth = np.arange(300) < 40
    scores, weights = rng.normal(size=300) - 2 * truth, np.ones(300)
    best = max(f1_score(truth, scores <= edge) for edge in scores)
    assert f1_score(truth, scores < best_cut(scores, truth, weights, f1)) == pytest.approx(best)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (["ok", "fraud"], {}, "anomaly_label"),
        ([0, 1, 2], {}, "anomaly_label"),
        ([-1, 0, 1], {}, "anomaly_label"),
        (["ok", "fraud"], {"anomaly_label": "Fraud"}, "one label for anomalies"),
        (["ok"], {"anomaly_label": "fraud"}, "never holds"),
        ([1], {}, "no normal row"),
        (None, {"scoring": "roc_auc"}, "needs known anomalies"),
        ([0, 0, 0, 1], {"scoring": "neg_log_loss"}, "no probabilities"),
        (None, {"contamination": 5}, "contamination"),
    ],
)
def test_unclear_input_is_refused(y, options, message):
    with pytest.raises(ValueError, match=message):
        tune("lof", planted()[0], y and np.resize(y, 400), **options)


def test_detector_options_are_refused_elsewhere():
    with pytest.raises(ValueError, match="only for anomaly"):
        tune("logistic", *planted(), contamination=0.1)
    with pytest.raises(ValueError, match="task='anomaly'"):
        tune("auto", planted()[0])


def test_a_scorer_may_name_the_anomaly_as_positive():
    X, truth = planted()
    y = np.where(truth, -1, 1)
    scorer = make_scorer(average_precision_score, response_method="decision_function", pos_label=-1)
    assert scorer(tune("gaussian", X, y, n_trials=1), X, y) == 1


def test_unknown_rows_keep_to_the_users_own_splits():
    X, truth = planted()
    y = np.where(np.arange(400) % 3 == 0, np.nan, truth)
    (train, valid), *_ = oz.Objective("lof", X, y, cv=[(np.arange(150), np.arange(250, 400))]).splits
    assert set(train) <= set(range(150)) and np.isnan(y[train]).sum() == 50
    assert valid.tolist() == list(range(250, 400))
    only_anomalies = np.where(truth, 1, np.nan)
    assert tune("gaussian", X, only_anomalies, n_trials=1).score(X, only_anomalies) == 1


def test_the_reference_sees_what_a_pipelines_detector_sees():
    X, _ = planted()
    wide = np.hstack([X, np.random.default_rng(1).normal(size=(400, 30))])
    model = make_pipeline(make_column_transformer(("passthrough", [0, 1, 2, 3])), IsolationForest())
    ours, plain = (
        each.problem.task for each in (oz.Objective(model, wide, cv=2), oz.Objective("lof", X, cv=2))
    )
    assert ours.validation(ours.plan.splits[0])[0] == pytest.approx(plain.validation(plain.plan.splits[0])[0])


def test_the_users_own_nu_is_a_threshold_but_a_searched_one_is_not():
    X, truth = planted()
    assert (tune(OneClassSVM(nu=0.3), X, n_trials=1).predict(X) == -1).mean() == pytest.approx(0.3, abs=0.02)
    searched = tune("one_class_svm", X, space={"nu": oz.Float(0.3, 0.6)}, n_trials=2)
    assert (searched.predict(X[~truth]) == -1).mean() < 0.02


def test_an_amount_that_is_often_zero_does_not_drown_the_other_columns():
    rng = np.random.default_rng(0)
    heat = rng.normal(16, 7, 1500)
    X = pd.DataFrame(
        {
            "rain": np.where(rng.random(1500) < 0.55, 0, rng.gamma(0.7, 10, 1500)),
            "high": heat,
            "low": 0.6 * heat + rng.normal(0, 2.5, 1500),
            "wind": rng.gamma(5, 0.65, 1500),
        }
    )
    X.loc[0, "high"], X.loc[1, "wind"], X.loc[2, "rain"] = 71, 34, 5000
    search = tune("consensus", X, n_trials=1)
    assert set(np.argsort(search.score_samples(X))[:3]) == {0, 1, 2}
    assert (search.predict(X)[:3] == -1).all()


@pytest.mark.parametrize("seed", [2, 3, 4])
def test_outliers_in_one_column_are_flagged_beside_anothers_long_tail(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(600, 2)), rng.gamma(2, 900, 600)])
    X[:8, 0] = rng.uniform(7, 9, 8)
    flagged = tune("consensus", X, n_trials=1).predict(X) == -1
    assert flagged[:8].all()
    assert flagged[8:].mean() < 0.02

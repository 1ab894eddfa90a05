"""Ranking with the three libraries."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostRanker
from lightgbm import LGBMRanker, LGBMRegressor
from sklearn.base import clone
from sklearn.metrics import make_scorer, ndcg_score
from sklearn.model_selection import GroupKFold, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tables import tune
from xgboost import XGBRanker, XGBRegressor

import optuna_zoo as oz

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 3)), columns=["a", "b", "c"])
QUERIES = RNG.integers(0, 40, 400)  # In no order.
Y = np.digitize(X.a - X.b + RNG.normal(size=400), [0.5, 2.0])
WEIGHTS = RNG.uniform(0.5, 2, 40)[QUERIES]
BRIEF = {"catboost": {"iterations": 15}}


def ndcg(scores, rows=slice(None), k=10, y=Y):
    table = pd.DataFrame({"y": y[rows], "score": scores}).groupby(QUERIES[rows])
    return np.mean([ndcg_score([q.y], [q.score], k=k) for _, q in table if len(q) > 1 and q.y.any()])


def rank(model, X=X, y=Y, **options):
    return tune(model, X, y, **{"groups": QUERIES, "cv": 2, "n_trials": 2, "error_score": "raise"} | options)


def are_whole(*parts):
    return all(np.isin(QUERIES, QUERIES[rows]).sum() == len(np.unique(rows)) for rows in parts)


@pytest.mark.parametrize("family", ["lightgbm", "xgboost", "catboost"])
def test_a_family_searches_its_losses_and_scores_whole_queries(family):
    options = {"task": "ranking", "test_size": 0.25, "space": BRIEF.get(family)}
    search = rank(family, X.assign(kind=np.where(X.c > 0, "p", "q")), n_trials=4, **options)
    assert len({p.get("objective") or p["loss_function"] for p in search.cv_results_["params"]}) == 3
    assert are_whole(search.test_rows_, *(side for split in search.splits_ for side in split))
    folds = [ndcg(search.oof_predictions_[valid], valid) for _, valid in search.splits_]
    assert search.best_score_ == pytest.approx(np.mean(folds)) and search.best_score_ > 0.85
    rows = search.test_rows_
    new = X.assign(kind="p").iloc[rows]
    assert search.score(new, Y[rows], groups=QUERIES[rows]) == pytest.approx(ndcg(search.predict(new), rows))
    assert "tuned for ranking" in str(search) and "ndcg@10" in str(search)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        (
            LGBMRanker(n_estimators=8, verbosity=-1),
            lambda q, w: {"group": np.bincount(q), "sample_weight": w},
        ),
        (XGBRanker(n_estimators=8), lambda q, w: {"qid": q, "sample_weight": w[np.diff(q, prepend=-1) > 0]}),
        (
            CatBoostRanker(iterations=8, verbose=0, allow_writing_files=False),
            lambda q, w: {"group_id": q, "group_weight": w},
        ),
    ],
)
def test_a_ranker_implies_the_task_and_learns_what_it_would_from_sorted_rows(model, arguments):
    search = rank(model, n_trials=1, sample_weight=WEIGHTS)
    queries = pd.factorize(QUERIES)[0]
    rows = np.argsort(queries, kind="stable")
    bare = type(model)(**search.best_model_.get_params())
    bare.fit(X.iloc[rows], Y[rows], **arguments(queries[rows], WEIGHTS[rows]))
    np.testing.assert_allclose(search.predict(X), bare.predict(X), atol=1e-5)
    again = clone(search.best_estimator_).fit(X, Y, WEIGHTS, groups=QUERIES)
    np.testing.assert_allclose(again.predict(X), search.predict(X), atol=1e-5)


@pytest.mark.filterwarnings("ignore:.*eval_set")
@pytest.mark.parametrize("model", [LGBMRanker(), XGBRanker(), CatBoostRanker(learning_rate=0.5, depth=2)])
def test_early_stopping_watches_the_studys_score(model):
    objective = oz.Objective(model, X, Y, groups=QUERIES, cv=2, scoring="ndcg@3", random_state=0)
    candidate, losses = objective.problem.lead, []
    fold = objective.evaluator.cache.folds(candidate, {}, oz.evaluation.Fidelity()).get(0)
    booster = candidate.builder.build({candidate.trainer.rounds: 25}, threads=1)
    candidate.trainer._boost(booster, fold.train, lambda loss: losses.append(loss), fold.validation)
    rows = objective.splits[0][1]
    score = ndcg(booster.predict(fold.validation.X), rows, k=3)
    assert losses[-1] % 1 == pytest.approx(1 - score, abs=0.015) and losses[-1] < losses[0]


@pytest.mark.parametrize("model", [LGBMRanker(n_estimators=10), XGBRanker(n_estimators=10)])
def test_relevance_need_not_be_a_small_grade(model):
    search = rank(model, y=Y * 20.5)
    assert ndcg(search.predict(X)) > 0.85


def test_a_blend_puts_its_members_on_one_scale_and_ships_without_optuna(tmp_path):
    small = LGBMRanker(objective="regression", n_estimators=5, learning_rate=1e-4, num_leaves=3)
    models = [small, XGBRanker(n_estimators=1, max_depth=1, learning_rate=1.0)]
    search = rank(models, ensemble=True)
    blend = search.best_estimator_
    spreads = np.array([member.predict(X).std() for member in blend.estimators_])
    assert spreads.max() > 1000 * spreads.min()
    assert (spreads * blend.weights).max() < 50 * (spreads * blend.weights).min()
    assert ndcg(clone(blend).fit(X, Y, groups=QUERIES).predict(X)) > 0.85
    assert ndcg(search.retrain(X, Y, groups=QUERIES).predict(X)) > 0.85
    (tmp_path / "model").write_bytes(pickle.dumps((blend, X, blend.predict(X))))
    code = "import pickle, sys; sys.modules['optuna'] = None; m, X, p = pickle.load(open(sys.argv[1], 'rb'))"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert (m.predict(X) == p).all()", tmp_path / "model"], check=True
    )


def test_auto_follows_the_scores_name_and_leaves_out_the_querys_column():
    table = X.assign(qid=QUERIES)
    search = rank("auto", table, scoring="map@5", space=BRIEF, n_trials=5)
    assert len(search.leaderboard_) == 3 and "map@5" in str(search)
    names = {"X": table, "y": Y, "groups": QUERIES}
    exec(search.to_code(), names)
    np.testing.assert_allclose(names["model"].predict(table), search.predict(X), atol=1e-6)


def test_a_pipeline_and_a_loss_in_the_space_imply_the_task():
    pipeline = rank(make_pipeline(StandardScaler(), LGBMRanker()), cv=GroupKFold(2))
    assert "lgbmranker__n_estimators" in pipeline.best_params_ and ndcg(pipeline.predict(X)) > 0.85
    assert "ndcg@10" in str(rank(XGBRegressor(n_estimators=5), space={"objective": "rank:pairwise"}))


def top_relevance(y, scores, groups):
    return y[pd.Series(scores).groupby(groups).idxmax()].mean()


@pytest.mark.parametrize(
    "scorer",
    [make_scorer(top_relevance), lambda model, X, y, groups: top_relevance(y, model.predict(X), groups)],
)
def test_a_scorer_that_takes_groups_gets_them(scorer):
    search = rank(LGBMRanker(n_estimators=5), scoring=scorer, test_size=0.25)
    rows = search.test_rows_
    assert search.test_score_ == top_relevance(Y[rows], search.predict(X.iloc[rows]), QUERIES[rows])


def test_samples_and_forward_splits_keep_queries_whole():
    task = oz.Objective(LGBMRanker(), X, Y, groups=QUERIES, time=QUERIES + X.c, test_size=0.2).problem.task
    sample = task.planner.at_most(task.plan.rows, 100)
    assert 80 < len(sample) <= 100
    assert are_whole(sample, task.plan.test_rows, *(side for split in task.plan.splits for side in split))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LGBMRanker(), {"groups": None}, "Pass groups"),
        (LGBMRanker(), {"y": Y - 1}, "relevance as a number"),
        (LGBMRanker(), {"y": Y * 0}, "nothing to rank"),
        (LGBMRanker(), {"groups": np.arange(400)}, "nothing to rank"),
        (LGBMRanker(), {"cv": KFold(3)}, "cuts a query"),
        (LGBMRanker(), {"scoring": "ndcg@0"}, "ndcg@K"),
        (LGBMRanker(), {"scoring": "r2"}, "not for ranking"),
        (XGBRanker(), {"fit_params": {"qid": QUERIES}}, "queries from groups"),
        (XGBRanker(), {"task": "regression"}, "is for ranking"),
        (XGBRegressor(), {"task": "regression", "space": {"objective": "rank:pairwise"}}, "is for ranking"),
        (LGBMRegressor(), {"task": "ranking"}, "is for regression"),
    ],
)
def test_bad_input_names_its_cause(model, options, message):
    with pytest.raises(ValueError, match=message):
        rank(model, **options)

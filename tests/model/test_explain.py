"""`explain` for supervised models, against formulas and SHAP."""

import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from tables import messy_table, numeric_table, tune

from optuna_zoo import Preparation
from optuna_zoo.estimators import (
    AsGiven,
    Blend,
    Choices,
    FoldAverage,
    LabelCoder,
    PreparedModel,
    TablePreparer,
    TargetScaler,
)


class Formula(RegressorMixin, BaseEstimator):
    def __init__(self, function):
        self.function = function

    def fit(self, X, y):
        return self

    def predict(self, X):
        return self.function(np.asarray(X, dtype=float))


def prepared(model, task="regression", as_given=False, **choices):
    features = AsGiven() if as_given else TablePreparer(Preparation(), task, choices=Choices(**choices))
    return PreparedModel(
        model, features=features, target=TargetScaler() if task == "regression" else LabelCoder()
    )


def totals(reasons):
    return (reasons.sum(axis=1) + reasons.attrs["baseline"]).to_numpy()


def by_shap(predict, background, rows):
    import shap

    # With few columns, it enumerates every coalition.
    return shap.KernelExplainer(predict, background).shap_values(rows, l1_reg=False, silent=True)


def reviews(rows=300):
    rng = np.random.default_rng(0)
    is_glad, price = rng.random(rows) < 0.5, rng.normal(size=rows)
    fillers = np.array(["the", "parcel", "came", "today", "with", "a", "lamp", "and", "one", "cable"])
    words = [" ".join(rng.choice(fillers, 6)) for _ in range(rows)]
    text = [
        f"{'superb' if glad else 'dreadful'} {w} confidential" for glad, w in zip(is_glad, words, strict=True)
    ]
    return pd.DataFrame({"review": text, "price": price}), 4 * is_glad + price, is_glad


def test_few_columns_get_the_exact_values_through_generated_columns():
    X, y = numeric_table("regression", columns=4)
    model = prepared(DecisionTreeRegressor(random_state=0), arithmetic="all", neighbours=True).fit(X, y)
    exact = by_shap(model.predict, model.background_.table.to_numpy(), X[:5])
    assert model.explain(X[:5]).to_numpy() == pytest.approx(exact, abs=1e-9)


def test_interactions_in_pairs_are_exact_at_any_width_and_unread_columns_get_nothing():
    X, y = numeric_table("regression", columns=8)
    model = prepared(Formula(lambda X: X[:, 0] * X[:, 1] + np.sin(X[:, 2] - X[:, 5])), as_given=True).fit(
        X, y
    )
    values = model.explain(X[:3]).to_numpy()
    assert values == pytest.approx(
        by_shap(model.predict, model.background_.table.to_numpy(), X[:3]), abs=1e-9
    )
    assert np.abs(values[:, [3, 4, 6, 7]]).max() < 1e-12


def test_a_calibrated_blend_is_near_the_exact_values_against_all_training_rows():
    X, y = numeric_table(rows=400, columns=6)
    trees = FoldAverage(prepared(DecisionTreeClassifier(max_depth=4, random_state=0), "classification"), cv=3)
    blend = Blend(
        [prepared(LogisticRegression(), "classification"), trees], [0.7, 0.3], sharpening=(1.5, 0.01)
    )
    reasons = blend.fit(X, y).explain(X[:8], label=0)
    exact = by_shap(lambda X: blend.predict_proba(X)[:, 0], X, X[:8])
    assert totals(reasons) == pytest.approx(blend.predict_proba(X[:8])[:, 0], abs=1e-12)
    assert np.linalg.norm(reasons - exact) < 0.1 * np.linalg.norm(exact)


def test_a_linear_model_gets_its_coefficients_times_the_distance_from_the_weighted_mean():
    X, y = numeric_table("regression", rows=3000, columns=12)
    weights = np.where(X[:, 0] > 0, 5.0, 1.0) * (X[:, 1] < 1)
    model = prepared(Ridge()).fit(X, y, weights)
    expected = model.coef_.to_numpy() * (X[:20] - np.average(X, axis=0, weights=weights))
    assert model.explain(X[:20]).to_numpy() == pytest.approx(expected, abs=0.08)


@pytest.mark.parametrize(
    ("model", "task", "options"),
    [
        ("lightgbm", "classification", {}),
        (["ridge", "xgboost"], "regression", {"ensemble": True, "scoring": "neg_mean_poisson_deviance"}),
    ],
)
def test_a_messy_table_adds_up_in_the_users_columns(model, task, options):
    X, y = messy_table(task)
    search = tune(model, X, np.exp(y / 3) if task == "regression" else y, n_trials=2, cv=2, **options)
    rows = X.iloc[[9, 3, 40]]
    reasons, answers = search.explain(rows), search.best_estimator_.answers(rows)
    if task == "classification":
        answers = search.predict_proba(rows)[
            :, list(search.classes_).index(search.best_estimator_.pos_label_)
        ]
    assert totals(reasons) == pytest.approx(answers, abs=1e-9)
    assert list(reasons.index) == [9, 3, 40] and list(reasons.columns) == list(X.columns)
    assert (reasons[["customer_id", "constant", "empty"]] == 0).all().all()
    assert set(search.explain(X[:40]).abs().mean().nlargest(2).index) == {"size [m²]", "town"}

    record = search.explain(rows.iloc[1].to_dict())
    assert record.to_numpy()[0] == pytest.approx(reasons.to_numpy()[1], abs=1e-6)
    other = search.explain(rows[rows.columns[::-1]].drop(columns="constant").assign(extra=1.0))
    pd.testing.assert_frame_equal(other.assign(constant=0.0)[reasons.columns], reasons)
    assert (other["extra"] == 0).all() and search.explain(X[:0]).shape == (0, X.shape[1])


def test_text_is_compared_with_typical_texts_and_none_is_kept():
    X, y, is_glad = reviews()
    model = prepared(Ridge(), linear=True, text="topics").fit(X, y)
    reasons = model.explain(X[:30])
    at_one_price = model.predict(X.assign(price=0.0))
    assert reasons["review"].to_numpy() == pytest.approx(at_one_price[:30] - at_one_price.mean(), abs=0.15)
    assert ((reasons["review"] > 0) == is_glad[:30]).all()
    assert b"confidential" not in pickle.dumps(model)


def test_the_background_holds_no_id_and_no_whole_row():
    X, y = numeric_table("regression", rows=500)
    frame = pd.DataFrame(X).assign(customer=pd.Categorical([f"C{i:05}" for i in range(500)]))
    model = prepared(Ridge()).fit(frame, y)
    kept = model.background_.table.iloc[:, :5].to_numpy()
    assert (kept[:, None] == X).sum(axis=2).max() <= 3 and b"C00" not in pickle.dumps(model)
    assert len(pickle.dumps(model.background_)) < 6000


def test_pipelines_take_their_rows_as_given():
    X, y, is_glad = reviews()
    flat = prepared(make_pipeline(TfidfVectorizer(), Ridge()), as_given=True).fit(list(X.review), y)
    assert totals(flat.explain(list(X.review[:3]))) == pytest.approx(flat.predict(list(X.review[:3])))
    columns = make_column_transformer((TfidfVectorizer(), "review"), remainder="passthrough")
    model = prepared(make_pipeline(columns, Ridge()), as_given=True).fit(X, y)
    reasons = model.explain(X[:30])
    assert ((reasons["review"] > 0) == is_glad[:30]).all()
    assert reasons["price"].to_numpy() == pytest.approx(X.price[:30] - X.price.mean(), abs=0.1)
    assert X.review.iloc[0].split()[-1].encode() not in pickle.dumps(model.background_)


def test_sparse_rows_are_compared_with_zero():
    X = sparse.random(200, 300, density=0.03, format="csr", random_state=0)
    model = prepared(Ridge()).fit(X, X @ np.arange(300.0))
    reasons = model.explain(X[:4])
    assert reasons.to_numpy() == pytest.approx(X[:4].toarray() * model.coef_.to_numpy())
    assert reasons.attrs["baseline"] == pytest.approx(model.intercept_)


def test_label_names_a_class_or_a_target():
    X, amount = numeric_table("regression")
    y = np.array(["low", "mid", "high"])[np.digitize(amount, [-1, 1])]
    model = prepared(LogisticRegression(), "classification").fit(X, y)
    by_class = [model.explain(X[:4], label=label) for label in model.classes_]
    assert np.column_stack(list(map(totals, by_class))) == pytest.approx(model.predict_proba(X[:4]))
    assert sum(by_class).to_numpy() == pytest.approx(0, abs=1e-12)
    for label, message in ((None, "Name the class"), ("top", "none of the classes")):
        with pytest.raises(ValueError, match=message):
            model.explain(X[:4], label=label)

    margins = prepared(LinearSVC(), "classification").fit(X, amount > 0)
    assert totals(margins.explain(X[:4], label=False)) == pytest.approx(-margins.decision_function(X[:4]))
    several = tune("ridge", X, np.column_stack([amount, -X[:, 3]]), n_trials=1, cv=2)
    assert (several.explain(X[:20], label=1).abs().mean().idxmax()) == 3
    with pytest.raises(ValueError, match="label=0 to label=1"):
        several.explain(X[:4])
    with pytest.raises(ValueError, match="has neither"):
        prepared(Ridge()).fit(X, amount).explain(X[:4], label="low")


def test_a_fresh_process_gives_the_same_values_without_optuna(tmp_path):
    X, y = messy_table("regression")
    model = clone(prepared(Ridge())).fit(X, y)
    (tmp_path / "case.pkl").write_bytes(pickle.dumps((model, X[:3], model.explain(X[:3]))))
    script = (
        "import pickle, sys; model, X, reasons = pickle.load(open(sys.argv[1], 'rb')); "
        "assert model.explain(X).equals(reasons); assert not {'optuna', 'plotly'} & set(sys.modules)"
    )
    root = [path for path in sys.path if path]
    subprocess.run(
        [sys.executable, "-c", f"import sys; sys.path[:0] = {root!r}; {script}", tmp_path / "case.pkl"],
        check=True,
    )


def test_a_model_with_no_background_says_to_fit_it_again():
    X, y = numeric_table("regression")
    model = prepared(Ridge()).fit(X, y)
    del model.background_
    with pytest.raises(ValueError, match="fit it again"):
        model.explain(X[:2])


def test_a_retrained_model_explains_by_its_own_rows_and_a_reducer_not_at_all():
    X, y = numeric_table("regression")
    model = tune("ridge", X, y, n_trials=1, cv=2).retrain(X + 10, y + 100)
    assert model.explain(X[:1] + 10).attrs["baseline"] == pytest.approx(y.mean() + 100, abs=0.1)
    assert not hasattr(tune("pca", X, n_trials=1, cv=2), "explain")

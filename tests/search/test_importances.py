"""`column_importances`, against formulas and scikit-learn's permutation importance."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import permutation_importance
from sklearn.tree import DecisionTreeRegressor
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz

MSE = "neg_mean_squared_error"


def linear_table(rows=1000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["none", "weak", "strong"])
    return X, X.weak + 2 * X.strong + rng.normal(size=rows)


def by_heart(X, y, **options):
    return tune(
        DecisionTreeRegressor(random_state=0),
        X,
        y,
        space={"min_samples_leaf": 1},
        n_trials=1,
        scoring=MSE,
        **options,
    )


@pytest.mark.parametrize("options", [{}, {"test_size": 0.5}, {"ensemble": True}], ids=str)
def test_squared_error_rises_by_twice_a_columns_variance(options):
    X, y = linear_table()
    found = tune(["ridge", "lasso"], X, y, scoring=MSE, n_trials=2, cv=3, **options).column_importances(X, y)
    assert list(found.index) == ["strong", "weak", "none"] and list(found.columns) == ["importance", "error"]
    assert (np.abs(found.importance - [8, 2, 0]) < 3 * found.error + 0.02).all()
    assert 0.1 < found.error["strong"] < 0.8
    assert found.attrs["on"] == ("test" if "test_size" in options else "folds")


def test_the_test_rows_agree_with_scikit_learn_in_the_users_columns():
    X, y = messy_table(rows=600)
    search = tune("logistic", X, y, scoring="roc_auc", test_size=0.5, n_trials=1, cv=2)
    found, test = search.column_importances(X, y), search.test_rows_
    theirs = permutation_importance(search, X.iloc[test], y[test], scoring="roc_auc", random_state=0)
    assert found.importance[X.columns].to_numpy() == pytest.approx(theirs.importances_mean, abs=0.03)
    assert (found.loc[["customer_id", "constant"]] == 0).all().all()
    assert found.equals(search.column_importances(X, y))


@pytest.mark.parametrize("options", [{}, {"test_size": 0.3, "final_rows": "all"}], ids=str)
def test_noise_that_was_learned_by_heart_has_no_importance(options):
    X, y = linear_table(600)
    X, y = X[["none", "weak"]], y - X.weak - 2 * X.strong
    assert (
        by_heart(X, y, **options).column_importances(X, y).importance.abs().max() < 0.4
    )  # Seen rows give 2.


def test_a_column_that_only_tells_the_group_has_no_importance():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(150), 4)
    X = pd.DataFrame({"mark": rng.normal(size=150)[groups], "x": rng.normal(size=600)})
    y = rng.normal(size=150)[groups]
    assert by_heart(X, y).column_importances(X, y).importance["mark"] > 0.7
    assert by_heart(X, y, groups=groups).column_importances(X, y).importance["mark"] < 0.35


def test_the_weights_of_the_search_count():
    X, _ = linear_table()
    counts = np.arange(1000) % 2 == 0
    y = np.where(counts, X.weak, 3 * X.strong)
    X.loc[~counts, "weak"] *= 5
    search = tune("ridge", X, y, scoring=MSE, n_trials=1, sample_weight=np.where(counts, 1, 1e-6))
    found = search.column_importances(X, y).importance
    assert found["weak"] == pytest.approx(2 * X.weak[counts].var(), abs=0.3) and abs(found["strong"]) < 0.01


def test_a_scorer_that_is_a_function_and_a_sparse_matrix():
    X, y = numeric_table("regression")

    def score(model, X, y):
        return -np.mean((model.predict(X) - y) ** 2)

    found = tune("ridge", sparse.csr_matrix(X), y, scoring=score, n_trials=1, cv=2).column_importances(
        sparse.csr_matrix(X), y
    )
    assert list(found.index[:2]) == [0, 1] and found.importance[0] == pytest.approx(8, abs=2)


def test_other_rows_are_refused():
    X, y = linear_table(200)
    with pytest.raises(ValueError, match="same X and y"):
        tune("ridge", X, y, n_trials=1).column_importances(X[:100], y[:100])


def test_the_plots_show_the_values_and_keep_names_as_text():
    X, y = linear_table(200)
    X = X.rename(columns={"strong": "<b>"})
    search = tune("ridge", X, y, n_trials=1, cv=2)
    (bars,) = oz.plot.column_importances(search, X, y, columns=2).data
    assert (
        bars.y == ("&lt;b&gt;", "weak")
        and list(bars.x) == search.column_importances(X, y).importance[:2].tolist()
    )

    record = {"none": 0.0, "weak": -1.0, "<b>": 2.0}
    (steps,) = oz.plot.explanation(search.best_estimator_, record, columns=1).data
    assert steps.y == ("&lt;b&gt; = 2", "2 other columns")
    assert steps.base + sum(steps.x) == pytest.approx(search.predict(record)[0])
    (heat,) = oz.plot.explanation(search, X, rows=5).data
    assert heat.z == pytest.approx(search.explain(X[:5])[["<b>", "weak", "none"]].to_numpy())


def test_columns_are_matched_by_name_and_the_target_may_be_one():
    X, y = linear_table(200)
    table = X.assign(constant=1, price=y)[["price", "constant", "none", "weak", "strong"]]
    search = tune("ridge", table, "price", n_trials=1, cv=2)
    found = search.column_importances(table, "price")
    assert found.index[0] == "strong" and found.equals(search.column_importances(table.iloc[:, ::-1], y))
    assert (search.explain(table[:3])["price"] == 0).all()

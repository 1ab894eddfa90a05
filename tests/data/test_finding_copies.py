"""Copies of a row, and rows that are equal by nature."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.model_selection import GroupKFold, KFold, ShuffleSplit, StratifiedKFold, TimeSeriesSplit
from tables import tune

import optuna_zoo as oz
from optuna_zoo.data.copies import find_copies

rng = np.random.default_rng(0)
NOISE, LABELS = rng.normal(size=(200, 4)), rng.integers(0, 2, 200)
SOURCE = np.tile(np.arange(200), 3)
FRAME = pd.DataFrame(NOISE[SOURCE], columns=list("abcd"))
FORMS = {
    "array": NOISE[SOURCE],
    "gaps": np.where(NOISE > 1, np.nan, NOISE)[SOURCE],
    "number id": FRAME.assign(key=rng.permutation(600)),
    "text id first": FRAME.assign(key=[f"r{i}" for i in range(600)])[["key", *"abcd"]],
    "id among floats": np.column_stack([np.arange(600), NOISE[SOURCE]]),
    "records": FRAME.to_dict("records"),
    "wide sparse": sparse.random(200, 500, 0.05, format="csr", random_state=0)[SOURCE],
    "sentences": [f"a review of some length, number {i}" for i in SOURCE],
    "sequences": [np.arange(i % 7 + 5) * NOISE[i, 0] for i in SOURCE],
}


@pytest.mark.parametrize("form", FORMS)
def test_copies_are_found_in_any_container(form):
    assert find_copies(FORMS[form], LABELS[SOURCE]).tolist() == SOURCE.tolist()


def test_a_small_oversampled_class_counts_but_a_stray_copy_does_not():
    X, y = rng.normal(size=(3000, 4)), np.arange(3000) < 10
    rows = np.r_[:3000, :10, :10]
    assert find_copies(X[rows], y[rows]).tolist() == rows.tolist()
    assert find_copies(X[np.r_[:3000, 20]], y[np.r_[:3000, 20]]) is None


def test_rows_that_repeat_by_nature_are_no_copies():
    cells = rng.integers(0, 3, size=(900, 4))
    assert find_copies(cells, rng.integers(0, 2, 81)[cells @ [1, 3, 9, 27]]) is None
    cases = rng.integers(0, 12, 600)
    assert find_copies(NOISE[cases], LABELS[cases]) is None
    shops = rng.integers(0, 200, 3000)
    assert find_copies(NOISE[shops], rng.random(3000) < rng.random(200)[shops]) is None


def test_amounts_give_away_copies_in_a_coarse_table():
    cells, amounts = rng.integers(0, 4, size=(200, 4)), rng.normal(size=200)
    assert find_copies(cells[SOURCE], amounts[SOURCE]).tolist() == SOURCE.tolist()


CVS = [
    None,
    0.3,
    "bootstrap",
    KFold(3),
    StratifiedKFold(3, shuffle=True),
    ShuffleSplit(2),
    list(KFold(3).split(SOURCE)),
]


@pytest.mark.parametrize("cv", CVS, ids=lambda cv: str(cv)[:12])
def test_copies_stay_on_one_side(cv):
    search = tune("ridge", FRAME, LABELS[SOURCE], cv=cv, test_size=0.2, n_trials=1)
    for train, valid in search.splits_:
        sides = [set(SOURCE[rows]) for rows in (train, valid, search.test_rows_)]
        assert sum(map(len, sides)) == len(set.union(*sides))
        assert min(map(len, sides)) > 8
    assert "400 rows are copies" in " ".join(str(search).split())


@pytest.mark.parametrize("cv", [3, GroupKFold(3), TimeSeriesSplit(3)], ids=lambda cv: str(cv)[:10])
def test_copies_across_groups_or_times_are_not_scored(cv):
    source = rng.integers(0, 200, 300)
    groups = None if isinstance(cv, TimeSeriesSplit) else np.arange(300) // 10
    for train, valid in oz.Objective("ridge", NOISE[source], LABELS[source], groups=groups, cv=cv).splits:
        assert len(valid) and not np.isin(source[valid], source[train]).any()
        assert groups is None or not np.isin(groups[valid], groups[train]).any()


def test_copied_noise_scores_as_noise_and_a_coarse_table_is_learned():
    options = {"scoring": "accuracy", "test_size": 0.3, "n_trials": 2}
    search = tune("decision_tree", FORMS["number id"], LABELS[SOURCE], **options)
    assert max(search.best_score_, search.test_score_) < 0.66
    cells = np.random.default_rng(1).integers(0, 3, size=(600, 3))
    assert tune("decision_tree", cells, LABELS[cells @ [1, 3, 9]], **options).test_score_ == 1

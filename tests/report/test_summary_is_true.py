"""The summary's words about the final model agree with that model."""

import re

import numpy as np
import pytest
from sklearn.metrics import f1_score
from tables import numeric_table, tune


def text(search):
    return " ".join(str(search).split())


@pytest.mark.parametrize(("curve", "words"), [("log", "the log of"), ("sqrt", "the square root of")])
def test_the_note_names_the_targets_transform(curve, words):
    X, y = numeric_table("regression")
    space = {"prep__target": curve}
    search = tune("ridge", X, np.exp(y / 2), n_trials=1, preprocess=True, space=space)
    assert f"fitted on {words} the target" in text(search) and "standardised" not in text(search)


@pytest.mark.parametrize("outlier", [0, 500])
def test_a_training_score_on_a_sample_says_so_and_is_judged_only_if_typical(outlier):
    X, y = numeric_table("regression", rows=4000)
    y[0] += outlier
    summary = text(tune("ridge", X, y, n_trials=1))
    assert "on 1,000 of its own rows" in summary and "it overfits:" not in summary
    assert ("differ too much" in summary) == bool(outlier)


def test_the_training_score_is_at_the_tuned_cut():
    X, amount = numeric_table("regression", rows=600)
    y = amount + 3 * np.random.default_rng(1).normal(size=600) > 5
    search = tune("logistic", X, y, scoring="f1", n_trials=1)
    shown = float(re.search(r"Training (\S+)", text(search))[1])
    assert search.threshold_ < 0.4 and shown == pytest.approx(f1_score(y, search.predict(X)), abs=1e-4)

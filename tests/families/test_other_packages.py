"""Families of installed packages, the published checks, and models of no family."""

import os
import subprocess
import sys

import numpy as np
import pytest
from optuna.trial import FixedTrial
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz

PACKAGE = {
    "pyproject.toml": """
[project]
name = "zoo-guest"
version = "1"
[project.entry-points."optuna_zoo.families"]
broken = "zoo_guest.broken:Broken"
guest = "zoo_guest:Guest"
ridge = "zoo_guest.broken:Ridge"
""",
    "zoo_guest/broken.py": "import a_library_that_is_missing",
    "zoo_guest/__init__.py": """
import os
from sklearn.naive_bayes import GaussianNB
import optuna_zoo as oz

class GuestModel(GaussianNB):
    def fit(self, X, y):
        with open("fits.txt", "a") as file:
            print(os.getpid(), file=file)
        return super().fit(X, y)

class Guest(oz.Family):
    name = "guest"
    estimators = {"classification": GuestModel}
    def space(self, data):
        return oz.Space(var_smoothing=oz.Float(1e-9, 1, log=True))
""",
}
USE = """
import os, sys
import pytest
from sklearn.datasets import load_iris
import optuna_zoo as oz
from optuna_zoo.families import _registry

X, y = load_iris(return_X_y=True)
oz.get_space("ridge", X, y)
assert "zoo_guest" not in sys.modules
with pytest.raises(ValueError, match="zoo_guest.broken:Broken.*a_library_that_is_missing"):
    oz.tune("broken", X, y)
search = oz.tune("guest", X, y, n_trials=3, timeout=60, cv=2, n_jobs=2, verbose=0)
assert search.best_score_ > -0.5 and list(search.best_params_) == ["var_smoothing"]
assert set(open("fits.txt").read().split()) - {str(os.getpid())}, "No worker fitted it."
assert {"guest", "ridge"} <= set(oz.list_families()) and "broken" not in oz.list_families()

del _registry._FAMILIES["guest"]
_registry._load_package.cache_clear()
assert "var_smoothing" in oz.get_space(sys.modules["zoo_guest"].GuestModel(), X, y)
"""


def test_an_installed_family_is_found_and_a_broken_one_harms_no_other(tmp_path):
    (tmp_path / "source/zoo_guest").mkdir(parents=True)
    for name, text in PACKAGE.items():
        (tmp_path / "source" / name).write_text(text)
    install = ["install", "--quiet", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", *install, "--target", "site", "./source"], check=True)
    path = os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    subprocess.run([sys.executable, "-c", USE], check=True, env=os.environ | {"PYTHONPATH": path})


class Bayes(oz.Family):
    name = "bayes"
    estimators = {"classification": GaussianNB}
    cheap_work = 1e6

    def space(self, data):
        return oz.Space(var_smoothing=oz.Float(1e-12, 1e-3, log=True))


def test_a_sound_family_passes_every_check():
    oz.testing.check_family(Bayes)
    assert "bayes" not in oz.list_families()


@pytest.mark.parametrize(
    ("space", "message"),
    [
        (oz.Space(alpha=oz.Float(-1, 1)), "'valid_settings' for regression.*alpha"),
        (oz.Space(degree=oz.Int(2, 4)), "degree never changed the model"),
    ],
)
def test_a_faulty_family_fails_and_is_told_why(space, message):
    class Faulty(oz.Family):
        name = "faulty"
        estimators = {"regression": KernelRidge}

        def space(self, data):
            return space

    with pytest.raises(AssertionError, match=message):
        oz.testing.check_family(Faulty())


@pytest.mark.parametrize("name", ["gaussian", "pca", "cox"])
def test_families_of_other_tasks_can_be_checked(name):
    oz.testing.check_family(name)
    with pytest.raises(AssertionError, match="valid_settings"):
        oz.testing.check_family(name, space={"no_such_parameter": [1, 2]})


@pytest.mark.parametrize("ensemble", [False, True])
def test_a_model_of_no_family_is_scored_once_as_it_is(ensemble):
    X, y = numeric_table()
    model = GaussianNB(var_smoothing=0.1)
    search = tune(["logistic", model], X, y, n_trials=8, cv=2, preprocess=False, ensemble=ensemble)
    row = search.leaderboard_.set_index("family").loc["GaussianNB"]
    assert row.trials == 1
    expected = cross_val_score(model, X, y, cv=search.splits_, scoring="neg_log_loss").mean()
    assert row.tuned_score == pytest.approx(expected)


@pytest.mark.parametrize("limit", [{"n_trials": 3}, {"n_trials": 3, "timeout": 60}])
def test_a_list_may_hold_auto(limit):
    search = tune([GaussianNB(), "auto", "logistic"], *numeric_table(), cv=2, **limit)
    trials = search.leaderboard_.set_index("family").trials
    assert trials["GaussianNB"] == 1 and trials["lightgbm"] >= 1 and "logistic #2" not in trials


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_auto_fits_a_family_of_one_target_once_for_each(task):
    X, first = messy_table(task, rows=120)
    size = X["size [m²]"] / 1000
    y = np.column_stack([first * 1e4, size] if task == "regression" else [first == "yes", size > 0.5]) * 1
    objective = oz.Objective("auto", X, y, cv=2, n_jobs=1, space={"catboost": {"iterations": 30}})
    assert not objective.problem.models.left_out.keys() - {"neural_net"}
    for label, candidate in objective.problem.candidates.items():
        if hasattr(candidate.builder.model, "estimator") and label != "neural_net":
            params = candidate.model_space.space.suggest(
                FixedTrial(next(iter(candidate.model_space.first_points)))
            )
            model = candidate.wrap(candidate.builder.build(params, 1), params).fit(X, y)
            assert model.score(X, y) > 0.5, label
    assert objective.problem.candidates["catboost"].model_space.fixed == {"estimator__iterations": 30}
    search = tune("auto", X, y, cv=2, n_trials=1)
    assert search.best_family_ == "lightgbm" and len(search.best_model_.estimators_) == 2
    assert search.predict(X).shape == y.shape


def test_auto_takes_a_label_that_a_fold_lacks():
    X, _ = numeric_table()
    y = np.column_stack([X[:, 0] > 0, np.arange(200) == 0, X[:, 1] > 0]).astype(int)
    search = tune("auto", X, y, cv=2, n_trials=2, error_score="raise")
    assert search.leaderboard_.set_index("family").default_score["logistic"] > 0.9

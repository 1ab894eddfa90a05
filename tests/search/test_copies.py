"""A search pickles and clones, whatever its sampler and its trials."""

import pickle

import optuna
import pytest
from optuna import samplers
from sklearn.base import clone
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table("regression")


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda: samplers.NSGAIISampler(population_size=2, seed=0),
        lambda: samplers.NSGAIIISampler(population_size=2, seed=0),
        lambda: samplers.PartialFixedSampler({}, samplers.NSGAIISampler(population_size=2, seed=0)),
        lambda: oz.samplers.GeneticSampler(seed=0),
    ],
)
def test_a_copy_searches_as_the_original_does(make):
    search = oz.ZooSearchCV("ridge", sampler=make(), n_trials=5, cv=2, n_jobs=1, random_state=0, verbose=0)
    copies = [clone(search), pickle.loads(pickle.dumps(search))]
    tried = search.fit(X, y).cv_results_["params"]
    assert all(copy.fit(X, y).cv_results_["params"] == tried for copy in copies)
    assert pickle.loads(pickle.dumps(search)).predict(X) == pytest.approx(search.predict(X))


def test_a_trial_outside_its_range_is_pickled_and_saved_but_not_blended():
    def also_try(study, trial):
        if trial.number == 0:
            study.enqueue_trial({"alpha": 0.001})

    space = oz.Space(alpha=oz.Float(100, 1000))
    search = tune("ridge", X, y, space=space, callbacks=[also_try], ensemble=True).set_params(callbacks=None)
    assert search.best_params_["alpha"] >= 100 and "could not be scored" not in " ".join(str(search).split())
    search.save_study("sqlite:///s.db")
    saved = optuna.load_study(study_name=None, storage="sqlite:///s.db")
    for study in (saved, pickle.loads(pickle.dumps(search)).study_):
        assert [t.values for t in study.trials] == [t.values for t in search.study_.trials]
        assert {"alpha": 0.001} in [trial.params for trial in study.trials]

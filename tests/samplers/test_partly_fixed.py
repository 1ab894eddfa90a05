"""Under a `PartialFixedSampler`, our samplers plan around the fixed values."""

import optuna
import pytest
from optuna.samplers import PartialFixedSampler

import optuna_zoo as oz
from optuna_zoo.samplers import GeneticSampler, MutationSampler, StratifiedSampler, TreeGridSampler

pytestmark = pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")


def objective(trial):
    return (trial.suggest_int("x", 0, 19) - 7) ** 2 + trial.suggest_float("z", 0, 1)


@pytest.mark.parametrize("earlier", [0, 8])
@pytest.mark.parametrize("kind", [MutationSampler, GeneticSampler, StratifiedSampler])
def test_no_setting_is_repeated(kind, earlier):
    study = optuna.create_study(sampler=kind(seed=0))
    study.optimize(objective, n_trials=earlier)
    study.sampler = PartialFixedSampler({"z": 0.5, "unused": 1}, study.sampler)
    study.optimize(objective, n_trials=20)
    assert sorted(trial.params["x"] for trial in study.trials[earlier:]) == list(range(20))


def test_a_grid_stops_after_the_settings_that_are_left():
    space = oz.Space(x=[1, 2, 3], z=[0, 1])
    study = optuna.create_study(sampler=PartialFixedSampler({"z": 1}, TreeGridSampler(space, 3)))
    study.optimize(lambda trial: space.suggest(trial)["x"], n_trials=10)
    assert sorted(trial.params["x"] for trial in study.trials) == [1, 2, 3]

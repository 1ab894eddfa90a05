"""What `MutationSampler` makes of running and pruned trials, several objectives, and a long history."""

import itertools
import pickle

import numpy as np
import optuna
import pytest
from optuna.distributions import FloatDistribution
from optuna.trial import TrialState, create_trial
from scipy.spatial.distance import pdist

from optuna_zoo.samplers import GaussianProcess, MutationSampler, Operators
from optuna_zoo.samplers.branch import BranchSampler
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.gain import ExpectedGain
from optuna_zoo.samplers.history import History
from optuna_zoo.samplers.standing import Standing

UNIT = FloatDistribution(0, 1)


def bowl(trial):
    return sum((trial.suggest_float(name, 0, 1) - 0.27) ** 2 for name in "wxyz")


def snapshot(trials, direction="minimize"):
    study = optuna.create_study(direction=direction)
    study.add_trials(trials)
    return History(study.directions, [], bool).snapshot(study.trials, lambda _: {}, trials[0], {})


def hypervolume(points, reference):
    """By inclusion and exclusion."""
    subsets = (s for k in range(len(points)) for s in itertools.combinations(points, k + 1))
    return sum((-1) ** (len(s) + 1) * np.maximum(reference - np.max(s, axis=0), 0).prod() for s in subsets)


@pytest.mark.parametrize("n_objectives", [1, 2, 3, 4])
def test_the_expected_gain_is_the_mean_gain_in_hypervolume(n_objectives):
    rng = np.random.default_rng(n_objectives)
    losses = rng.random((3, n_objectives))
    reference = np.full(n_objectives, 1.2)
    gain = ExpectedGain(losses, reference, rng)
    draws = rng.normal(0.4, 0.3, (20_000, n_objectives))
    certain = gain(draws.T, np.full(draws.T.shape, 1e-9))
    added = [hypervolume([*losses, draw], reference) - hypervolume(losses, reference) for draw in draws[:40]]
    assert certain[:40] == pytest.approx(added, abs=1e-7)
    expected = gain(np.full((n_objectives, 1), 0.4), np.full((n_objectives, 1), 0.3))
    assert expected[0] == pytest.approx(certain.mean(), rel=0.05)


def test_a_study_with_many_objectives_finds_what_all_agree_on():
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        shared = 20 * (trial.suggest_float("shared", 0, 1) - 0.8) ** 2
        return [shared + (x - best) ** 2 for best in np.linspace(0, 1, 10)]

    study = optuna.create_study(sampler=MutationSampler(seed=0), directions=["minimize"] * 10)
    study.optimize(objective, n_trials=30)
    assert np.median([abs(trial.params["shared"] - 0.8) for trial in study.trials[15:]]) < 0.1


def test_eight_running_trials_spread_out_and_still_find_the_optimum():
    study = optuna.create_study(sampler=MutationSampler(seed=0))
    for batch in range(7):
        trials = [study.ask() for _ in range(8)]
        values = [bowl(trial) for trial in trials]
        if batch == 1:  # The first that the surrogate chooses.
            assert pdist([list(trial.params.values()) for trial in trials]).min() > 0.1
        for trial, value in zip(trials, values, strict=True):
            study.tell(trial, value)
    assert study.best_value < 2e-3


@pytest.mark.parametrize(("direction", "sign"), [("minimize", 1), ("maximize", -1)])
def test_a_pruned_trial_gains_what_complete_ones_gained_after_its_step(direction, sign):
    def trial(state, *curve):
        reports = {step: sign * value for step, value in enumerate(curve)}
        last = sign * curve[-1]
        return create_trial(
            state=state, value=last, params={"x": 0.5}, distributions={"x": UNIT}, intermediate_values=reports
        )

    complete = [trial(TrialState.COMPLETE, 11, 4, 1), trial(TrialState.COMPLETE, 14, 7, 2)]
    pruned = [trial(TrialState.PRUNED, 15), trial(TrialState.PRUNED, 12, 9), trial(TrialState.PRUNED, 3)]
    losses = Standing(snapshot(complete + pruned, direction).finished).losses[:, 0]
    assert losses / losses[0] == pytest.approx([1, 2, 15 - 11, 9 - 4, 1])


def test_under_hyperband_it_learns_from_the_pruned_trials_of_every_bracket():
    modelled = []

    def surrogate(vectors, losses, parameters):
        modelled.append(len(vectors))
        return GaussianProcess()(vectors, losses, parameters)

    def objective(trial):
        for step in (1, 3, 9):
            trial.report(bowl(trial) + 50 / step, step)
            if step < 9 and trial.should_prune():
                raise optuna.TrialPruned
        return bowl(trial) + 50 / 9

    sampler = MutationSampler(seed=0, surrogate=surrogate)
    study = optuna.create_study(sampler=sampler, pruner=optuna.pruners.HyperbandPruner(1, 9), study_name="s")
    study.optimize(objective, n_trials=45)
    assert modelled == list(range(4, 45))
    assert len(study.get_trials(states=[TrialState.PRUNED])) >= 10
    assert study.best_value - 50 / 9 < 0.02


def test_a_coordinate_that_matters_changes_more_often_and_by_less():
    seen = snapshot(
        [create_trial(value=0, params=dict.fromkeys("ab", 0.5), distributions=dict.fromkeys("ab", UNIT))]
    )
    parent = seen.finished.settings
    free = np.full(2, np.nan)
    breeder = Breeder(
        seen.layout, parent, parent, free, Operators(), np.random.default_rng(0), np.array([0.2, 3.2])
    )
    moves = breeder.mutate(parent.repeat(4000, axis=0), (0.02, 0.02), most=0.2) - parent
    sharp, flat = (column[column != 0] for column in moves.T)
    assert len(sharp) > 10 * len(flat)
    assert flat.std() / sharp.std() == pytest.approx(4, rel=0.2)


def test_every_branch_of_a_wide_choice_is_seen_before_the_surrogate_takes_over():
    def objective(trial):
        branch = trial.suggest_categorical("branch", range(11))
        return trial.suggest_float(f"x{branch}", 0, 1)

    study = optuna.create_study(sampler=MutationSampler(seed=0))
    study.optimize(objective, n_trials=11)
    assert len({trial.params["branch"] for trial in study.trials}) == 11


def test_a_finished_trial_is_read_once(monkeypatch):
    measured = []
    measure = History._measure
    monkeypatch.setattr(
        History, "_measure", lambda self, trials: measured.extend(trials) or measure(self, trials)
    )
    optuna.create_study(sampler=MutationSampler(seed=0)).optimize(bowl, n_trials=20)
    assert [trial.number for trial in measured] == list(range(19))


def test_a_fresh_sampler_goes_on_as_one_that_followed_a_long_study():
    def objective(trial):
        depth = trial.suggest_int("depth", 1, 3)
        loss = sum((trial.suggest_float(f"x{i}", 0, 1) - 0.3) ** 2 for i in range(depth)) / depth**2
        if trial.suggest_float("gate", 0, 1) > 0.4:
            loss -= trial.suggest_float("extra", 0, 0.1)
        return loss

    def settings(stops):
        study = optuna.create_study(sampler=MutationSampler(seed=0))
        for n_trials in stops:
            study.sampler = pickle.loads(pickle.dumps(study.sampler))
            study.optimize(objective, n_trials=n_trials)
        return [trial.params for trial in study.trials]

    assert settings([115]) == settings([3, 10, 20, 30, 45, 7])


def test_under_a_branch_sampler_each_sampler_sees_only_its_own_trials():
    modelled = []

    def surrogate(vectors, losses, parameters):
        modelled.append(len(vectors))
        return GaussianProcess()(vectors, losses, parameters)

    each = {"a": MutationSampler(seed=0, surrogate=surrogate), "b": MutationSampler(seed=0)}
    study = optuna.create_study(sampler=BranchSampler("model", each, MutationSampler(seed=0)))
    for model in "abb" * 8:
        study.enqueue_trial({"model": model})
    study.optimize(
        lambda trial: ord(trial.suggest_categorical("model", ["a", "b"])) + bowl(trial), n_trials=24
    )
    assert modelled == [4, 5, 6, 7]

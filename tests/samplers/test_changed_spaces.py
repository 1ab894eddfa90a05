"""Studies whose earlier trials had other ranges or other parameters, and trials of an earlier study."""

from functools import partial

import numpy as np
import optuna
import pytest

from optuna_zoo.samplers import GeneticSampler, MutationSampler, StratifiedSampler

LEARNING = {
    "mutation": MutationSampler,
    "plain": partial(MutationSampler, surrogate=None),
    "genetic": GeneticSampler,
}
learning = pytest.mark.parametrize("make", LEARNING.values(), ids=LEARNING)
every = pytest.mark.parametrize(
    "make", [*LEARNING.values(), StratifiedSampler], ids=[*LEARNING, "stratified"]
)


def continued(sampler, *stages):
    """The trials of the last stage, each stage being an objective and a number of trials."""
    study = optuna.create_study(sampler=sampler)
    for objective, n_trials in stages:
        study.optimize(objective, n_trials=n_trials)
    return study.trials[-n_trials:]


def best(trials):
    return min(trial.value for trial in trials)


@every
@pytest.mark.parametrize(("before", "after"), [((0, 1), (0, 10)), ((20, 30), (0, 10)), ((-500, 500), (6, 9))])
def test_a_widened_moved_or_narrowed_range_is_searched(make, before, after):
    def objective(trial, ends):
        return abs(trial.suggest_float("first", 0, 1) - 0.5) / 5 + abs(trial.suggest_float("x", *ends) - 7)

    trials = continued(
        make(seed=0), (partial(objective, ends=before), 20), (partial(objective, ends=after), 50)
    )
    assert all(after[0] <= trial.params["x"] <= after[1] for trial in trials)
    assert best(trials) < (0.05 if make is MutationSampler else 0.5)


def test_better_trials_outside_a_narrowed_range_do_not_stall_the_search():
    def objective(trial, low):
        x = trial.suggest_float("x", low, 10)
        return -100 if x < 4 else (x - 7) ** 2

    trials = continued(
        MutationSampler(seed=0), (partial(objective, low=0), 15), (partial(objective, low=5), 20)
    )
    assert best(trials) < 0.01


@every
def test_every_new_setting_of_a_widened_finite_space_is_tried_once(make):
    def objective(trial, high):
        return len(trial.suggest_categorical("c", ["a", "bb", "ccc"])) + trial.suggest_int("n", 0, high)

    trials = continued(make(seed=0), (partial(objective, high=5), 18), (partial(objective, high=9), 12))
    assert len({str(trial.params) for trial in trials if trial.params["n"] > 5}) >= 11


@every
def test_an_added_parameter_is_searched_with_every_old_setting(make):
    def old(trial):
        return len(trial.suggest_categorical("c", ["a", "bb", "ccc"])) * trial.suggest_int("n", 1, 6)

    trials = continued(make(seed=0), (old, 18), (lambda t: old(t) + t.suggest_int("added", 0, 1), 36))
    assert len({str(trial.params) for trial in trials}) >= 34


def test_no_trials_go_into_a_parameter_that_was_dropped():
    def new(trial):
        return sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in "xy")

    def old(trial):
        return 1 + np.sin(9 * trial.suggest_float("dropped", 0, 1)) + 3 * abs(new(trial) - 0.5)

    assert best(continued(MutationSampler(seed=0), (old, 15), (new, 30))) < 2e-3


@every
def test_a_range_may_depend_on_another_parameter(make):
    def objective(trial):
        return trial.suggest_int("m", 0, trial.suggest_int("n", 0, 5)) % 3

    assert len({str(trial.params) for trial in continued(make(seed=0), (objective, 21))}) == 21


@learning
def test_open_trials_of_a_caller_do_no_harm(make):
    def objective(trial):
        return sum((trial.suggest_float(name, 0, 1) - 0.3) ** 2 for name in "xy")

    study = optuna.create_study(sampler=make(seed=0))
    study.ask()
    study.ask().suggest_float("x", -50, 50)
    study.optimize(objective, n_trials=10)
    study.ask().suggest_categorical("their_own", ["a", "b"])
    study.ask().suggest_float("y", 0, 1)
    study.optimize(objective, n_trials=40)
    assert study.best_value < (1e-3 if make is MutationSampler else 0.02)


@every
def test_one_sampler_serves_two_studies_of_one_name(make):
    def objective(trial):
        return abs(trial.suggest_int("n", 0, 19) - 3)

    sampler = make(seed=0)
    for n_trials in (4, 20, 20):
        study = optuna.create_study(sampler=sampler, study_name="same")
        study.optimize(objective, n_trials=n_trials)
        assert len({trial.params["n"] for trial in study.trials}) == n_trials


def bowl(trial, centre=0.7, names="abcd"):
    return sum((trial.suggest_float(name, 0, 1) - centre) ** 2 for name in names)


@pytest.fixture(scope="module")
def source():
    def objective(trial):
        trial.suggest_float("gone", 0, 1)
        return 1000 * (bowl(trial) + (trial.suggest_categorical("kind", ["old", "p", "q"]) != "q"))

    return continued(MutationSampler(seed=0), (objective, 50))


def test_a_source_with_an_overlapping_space_and_another_scale_gives_a_head_start(source):
    def objective(trial):
        wrong = trial.suggest_categorical("kind", ["q", "new", "p"]) != "q"
        return wrong + bowl(trial, 0.65) + (trial.suggest_float("added", 0, 1) - 0.5) ** 2 / 10

    def median_best(**options):
        return np.median(
            [best(continued(MutationSampler(seed=s, **options), (objective, 8))) for s in range(5)]
        )

    assert median_best(source_trials=source) < min(0.03, median_best() / 4)
    assert median_best(source_trials=source, surrogate=None) < 0.04


def test_a_misleading_source_is_overruled(source):
    sampler = MutationSampler(seed=0, source_trials=source)
    assert best(continued(sampler, (partial(bowl, centre=0.15), 40))) < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_a_branch_that_was_the_sources_worst_is_found_when_it_has_become_the_best(seed):
    def objective(last, trial):
        branch = trial.suggest_categorical("branch", list("pqrs"))
        offset = {"p": 0.3, "q": 0.6, "r": 0.8, "s": last}[branch]
        return offset + bowl(trial, names=[branch + name for name in "abc"])

    earlier = continued(MutationSampler(seed=9), (partial(objective, 1.5), 40))
    sampler = MutationSampler(seed=seed, source_trials=earlier)
    assert best(continued(sampler, (partial(objective, 0.0), 35))) < 0.1


def test_a_source_may_have_other_kinds_of_parameter_or_nothing_in_common(source):
    def objective(trial):
        return trial.suggest_categorical("a", [0.5, None]) is None or trial.suggest_int(
            "kind", 1, 9, log=True
        )

    for problem, least in ((objective, 1), (partial(bowl, names="z"), 1e-3)):
        assert best(continued(MutationSampler(seed=0, source_trials=source), (problem, 12))) <= least


def test_a_study_in_place_of_its_trials_is_refused():
    with pytest.raises(TypeError, match=r"study\.trials"):
        MutationSampler(source_trials=optuna.create_study())

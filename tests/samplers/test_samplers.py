"""One conformance suite for all samplers, then what is particular to each."""

import pickle
import time
from collections import Counter
from functools import partial

import numpy as np
import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.study import StudyDirection
from optuna.testing import pytest_samplers
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from tables import numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.samplers import (
    Axis,
    GeneticSampler,
    MutationSampler,
    Operators,
    StratifiedSampler,
    TreeGridSampler,
    surrogate,
)
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.history import History

LEARNING = {
    "mutation": MutationSampler,
    "plain": partial(MutationSampler, surrogate=None),
    "genetic": GeneticSampler,
}
SEEDED = {**LEARNING, "stratified": StratifiedSampler}
TREE = oz.Space(
    n=oz.Int(1, 3),
    kind=oz.Choice(
        {
            "a": oz.Space(),
            "b": oz.Space(x=oz.Float(0.1, 0.3, step=0.1)),
            "c": oz.Space(
                y=oz.Int(1, 3, log=True), deep=oz.Choice({None: oz.Space(), 1: oz.Space(z=[True, False])})
            ),
        }
    ),
)
ALL = {**SEEDED, "grid": lambda seed: TreeGridSampler(TREE, 3)}


def each(samplers):
    return pytest.mark.parametrize("make", samplers.values(), ids=samplers)


def run(sampler, objective, n_trials, n_jobs=1, **options):
    study = optuna.create_study(sampler=sampler, **options)
    study.optimize(objective, n_trials=n_trials, n_jobs=n_jobs, catch=ArithmeticError)
    return study


def on_tree(trial):
    return len(repr(TREE.suggest(trial))) % 7


def settings(study):
    return [frozenset(trial.params.items()) for trial in study.trials]


def bowl(trial):
    x, n = trial.suggest_float("x", 1e-4, 1, log=True), trial.suggest_int("n", 0, 30)
    if trial.suggest_categorical("kind", ["a", "b", "c"]) != "b":
        return 1 + (np.log10(x) + 1) ** 2
    return (np.log10(x) + 3) ** 2 / 4 + (n - 20) ** 2 / 400 + (trial.suggest_float("y", 0, 1) - 0.3) ** 2


class TestOptunasSuites(
    pytest_samplers.BasicSamplerTestCase,
    pytest_samplers.RelativeSamplerTestCase,
    pytest_samplers.MultiObjectiveSamplerTestCase,
):
    @pytest.fixture(params=["mutation", "genetic", "stratified"])
    def sampler(self, request):
        early = {"mutation": {"n_startup_trials": 1, "n_candidates": 20}, "genetic": {"population_size": 2}}
        return partial(SEEDED[request.param], seed=0, **early.get(request.param, {}))


@each(ALL)
@pytest.mark.parametrize("seed", range(3))
def test_no_repeat_while_an_untried_setting_remains(make, seed):
    def objective(trial):
        value = on_tree(trial)
        if value == 0:
            raise optuna.TrialPruned
        return 1 / (value - 1)

    assert len(set(settings(run(make(seed=seed), objective, 39)))) == TREE.size == 39


@each(ALL)
def test_no_repeat_of_running_trials(make):
    study = run(make(seed=0), on_tree, 20)
    for _ in range(19):
        TREE.suggest(study.ask())
    assert len(set(settings(study))) == 39


@each(ALL)
def test_no_repeat_between_threads(make):
    def slow(trial):
        trial.suggest_int("n", 1, 3)
        time.sleep(0.002)
        return on_tree(trial)

    assert len(set(settings(run(make(seed=0), slow, 24, n_jobs=3)))) == 24


@each(SEEDED)
def test_no_repeat_when_a_number_decides_what_is_asked(make):
    def objective(trial):
        return sum(trial.suggest_int(f"w{i}", 0, 2 - i % 2) for i in range(trial.suggest_int("layers", 0, 3)))

    assert len(set(settings(run(make(seed=0), objective, 28)))) == 1 + 3 + 6 + 18


@each(ALL)
def test_a_resumed_or_unpickled_sampler_goes_on_as_if_never_stopped(make):
    whole = run(make(seed=1), on_tree, 24)
    options = {"storage": "sqlite:///s.db", "study_name": "s", "load_if_exists": True}
    first = run(make(seed=1), on_tree, 5, **options)
    run(pickle.loads(pickle.dumps(first.sampler)), on_tree, 14, **options)
    assert settings(run(make(seed=1), on_tree, 5, **options)) == settings(whole)


@each(SEEDED)
def test_the_seed_decides(make):
    first, again, other = (settings(run(make(seed=seed), bowl, 22)) for seed in (0, 0, 1))
    assert first == again != other


@each(ALL)
def test_enqueued_trials_are_honoured_and_not_repeated(make):
    study = run(make(seed=0), on_tree, 1)
    study.enqueue_trial({"n": 2, "kind": "b", "kind.b.x": 0.3})
    study.optimize(on_tree, n_trials=18)
    study.enqueue_trial({"kind": "c"})
    study.optimize(on_tree, n_trials=20)
    assert study.trials[1].params == {"n": 2, "kind": "b", "kind.b.x": 0.3}
    assert study.trials[19].params["kind"] == "c"
    assert (
        len(
            {
                repr(sorted((k, round(v, 9) if isinstance(v, float) else v) for k, v in s))
                for s in settings(study)
            }
        )
        == 39
    )


@each(LEARNING)
@pytest.mark.parametrize("sign", [1, -1])
def test_finds_a_known_optimum_in_both_directions(make, sign):
    direction = "minimize" if sign == 1 else "maximize"
    found = [
        sign * run(make(seed=s), lambda t: sign * bowl(t), 80, direction=direction).best_value
        for s in range(3)
    ]
    assert np.median(found) < (2e-3 if make is MutationSampler else 0.05)


@each(LEARNING)
def test_keeps_to_constraints(make):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        trial.set_constraint("reach", 1 - x - y)
        return x * x + y * y

    found = [run(make(seed=seed), objective, 80).best_value for seed in range(3)]
    assert 0.5 <= np.median(found) < (0.51 if make is MutationSampler else 0.6)


@each(LEARNING)
@pytest.mark.parametrize("ending", ["raises", "nan", "inf", "pruned"])
def test_leaves_a_region_where_trials_give_no_score(make, ending):
    def objective(trial):
        x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
        if x < 0.5:
            return (x - 0.3) ** 2 + (y - 0.5) ** 2
        if ending in ("nan", "inf"):
            return float(ending)
        raise optuna.TrialPruned if ending == "pruned" else ZeroDivisionError

    assert sum(trial.params["x"] >= 0.5 for trial in run(make(seed=0), objective, 66).trials[16:]) <= 5


@each(LEARNING)
def test_odd_objectives_do_not_break_it(make):
    for score in (lambda x: 1.0, lambda x: -np.inf if x < 0.2 else x, lambda x: 1e308 * (2 * x - 1)):
        study = run(
            make(seed=0),
            lambda t, score=score: score(t.suggest_float("x", 0, t.suggest_float("top", 0.5, 1))),
            24,
        )
        assert all(0 <= trial.params["x"] <= trial.params["top"] for trial in study.trials)
        assert len(set(settings(study))) == 24


@each({"genetic": GeneticSampler, "mutation": MutationSampler})
def test_spreads_along_a_known_pareto_front(make):
    def objective(trial):
        x = trial.suggest_float("x", 0, 1)
        off = sum((trial.suggest_float(name, 0, 1) - 0.4) ** 2 for name in "yz") + (
            trial.suggest_categorical("c", list("abc")) != "b"
        )
        return x + off, -((1 - x) ** 2) - off

    front = np.array(
        [t.values for t in run(make(seed=0), objective, 160, directions=["minimize", "maximize"]).best_trials]
    )
    for x in np.linspace(0.1, 0.9, 5):
        assert np.linalg.norm(front - [x, -((1 - x) ** 2)], axis=1).min() < 0.1


DISTRIBUTIONS = [
    CategoricalDistribution(["a", None, 3]),
    IntDistribution(0, 1),
    IntDistribution(-9, 9, step=3),
    IntDistribution(1, 10**6, log=True),
    FloatDistribution(-1, 1),
    FloatDistribution(1e-8, 1, log=True),
    FloatDistribution(0.1, 0.9, step=0.2),
]


@given(st.sampled_from(DISTRIBUTIONS), st.integers(0, 999), st.sampled_from([1e-20, 1e-3, 0.2, 50]))
def test_operators_give_valid_values_and_mutation_always_changes_them(distribution, seed, scale):
    axis, operators, rng = Axis(distribution), Operators(), np.random.default_rng(seed)
    values = np.append(operators.generate(axis, 20, rng), [axis.low, axis.high])
    mutants = operators.mutate(axis, values, rng, scale)
    assert (np.abs(mutants - values) > (axis.step or 0) / 2).all()
    for value in [*values, *mutants, *operators.cross(axis, values, mutants, rng)]:
        assert distribution._contains(value)


def test_a_log_float_moves_by_ratios():
    axis = Axis(FloatDistribution(1e-8, 1, log=True))
    moves = np.log10(Operators().mutate(axis, np.full(4000, 1e-4), np.random.default_rng(0), 0.05) / 1e-4)
    assert (moves.mean(), moves.std()) == pytest.approx((0, 0.05 * 8), abs=0.03)


@each(LEARNING)
def test_operators_can_be_replaced(make):
    class Tens(Operators):
        def generate(self, axis, n, rng):
            return rng.integers(0, 10**5, n) * 10.0

        def mutate(self, axis, values, rng, scale=0.1):
            return (values + 10 * rng.integers(1, 999, len(values))) % 10**6

        def cross(self, axis, first, second, rng):
            return first

    study = run(make(seed=0, operators=Tens()), lambda t: t.suggest_int("n", 0, 10**6), 30)
    assert {trial.params["n"] % 10 for trial in study.trials} == {0}


def kernels_breeder():
    def objective(trial):
        kernel = trial.suggest_categorical("kernel", ["linear", "rbf", "poly"])
        gamma = trial.suggest_float("gamma", 0, 1) if kernel != "linear" else 0.5
        return (
            abs(gamma - 0.9)
            if kernel == "rbf"
            else gamma + (kernel == "poly" and trial.suggest_int("degree", 2, 9))
        )

    trials = sorted(run(StratifiedSampler(seed=0), objective, 18).trials, key=lambda trial: trial.value)
    seen = History([StudyDirection.MINIMIZE], trials, bool).snapshot([], dict, trials[0], {})
    settings = seen.source.settings
    free = np.full(settings.shape[1], np.nan)
    return Breeder(seen.layout, settings, settings, free, Operators(), np.random.default_rng(0)), trials


def test_a_switched_branch_resumes_from_its_own_best_values():
    breeder, trials = kernels_breeder()
    best_poly = next(trial.params for trial in trials if trial.params["kernel"] == "poly")
    children = [
        breeder.layout.decode(c) for c in breeder.mutate(breeder.ranked[[0] * 200], (0.1, 0.1), most=0)
    ]
    assert trials[0].params["kernel"] == "rbf" and trials[0].params not in children
    assert {str(child) for child in children if child["kernel"] == "poly"} == {str(best_poly)}
    assert {len(child) for child in children if child["kernel"] == "linear"} == {1}


def test_crossover_never_mixes_two_branches():
    breeder, trials = kernels_breeder()
    other = next(row for row, trial in enumerate(trials) if trial.params["kernel"] == "poly")
    children = breeder.cross(breeder.ranked[[0] * 50], breeder.ranked[[other] * 50])
    assert {str(breeder.layout.decode(child)) for child in children} == {
        str(trials[0].params),
        str(trials[other].params),
    }


def test_the_gaussian_process_agrees_with_scikit_learns():
    rng = np.random.default_rng(0)
    X, new = rng.random((40, 3)), rng.random((9, 3))
    y = 2 * np.sin(5 * X[:, 0]) + np.sin(4 * X[:, 1]) * X[:, 0]
    fitted = surrogate.fit_kernel(X, y, np.arange(3))
    assert fitted.lengths[0] < fitted.lengths[1] < fitted.lengths[2]

    def trend(a, b, **_):
        return fitted.trend * (4 * 1.6**2 * a @ b + 16 * a**2 @ b**2)

    # The unknown mean is a constant kernel with a prior variance of 1.
    kernel = (
        fitted.signal * kernels.Matern(fitted.lengths, nu=2.5) + kernels.PairwiseKernel(metric=trend) + 1.0
    )
    reference = GaussianProcessRegressor(kernel, alpha=fitted.noise, optimizer=None).fit(X, y)
    expected = reference.predict(new, return_std=True)
    mean, spread = surrogate.GaussianProcess()(X, y, np.arange(3))(new)
    assert mean == pytest.approx(expected[0], abs=1e-6)
    assert spread == pytest.approx(expected[1], rel=0.05)


@pytest.mark.parametrize("seed", range(5))
def test_stratified_covers_categories_in_every_branch_and_spreads_numbers(seed):
    def objective(trial):
        trial.suggest_float("x", 1, 2**16, log=True)
        if (top := trial.suggest_categorical("top", list("abcd"))) in "ab":
            trial.suggest_categorical("shared", [0, 1, 2, 3])
        if top == "c":
            trial.suggest_int("n", 5, 8)
        return 0

    params = [trial.params for trial in run(StratifiedSampler(seed=seed), objective, 16).trials]
    assert sorted(int(np.log2(p["x"])) for p in params) == list(range(16))
    assert all({p["top"] for p in params[i : i + 4]} == set("abcd") for i in range(0, 16, 4))
    assert Counter((p["top"], p["shared"]) for p in params if "shared" in p) == {
        (t, s): 1 for t in "ab" for s in range(4)
    }
    assert sorted(p["n"] for p in params if "n" in p) == [5, 6, 7, 8]


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_the_grid_is_tried_once_and_then_the_study_stops(n_jobs):
    drawn = []
    run(TreeGridSampler(TREE, 2), lambda t: drawn.append(TREE.suggest(t)) or 0, 999, n_jobs=n_jobs)
    assert set(map(repr, drawn)) == set(map(repr, TREE.grid(2)))
    assert len(drawn) < TREE.grid_size(2) + n_jobs


def test_a_huge_grid_starts_at_once_and_another_space_is_refused():
    huge = oz.Space({f"x{i}": oz.Float(0, 1) for i in range(30)})
    assert len(set(settings(run(TreeGridSampler(huge, 10), lambda t: huge.suggest(t)["x0"], 12)))) == 12
    with pytest.raises(ValueError, match="asks for 'n'"):
        run(TreeGridSampler(huge, 2), on_tree, 1)


def test_tune_uses_mutation_by_default_and_takes_a_grid():
    X, y = numeric_table()
    assert isinstance(tune("svm", X, y).study_.sampler, MutationSampler)
    space = oz.get_space("svm", X, y, preprocess="plain")
    search = tune("svm", X, y, sampler=TreeGridSampler(space, 2), n_trials=99, cv=2)
    assert sorted(map(str, search.cv_results_["params"][1:])) == sorted(map(str, space.grid(2)))


def test_with_a_cost_the_cheaper_of_equally_good_settings_is_preferred():
    def objective(trial):
        trial.suggest_float("effort", 1, 1000, log=True)
        return (trial.suggest_float("x", -1, 1) - 0.3) ** 2

    def median_effort(cost, seed):
        study = optuna.create_study(sampler=MutationSampler(seed=seed, cost=cost))
        study.optimize(objective, n_trials=25)
        return np.median([trial.params["effort"] for trial in study.trials[8:]])

    assert all(median_effort(lambda trial: trial.params["effort"], seed) < 5 for seed in range(3))


def test_an_interrupted_trial_leaves_its_setting_untried():
    study = optuna.create_study(sampler=MutationSampler(seed=0))
    trial = study.ask()
    first = trial.suggest_int("n", 0, 3)
    trial.set_user_attr("interrupted", True)
    study.tell(trial, state=optuna.trial.TrialState.FAIL)
    study.optimize(lambda trial: trial.suggest_int("n", 0, 3), n_trials=4)
    assert [trial.params["n"] for trial in study.trials[1:]].count(first) == 1

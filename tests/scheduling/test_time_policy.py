"""The promises of the time policy, whatever the costs."""

from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulation import Model, Simulation

from optuna_zoo.evaluation import Seconds, TrialResult
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.intensifier import Intensifier
from optuna_zoo.scheduling.policy import TimePolicy
from optuna_zoo.scheduling.workload import Workload


def powers(low, high):
    return st.floats(low, high).map(lambda power: 10**power)


def searches(seconds, most_models=4):
    models = st.builds(Model, seconds, st.floats(1, 2), powers(0, 1.5), st.floats(0, 0.5), st.floats(0.5, 2))
    return st.builds(
        Simulation,
        st.lists(models, min_size=1, max_size=most_models).map(
            lambda each: dict(zip("abcd", each, strict=False))
        ),
        powers(2.3, 6.5).map(int),
        st.builds(dict, timeout=powers(0.3, 3), n_trials=st.just(60)),
        st.integers(0, 99),
    )


@given(searches(powers(-3, 4)))
def test_it_is_on_time_whatever_the_costs(search):
    assert search.run().now <= 1.1 * search.limits["timeout"] + 2


@given(searches(powers(-3, -1)))
def test_there_is_always_a_model_if_a_small_fit_is_possible(search):
    assert search.run().final_rows >= min(search.rows, 500) * 0.8


@given(searches(powers(-3, -1.5)))
def test_no_listed_family_is_starved(search):
    scored = {trial.user_attrs["family"] for trial in search.run().history.complete.values()}
    assert scored == set(search.models)


@given(powers(-3, 0), powers(3, 6).map(int), powers(0.7, 3))
def test_the_final_model_sees_every_row_if_one_plain_fit_takes_half_the_time(seconds, rows, timeout):
    search = Simulation({"a": Model(seconds)}, rows, {"timeout": timeout, "n_trials": 60}).run()
    assert search.final_rows == rows or seconds * rows / 1000 > timeout / 2


@settings(max_examples=20)
@given(searches(powers(-3, 2)))
def test_a_blend_is_on_time_too(search):
    search.ensemble = True
    assert search.run().now <= 1.1 * search.limits["timeout"] + 2


def test_a_blend_refits_several_members_within_the_timeout():
    search = Simulation({"a": Model(0.02), "b": Model(0.03)}, 2000, {"timeout": 10}, ensemble=True).run()
    assert len(search.outcome.estimator.estimators_) > 1 and search.final_rows == 2000
    assert 8 < search.now <= 10


def test_the_better_family_gets_most_trials_and_a_weak_one_still_some():
    models = {"weak": Model(0.02, loss=1.5), "strong": Model(0.02, loss=1.0)}
    search = Simulation(models, 2000, {"timeout": 20}).run()
    trials = Counter(trial.user_attrs["family"] for trial in search.trials)
    assert trials["strong"] > 2 * trials["weak"] > 4


def test_without_a_clock_the_costs_change_no_choice():
    runs = [
        Simulation({"a": Model(a), "b": Model(b)}, 5000, {"n_trials": 25}).run()
        for a, b in [(1, 99), (99, 1)]
    ]
    assert [t.user_attrs["family"] for t in runs[0].trials] == [
        t.user_attrs["family"] for t in runs[1].trials
    ]
    assert (len(runs[0].trials), runs[0].final_rows) == (25, 5000)


def test_folds_go_before_rows():
    def size(seconds):
        fidelity = Simulation({"a": Model(seconds)}, 10_000, {"timeout": 100}).run().costs.fidelities["a"]
        return fidelity.folds, fidelity.rows < 8000

    assert [size(seconds) for seconds in (0.1, 0.5, 10)] == [(5, False), (2, False), (1, True)]


def test_a_setting_that_hangs_costs_at_most_a_quarter_of_the_time():
    search = Simulation({"a": Model(0.01, hangs=1)}, 1000, {"timeout": 100}).run()
    assert len(search.trials) > 4 and search.history.best.number == 0


@pytest.mark.parametrize(("seconds", "folds"), [(0.01, 8), (0.7, 8), (2.0, None), (50, None)])
def test_a_blend_gets_more_folds_only_where_trials_stay_brief(seconds, folds):
    search = Simulation({"a": Model(seconds)}, 1000, {"timeout": 100}).run()
    assert Intensifier(search.budget, search.costs).folds_for_blend(search.costs.fidelities) == folds


def test_patience_counts_trials_since_the_best():
    search = Simulation({"a": Model(0.01)}, 1000, {"n_trials": 500, "patience": 7}).run()
    assert len(search.trials) == search.history.best.number + 8


def test_two_probes_tell_overhead_from_growth():
    costs = CostModel({"a": Workload("a", 10**5, 80_000, 20_000, 5, growth=2.0)}, TimePolicy())
    for rows in (1000, 2000):
        cost = costs.add_probe("a", rows, Seconds(fit=0.3 + (rows / 1000) ** 2))
    assert cost.seconds(10_000) == pytest.approx(100.3)
    assert cost.rows_in(25.3, 1, 10**5) == pytest.approx(5000, abs=1)


def test_a_slow_start_of_the_first_probe_does_not_hide_the_growth():
    def probe(label, untuned, fidelity, deadline):
        warming = 0.005 if fidelity.rows == 500 else 0.0
        return TrialResult(seconds=Seconds(fit=4e-6 * fidelity.rows + warming))

    costs = CostModel({"a": Workload("a", 10**5, 80_000, 20_000, 5, growth=1.0)}, TimePolicy())
    Intensifier(Budget(timeout=10), costs).choose(probe)
    assert costs.probed("a") == pytest.approx(costs.folds("a") * 0.32, rel=0.1)


@pytest.mark.parametrize(
    "limits", [{"n_trials": 0}, {"timeout": -1}, {"patience": 0.5}, {"target_score": "high"}]
)
def test_a_bad_limit_is_named(limits):
    with pytest.raises(ValueError, match=next(iter(limits))):
        Budget(**limits)

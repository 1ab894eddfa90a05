"""A booster's final fit on a large table, after trials on a sample of it."""

from dataclasses import replace

import pytest
from optuna.trial import create_trial

from optuna_zoo.evaluation import Fidelity, Seconds
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.policy import TimePolicy
from optuna_zoo.scheduling.refit_planner import RefitPlanner
from optuna_zoo.scheduling.workload import Workload
from optuna_zoo.training.boosting import BoostingTrainer

SAMPLE = 50_000
BOOSTER = BoostingTrainer(lambda model: True, lambda model: True, "rounds", "rate", 100)
WORK = Workload("lead", 0, 0, 0, 1, can_stop=True, stops_early=True, rescale=BOOSTER.rescaled)


def planner(rows, now, rounds=400, fits=1):
    """For a search of 60 s, whose best trial ran 50 rounds a second."""
    budget = Budget(timeout=60, clock=lambda: now)
    budget.start = 0.0
    work = replace(WORK, rows=rows, train_rows=rows * 4 // 5, validation_rows=rows // 5, refit_fits=fits)
    costs = CostModel({"lead": work}, budget.policy)
    costs.fidelities["lead"] = Fidelity(SAMPLE, 1, validation_rows=SAMPLE)
    trial = create_trial(value=0, user_attrs={"fit_time": rounds / 50, "rounds": rounds})
    return RefitPlanner(budget, costs, "lead", trial, {"rate": 0.1, "rounds": rounds})


def test_a_fit_that_cannot_see_every_row_gets_most_of_the_time_and_rounds_to_fill_it():
    plan = planner(10_000_000, now=20.0)
    assert plan.reserve(searched=False) > 30
    attempt = plan.first(can_kill=False)
    assert 10 * SAMPLE < attempt.rows < 10_000_000
    assert attempt.seconds == pytest.approx(40)
    assert attempt.changes["rate"] == pytest.approx(0.2)
    assert attempt.changes["rate"] * attempt.changes["rounds"] > 2 * 0.1 * 400


def test_the_fit_for_the_test_rows_leaves_half_of_the_time_to_the_deployed_one():
    assert planner(10_000_000, now=20.0, fits=2).first(can_kill=False).seconds == pytest.approx(20)


def test_a_trial_of_very_many_rounds_does_not_cost_the_final_fit_its_rows():
    usual, long = (planner(10_000_000, 20.0, rounds).first(can_kill=False) for rounds in (500, 2000))
    assert long.rows == pytest.approx(usual.rows, rel=0.01)


def test_a_higher_rate_comes_before_fewer_rows():
    attempt = planner(500_000, now=20.0).first(can_kill=False)
    assert attempt.rows == 500_000
    assert attempt.changes["rate"] > 0.1


@pytest.mark.parametrize("now", [20.0, 21.0, 22.0, 23.0, 24.0])
def test_a_fit_on_every_row_has_the_rounds_to_go_further_than_its_trial_until_the_timeout(now):
    attempt = planner(300_000, now).first(can_kill=False)
    assert attempt.rows == 300_000
    assert attempt.changes["rate"] * attempt.changes["rounds"] == pytest.approx(6**0.4 * 0.1 * 400, rel=0.01)
    assert attempt.seconds <= 60 - now + 0.01


def test_the_overhead_of_preparing_a_small_sample_is_not_charged_to_every_row():
    """A preparation takes 0.1 s and 0.01 ms a row."""
    work = replace(WORK, rows=1_000_000, train_rows=800_000, validation_rows=200_000)
    costs = CostModel({"lead": work}, TimePolicy())
    costs.fidelities["lead"] = Fidelity(20_000, 1, validation_rows=20_000)
    costs.add_preparation("lead", 0, (0.1 + 0.2) / 20_000)
    assert costs.refit("lead", Seconds(), 0).seconds(1_000_000) == pytest.approx(0.1 + 10)

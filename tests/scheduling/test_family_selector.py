"""Who gets the next trial, and how long it may take."""

from dataclasses import replace

import numpy as np
import pytest
from optuna.trial import create_trial
from tables import numeric_table, tune

from optuna_zoo.evaluation import Fidelity, Seconds
from optuna_zoo.families import Entrant
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.family_selector import FamilySelector
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.scheduler import Scheduler
from optuna_zoo.scheduling.workload import Workload

WORK = Workload("", 1000, 800, 200, 1)


def add(history, trials, label, value, seconds=1.0):
    trials.append(create_trial(value=value, user_attrs={"family": label, "fit_time": seconds}))
    trials[-1].number = len(trials) - 1
    history.update(trials)


@pytest.mark.parametrize(("loss", "chosen"), [(20.0, None), (10.1, "quick")])
def test_auto_does_not_fill_the_last_second_with_a_family_that_is_far_behind(loss, chosen):
    budget, trials = Budget(timeout=20), []
    workloads = {label: replace(WORK, label=label, entrant=Entrant(label)) for label in ("lead", "quick")}
    history = History(costs := CostModel(workloads, budget.policy))
    for _ in range(3):
        add(history, trials, "lead", -10.0, seconds=4.0)
        add(history, trials, "quick", -loss, seconds=0.01)
    assert FamilySelector(budget, costs, history).choose(seconds_left=1.0) == chosen


def auto(classes, **entrants):
    """A search of 10 s, whose first family's trial takes 2 s."""
    work = replace(WORK, folds=2, classes=classes)
    workloads = {"lead": replace(work, label="lead", entrant=Entrant("lead"), stops_early=True)}
    workloads |= {
        name: replace(work, label=name, entrant=Entrant(name, **own)) for name, own in entrants.items()
    }
    budget = Budget(timeout=10, clock=lambda: 0.0)
    costs = CostModel(workloads, budget.policy)
    costs.add_probe("lead", WORK.train_rows, Seconds(1.0))
    return budget, costs, History(costs)


@pytest.mark.parametrize(("classes", "opening"), [(2, ["lead"] * 2), (11, ["lead"] + ["cheap"] * 5)])
def test_with_many_classes_a_cheap_family_is_tuned_before_the_boosters_second_trial(classes, opening):
    budget, costs, history = auto(classes, cheap={"speed": 2e5})
    selector, trials = FamilySelector(budget, costs, history), []
    assert selector.affords_untuned("lead") == (classes == 2)
    for expected in opening:
        assert selector.choose(8.0) == expected
        add(history, trials, expected, -1.0, seconds=1.0 if expected == "lead" else 0.08)


def test_a_forecast_follows_the_classes_and_the_width_as_the_family_does():
    budget, costs, _ = auto(
        20, booster={"speed": 1.6e4, "by_class": True}, flat={"speed": 1.6e4, "width_power": 0}
    )
    costs.workloads = {label: replace(each, width=80) for label, each in costs.workloads.items()}
    overhead = 2 * budget.policy.fit_overhead_seconds
    assert costs.next_trial("flat") == pytest.approx(2 + overhead)
    assert costs.next_trial("booster") == pytest.approx(2 * 2 * 5 + overhead)


def test_a_first_trial_that_cannot_be_cut_short_is_allowed_more_than_its_forecast():
    budget, costs, history = auto(2, slow={"speed": 1e4})
    add(history, [], "lead", -1.0, seconds=0.1)
    allowed = Scheduler(budget, costs, history, lambda trial: None).deadline_for("slow", False).seconds
    assert allowed > 1.5 * costs.next_trial("slow") > budget.share(budget.policy.most_allowance_share)


@pytest.mark.parametrize(
    ("best_rows", "chosen"), [(WORK.train_rows, "kernel"), (WORK.train_rows / 2, "network")]
)
def test_a_family_waits_on_more_rows_than_suit_it(best_rows, chosen):
    budget, costs, history = auto(11, kernel={"speed": 1.2e5, "best_rows": best_rows}, network={"speed": 1e5})
    add(history, [], "lead", -1.0)
    assert FamilySelector(budget, costs, history).choose(8.0) == chosen


def test_a_boosters_first_trial_leaves_most_of_the_time_for_the_final_fit():
    budget, costs, history = auto(26)
    assert Scheduler(budget, costs, history, lambda trial: None).deadline_for("lead", False).seconds <= 3


def test_on_a_sample_the_first_family_is_tuned_before_its_rivals():
    budget, costs, history = auto(2, cheap={"speed": 2e5})
    costs.fidelities["lead"] = Fidelity(500, 1)
    selector, trials = FamilySelector(budget, costs, history), []
    for expected in ["lead"] * 4 + ["cheap"]:
        assert selector.choose(8.0) == expected
        add(history, trials, expected, -1.0)


def test_a_real_search_knows_its_classes(monkeypatch):
    seen = set()
    monkeypatch.setattr(FamilySelector, "_is_heavy", lambda self, workload: seen.add(workload.classes))
    tune("auto", numeric_table(rows=60)[0], np.arange(60) % 6, n_trials=1, cv=2)
    assert seen == {6}

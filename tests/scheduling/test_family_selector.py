"""Who gets the next trial, for a blend and when the time runs short."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from optuna.trial import create_trial

from optuna_zoo.evaluation import Seconds
from optuna_zoo.families import Entrant
from optuna_zoo.scheduling.budget import Budget
from optuna_zoo.scheduling.cost_model import CostModel
from optuna_zoo.scheduling.family_selector import FamilySelector
from optuna_zoo.scheduling.history import History
from optuna_zoo.scheduling.running_blend import RunningBlend
from optuna_zoo.scheduling.workload import Workload

WORK = Workload("", 1000, 800, 200, 1)


def score(answers):
    """The truth is zero, so answers are errors."""
    return -float(np.sqrt(np.mean(answers[0] ** 2))) * 10


def add(history, trials, label, value, seconds=1.0):
    trials.append(create_trial(value=value, user_attrs={"family": label, "fit_time": seconds}))
    trials[-1].number = len(trials) - 1
    history.update(trials)


def test_weights_are_near_those_of_least_variance():
    errors = np.random.default_rng(0).normal(size=(2, 100_000))
    answers = {0: [errors[0]], 1: [np.sqrt(2) * errors[1]], 2: [3 * errors[0]]}
    blend = RunningBlend(score, lambda: answers)
    blend.update()
    assert blend.weights == pytest.approx({0: 2 / 3, 1: 1 / 3}, abs=0.02)
    answers[3] = [errors[0] * 0]
    blend.update()
    assert blend.weights == {3: 1.0}


@pytest.mark.parametrize(("blends", "second"), [(False, "twin"), (True, "other")])
def test_a_blend_prefers_a_weaker_family_that_errs_elsewhere(blends, second):
    rng, answers, trials = np.random.default_rng(0), {}, []
    shared, own = rng.normal(size=(2, 5000))
    errors = {"lead": shared, "twin": 1.03 * shared, "other": 1.2 * own}
    budget = Budget(60)
    costs = CostModel({label: replace(WORK, label=label) for label in errors}, budget.policy)
    history = History(costs)
    selector = FamilySelector(
        budget, costs, history, RunningBlend(score, lambda: answers) if blends else None
    )
    for number in range(60):
        label = selector.choose(np.inf)
        answers[number] = [errors[label] * (1 - number / 2000)]
        add(history, trials, label, score(answers[number]))
    counts = Counter(trial.user_attrs["family"] for trial in trials if trial.user_attrs["family"] != "lead")
    (most, n), (_, fewer) = counts.most_common()
    assert (most, n > 2 * fewer) == (second, True)


@pytest.mark.parametrize(("loss", "chosen"), [(20.0, None), (10.1, "quick")])
def test_auto_does_not_fill_the_last_second_with_a_family_that_is_far_behind(loss, chosen):
    budget, trials = Budget(timeout=20), []
    workloads = {label: replace(WORK, label=label, entrant=Entrant(label)) for label in ("lead", "quick")}
    history = History(costs := CostModel(workloads, budget.policy))
    for _ in range(3):
        add(history, trials, "lead", -10.0, seconds=4.0)
        add(history, trials, "quick", -loss, seconds=0.01)
    assert FamilySelector(budget, costs, history).choose(seconds_left=1.0) == chosen


@pytest.mark.parametrize(("seconds", "untuned"), [(0.5, True), (3.0, False)])
def test_auto_begins_with_a_tuned_trial_where_one_fold_takes_long(seconds, untuned):
    budget = Budget(timeout=20)
    workloads = {label: replace(WORK, label=label, entrant=Entrant(label)) for label in ("lead", "rival")}
    costs = CostModel(workloads, budget.policy)
    costs.add_probe("lead", WORK.train_rows, Seconds(seconds))
    selector = FamilySelector(budget, costs, history := History(costs))
    assert (selector.choose(10), selector.affords_untuned("lead")) == ("lead", untuned)
    add(history, [], "lead", -1.0, seconds)
    assert selector.choose(10) == ("lead" if untuned else "rival")

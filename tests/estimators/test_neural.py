"""The supervised networks, and the loop that all networks share."""

import itertools
import pickle
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.utils.estimator_checks import check_estimator
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.estimators import (
    LSTMClassifier,
    LSTMRegressor,
    NeuralNetClassifier,
    NeuralNetRegressor,
    RNNClassifier,
    RNNRegressor,
)
from optuna_zoo.estimators.neural import _pace
from optuna_zoo.estimators.neural._inputs import Ragged
from optuna_zoo.estimators.neural._layers import PiecewiseLinear, Recurrent
from optuna_zoo.estimators.neural._optimizer import Optimizer
from optuna_zoo.evaluation import Config, Keep, TrialSpec
from optuna_zoo.families import family_named, family_of
from optuna_zoo.families._network import NetworkFamily

SMALL = {"random_state": 0, "n_threads": 1}


def net(cls=NeuralNetClassifier, **params):
    return cls(**{**SMALL, "width_1": 16, "width_2": 16, "epochs": 5, "learning_rate": 0.02, **params})


@pytest.fixture
def step_times(monkeypatch):
    """A clock that moves only when a step is taken, by the next of the given times."""

    def install(times):
        now, advance = [0.0], _pace.Pace.advance

        def timed(pace):
            progress = advance(pace)
            now[0] += next(times)
            return progress

        monkeypatch.setattr(_pace, "monotonic", lambda: now[0])
        monkeypatch.setattr(_pace.Pace, "advance", timed)
        return now

    return install


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        net(epochs=2),
        net(NeuralNetRegressor, epochs=2),
        RNNClassifier(**SMALL, epochs=1, hidden_size=8, learning_rate=0.1),
        LSTMRegressor(**SMALL, epochs=1, hidden_size=8),
    ],
    ids=lambda model: type(model).__name__,
)
def test_common_checks(model):
    reason = "A repeated row changes the random batches."
    check_estimator(model, expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason})


def test_a_fit_short_of_time_ends_in_time_and_is_annealed(step_times):
    X, y = numeric_table("regression")
    options = {"early_stopping": False, "dropout": 0}
    planned_short = net(NeuralNetRegressor, epochs=5, **options).fit(X, y)
    now = step_times(itertools.repeat(0.01))
    model = net(NeuralNetRegressor, epochs=500, **options).fit(X, y, seconds=1)
    assert 0.97 < now[0] <= 1.001
    assert model.cut_short_ and model.n_steps_ == round(now[0] / 0.01)
    assert model.planned_seconds_ == pytest.approx(500 * 20 * 0.01)
    assert model.score(X, y) == pytest.approx(planned_short.score(X, y), abs=0.01)


def test_slow_first_steps_do_not_change_a_fit_that_has_time(step_times):
    X, y = numeric_table()
    unlimited = net().fit(X, y)
    step_times(itertools.chain([0.5, 0.05, 0.05], itertools.repeat(0.01)))
    model = net().fit(X, y, seconds=12.5)
    assert not model.cut_short_
    assert np.array_equal(model.predict_proba(X), unlimited.predict_proba(X))


def test_reports_are_evenly_spaced_leave_the_fit_alone_and_can_stop_it():
    X, y = numeric_table()
    model, losses = net(), {}

    def note(checkpoint):
        losses[checkpoint] = log_loss(y, model.predict_proba(X))
        return False

    model.fit(X, y, report=note)
    assert list(losses) == [0, 1, 2, 3] and losses[3] < losses[0]
    assert np.array_equal(model.predict_proba(X), net().fit(X, y).predict_proba(X))
    stopped = net().fit(X, y, report=lambda checkpoint: checkpoint == 1)
    assert (stopped.n_steps_, model.n_steps_, stopped.cut_short_) == (40, 100, False)


def test_early_stopping_keeps_a_network_from_learning_noise():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(900, 10)), rng.integers(0, 2, 900)
    stopped, full = (
        net(epochs=15, patience=2, early_stopping=on).fit(X[:300], y[:300]) for on in (True, False)
    )
    assert stopped.n_steps_ < full.n_steps_ / 2 and not stopped.cut_short_
    assert (
        log_loss(y[300:], stopped.predict_proba(X[300:]))
        < 0.75
        < log_loss(y[300:], full.predict_proba(X[300:]))
    )


def test_resume_learns_new_rows_and_never_keeps_a_worse_network():
    X, y = numeric_table("regression", rows=1200)
    model = net(NeuralNetRegressor, epochs=9).fit(X[:60], y[:60])
    before = model.score(X[600:], y[600:])
    assert model.resume(X[:600], y[:600]).score(X[600:], y[600:]) > before
    assert model.n_steps_ == 180 + 60
    good = model.predict(X)
    assert np.array_equal(model.set_params(learning_rate=1e3).resume(X[:600], y[:600]).predict(X), good)
    with pytest.raises(ValueError, match="not fitted on"):
        net().fit(X, y > 0).resume(X, np.arange(1200) % 3)


def test_the_l2_penalty_and_weights_give_the_ridge_solution():
    """With its hidden layers taken out, the network is a linear model."""

    class Linear(NeuralNetRegressor):
        def _build(self, X):
            return torch.nn.Linear(5, 1)

    X, y = numeric_table("regression", rows=100)
    X, weights = (X - X.mean(axis=0)) / X.std(axis=0), np.linspace(0.2, 3, 100)
    exact = Ridge(0.5 / 2 * weights.sum()).fit(X, y, weights).predict(X)
    for optimizer in ("adam", "sgd", "rmsprop"):
        model = net(Linear, optimizer=optimizer, l2_penalty=0.5, early_stopping=False, epochs=12)
        assert model.fit(X, y, weights).predict(X) == pytest.approx(exact, abs=0.01)


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("adam", torch.optim.Adam, {"betas": (0.9, 0.99)}),
        ("sgd", torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        ("rmsprop", torch.optim.RMSprop, {"alpha": 0.99}),
    ],
)
def test_steps_are_those_of_pytorchs_optimiser(name, kind, options):
    ours, theirs, unused = (torch.nn.Parameter(torch.arange(6.0).reshape(2, 3)) for _ in range(3))
    own = Optimizer(net(optimizer=name), [ours, unused], penalty=0.1)
    reference = kind([theirs], lr=0.05, weight_decay=0.1, **options)
    for _ in range(5):
        (ours.sin().sum() + theirs.sin().sum()).backward()
        own.step(0.05)
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs)


def test_codes_rise_between_quantiles_and_spare_columns_of_two_values():
    X = torch.stack([torch.arange(101.0) ** 2, torch.arange(101.0) % 2, torch.ones(101)], dim=1)
    edges, rows = np.arange(0, 101, 25) ** 2, torch.tensor([[-5.0, 0, 1], [1000, 1, 1], [1e5, 1, 1]])
    ramps = [np.interp(rows[:, 0], pair, [-0.5, 0.5]) for pair in itertools.pairwise(edges)]
    assert PiecewiseLinear(X, 4)(rows).numpy() == pytest.approx(np.column_stack([rows, *ramps]), abs=1e-6)


def test_codes_let_a_small_network_follow_many_steps():
    X = np.random.default_rng(0).uniform(size=(600, 2))
    y = np.floor(X[:, 0] * 8) % 2
    plain, coded = (net(NeuralNetRegressor, bins=bins).fit(X, y).score(X, y) for bins in (1, 32))
    assert plain < 0.4 and coded > 0.8


def test_auto_has_a_network_but_loads_pytorch_only_to_fit_it():
    code = """
import sys, numpy as np, optuna_zoo as oz
X = np.random.default_rng(0).normal(size=(80, 3))
objective = oz.Objective("auto", X, X[:, 0] > 0)
assert "neural_net" in objective.problem.candidates and "torch" not in sys.modules
oz.estimators.NeuralNetClassifier(epochs=1).fit(X, X[:, 0] > 0)
assert "torch" in sys.modules and "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_balanced_classes_have_even_odds_on_useless_columns():
    X, y = np.ones((100, 2)), np.arange(100) < 10
    for class_weight, odds in [(None, 0.1), ("balanced", 0.5), ({True: 3}, 0.25)]:
        model = net(class_weight=class_weight, early_stopping=False, dropout=0).fit(X, y)
        assert model.predict_proba(X)[0, 1] == pytest.approx(odds, abs=0.01)
    with pytest.raises(ValueError, match="must map the classes"):
        net(class_weight={"yes": 3}).fit(X, y)


def test_raw_units_and_gaps():
    X, y = numeric_table("regression")
    raw = X * [1e9, 1e-9, 1, 1, 1] + 5e-8
    raw[::7, 3], raw[:, 4] = np.nan, np.nan
    assert net(NeuralNetRegressor).fit(raw, 1e12 + 1e6 * y).score(raw, 1e12 + 1e6 * y) > 0.9


def test_global_state_is_left_alone():
    X, y = numeric_table()
    threads, state, numpy_state = (
        torch.get_num_threads(),
        torch.get_rng_state(),
        np.random.get_state()[1].copy(),
    )
    seen = []
    with torch.no_grad():
        model = net(n_threads=threads + 1, random_state=None, epochs=1)
        model.fit(X, y, report=lambda _: seen.append(torch.get_num_threads()) or True)
    assert seen == [threads + 1] and torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state) and np.array_equal(np.random.get_state()[1], numpy_state)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_layers": 5}, "n_layers .* from 1 to 4"),
        ({"activation": "gelu"}, "'relu', 'leaky_relu'"),
        ({"dropout": 1.0}, r"dropout .* \[0, 1\)"),
        ({"max_grad_norm": 0}, r"\(0, inf\), or None"),
        ({"device": "abacus"}, "device='cpu'"),
        ({"optimizer": "sgd", "learning_rate": 1e6}, "Lower learning_rate"),
    ],
)
def test_bad_parameters(params, message):
    with pytest.raises(ValueError, match=message):
        net(NeuralNetRegressor, **params).fit(*numeric_table("regression"))


@pytest.mark.parametrize("cell", [torch.nn.RNN, torch.nn.LSTM])
def test_padded_layers_equal_pytorchs_own_on_each_sequence(cell):
    ours, theirs = Recurrent(cell, 3, 4, 2, 2, 0.0, 1), cell(3, 4, 2, bidirectional=True)
    for own, suffix in zip(ours.cells, ["l0", "l0_reverse", "l1", "l1_reverse"], strict=True):
        own.load_state_dict({name: getattr(theirs, name.replace("l0", suffix)) for name in own.state_dict()})
    values, lengths = torch.arange(30.0).sin().view(10, 3), torch.tensor([3, 6, 1])
    answers = ours(Ragged(values, lengths.cumsum(0) - lengths, lengths))
    for answer, sequence in zip(answers, values.split([3, 6, 1]), strict=True):
        states = theirs(sequence)[0]
        expected = ours.head(torch.cat([states[-1, :4], states[0, 4:], states.mean(dim=0)]))
        assert answer.item() == pytest.approx(expected.item(), abs=1e-6)


def two_spikes(rows=160):
    """Sequences of unequal length, whose class is the order of a high and a low spike."""
    rng = np.random.default_rng(0)
    X, y = [], []
    for length in rng.integers(4, 9, rows):
        high, low = rng.choice(length, 2, replace=False)
        X.append(
            rng.normal(1000, 1, length) + 20 * (np.arange(length) == high) - 20 * (np.arange(length) == low)
        )
        y.append("up" if low < high else "down")
    return X, np.array(y)


def test_every_form_of_sequences_gives_the_same_network():
    X, y = two_spikes()
    padded = np.array([np.pad(steps, (0, 8 - len(steps)), constant_values=np.nan) for steps in X])
    model = LSTMClassifier(**SMALL, epochs=4, hidden_size=8, learning_rate=0.05)
    expected = clone(model).fit(X[:100], y[:100]).predict_proba(X)
    assert np.mean((expected[100:, 1] > 0.5) == (y[100:] == "up")) > 0.9
    for form in (padded, padded[..., None], pd.DataFrame(padded), pd.Series(X)):
        fitted = pickle.loads(pickle.dumps(model.fit(form[:100], y[:100])))
        assert fitted.predict_proba(form) == pytest.approx(expected)
        assert fitted.predict_proba([X[3].tolist()])[0] == pytest.approx(expected[3])
    assert model.predict_proba([[1000, np.nan, 1020]]) == pytest.approx(
        model.predict_proba([[1000, 1000, 1020]])
    )


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], []], "at least one step"),
        ([np.ones((3, 2)), np.ones((3, 4))], "Sequence 1 has 4 channels"),
        ([[1, 2], [np.inf]], "infinite"),
        (["abc", "de"], "only numbers"),
        (pd.DataFrame({"t0": [1, 2], "town": pd.array(["a", "b"], "string")}), "'town'"),
        (np.ones((2, 3, 3, 3)), r"\(steps, channels\)"),
    ],
)
def test_bad_sequences(X, message):
    with pytest.raises(ValueError, match=message):
        RNNRegressor().fit(X, [0.5, 1.5])


def test_tuning_sequences_of_unequal_length():
    X, y = two_spikes()
    search = tune("lstm", X[:120], y[:120], n_trials=2, cv=0.25, space={"epochs": 4, "hidden_size": 8})
    assert search.score(X[120:], y[120:]) > 0.85


def variations(space, context):
    """For each parameter of each branch: a setting on that branch, its name, and its ends or options."""
    for name, node in space.items():
        options = getattr(node, "options", [])
        if options:
            values = [getattr(option.value, "low", option.value) for option in options]
        else:
            values = [node.low, node.high] if node.size > 1 else []
        yield context, name, values
        for option, value in zip(options, values, strict=False):
            yield from variations(option.branch, context | {name: value})


@pytest.mark.parametrize(
    "name", [n for n in oz.list_families() if isinstance(family_named(n), NetworkFamily)]
)
def test_every_parameter_of_every_branch_changes_the_network(name):
    X, y = numeric_table(rows=150, columns=3)
    y[:50], family = 0, family_named(name)
    space = oz.get_space(name, X, y, task="classification", scoring="balanced_accuracy", preprocess="plain")
    model = family.estimator("classification").set_params(**SMALL, epochs=4 if name == "fast_swa" else 1)
    cases = [case for case in variations(space, {}) if case[1] != "epochs"]
    if family.semi_supervised and name != "pi_model":
        cases = [case for case in cases if case[1] in family.own]
    for context, parameter, values in cases:
        fits = (clone(model).set_params(**context, **{parameter: value}).fit(X, y) for value in values)
        answers = [fitted.predict_proba(X[:5]) for fitted in fits]
        assert np.isfinite(answers).all() and len({each.tobytes() for each in answers}) == len(values), (
            parameter
        )


def test_a_messy_table():
    X, y = messy_table("regression")
    objective = oz.Objective(NeuralNetRegressor(epochs=3), X, y, cv=2, n_jobs=1)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=3)
    assert objective.refit(study.best_trial).score(*messy_table("regression", seed=1)) > 0.6


def test_a_depth_has_its_own_widths():
    X, y = numeric_table()
    space = oz.get_space(NeuralNetClassifier(n_layers=3, optimizer="sgd"), X, y)
    names = {name for name, _ in space.walk()}
    assert {"width_3", "momentum"} <= names and not {"width_4", "beta_1"} & names
    assert [family_of(cls).name for cls in (RNNRegressor, LSTMClassifier)] == ["rnn", "lstm"]


def test_without_pytorch_the_error_says_what_to_install():
    code = """
import sys
from importlib.machinery import PathFinder
class NoTorch(PathFinder):
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        return None if name == "torch" else super().find_spec(name, path, target)
sys.meta_path[sys.meta_path.index(PathFinder)] = NoTorch
import optuna_zoo as oz
assert "PyTorch is not installed" in str(oz.tune("auto", [[n] for n in range(18)], [0, 1] * 9, n_trials=1))
oz.tune("vat", [[0], [1]] * 9, [0, 1] * 9)
"""
    error = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    assert 'pip install ".[torch]"' in error.splitlines()[-1]


def test_a_network_is_kept_for_resuming_unless_its_columns_hold_target_means():
    table, target = numeric_table("regression")
    table = pd.DataFrame(table).assign(town=[f"town {i % 50}" for i in range(200)])

    def kept(X):
        objective = oz.Objective("neural_net", X, target, cv=0.25, space={"epochs": 1})
        spec = TrialSpec(Config("neural_net", {"epochs": 1}), keep=Keep.MODELS)
        return objective.problem.lead.trainer.can_extend(*objective.evaluator.evaluate(spec).fold_models)

    assert not kept(table)
    assert kept(table.drop(columns="town"))

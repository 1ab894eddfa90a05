"""Each method's defining rule against a case worked out by hand, and the estimators as users meet them."""

import math
import pickle

import numpy as np
import optuna
import pandas as pd
import pytest
import torch
from scipy.special import expit
from sklearn.datasets import load_digits
from sklearn.utils.estimator_checks import check_estimator
from torch import nn

import optuna_zoo as oz
from optuna_zoo.estimators import (
    VAT,
    DualStudent,
    FastSWA,
    MeanTeacher,
    MixMatch,
    PiModel,
    TemporalEnsembling,
)
from optuna_zoo.estimators.neural._method import Rows
from optuna_zoo.estimators.neural._perturb import affine
from optuna_zoo.estimators.neural.dual_student import stabilization
from optuna_zoo.estimators.neural.mixmatch import mixup
from optuna_zoo.estimators.neural.vat import worst_direction

METHODS = [PiModel, TemporalEnsembling, MeanTeacher, DualStudent, FastSWA, VAT, MixMatch]
LABELLED, OTHER = torch.tensor([0]), torch.tensor([1])


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        yield


def small(cls=PiModel, **params):
    return cls(**{"random_state": 0, "n_threads": 1, "epochs": 1, "width": 16, "channels": 4, **params})


def method(cls, **params):
    """A student with P(class 0) = expit(x), a row x=2 of class 0, and an unlabelled row x=1."""
    model, student = cls(**{"noise": 0.0, **params}), nn.Linear(1, 2, bias=False)
    model.classes_ = np.arange(2)
    rows = Rows(torch.tensor([[2.0], [1.0]]), torch.tensor([0, 0]), torch.ones(2), LABELLED, torch.arange(2))
    return model._method()(model, with_slope(student, 1), rows, resumed=False)


def with_slope(student, slope):
    student.weight.data.copy_(torch.tensor([[slope], [0.0]]))
    return student


def losses(state):
    return [loss.item() for loss in state.losses(LABELLED, OTHER)]


def gap(p, q):
    return pytest.approx(2 * (p - q) ** 2, rel=1e-4, abs=1e-9)


def by_place(x):
    """Adds 0, 1, 2... to the rows of a batch, so that two views of one row differ."""
    return x + torch.arange(len(x))[:, None]


def test_pi_model_penalises_the_gap_between_two_passes():
    state = method(PiModel, perturbation=by_place)
    assert losses(state) == [pytest.approx(-math.log(expit(2))), gap(expit(1), expit(2))]


def test_the_consistency_weight_ramps_up():
    state = method(PiModel, consistency_weight=4, ramp_up=0.5)
    state.losses = lambda *_: (1.0, 10.0)
    expected = [1 + 40 * math.exp(-5), 1 + 40 * math.exp(-1.25), 41, 41]
    assert [state.loss(progress) for progress in (0, 0.25, 0.5, 1)] == pytest.approx(expected)


def test_temporal_ensembling_corrects_the_bias_of_its_average():
    state = method(TemporalEnsembling, ensemble_decay=0.6)
    assert losses(state)[1] == 0
    with_slope(state.student, 2)
    assert losses(state)[1] == gap(expit(2), expit(1))
    with_slope(state.student, -1)
    assert losses(state)[1] == gap(expit(-1), (0.6 * 0.4 * expit(1) + 0.4 * expit(2)) / (1 - 0.6**2))


def test_the_mean_teacher_is_a_moving_average_and_gives_the_targets():
    state = method(MeanTeacher, teacher_decay=0.75)
    with_slope(state.student, 5)
    for steps, slope in [(100, 2.0), (101, 2.75)]:
        state.after_step(steps, 0.5)
        assert state.predictor.weight[0].item() == slope
    assert losses(state)[1] == gap(expit(5), expit(2.75))


@pytest.mark.parametrize(
    ("first", "second", "learners"),
    [
        ((0.9, 0.7), (0.6, 0.7), [0, 1]),  # Only the first is sure enough.
        ((0.9, 0.4), (0.1, 0.3), [1, 0]),  # The first is sure, but changes its class.
        ((0.9, 0.7), (0.85, 0.9), [1, 0]),  # Both are stable, and the second is more so.
        ((0.7, 0.7), (0.9, 0.1), [0, 0]),  # Neither is.
    ],
)
def test_dual_students_learn_only_from_the_more_stable_one(first, second, learners):
    views = torch.tensor([[[[p, 1 - p]] for p in student] for student in (first, second)], requires_grad=True)
    loss = stabilization(views, threshold=0.8)
    loss.backward()
    assert loss.item() == pytest.approx(2 * (first[0] - second[0]) ** 2 * sum(learners), rel=1e-4)
    assert views.grad.flatten(1).any(dim=1).tolist() == learners


def test_dual_students_start_apart_and_add_their_losses():
    state = method(DualStudent, perturbation=by_place, stability_threshold=0.9, stability_weight=5)
    assert not torch.equal(*(student.weight for student in state.students))
    with_slope(state.students[1], 3)
    own = (expit(1) - expit(2)) ** 2 + (expit(3) - expit(6)) ** 2
    expected = [-math.log(expit(2) * expit(6)), 2 * own + 5 * 2 * (expit(1) - expit(3)) ** 2]
    assert losses(state) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(("interval", "averaged"), [(1, [60, 80, 100]), (0.25, range(60, 101, 5))])
def test_fast_swa_cycles_and_averages(interval, averaged):
    state = method(FastSWA, cycle_length=0.2, average_interval=interval)
    rates = [state.rate(step / 100) for step in range(101)]
    assert rates[35] == pytest.approx(0.5) and rates[41] > 5 * rates[60]
    assert rates[61:] == pytest.approx(rates[41:61] * 2)
    for step in range(1, 101):
        with_slope(state.student, step**2)
        state.after_step(step, step / 100)
    assert state.predictor.weight[0].item() == pytest.approx(np.mean(np.square(averaged)))


def test_vat_finds_the_top_eigenvector_of_the_fisher_matrix():
    weights = np.array([[3.0, 1.0, 0.0], [-1.0, 0.0, 1.0], [0.0, -1.0, 0.5]])
    network, p = nn.Linear(3, 3, bias=False), np.full(3, 1 / 3)
    network.weight.data.copy_(torch.tensor(weights))
    top = np.linalg.eigh(weights.T @ (np.diag(p) - np.outer(p, p)) @ weights)[1][:, -1]
    found = worst_direction(network, torch.zeros(4, 3), torch.full((4, 3), 1 / 3), 8).numpy()
    assert np.abs(found @ top) == pytest.approx(math.sqrt(3), rel=1e-3)


def test_vat_penalises_the_divergence_at_its_radius():
    p, moved = expit(1), expit([0.5, 1.5])
    either = p * np.log(p / moved) + (1 - p) * np.log((1 - p) / (1 - moved))
    assert np.isclose(losses(method(VAT, radius=0.5))[1], either, rtol=1e-4).any()


def test_mixmatch_sharpens_the_mean_guess_and_blends_rows(monkeypatch):
    state = method(MixMatch, perturbation=by_place, temperature=0.5)
    monkeypatch.setattr(torch.distributions.Beta, "sample", lambda *_: torch.full((3,), 0.25))
    monkeypatch.setattr(torch, "randperm", lambda n: torch.tensor([2, 1, 0]))
    mean = (expit(2) + expit(3)) / 2  # The batch is x = 2 with its label, and the views 2 and 3.
    guess = mean**2 / (mean**2 + (1 - mean) ** 2)
    target = 0.75 + 0.25 * guess
    on_labels = -target * math.log(expit(2.25)) - (1 - target) * math.log(expit(-2.25))
    on_guesses = (expit(2) - guess) ** 2 + (expit(2.75) - (0.75 * guess + 0.25)) ** 2
    assert losses(state) == pytest.approx([on_labels, on_guesses], rel=1e-4)


def test_mixup_blends_rows_and_targets_alike():
    x, targets = mixup(torch.eye(400), torch.eye(400), 1.0)
    assert torch.equal(x, targets) and x.diag().min() >= 0.5
    assert x.diag().mean() == pytest.approx(0.75, abs=0.03)  # The larger part of a uniform split.


def test_affine_moves_an_image_within_its_bounds():
    x = torch.zeros(200, 1, 21, 41)
    x[:, :, 9:12, 19:22] = 1
    assert torch.allclose(affine(x, 0.0), x, atol=1e-4)
    mass = affine(x, 0.1).sum(dim=(1, 2))
    shifts = (mass @ torch.arange(41.0) / mass.sum(dim=1) - 20).abs()
    assert shifts.max() == pytest.approx(0.1 / 4 * 41, rel=0.2)


def clusters():
    """Two clusters that are far apart, in too many columns for four labels to show where."""
    truth = np.arange(300) % 2
    X = np.random.default_rng(0).normal(size=(300, 60)) + 0.6 * truth[:, None]
    return X, np.where(np.arange(300) < 4, truth, np.nan), truth


def bars():
    """Two long, parallel clusters. The four labels lie off centre, so they suggest a slanted border."""
    rng, truth = np.random.default_rng(0), np.arange(300) % 2
    X = np.column_stack([rng.uniform(-1, 1, 300), truth + rng.normal(0, 0.05, 300)])
    X[:4, 0] = [-0.9, 0.9, -0.8, 0.8]
    return X, np.where(np.arange(300) < 4, truth, np.nan), truth


@pytest.mark.parametrize("cls", METHODS)
def test_unlabelled_rows_move_the_border_into_the_gap(cls):
    if cls in (TemporalEnsembling, MeanTeacher, MixMatch):  # These build on a fair first guess.
        (X, y, truth), options = clusters(), {"epochs": 8, "learning_rate": 0.02, "noise": 1.0}
    else:
        (X, y, truth), options = bars(), {"epochs": 8, "learning_rate": 0.03, "dropout": 0}
    alone = small(cls, consistency_weight=0, **options).fit(X, y).score(X, truth)
    model = small(cls, **options).fit(X, y)
    assert model.score(X, truth) > alone + 0.05
    assert model.resume(X, np.where(np.arange(300) < 8, truth, np.nan)).score(X, truth) > alone + 0.05
    assert model.n_steps_ > 8 * 20


def test_without_consistency_every_method_is_the_same():
    X, y, _ = clusters()
    answers = [small(cls, consistency_weight=0).fit(X, y).predict_proba(X) for cls in METHODS]
    assert all(np.array_equal(each, answers[0]) for each in answers)


@pytest.mark.filterwarnings("ignore")
def test_common_checks():
    reason = "A repeated row changes the random batches."
    model = small(MeanTeacher, learning_rate=0.1, unlabeled=np.nan)
    check_estimator(model, expected_failed_checks={"check_sample_weight_equivalence_on_dense_data": reason})


def test_every_way_to_mark_unlabelled_rows():
    X, y, truth = clusters()
    expected, known = small().fit(X, y).predict_proba(X), ~np.isnan(y)
    names = np.array(["a", "b"])[truth]
    for labels, marker, classes in [
        (pd.Series(y).astype("Int64"), None, [0, 1]),
        ([name if k else None for name, k in zip(names.tolist(), known, strict=True)], None, ["a", "b"]),
        (pd.Series(names, dtype="category").where(known), None, ["a", "b"]),
        (np.where(known, truth, -1), -1, [0, 1]),
        (np.where(known, names, "?"), "?", ["a", "b"]),
        (2 * y - 1, None, [-1, 1]),
    ]:
        model = small(unlabeled=marker).fit(X, labels)
        assert model.classes_.tolist() == classes and np.array_equal(model.predict_proba(X), expected)
    with pytest.raises(ValueError, match="unlabeled=-1"):
        small().fit(X, 2 * truth - 1)
    assert small(unlabeled=np.nan).fit(X, 2 * truth - 1).classes_.tolist() == [-1, 1]
    with pytest.raises(ValueError, match="No row has a label"):
        small().fit(X, y * np.nan)


def digits():
    data = load_digits()
    X, truth = data.images[:300], data.target[:300]
    return X, np.where(np.arange(300) < 60, truth, np.nan), truth


@pytest.mark.parametrize("cls", METHODS)
def test_every_method_fits_images_and_pickles(cls):
    X, y, truth = digits()
    model = pickle.loads(pickle.dumps(small(cls, epochs=2, batch_size=32, learning_rate=0.03).fit(X, y)))
    assert any(isinstance(layer, nn.Conv2d) for layer in model.network_) and model.score(X, truth) > 0.4


def test_every_layout_of_images_gives_the_same_network():
    X, y, _ = digits()
    colour = np.stack([X, 1000 * X**2, -X], axis=1)
    for one, other in [(X, X[:, None]), (list(X), X[..., None]), (colour, np.moveaxis(colour, 1, 3))]:
        assert small().fit(one, y).predict_proba(one) == pytest.approx(
            small().fit(other, y).predict_proba(other)
        )
    with pytest.raises(ValueError, match=r"shape \(8, 8\)"):
        small().fit(X, y).predict(X[:, :6])


def test_own_module_and_perturbation():
    X, y, truth = digits()
    module, shapes = nn.Sequential(nn.Flatten(), nn.Linear(64, 10)), set()
    before = module[1].weight.clone()

    def dim(x):
        shapes.add(x.shape[1:])
        return x.mul_(0.9)

    model = small(module=module, perturbation=dim, epochs=3, learning_rate=0.05).fit(X, y)
    assert model.score(X, truth) > 0.7 and shapes == {(1, 8, 8)} and torch.equal(module[1].weight, before)
    made = small(module=lambda shape, n: nn.Linear(shape[0], n)).fit(X.reshape(300, 64), y)
    assert made.network_.weight.shape == (10, 64)
    for params, message in [
        ({"module": nn.Flatten()}, r"\(2, 10\), not \(2, 64\)"),
        ({"module": nn.Linear(64, 10)}, "but it failed"),
        ({"perturbation": lambda x: x[:1]}, "perturbation must return"),
    ]:
        with pytest.raises(ValueError, match=message):
            small(**params).fit(X, y)


def test_the_space_has_no_idle_parameters():
    X, y, _ = digits()
    space = oz.get_space("mean_teacher", X, y)
    assert "teacher_decay" in dict(space.active({"consistency_weight": 3.0}))
    assert not {"teacher_decay", "ramp_up"} & set(dict(space.active({"consistency_weight": 0.0})))
    assert "teacher_decay" in oz.get_space(MeanTeacher(consistency_weight=100), X, y)
    own = MeanTeacher(module=nn.Flatten(), perturbation=torch.neg, consistency_weight=0)
    assert set(oz.get_space(own, X, y)) == {"learning_rate", "epochs"}


def test_images_with_marked_rows_are_validated_on_labels_alone():
    X, y, truth = digits()
    model = small(MeanTeacher, epochs=2, batch_size=32, learning_rate=0.03)
    objective = oz.Objective(
        model, X, np.nan_to_num(y, nan=-1), unlabeled=-1, scoring="accuracy", cv=2, n_jobs=1
    )
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.RandomSampler(0))
    study.optimize(objective, n_trials=1)
    assert study.best_value > 0.4 and objective.refit(study.best_trial).score(X, truth) > 0.4


def test_an_estimators_marker_is_not_taken_for_a_class_code():
    X, y, truth = clusters()
    y = np.where(np.arange(300) < 40, truth + 1, 0)
    objective = oz.Objective(small(unlabeled=0, epochs=2), X, y, cv=2, n_jobs=1)
    fitted = objective.problem.lead.wrap(objective.build({}), {}).fit(X, y)
    assert fitted.classes_.tolist() == [1, 2] and fitted.score(X, truth + 1) > 0.8

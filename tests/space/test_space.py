import itertools
import pickle

import optuna
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.decomposition import PCA

import optuna_zoo as oz
from optuna_zoo.space.edit import overlay

SVM = oz.Space(
    C=oz.Float(1e-2, 1e3, log=True),
    class_weight=oz.Choice([None, "balanced"]),
    kernel=oz.Choice(
        {
            "linear": oz.Space(),
            "rbf": oz.Space(gamma=oz.Float(1e-4, 1.0, log=True)),
            "poly": oz.Space(degree=oz.Int(2, 5), coef0=oz.Float(0.0, 1.0)),
        }
    ),
)


@st.composite
def spaces(draw, depth=2, prefix="p"):
    nodes = {}
    for i in range(draw(st.integers(0, 2))):
        name, low, width = f"{prefix}{i}", draw(st.integers(1, 5)), draw(st.integers(0, 9))
        kinds = [
            oz.Int(low, low + width, log=draw(st.booleans())),
            oz.Int(low, low + width, step=3),
            oz.Float(low, low + width, log=draw(st.booleans())),
            oz.Float(low / 10, (low + width) / 10, step=0.1),
            oz.Choice([None, oz.Int(low, low + width)]),
            oz.Choice([1, 1.0, True, (1, 2)]),
            oz.Fixed([low]),
        ]
        if depth and draw(st.booleans()):
            nodes[name] = oz.Choice(
                {v: draw(spaces(depth - 1, f"{name}_")) for v in "ab"[: draw(st.integers(1, 2))]}
            )
        else:
            nodes[name] = draw(st.sampled_from(kinds))
    return oz.Space(nodes)


def belongs(params, space):
    active = dict(space.active(params))
    return params.keys() == active.keys() and all(active[name].contains(params[name]) for name in params)


@given(spaces(), st.integers(0, 99))
def test_suggests_exactly_the_active_parameters_and_can_find_them_again(space, seed):
    trial = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed)).ask()
    params = space.suggest(trial)
    assert belongs(params, space)
    assert space.nearest(params) == pytest.approx(trial.params)


@given(spaces(depth=1), st.integers(1, 4))
def test_grid_has_its_stated_size_and_no_duplicates(space, k):
    settings = list(space.grid(k))
    assert len({repr(sorted(s.items())) for s in settings}) == len(settings) == space.grid_size(k)
    assert all(belongs(setting, space) for setting in settings)


@given(spaces())
def test_pickles(space):
    assert pickle.loads(pickle.dumps(space)) == space


def test_grid_size_sums_at_choices_and_multiplies_at_spaces():
    assert SVM.grid_size(3) == 3 * 2 * (1 + 3 + 9)
    assert SVM.grid_size(10) == 10 * 2 * (1 + 10 + 4 * 10)
    assert [s["x"] for s in oz.Space(x=oz.Float(1, 100, log=True)).grid(3)] == pytest.approx([1, 10, 100])


def test_grid_is_lazy():
    huge = oz.Space({f"x{i}": oz.Float(0, 1) for i in range(30)})
    assert huge.grid_size(10) == 10**30
    assert len(list(itertools.islice(huge.grid(10), 5))) == 5


def test_branches_do_not_share_a_name_in_the_study():
    space = oz.Space(k=oz.Choice({"a": oz.Space(x=oz.Float(0, 1)), "b": oz.Space(x=oz.Int(5, 9, log=True))}))
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0))
    study.optimize(lambda trial: space.suggest(trial)["x"], n_trials=12)
    assert {tuple(trial.params) for trial in study.trials} == {("k", "k.a.x"), ("k", "k.b.x")}


def test_any_object_survives_storage():
    values = [1, 1.0, True, "1", (1, 2), [3], None, PCA(2), PCA(3), lambda: 0, lambda: 1, float("nan")]
    space = oz.Space(x=oz.Choice(values))
    study = optuna.create_study(storage="sqlite:///s.db", study_name="s")
    for label in space["x"].labels:
        study.enqueue_trial({"x": label})
        space.suggest(trial := study.ask())
        study.tell(trial, 0)
    stored = optuna.load_study(storage="sqlite:///s.db", study_name="s").trials
    assert all(space.suggest(trial)["x"] is value for trial, value in zip(stored, values, strict=True))


def test_prints_the_tree():
    assert str(SVM).splitlines()[3:7] == [
        "└─ kernel: Choice",
        "   ├─ 'linear'",
        "   ├─ 'rbf'",
        "   │  └─ gamma: Float(0.0001, 1, log=True)",
    ]


@pytest.mark.parametrize(
    ("entry", "node"),
    [
        (stats.loguniform(1, 10), oz.Float(1, 10, log=True)),
        (stats.uniform(2, 3), oz.Float(2, 5)),
        (stats.randint(1, 4), oz.Int(1, 3)),
        (optuna.distributions.IntDistribution(2, 8, step=2), oz.Int(2, 8, step=2)),
        (optuna.distributions.CategoricalDistribution(["a", "b"]), oz.Choice(["a", "b"])),
        (range(3), oz.Choice([0, 1, 2])),
        ((1, 2), oz.Fixed((1, 2))),
    ],
)
def test_entries_from_other_libraries(entry, node):
    assert oz.Space(x=entry)["x"] == node


def test_a_scipy_distribution_keeps_its_shape():
    space, study = (
        oz.Space(x=stats.expon(scale=5)),
        optuna.create_study(sampler=optuna.samplers.RandomSampler(0)),
    )
    assert (
        stats.kstest([space.suggest(study.ask())["x"] for _ in range(300)], stats.expon(scale=5).cdf).pvalue
        > 0.01
    )


def test_overlay_keeps_the_branches_of_the_remaining_options():
    assert {name for name, _ in overlay(SVM, oz.Space(kernel="rbf")).walk()} == {
        "C",
        "class_weight",
        "kernel",
        "gamma",
    }
    laid = overlay(
        SVM, oz.Space(kernel=["linear", "poly"], degree=[7, 8], C=1.0, class_weight=None, coef0=0.5)
    )
    assert [(s["kernel"], s.get("degree"), s["coef0"]) for s in laid.grid(2)] == [
        ("linear", None, 0.5),
        ("poly", 7, 0.5),
        ("poly", 8, 0.5),
    ]


def test_overlay_moves_a_parameter_into_the_branches_when_one_of_them_sets_it():
    laid = overlay(SVM, oz.Space(kernel=oz.Choice({"linear": oz.Space(C=[7.0]), "rbf": oz.Space()})))
    assert {(s["kernel"], s["C"]) for s in laid.grid(2)} == {("linear", 7.0), ("rbf", 1e-2), ("rbf", 1e3)}


@pytest.mark.parametrize(
    "make",
    [
        lambda: oz.Float(2, 1),
        lambda: oz.Float(0, 1, log=True),
        lambda: oz.Float(0, float("inf")),
        lambda: oz.Int(0.5, 3),
        lambda: oz.Choice([]),
        lambda: oz.Choice("abc"),
        lambda: oz.Space(x=oz.Space()),
        lambda: oz.Space(x=1, k=oz.Choice({"a": oz.Space(x=2)})),
        lambda: SVM.grid_size(0),
    ],
)
def test_bad_nodes_fail_at_once(make):
    with pytest.raises((TypeError, ValueError)):
        make()


def test_the_nearest_of_a_list_of_numbers():
    space = oz.Space(C=[None, 0.1, 2, 50.0])
    assert [space.nearest({"C": value})["C"] for value in (-3.0, 4.7, 40)] == [0.1, 2, 50.0]

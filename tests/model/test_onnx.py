"""An ONNX file gives the model's answers on rows that its own check did not make up."""

import importlib
import json
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from tables import messy_table, numeric_table, tune

import optuna_zoo as oz
from optuna_zoo.data import dates
from optuna_zoo.estimators import (
    AsGiven,
    Blend,
    Choices,
    FoldAverage,
    LabelCoder,
    PreparedModel,
    QuantileShift,
    SkewedTarget,
    TablePreparer,
    TargetScaler,
)
from optuna_zoo.families import family_named
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.model.output.base import OutputStep

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

EVERYTHING = Choices("pairs", "words", "ranks", "all", linear=True, neighbours=True)
PATH = "model.onnx"


def table(task, rows=400, seed=0):
    """New rows, under another seed, have categories and words that those of seed 0 lack."""
    rng = np.random.default_rng(seed)
    shop, postcode = rng.integers(0, 50 + 3 * seed, rows), rng.integers(0, 45, rows)
    colour, size = rng.choice([" red", "green", "Blå"], rows), rng.choice(["S", "M"], rows)
    X = pd.DataFrame(
        {
            "width": rng.normal(size=rows).round(2),
            "income": np.exp(rng.normal(5, 2, rows)),
            "postcode": postcode * 1.0,
            "shop": [f"s{each}" for each in shop],
            "colour": colour,
            "size": size,
            "born": pd.Timestamp("1965-01-01") + pd.to_timedelta(rng.integers(0, 10**9, rows), "s"),
            "seen": pd.Timestamp("2024-01-01", tz="Europe/Oslo")
            + pd.to_timedelta(rng.integers(0, 9000, rows), "h"),
        }
    )
    amount = X.width * np.log(X.income) / 3 + np.sin(shop * 7) + 2 * (postcode % 2) + X.seen.dt.hour / 12
    amount += 3 * ((colour == "green") == (size == "S"))
    X = X.mask(rng.random(X.shape) < 0.05)
    if task == "regression":
        return X, np.exp(amount.to_numpy() / 3)
    return X, np.array(["a", "b", "c"])[pd.qcut(amount, 2 if task == "binary" else 3, labels=False)]


def as_input(cells):
    if cells.dtype.kind == "M":
        utc = pd.to_datetime(cells, utc=True).dt.tz_localize(None).to_numpy()
        return (utc - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    if cells.dtype.kind == "m":
        return (cells / pd.Timedelta(days=1)).to_numpy()
    return cells.to_numpy(float, na_value=np.nan)


def run(X, **more):
    session, X = onnxruntime.InferenceSession(PATH), pd.DataFrame(X).rename(columns=str)
    feed = {
        each.name: X[each.name].astype("string").fillna("").to_numpy(object)
        if each.type == "tensor(string)"
        else as_input(X[each.name])
        for each in session.get_inputs()
    }
    return dict(
        zip((each.name for each in session.get_outputs()), session.run(None, feed | more), strict=True)
    )


def assert_agrees(model, X):
    model.to_onnx(PATH)
    found = run(X)
    if is_classifier(model):
        assert found["prediction"].tolist() == model.predict(X).tolist()
    else:
        np.testing.assert_allclose(found["prediction"], model.predict(X), rtol=1e-4, atol=1e-4)
    assert ("probabilities" in found) == hasattr(model, "predict_proba")
    if "probabilities" in found:
        np.testing.assert_allclose(found["probabilities"], model.predict_proba(X), atol=1e-4)


def chain(name, task, choices=None, target=None, **params):
    family, kind = family_named(name), "regression" if task == "regression" else "classification"
    model = family.estimator(kind)
    usual = {"random_state": 0, "n_estimators": 8, "max_iter": 15, "epochs": 1}
    known = {key: value for key, value in usual.items() if key in model.get_params()}
    quiet = {
        "lightgbm": {"verbose": -1, "n_jobs": 1, "min_data_per_group": 3, "cat_smooth": 1},
        "xgboost": {"enable_categorical": True, "n_jobs": 1},
        "catboost": {"iterations": 8, "verbose": 0, "allow_writing_files": False, "thread_count": 1},
        "svm": {"max_iter": -1},
    }
    model.set_params(**known | quiet.get(name, {}) | params)
    target = target or (TargetScaler("always") if kind == "regression" else LabelCoder(True))
    return PreparedModel(
        model, features=TablePreparer(family.preparation, kind, choices=choices), target=target
    )


CATEGORIES = {"cat_features": ("shop", "colour", "size"), "one_hot_max_size": 200}
MODELS = [
    ("lightgbm", "binary multiclass regression", {}),
    ("lightgbm", "multiclass", {"objective": "multiclassova"}),
    ("lightgbm", "regression", {"boosting_type": "rf", "subsample": 0.5, "subsample_freq": 1}),
    ("xgboost", "binary multiclass regression", {}),
    ("xgboost", "binary", {"booster": "dart", "rate_drop": 0.5}),
    ("catboost", "binary regression", CATEGORIES),
    ("catboost", "multiclass", CATEGORIES | {"grow_policy": "Lossguide"}),
    ("hist_gradient_boosting", "multiclass regression", {"min_samples_leaf": 5}),
    ("gradient_boosting", "multiclass regression", {}),
    ("random_forest", "binary regression", {}),
    ("extra_trees", "multiclass", {}),
    ("decision_tree", "regression", {}),
    ("adaboost", "binary multiclass regression", {}),
    ("bagging", "multiclass regression", {"max_features": 0.5}),
    ("logistic", "binary multiclass", {}),
    ("ridge", "multiclass regression", {}),
    ("lasso", "regression", {"alpha": 0.01}),
    ("linear_svm", "binary regression", {}),
    ("sgd", "multiclass", {"loss": "modified_huber"}),
    ("sgd", "multiclass", {"loss": "log_loss", "alpha": 0.1}),
    ("svm", "binary multiclass regression", {}),
    ("svm", "multiclass", {"kernel": "poly", "coef0": 1.0}),
    ("knn", "multiclass regression", {"weights": "distance", "p": 1}),
    ("mlp", "binary regression", {}),
    ("neural_net", "multiclass", {"bins": 4, "batch_norm": True, "activation": "leaky_relu"}),
    ("neural_net", "regression", {}),
    ("laplace_kernel", "multiclass regression", {"metric_steps": 1, "alpha": 0.1}),
    ("discriminant", "multiclass", {}),
    ("discriminant", "binary", {"pooling": 1}),
    ("landmark_svm", "multiclass", {"n_landmarks": 20}),
    ("polynomial", "regression", {"degree": 3, "max_terms": 20}),
]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("name", "task", "params"), [(n, task, p) for n, tasks, p in MODELS for task in tasks.split()]
)
def test_a_family(name, task, params):
    if name == "neural_net":
        pytest.importorskip("torch")
    (X, y), new = table(task, 200), table(task, 100, seed=1)[0]
    assert_agrees(chain(name, task, **params).fit(X, y), pd.concat([X, new]))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("lightgbm", {"objective": "poisson"}),
        ("xgboost", {"objective": "reg:gamma"}),
        ("catboost", CATEGORIES | {"loss_function": "Tweedie:variance_power=1.5"}),
        ("hist_gradient_boosting", {"loss": "poisson"}),
        ("glm", {"power": 1.5, "max_iter": 100}),
    ],
)
def test_a_log_link(name, params):
    model = chain(name, "regression", target=TargetScaler(), **params).fit(*table("regression", 200))
    assert_agrees(model, table("regression", 100, seed=1)[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("name", "task"), [("ridge", "regression"), ("lightgbm", "multiclass")])
def test_every_generated_column(name, task):
    model = chain(name, task, EVERYTHING).fit(*table(task, 800))
    used = {type(step.encoder).__name__ for step in model.features_.steps_ if step.last.features}
    assert used >= {"PairMeans", "ValueMeans", "TargetMeans", "Rarity", "Arithmetic", "NeighbourMeans"}
    assert_agrees(model, table(task, seed=1)[0])


def test_neighbours_agree_among_equally_near_rows():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 5, (900, 3)).astype(float)
    model = chain("ridge", "regression", Choices(neighbours=True))
    assert_agrees(model.fit(X[:600], X[:600].prod(axis=1) + rng.normal(size=600)), X[600:])


def test_neighbours_of_one_class_give_one_value():
    X = np.random.default_rng(0).normal(size=(300, 2))
    means = chain("lightgbm", "binary", Choices(neighbours=True)).fit(X, X.sum(axis=1) > 0).prepare(X)
    highest = means.iloc[:, 2][lambda column: column > column.max() - 1e-9]
    assert len(highest) > 20 and highest.nunique() == 1


@pytest.mark.parametrize("name", ["lightgbm", "xgboost", "decision_tree"])
def test_values_beside_a_threshold_take_the_models_branch(name):
    x = np.tile(np.arange(1, 21) / 10 + 1000, 30)
    model = chain(name, "regression").fit(x[:, None], np.arange(len(x)) % 2 * 1.0)
    near = np.concatenate([x[:20], x[:20] + 0.05])[:, None] + [-7e-5, -3e-5, -1e-9, 0, 1e-9, 3e-5, 7e-5]
    assert_agrees(model, near.reshape(-1, 1))


def test_calendar_parts_over_four_centuries():
    module, graphs = (importlib.import_module(f"optuna_zoo.model.export.{n}") for n in ("dates", "graph"))
    times = np.arange("1799-12-25", "2201-01-05", 1777, dtype="datetime64[m]").astype("datetime64[us]")
    graph = graphs.Graph()
    parts = module.parts(graph.input("times", np.float64))
    file = graphs.as_model(graph.finished({name: (part, ["n"]) for name, part in parts.items()}), {})
    found = onnxruntime.InferenceSession(file.SerializeToString()).run(None, {"times": times.astype(float)})
    np.testing.assert_array_equal(found, list(dates.split(times).values()))


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_the_inputs_and_outputs_of_a_messy_table(task):
    X, y = messy_table(task)
    search = tune("lightgbm", X, y, n_trials=1, cv=2)
    assert_agrees(search, X)
    file = onnx.load(PATH)
    onnx.checker.check_model(file, full_check=True)
    assert {node.domain for node in file.graph.node} == {"", "ai.onnx.ml"}
    used = {str(name): kind for name, kind in search.column_kinds_.items() if kind != "ignore"}
    session = onnxruntime.InferenceSession(PATH)
    described = json.loads(session.get_modelmeta().custom_metadata_map["inputs"])
    assert {name: each["kind"] for name, each in described.items()} == used
    assert {each.name: (each.type, each.shape) for each in session.get_inputs()} == {
        name: ("tensor(string)" if kind == "category" else "tensor(double)", ["n"])
        for name, kind in used.items()
    }


@pytest.mark.parametrize("labels", [[False, True], [3, -1], [0.5, 1.5], ["ja", "nei"]])
def test_labels_keep_their_type(labels):
    X, y = numeric_table()
    model = chain("logistic", "binary").fit(X, np.array(labels)[y])
    assert_agrees(model, X)
    assert type(run(X)["prediction"].tolist()[0]) is type(labels[0])


def test_other_spellings_of_a_category_and_of_a_gap():
    X, y = table("regression")
    X["floor"] = pd.Categorical(np.arange(len(X)) % 3)
    new = X[:6].assign(colour=["RED", "red  ", "Green", "N/A", "", "pink"], floor=["1.0", "2"] * 3)
    model = chain("ridge", "regression").fit(X, y)
    assert_agrees(model, new)
    assert_agrees(model, new[4:5].assign(shop="", size="", floor=""))


def test_a_fill_value_needs_no_further_input():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.choice([*range(20, 60), *[-9999, np.nan] * 5], 300)})
    X["until"] = np.datetime64("2020-01-01") + rng.integers(0, 900, 300).astype("timedelta64[D]")
    X.loc[::7, "until"], X.loc[1::9, "until"] = np.datetime64("9999-12-31"), None
    model = chain("ridge", "regression").fit(X, 3.0 * (X.age < 0) + X.until.isna() + rng.random(300))
    assert_agrees(model, X)
    assert [each.name for each in onnx.load(PATH).graph.input] == ["age", "until"]


def test_units_and_offsets_come_through_an_optional_input():
    rng = np.random.default_rng(0)
    number, unit = rng.integers(1, 90, 200) * 1.0, rng.choice(["kg", "lb", ""], 200)
    offset = rng.choice(["+01:00", "+02:00"], 200)
    clock = (pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 9000, 200), "h")).astype(str)
    typed = pd.DataFrame({"load": [f"{n:g} {u}" for n, u in zip(number, unit, strict=True)]})
    typed["at"] = clock + offset
    model = chain("ridge", "regression").fit(typed, number * np.where(unit == "lb", 0.45, 1))
    with pytest.warns(UserWarning, match=r"'load \(leftover\)'"):
        model.to_onnx(PATH)
    described = json.loads(onnx.load(PATH).metadata_props[0].value)
    assert described["load (leftover)"]["values"] == ["kg", "lb"]
    parsed = pd.DataFrame({"load": number, "at": pd.to_datetime(typed["at"], utc=True)})
    found = run(parsed, **{"load (leftover)": unit.astype(object), "at (leftover)": offset.astype(object)})
    np.testing.assert_allclose(found["prediction"], model.predict(typed))
    np.testing.assert_allclose(run(parsed)["prediction"], model.predict(parsed))


@pytest.mark.filterwarnings("ignore")
def test_a_blend_with_its_calibration_and_cut():
    (X, y), new = table("binary"), table("binary", seed=1)[0]
    members = [FoldAverage(chain(name, "binary"), cv=2) for name in ("lightgbm", "logistic", "linear_svm")]
    blend = Blend(members, [0.5, 0.3, 0.2], sharpening=(1.4, 0.01), threshold=0.3, pos_label="a").fit(X, y)
    assert_agrees(blend, new)


def test_members_share_their_preparation():
    X, y = table("regression")
    sizes = []
    for alphas in ([1], [1, 2, 3]):
        members = [chain("ridge", "regression", alpha=alpha) for alpha in alphas]
        assert_agrees(Blend(members, alphas).fit(X, y), X)
        sizes.append(len(onnx.load(PATH).graph.node))
    assert sizes[1] - sizes[0] <= 2 * 6


@pytest.mark.filterwarnings("ignore")
def test_a_fold_that_lacks_a_class():
    X, y = table("binary", 100)
    y[0] = "ab"
    assert_agrees(FoldAverage(chain("logistic", "multiclass"), cv=2).fit(X, y), X)


@pytest.mark.parametrize("settings", [{"calibrate": True}, {"threshold": 0.4, "pos_label": "a"}])
def test_a_model_of_margins(settings):
    X, y = table("binary", 200)
    assert_agrees(chain("svm", "binary").set_params(**settings).fit(X, y), X)


@pytest.mark.parametrize("curve", ["log", "sqrt"])
def test_a_curved_target_with_a_floor_and_a_shift(curve):
    model = chain("ridge", "regression", target=AdjustedTarget(SkewedTarget(curve=curve), floor=0.01))
    model.set_params(output_steps=(QuantileShift(0.9, 2.0),))
    assert_agrees(model.fit(*table("regression")), table("regression", seed=1)[0])


@pytest.mark.parametrize("model", [GaussianNB(), make_pipeline(StandardScaler(), LogisticRegression())])
def test_other_models_go_through_skl2onnx(model):
    pytest.importorskip("skl2onnx", exc_type=ImportError)
    X, y = numeric_table()
    assert_agrees(PreparedModel(model, features=AsGiven(), target=LabelCoder()).fit(X, y), X)


def reviews(rows, seed):
    rng = np.random.default_rng(seed)
    words = ["good", "Good!", "BAD,", "bad", "not", "très", "(fit)", "a\nb", "size-9", f"new{seed}", "..."]
    texts = [" ".join(rng.choice(words, rng.integers(0, 12))) for _ in range(rows)]
    return pd.DataFrame({"review": texts, "age": rng.normal(size=rows)}), ["not good" in t for t in texts]


def test_text_is_written_as_words():
    (X, y), new = reviews(400, 0), reviews(100, 1)[0]
    search = tune("logistic", X, y, n_trials=1, cv=2, export="onnx")
    assert search.predict_proba({"review": "Not GOOD.", "age": 0})[0, 1] > 0.5
    assert search.predict_proba({"review": "good, not", "age": 0})[0, 1] < 0.5
    assert_agrees(search, new)
    assert_agrees(search, new[:1].assign(review=""))
    assert_agrees(search.retrain(*reviews(200, 2)), new)
    assert_agrees(chain("ridge", "binary", EVERYTHING).fit(X, y), new)


def test_a_search_for_export_gives_catboost_no_categories():
    X, y = table("binary")
    search = tune("catboost", X, y, n_trials=1, cv=2, space={"iterations": 10}, export="onnx")
    assert_agrees(search, table("binary", seed=1)[0])
    assert_agrees(search.retrain(*table("binary", 200, seed=2)), X)


@pytest.mark.filterwarnings("ignore")
def test_a_file_runs_with_only_numpy_and_onnxruntime():
    X, y = table("binary", 200)
    X = X.drop(columns=["born", "seen"])
    search = tune(["logistic", "ridge"], X, y, cv=2, preprocess=True, ensemble=True, export="onnx")
    search.to_onnx(PATH)
    record = {"width": 0.3, "income": 90.0, "postcode": 7.0, "shop": "s3", "colour": "", "size": "M"}
    script = f"""
import sys
class Only:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {{"numpy", "onnxruntime", *sys.stdlib_module_names}}:
            raise ImportError(name)
sys.meta_path.insert(0, Only())
import numpy, onnxruntime
feed = {{name: numpy.array([value]) for name, value in {record}.items()}}
label, shares = onnxruntime.InferenceSession({PATH!r}).run(["prediction", "probabilities"], feed)
print(label[0], shares[0, 1])
"""
    label, share = subprocess.check_output([sys.executable, "-I", "-c", script], text=True).split()
    assert label == search.predict(record)[0]
    assert float(share) == pytest.approx(search.predict_proba(record)[0, 1], abs=1e-6)


class Doubled(Ridge):
    def predict(self, X):
        return 2 * super().predict(X)


@dataclass(frozen=True)
class Rounding(OutputStep):
    def apply(self, answers):
        return answers.round()


def unwritable(kind):
    X, y = table("regression", 200)
    ridge = chain("ridge", "regression")
    if kind == "Doubled":
        doubled = chain("ridge", "regression").set_params(model=Doubled())
        return Blend([ridge, doubled], [1, 1]).fit(X, y)
    if kind == "runs of characters":
        return chain("ridge", "binary").fit(*reviews(200, 0))
    if kind == "statistics of categories":
        return chain("catboost", "regression", cat_features=CATEGORIES["cat_features"]).fit(X, y)
    if kind == "sparse":
        return ridge.fit(sparse.csr_matrix(numeric_table()[0]), y)
    if kind == "named 'prediction'":
        return ridge.fit(X.rename(columns={"width": "prediction"}), y)
    return ridge.set_params(output_steps=(Rounding(),)).fit(X, y)


@pytest.mark.parametrize(
    "kind",
    ["Doubled", "runs of characters", "statistics of categories", "sparse", "named 'prediction'", "Rounding"],
)
def test_what_cannot_be_written_is_named_and_leaves_no_file(kind, tmp_path):
    with pytest.raises(ValueError, match=kind):
        unwritable(kind).to_onnx(tmp_path / PATH)
    assert not (tmp_path / PATH).exists()


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        ("lightgbm", {"space": {"linear_tree": [False, True], "n_estimators": 5}}, "linear_tree"),
        (SVC(kernel=lambda a, b: a @ b.T), {}, "kernel"),
        (
            make_pipeline(FunctionTransformer(np.sin), LogisticRegression()),
            {},
            "FunctionTransformer|skl2onnx",
        ),
        ("gaussian", {"task": "anomaly"}, "anomaly"),
        ("logistic", {"export": "pmml"}, "export must be"),
    ],
)
def test_a_search_for_export_fails_before_its_first_trial(model, options, cause):
    with pytest.raises((ValueError, ImportError), match=cause):
        oz.Objective(model, *numeric_table(), **{"export": "onnx"} | options)


def test_auto_for_export_leaves_out_only_nearest_neighbours():
    free, kept = (
        oz.Objective("auto", *numeric_table(), export=export).problem.candidates for export in (None, "onnx")
    )
    assert free.keys() - kept.keys() == {"knn"}

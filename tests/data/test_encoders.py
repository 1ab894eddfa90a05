"""What the encoders learn, and what they must not."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from optuna_zoo import Preparation
from optuna_zoo.data.choices import Choices
from optuna_zoo.data.encoders import sentences, text
from optuna_zoo.data.encoders.base import Target
from optuna_zoo.data.encoders.linear import Block, LinearModel
from optuna_zoo.data.encoders.means import shrunk_means
from optuna_zoo.data.encoders.ngrams import HALF, hashed_ngrams
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.skew import SkewedTarget
from optuna_zoo.estimators import Schema, TablePreparer

NATIVE = Preparation(encoding="native", scale=False)
EVERYTHING = Choices("pairs", "topics", "ranks", arithmetic="all", linear=True, neighbours=True)
WORDS = [f"{a}{b}{c}" for a in "bdfgk" for b in "aeiou" for c in "lmnr"]


def raw_table(rows=600, seed=0):
    rng = np.random.default_rng(seed)
    start = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 60, rows), "D")
    return pd.DataFrame(
        {
            "a": rng.normal(size=rows),
            "b": rng.uniform(1, 3, rows),
            "zip": rng.integers(1000, 1100, rows),
            "shop": [f"s{code}" for code in rng.integers(0, 80, rows)],
            "colour": rng.choice(list("rgbw"), rows),
            "size": rng.choice(list("smlx"), rows),
            "start": start,
            "end": start + pd.to_timedelta(rng.integers(0, 9, rows), "D"),
            "review": [" ".join(words) for words in rng.choice(WORDS, (rows, 7))],
        }
    )


def prepared(X, y, choices=None, task="regression", preparation=NATIVE, inner=None, **columns):
    preparer = TablePreparer(preparation, task, Schema.infer(X, columns=columns), choices)
    output = np.asarray(preparer.fit_transform(X, np.asarray(y), inner), dtype=float)
    return preparer, pd.DataFrame(output, columns=[feature.name for feature in preparer.features_])


def test_hashed_ngrams_are_those_that_scikit_learn_finds():
    strings = ["The cat sat, the cat ran!", "", "Größe naïve", "cat sat", "很好 很坏 🙂"]
    hashed = hashed_ngrams(strings, 500).astype(int)
    folded = [string.casefold() for string in strings]
    words = CountVectorizer(token_pattern=r"[很好坏]|\w+|\S", ngram_range=(1, 2), binary=True).fit_transform(
        folded
    )
    runs = CountVectorizer(analyzer="char", ngram_range=(3, 4), binary=True).fit_transform(
        f" {s} " for s in folded
    )
    for ours, theirs in ((hashed[:, :HALF], words), (hashed[:, HALF:], runs)):
        assert (ours @ ours.T).toarray().tolist() == (theirs @ theirs.T).toarray().tolist()


@pytest.mark.parametrize("classifies", [False, True])
def test_the_linear_model_is_that_of_scikit_learn(classifies):
    rng = np.random.default_rng(0)
    distinct = rng.normal(size=(400, 6)).astype(np.float32)
    codes = rng.integers(0, 400, 2000)
    y = distinct[codes] @ np.arange(6) / 4 + rng.logistic(size=2000)
    y = y > 0 if classifies else y / y.std()
    model = LinearModel()
    model.cross_fit([Block(distinct, codes)], Target(y, classifies, InnerSplitter()))
    reference = (LogisticRegression() if classifies else Ridge()).fit(distinct[codes], y)
    assert model.weights[0].ravel() == pytest.approx(reference.coef_.ravel(), abs=0.05)


def test_means_are_shrunk_by_the_ratio_of_the_variances():
    rng = np.random.default_rng(0)
    codes = np.arange(40_000) % 10_000
    y = rng.normal(size=10_000)[codes] + 2 * rng.normal(size=40_000)
    plain = np.bincount(codes, y - y.mean()) / 4
    assert shrunk_means(codes, 10_000, y[:, None]).ravel() == pytest.approx(plain * 4 / (4 + 4), rel=0.05)


@pytest.mark.parametrize(
    "alphabet", ["abcdefghijkl", "абвгдежзиклм", "这个产品很好不太坏快递慢", "กขคงจฉชซญดตถ"]
)
def test_text_is_read_in_any_script(alphabet):
    rng = np.random.default_rng(0)
    words = ["".join(letters) for letters in rng.choice(list(alphabet), (60, 3))]
    y = rng.integers(0, 3, 600)
    gap = " " if alphabet.islower() else ""
    X = pd.DataFrame({"text": [gap.join(rng.permutation([words[k], *rng.choice(words[3:], 6)])) for k in y]})
    preparer, _ = prepared(X[:400], y[:400], task="classification")
    scores = preparer.transform(X[400:]).filter(like="score").to_numpy()
    assert np.mean(scores.argmax(axis=1) == y[400:]) > 0.9


def test_a_title_is_a_category_and_text_so_a_new_one_means_something():
    rng = np.random.default_rng(0)
    titles = [f"{rank} {job}" for rank in ("Senior", "Junior") for job in WORDS[:30]]
    X = pd.DataFrame({"title": rng.choice(titles, 500)})
    preparer, output = prepared(X, X.title.str.startswith("Senior") + rng.normal(0, 0.1, 500))
    assert list(output) == ["title", "title (text score)"]
    senior, junior = preparer.transform(pd.DataFrame({"title": ["senior pilot", "JUNIOR pilot"]})).iloc[:, 1]
    assert senior > 0.5 > -0.5 > junior


def test_categories_past_the_most_frequent_keep_their_information():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(0, 1500, 12_000), rng.normal(size=1500)
    X = pd.DataFrame({"shop": [f"s{code}" for code in codes]})
    preparer, output = prepared(X, effects[codes] + rng.normal(0, 0.3, 12_000))
    lost = output.shop.isna().to_numpy()
    assert lost.any()
    assert np.corrcoef(preparer.transform(X).iloc[lost, 1], effects[codes][lost])[0, 1] > 0.95


@pytest.mark.parametrize(
    ("name", "signal"),
    [
        ("a * b", lambda X: X.a * X.b),
        ("days from start to end", lambda X: (X.end - X.start).dt.days),
        ("colour and size (target mean)", lambda X: X.colour.isin(["r", "g"]) ^ X["size"].isin(["s", "m"])),
        ("zip (target mean)", lambda X: X.zip % 2),
        ("neighbours (target mean)", lambda X: np.sin(2 * X.a) + X.b),
        ("all columns (linear score)", lambda X: X.a + (X.colour == "r") + X.review.str.contains("bal")),
    ],
)
def test_a_generated_column_holds_its_signal_for_new_rows(name, signal):
    X, new = raw_table(), raw_table(seed=1)
    choices = replace(EVERYTHING, numbers="plain")
    preparer, _ = prepared(X, signal(X).astype(float), choices, preparation=Preparation())
    generated = preparer.readable(new).rename(columns={"b * a": "a * b"})[name]
    assert np.corrcoef(generated, signal(new))[0, 1] > 0.85


def test_a_linear_model_gets_only_the_products_that_it_lacks():
    X = raw_table()[["a", "b", "zip"]]
    noise = np.random.default_rng(1).normal(0, 0.1, len(X))
    for y, terms in [(X.a + X.b, []), (X.a + noise, []), (X.a / X.b + X.a**2 + noise, ["a * a", "a / b"])]:
        assert list(prepared(X, y, Choices(arithmetic="products"))[1])[3:] == terms


@pytest.mark.parametrize("ties", ["none", "copies", "time"])
def test_no_column_knows_a_random_label(ties):
    X = raw_table()
    y = np.random.default_rng(1).integers(0, 2, len(X))
    inner = InnerSplitter(order=np.arange(len(X))) if ties == "time" else None
    if ties == "copies":
        inner = InnerSplitter(groups=np.tile(np.arange(len(X)), 3))
        X, y = pd.concat([X] * 3), np.tile(y, 3)
    _, output = prepared(X, y, EVERYTHING, "classification", inner=inner)
    assert max(abs(roc_auc_score(y, column.fillna(0)) - 0.5) for _, column in output.items()) < 0.1


def test_in_time_order_no_mean_knows_a_later_target():
    X = raw_table()
    y = (X.shop.str[-1] > "4").to_numpy()
    changed = np.where(np.arange(len(X)) < 400, y, y[::-1])
    changed[400:] = np.sort(y[400:])
    inner = InnerSplitter(order=np.arange(len(X)))
    first, second = (
        prepared(X, each, Choices("means"), "classification", inner=inner)[1] for each in (y, changed)
    )
    np.testing.assert_allclose(first["shop (target mean)"][:400], second["shop (target mean)"][:400])


def test_nothing_is_generated_from_an_untouched_column():
    X = raw_table()
    preparer, _ = prepared(X, X.a * X.b + X.zip % 2, replace(EVERYTHING, untouched=(0, 2)))
    assert [f.name for f in preparer.features_ if {0, 2} & set(f.places)] == ["a", "zip"]


@pytest.mark.parametrize("preparation", [NATIVE, Preparation()])
@pytest.mark.parametrize("task", ["classification", "regression", "anomaly", None])
def test_a_cache_a_pickle_and_a_single_row_change_nothing(preparation, task):
    X, new = raw_table(300), raw_table(40, seed=1)
    y = np.digitize(X.a * X.b + X.review.str.contains("bal"), [-1, 1])
    alone, expected = prepared(X, y, EVERYTHING, task, preparation)
    answers = np.asarray(alone.transform(new), dtype=float)
    train_cache, new_cache = {}, {}
    for other, choices, target in (
        (Preparation(), None, y),
        (NATIVE, EVERYTHING, y**2 % 4),
        (preparation, EVERYTHING, y),
    ):
        preparer = TablePreparer(other, task, alone.schema, choices)
        output = preparer.fit_transform(X, target, cache=train_cache)
        cached = preparer.transform(new, new_cache)
    np.testing.assert_array_equal(np.asarray(output, dtype=float), expected)
    np.testing.assert_array_equal(np.asarray(cached, dtype=float), answers)
    stored = pickle.dumps(alone)
    assert X.review[0].encode() not in stored
    one = pickle.loads(stored).transform(new.iloc[7].to_dict())
    np.testing.assert_allclose(np.asarray(one, dtype=float), answers[[7]], atol=1e-5)


@pytest.mark.parametrize("rows", [2, 5])
def test_a_few_training_rows_are_enough(rows):
    X = raw_table(100)
    preparer = TablePreparer(Preparation(), "classification", Schema.infer(X), EVERYTHING)
    width = preparer.fit_transform(X[:rows], np.arange(rows) % 2, InnerSplitter(np.zeros(rows))).shape[1]
    assert np.isfinite(preparer.transform(X, {})).sum() == 100 * width


def test_each_string_is_hashed_and_embedded_once_for_all_folds(monkeypatch):
    hashed, embedded = [], []

    class CountsWords:
        def encode(self, strings, **options):
            embedded.extend(strings)
            return CountVectorizer(vocabulary=WORDS).transform(strings).toarray().astype(np.float32)

    def counting(strings, run_characters):
        hashed.extend(strings)
        return hashed_ngrams(strings, run_characters)

    monkeypatch.setattr(sentences, "load", {"my/model": CountsWords()}.get)
    monkeypatch.setattr(text, "hashed_ngrams", counting)
    X = raw_table()
    y = X.review.str.count("bal|dem").to_numpy()
    template = TablePreparer(NATIVE, "regression", Schema.infer(X, columns={"review": "text:my/model"}))
    for train, held in InnerSplitter().folds(len(X), 3):
        template.fit_transform(X.iloc[train], y[train])
        scores = template.transform(X.iloc[held], {}).filter(like="sentence_score").squeeze()
        assert np.corrcoef(scores, y[held])[0, 1] > 0.9
    assert sorted(hashed) == sorted(embedded) == sorted({"", *X.review})


@pytest.mark.parametrize("curve", ["log", "sqrt"])
@pytest.mark.parametrize("least", [0, 3])
def test_a_curved_target_keeps_its_scale_and_comes_back(curve, least):
    y = np.append(np.random.default_rng(0).lognormal(9, size=200), least)
    target = SkewedTarget(curve=curve)
    curved = target.fit_transform(y)
    assert [curved.mean(), curved.std()] == pytest.approx([y.mean(), y.std()])
    assert target.inverse_transform(curved) == pytest.approx(y, abs=1e-6)
    assert np.corrcoef(curved, np.sqrt(y) if curve == "sqrt" else np.log(y + target.shift_))[0, 1] > 0.999999

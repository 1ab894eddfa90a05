"""What each column is taken for, and what is read from it."""

import io
import pickle
import uuid
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from optuna_zoo import Preparation
from optuna_zoo.estimators import Schema, TablePreparer

NATIVE = Preparation(encoding="native", scale=False)
ROWS = 300
COUNTER = np.arange(ROWS)


def rng():
    return np.random.default_rng(0)


def kind(values, y=None, task=None, name="x", **options):
    X = pd.DataFrame({name: values, "noise": np.random.default_rng(1).normal(size=len(values))})
    return Schema.infer(X, y=y, task=task, **options).kinds[name]


def fitted(values, reading=None, preparation=NATIVE):
    X = pd.DataFrame({"x": values})
    preparer = TablePreparer(preparation, None, Schema.infer(X, columns=reading and {"x": reading}))
    preparer.fit_transform(X, np.zeros(len(X)))
    return preparer


def read(preparer, values):
    """The first output column, unscaled."""
    first = np.asarray(preparer.transform(pd.DataFrame({"x": values})), dtype=float)[:, 0]
    return first * preparer.scale_[0] + preparer.offset_[0]


AMOUNTS = {
    "dollars": (["$1,200.50", "$80", "-$3.25", "($1,000,000)", "n/a"], [1200.5, 80, -3.25, -1e6, np.nan]),
    "whole dollars": (["$1,200", "$35,000"], [1200, 35000]),
    "percent": (["12.5%", "7 %", "-0.5%"], [12.5, 7, -0.5]),
    "euros": (["1.200,50 €", "80 €", "3,5 €", "1.000.000 €"], [1200.5, 80, 3.5, 1e6]),
    "comma": (["1,5", "2,25", "1.200"], [1.5, 2.25, 1200]),
    "spaces": (["1 200,5", "12\N{NO-BREAK SPACE}000", "\N{MINUS SIGN}3,5"], [1200.5, 12000, -3.5]),
    "swiss": (["CHF 1'200.50", "CHF 7.10"], [1200.5, 7.1]),
    "indian": (["₹1,20,000", "₹950.5"], [120000, 950.5]),
    "thousands": (["950", "12", "7", "1,200"], [950, 12, 7, 1200]),
    "unit": (["36 months", "60 months", "1 month"], [36, 60, 1]),
    "three decimals": (["1.200", "3.125"], [1.2, 3.125]),
    "area": (["50 m²", "72.5 m²", "#VALUE!"], [50, 72.5, np.nan]),
    "minus behind": (["12.50-", "3.10"], [-12.5, 3.1]),
}


@pytest.mark.parametrize("form", AMOUNTS)
def test_amounts_as_typed(form):
    texts, amounts = AMOUNTS[form]
    preparer = fitted(texts)
    assert read(preparer, texts) == pytest.approx(amounts, nan_ok=True)
    assert [read(preparer, [text])[0] for text in texts] == pytest.approx(amounts, nan_ok=True)
    assert read(preparer, amounts) == pytest.approx(amounts, nan_ok=True)


def test_an_amount_with_two_readings_is_an_error_that_names_the_entries():
    texts = ["1,200", "35,500"]
    with pytest.raises(ValueError, match=r"'x' fits two readings.*'number'.*'decimal comma'"):
        fitted(texts)
    assert read(fitted(texts, "number"), texts) == pytest.approx([1200, 35500])
    assert read(fitted(texts, "decimal comma"), texts) == pytest.approx([1.2, 35.5])


@pytest.mark.parametrize("other", ["1.200,50", "€5", "five"])
def test_an_amount_in_another_form_than_at_fit_is_refused(other):
    with pytest.raises(ValueError, match="'x' held numbers at fit"):
        read(fitted(["$1,200.50", "$3"]), [other])


def test_a_few_slips_among_numbers_are_gaps_and_the_summary_says_so():
    preparer = fitted([f"{value:.2f}" for value in rng().normal(size=99)] + ["unknown"])
    assert read(preparer, ["1.5", "unknown"]) == pytest.approx([1.5, np.nan], nan_ok=True)
    assert "1 unreadable value" in preparer.schema_.notes()[0]


DATE_FORMS = [
    *("%d.%m.%Y", "%m/%d/%Y %H:%M", "%d %b %Y", "%d/%m/%y", "%B %d, %Y", "%Y/%m/%d", "%d-%b-%y", "%d-%m-%Y"),
    *("%m/%d/%Y %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S +0000", "%Y-%m-%d %H:%M:%S +0000", "%Y年%m月%d日"),
]


@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_as_typed(form):
    times = pd.date_range("2023-02-01 14:05", periods=90, freq="77h")
    texts = [time.strftime(form) for time in times]
    times = times if "%M" in form else times.normalize()
    days = ((times - pd.Timestamp("1970")) / pd.Timedelta(days=1)).tolist()
    preparer = fitted(texts)
    for known in (preparer, pickle.loads(pickle.dumps(preparer))):
        known.schema_.memo._known.clear()
        assert read(known, texts) == pytest.approx(days, abs=1e-6)
        assert read(known, texts[:1]) == pytest.approx(days[:1], abs=1e-6)  # Alone, it fits two readings.
    assert read(preparer, times) == pytest.approx(days, abs=1e-6)


def test_the_parts_of_a_date_are_those_of_pandas():
    times = pd.Series(pd.date_range("1965-02-01 14:05", periods=300, freq="1777h")).mask(COUNTER == 5)
    parts = fitted(times).transform(pd.DataFrame({"x": times})).iloc[:, 1:]
    expected = [times.dt.month, times.dt.day, times.dt.day_of_week, times.dt.hour + times.dt.minute / 60]
    np.testing.assert_allclose(parts, np.column_stack(expected))


def test_dates_may_lack_padding_or_their_time():
    texts = ["3/31/2024 14:05", "4/1/2024", "12/2/2024 9:00:30"]
    assert read(fitted(texts), texts) == pytest.approx([19813 + 845 / 1440, 19814, 20059.375347], abs=1e-5)


def test_dates_may_have_ordinals_and_odd_spaces():
    texts = ["March 31st, 2024", "Sept 2nd, 2024 6:00\N{NARROW NO-BREAK SPACE}PM"]
    assert read(fitted(texts), texts) == pytest.approx([19813, 19968.75], abs=1e-5)


def test_a_date_with_two_readings_is_an_error_that_names_the_entries():
    texts = ["01/02/2024", "03/04/2024"]
    with pytest.raises(ValueError, match=r"columns=\{'x': '%d/%m/%Y'\} or columns=\{'x': '%m/%d/%Y'\}"):
        fitted(texts)
    assert read(fitted(texts, "%d/%m/%Y"), texts) == pytest.approx([19754, 19816])
    with pytest.raises(ValueError, match="mixes two orders"):
        fitted(["31/03/2024", "03/30/2024"])
    with pytest.raises(ValueError, match="'x' held dates"):
        read(fitted(["31/03/2024", "01/02/2024"]), ["03/31/2024"])


def test_whole_numbers_can_be_dates():
    for reading in ("date", "%Y%m%d"):
        values = [20240201, np.nan, 20240403]
        assert read(fitted(values, reading), values) == pytest.approx([19754, np.nan, 19816], nan_ok=True)


def phrases(words, length, rows=ROWS, gap=" "):
    return [gap.join(row) for row in rng().choice(list(words), (rows, length))]


WORDS = "red green blue fast slow cheap dear old new box chair lamp".split()  # noqa: SIM905
KINDS = {
    "sentences": (phrases(WORDS, 8), "text"),
    "short names": (phrases(WORDS, 3), "text"),
    "russian": (phrases(["очень", "хороший", "плохой", "товар", "доставка", "быстро"], 6), "text"),
    "chinese": (phrases("这个产品很好不太坏快递慢", 14, gap=""), "text"),
    "surnames": ([name[: 5 + i % 4] for i, name in enumerate(phrases("abdeiklmnorst", 9, gap=""))], "text"),
    "job titles": (phrases(WORDS[:7], 2), "category"),
    "few sentences": (phrases(WORDS, 8, rows=3) * 100, "category"),
    "codes": ([f"c{code}" for code in rng().integers(0, 200, ROWS)], "category"),
    "diagnoses": (
        [f"V{code}" if code < 8 else str(code) for code in rng().integers(0, 99, ROWS)],
        "category",
    ),
    "postcodes": ([f"{code:05}" for code in rng().integers(0, 90, ROWS)], "category"),
    "versions": ([f"1.{a}.{b}" for a, b in rng().integers(1, 12, (ROWS, 2))], "category"),
    "seats": ([f"{1 + i % 30}{'ABCD'[i % 4]}" for i in range(ROWS)], "category"),
    "bands": (["<50", ">50"] * 150, "category"),
    "months": (["may", "march", "dec"] * 100, "category"),
    "labelled counter": ([f"order {i}" for i in range(ROWS)], "ignore"),
    "uuids": ([str(uuid.UUID(bytes=rng().bytes(16 * ROWS)[i : i + 16])) for i in range(ROWS)], "ignore"),
}


@pytest.mark.parametrize("case", KINDS)
def test_text_is_told_from_categories_and_ids(case):
    values, expected = KINDS[case]
    assert kind(values) == expected


def test_columns_overrules_and_is_checked():
    assert kind(COUNTER % 7, columns={"x": "category"}) == "category"
    assert kind(COUNTER, columns={"x": "number"}) == "number"
    assert kind(["a b", "c d"] * 9, columns={0: "text"}) == "text"
    assert kind([[1], [2]] * 9, columns={"x": "ignore"}) == "ignore"
    for columns, message in [
        ({"nois": "text"}, "Did you mean 'noise'"),
        ({"x": "categorical"}, "Did you mean 'category'"),
        ({"x": "number"}, "is 'number', but the column holds 'a'"),
        ({"x": "%d/%m/%Y"}, "but the column holds 'a'"),
    ]:
        with pytest.raises(ValueError, match=message):
            kind(["a", "b"] * 9, columns=columns)


COUNTERS = {
    "plain": COUNTER + 1,
    "gaps": np.sort(rng().permutation(400)[:ROWS]),
    "repeats": np.sort(np.r_[COUNTER[:290], COUNTER[:10] * 7]),
    "a jump": np.where(COUNTER < 100, COUNTER, COUNTER + 10**6),
    "missing": np.where(COUNTER % 40 == 0, np.nan, COUNTER),
    "backwards in tens": 10 * COUNTER[::-1],
    "text": COUNTER.astype(str),
}


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("form", COUNTERS)
def test_a_counter_that_gives_away_a_sorted_target_is_left_out(form, shuffled):
    rows = rng().permutation(ROWS) if shuffled else COUNTER
    values = COUNTERS[form][rows]
    assert kind(values, (COUNTER // 100)[rows], "classification") == "ignore"
    assert kind(values, np.sort(rng().normal(size=ROWS))[rows], "regression") == "ignore"


def test_a_counter_stays_only_for_a_real_trend():
    noise = rng().normal(size=ROWS)
    assert kind(COUNTER, noise, "regression") == "ignore"
    for y in (COUNTER / 100 + noise, 2.0 * COUNTER, 3 * COUNTER + noise / 2, np.sin(COUNTER / 25) + noise):
        assert kind(COUNTER, y, "regression") == "number"
    hidden_by_another_column = 30 * np.random.default_rng(1).normal(size=ROWS) + COUNTER / 100 + noise
    assert kind(COUNTER, hidden_by_another_column, "regression") == "number"
    rank = rng().permutation(ROWS)
    assert kind(rank, rank / 75 + noise > 2, "classification") == "number"


def test_whole_measurements_are_not_counters():
    for seed in range(40):
        generator = np.random.default_rng(seed)
        values = generator.integers(0, 10 ** generator.uniform(1.5, 4), generator.integers(25, 300))
        assert kind(values, values > np.median(values), "classification") == "number"


@pytest.mark.parametrize("y", [COUNTER + rng().normal(size=ROWS), rng().normal(size=ROWS)])
def test_what_the_target_settled_can_be_repeated_without_it(y):
    X = pd.DataFrame({"t": COUNTER, "zip": COUNTER % 9})
    schema = Schema.infer(X, columns={"zip": "category"}, y=y, task="regression")
    assert Schema.infer(X, **schema.arguments()).kinds == schema.kinds
    assert clone(TablePreparer(NATIVE, "regression", schema)).schema.kinds == schema.kinds


def through_csv(values):
    return pd.read_csv(io.StringIO(pd.DataFrame({"x": values, "other": 1}).to_csv(index=False))).x


@pytest.mark.parametrize(
    ("known", "arriving"),
    [
        (["007", "010"], [7, 10.0]),
        (["1.50", "2.0"], [1.5, 2]),
        (np.array([0.1, 0.7], dtype=np.float32), [0.1, 0.7]),
        ([False, True], ["FALSE", 1]),
        ([0, 1], [False, True]),
        (pd.to_datetime(["2024-01-01", "2024-02-01"]), ["2024-01-01", "2024-02-01T00:00:00"]),
        (["New York", "Zürich"], ["NEW  YORK", "zu\N{COMBINING DIAERESIS}rich"]),
        ([b"a", b"b"], ["a", "b"]),
        (["EU", "NA"], through_csv(["EU", "NA"])),
    ],
    ids=str,
)
def test_a_category_is_known_in_another_spelling(known, arriving):
    preparer = fitted(pd.Categorical(known))
    assert (
        read(preparer, pd.Series(arriving, dtype=object)).tolist() == read(preparer, known).tolist() == [0, 1]
    )


def test_a_spelling_that_fits_two_categories_is_unknown():
    preparer = fitted(pd.Categorical(["01", "1.0", "Ab", "aB"]))
    assert np.isnan(read(preparer, ["1", "AB"])).all()
    assert read(preparer, ["01", "1.0", "Ab", "aB"]).tolist() == [0, 1, 2, 3]


@pytest.fixture(scope="module")
def table():
    return pd.DataFrame(
        {
            "price": rng().normal(size=ROWS),
            "town": rng().choice(["a", "b"], ROWS),
            "day": pd.date_range("2024", periods=ROWS).strftime("%d.%m.%Y"),
            "review": phrases(WORDS, 8),
            "rare": np.where(COUNTER < 9, COUNTER, np.nan),
        }
    )


@pytest.mark.parametrize(
    "change", [{"price": np.nan}, {"town": "c"}, {"town": None}, {"day": ""}, {"review": None}], ids=str
)
def test_a_column_that_arrives_blank_is_named_but_not_for_a_record_or_a_fold(table, change):
    preparer = TablePreparer(NATIVE, "regression")
    preparer.fit_transform(table, table.price.to_numpy())
    blank = table.assign(**change)
    with pytest.warns(UserWarning, match=f"of {next(iter(change))!r} are missing"):
        preparer.transform(blank[-20:])
    with warnings.catch_warnings(action="error"):
        preparer.transform(table[-20:])
        preparer.transform(blank[:1])
        preparer.transform(blank, cache={})


@pytest.mark.parametrize("preparation", [NATIVE, Preparation()])
def test_one_record_is_one_row(table, preparation):
    preparer = TablePreparer(preparation, "regression")
    preparer.fit_transform(table, table.price.to_numpy())
    expected = np.asarray(preparer.transform(table), dtype=float)[[20]]
    row = table.iloc[20]
    for record in (row, row[::-1], row.to_dict(), {**row, "rare": None, "extra": 1}, [row.to_dict()]):
        np.testing.assert_allclose(np.asarray(preparer.transform(record), dtype=float), expected, atol=1e-6)


@pytest.mark.parametrize("fill", [-3.4e38, 1.7e308, 1e20, -9999])
@pytest.mark.parametrize("preparation", [NATIVE, Preparation(), Preparation(scale=False)])
@pytest.mark.parametrize("task", ["regression", "anomaly"])
@pytest.mark.parametrize("n_fills", [1, 200])
def test_a_fill_value_does_not_flatten_its_column(fill, preparation, task, n_fills):
    values = rng().normal(size=ROWS)
    X = pd.DataFrame({"x": np.where(n_fills > COUNTER, fill, values)})
    schema = Schema.infer(X)
    for rows in (COUNTER, COUNTER[n_fills:]):  # Also where only a validation fold has it.
        preparer = TablePreparer(preparation, task, schema)
        preparer.fit_transform(X.iloc[rows], values[rows])
        output = np.asarray(preparer.transform(X), dtype=np.float32)[:, 0]
        assert np.corrcoef(output[n_fills:], values[n_fills:])[0, 1] > 0.9999
        assert 0.5 < output[n_fills:].std() < 2
        assert np.abs(output).max() < 100
        if task == "anomaly":
            assert abs(output[0]) > 10


def test_a_fill_value_does_not_flatten_a_sparse_column():
    X = pd.DataFrame({"x": [0, 1, 2, -3.4e38]}).astype(pd.SparseDtype(float, 0))
    output = TablePreparer(Preparation(), None).fit_transform(X, np.zeros(4))
    assert output.toarray().ravel().tolist() == [0, 0.5, 1, 0]


def test_a_long_tail_is_no_fill_value():
    values = rng().lognormal(sigma=3, size=ROWS)
    assert read(fitted(values, preparation=Preparation()), values) == pytest.approx(values)

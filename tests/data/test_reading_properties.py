"""Reading loses nothing, and never takes a cell for another value."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from tables import tune

from optuna_zoo import Preparation
from optuna_zoo.data.order import time_ranks
from optuna_zoo.estimators import Schema, TablePreparer

NATIVE = Preparation(encoding="native", scale=False)
SEEDED = settings(max_examples=60, derandomize=True, deadline=None, database=None)
AMOUNTS = [
    "{}",
    "{} kg",
    "{} lb",
    "${}",
    "€{}",
    "{} CR",
    "{}%",
    "{}+",
    "<{}",
    "{}A",
    "{}K",
    "about {}",
    "{} - 999",
]
ODD = [None, "unknown", "refused", "-99999999", "inf", "1.1", "1.10", "tbd 2"]


def fitted(values, reading=None, preparation=NATIVE):
    X = pd.DataFrame({"x": values})
    preparer = TablePreparer(preparation, None, Schema.infer(X, columns=reading and {"x": reading}))
    preparer.fit_transform(X, np.zeros(len(X)))
    return preparer


def prepared(preparer, values):
    matrix = np.asarray(preparer.transform(pd.DataFrame({"x": values})), dtype=float)
    return matrix * preparer.scale_ + preparer.offset_


def days(times):
    return ((pd.DatetimeIndex(times) - pd.Timestamp("1970")) / pd.Timedelta(days=1)).to_numpy()


def assert_all_apart(cells, preparation):
    cells = list(dict.fromkeys(cells))
    rows = prepared(fitted(cells * 3, preparation=preparation), cells)
    assert not pd.DataFrame(rows).duplicated().any()


@SEEDED
@given(
    st.lists(st.integers(1, 900), min_size=25, max_size=60, unique=True),
    st.lists(st.sampled_from(AMOUNTS), min_size=1, max_size=4, unique=True),
    st.lists(st.sampled_from(ODD), max_size=5, unique=True),
    st.sampled_from([NATIVE, Preparation()]),
)
def test_amounts_that_differ_stay_different(numbers, forms, odd, preparation):
    cells = [forms[0].format(n) for n in numbers] + [form.format(n) for form in forms for n in numbers[:3]]
    is_amount = forms[0] not in (
        "about {}",
        "{} - 999",
    )  # Otherwise they are more categories than have flags.
    assert_all_apart(cells + odd, preparation if is_amount else NATIVE)


@SEEDED
@given(
    st.lists(st.integers(-9000, 20000), min_size=30, max_size=60, unique=True),
    st.sampled_from(["%Y-%m-%d", "%d %b %Y", "%d-%b-%y", "%B %d, %Y 09:30", "%Y-%m-%d 09:30+09:00"]),
    st.lists(st.sampled_from([None, "unknown", "open", "9999-12-31", "0001-01-01"]), max_size=5, unique=True),
)
def test_dates_that_differ_stay_different(numbers, form, odd):
    assert_all_apart([*pd.to_datetime(numbers, unit="D").strftime(form), *odd], Preparation())


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        (["950", "15.7K", "1.2M", "3B", "2k"], [950, 15_700, 1.2e6, 3e9, 2000]),
        (["$1.5m", "$800k", "$2bn"], [1.5e6, 8e5, 2e9]),
        (["10K+", "500+", "1,000,000+"], [1e4, 500, 1e6]),
        (["1,5K views", "20 views"], [1500, 20]),
        (["1.5 million", "2 billion"], [1.5e6, 2e9]),
        (["1.5B", "0.2B"], [1.5e9, 2e8]),
        (["< 1 year", "1 year", "2 years", "10+ years"], [1, 1, 2, 10]),
        (["0", "1", "2", "3+"], [0, 1, 2, 3]),
        (["5m", "12m", "1.5km"], [5, 12, 1.5]),
        (["300 K", "273 K"], [300, 273]),
        (["1", "1A", "1B", "2"], [1, 1, 1, 2]),
        (["5-star", "3-star"], [5, 3]),
    ],
    ids=str,
)
def test_a_suffix_scales_a_number_only_where_it_is_a_size(texts, numbers):
    assert prepared(fitted(texts), texts)[:, 0] == pytest.approx(numbers)


def test_a_size_and_its_number_are_one_cell():
    assert np.ptp(prepared(fitted(["950", "15.7K", "2K"]), ["15.7K", "15700", 15700.0]), axis=0).max() == 0


@pytest.mark.parametrize("share", [0.01, 0.3])
@pytest.mark.parametrize("odd", ["{} - 9999", "{} acres", "unknown"])
def test_odd_cells_leave_a_column_numbers(share, odd):
    rng = np.random.default_rng(0)
    areas = rng.integers(40, 400, 1000)
    is_odd = rng.random(1000) < share
    cells = [odd.format(area) if wrong else str(area) for area, wrong in zip(areas, is_odd, strict=True)]
    assert prepared(fitted(cells), cells)[~is_odd, 0].tolist() == areas[~is_odd].tolist()


@pytest.mark.parametrize("typed", [str, int])
def test_codes_too_long_for_floats_stay_apart(typed):
    assert_all_apart([typed(10**17 + i) for i in range(5)], NATIVE)


@pytest.mark.parametrize(
    ("first", "last"), [(1942, 1997), (1931, 1960), (1995, 2024), (2021, 2050), (1950, 2010)]
)
@pytest.mark.parametrize("form", ["%d-%b-%y", "%m/%d/%y", "%y-%m-%d"])
def test_two_digit_years_keep_their_century(first, last, form):
    times = pd.date_range(str(first), str(last), periods=200).normalize()
    assert prepared(fitted(times.strftime(form)), times.strftime(form))[:, 0] == pytest.approx(days(times))


def test_the_year_comes_first_or_last_by_how_the_dates_spread():
    times = pd.date_range("2022", "2024-12-28", freq="5D")
    for form in ("%y-%m-%d", "%d-%m-%y"):
        assert prepared(fitted(times.strftime(form)), times.strftime(form))[:, 0] == pytest.approx(
            days(times)
        )
    texts = pd.date_range("2001", "2028", freq="97D").strftime("%y-%m-%d")
    with pytest.raises(ValueError, match=r"fits two readings.*'%d-%m-%y'.*'%y-%m-%d'"):
        fitted([text for text in texts if text[-2:] < "29"])


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "Europe/Berlin"])
@pytest.mark.parametrize("form", ["%Y-%m-%d %H:%M:%S%z", "%d %b %Y %H:%M %Z"])
def test_a_typed_time_keeps_its_own_hour(zone, form):
    times = pd.date_range("2022", periods=300, freq="41h", tz=zone)
    preparer = fitted(times.strftime(form))
    for cells in [times.strftime(form)] + [times] * ("%z" in form):
        assert prepared(preparer, cells)[:, 0] == pytest.approx(days(times.tz_localize(None)))


def test_a_typed_time_in_a_new_zone_is_converted():
    times = pd.date_range("2022", periods=30, freq="41h", tz="Asia/Tokyo")
    preparer = fitted(times.astype(str))
    assert prepared(preparer, times.tz_convert("UTC").astype(str)) == pytest.approx(prepared(preparer, times))


@pytest.mark.parametrize("placeholder", ["9999-12-31", "1900-01-01", "2199-01-01"])
def test_a_placeholder_is_no_date(placeholder):
    times = pd.date_range("2020", periods=100, freq="9D")
    cells = [placeholder, *times.strftime("%Y-%m-%d")]
    assert prepared(fitted(cells), cells)[:, 0] == pytest.approx([np.nan, *days(times)], nan_ok=True)


def test_several_fill_values_shape_no_scale_and_stay_apart():
    cells = [*range(30), 997, 998, 999, np.nan]
    assert fitted(cells, preparation=Preparation()).scale_[0] < 10
    assert_all_apart(cells, Preparation())


def test_a_price_between_known_prices_is_no_fill_value():
    for known in ([0, 9.99, 49.99, 999.99], [*range(50), 9999]):
        assert prepared(fitted(known, preparation=Preparation()), [600.0])[0, 0] == pytest.approx(600)


@pytest.mark.parametrize("cell", ["1.2M", "1,200", "$5", "<5", "12 kg", "5 - 7"])
def test_a_column_of_real_numbers_refuses_other_formats(cell):
    with pytest.raises(ValueError, match="'x' held numbers at fit"):
        prepared(fitted([1.5, 2.5, 700.0]), [cell])


def test_after_an_odd_cell_at_fit_another_format_is_still_never_silent():
    march = pd.date_range("2022-03-01", "2022-03-31")
    preparer = fitted(["unknown", *march.strftime("%d/%m/%Y")])
    with pytest.raises(ValueError, match="'x' held dates"):
        prepared(preparer, march.strftime("%m/%d/%Y"))
    with pytest.warns(UserWarning, match="'x' held dates.*'03/31/2022', which is read as missing"):
        assert np.isnan(prepared(preparer, ["03/31/2022"])[0, 0])
    with warnings.catch_warnings(action="error"):
        prepared(preparer, ["unknown", "31/03/2022"])


def test_long_cells_meet_no_pattern_that_backtracks():
    """Each of these took minutes while a pattern was quadratic in a cell's length."""
    for piece in ("1", "1 ", " ", "a1", "1,", "-"):
        cells = [f"{i}{piece * 100_000}!" for i in range(40)]
        preparer = TablePreparer(NATIVE, None, Schema.infer(pd.DataFrame({"x": cells * 2, "z": range(80)})))
        assert preparer.schema.kinds["x"] in ("category", "text")


@pytest.mark.parametrize("form", ["%m.%Y", "%m/%Y", "%b %Y", "%d-%b-%y", "%Y%m%d", "%Y-%m-%d %H:%M+0200"])
def test_time_is_read_as_a_column_is(form):
    months = pd.date_range("1965", periods=90, freq="MS")
    assert time_ranks(months.strftime(form).to_numpy()).tolist() == list(range(90))


def test_time_follows_its_entry_in_columns_and_refuses_what_has_no_order():
    days = pd.to_datetime([f"2024-{month}-{day}" for month in range(1, 13) for day in range(1, 13)])
    X = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "z": np.random.default_rng(0).normal(size=144)})
    search = tune("ridge", X, X.z.to_numpy(), time="day", columns={"day": "%d/%m/%Y"}, n_trials=1)
    assert all(train.max() < valid.min() for train, valid in search.splits_)
    for times in (["2021.1", "2021.2", "2021.10"], [1.2021, 2.2021, 3.2021, 1.2022], ["5 days", "2 weeks"]):
        with pytest.raises(ValueError, match="time holds"):
            time_ranks(np.array(times))


def test_a_target_is_read_as_a_column_is_but_must_have_one_unit():
    size = np.random.default_rng(0).uniform(10, 900, 200).round()
    X = pd.DataFrame({"size": size})
    search = tune("ridge", X, [f"${value / 10}K" for value in size], n_trials=1)
    assert search.predict(X) == pytest.approx(size * 100, rel=0.2)
    for other in ("¥{}", "{} CR", "{}+"):
        with pytest.raises(ValueError, match="several units"):
            tune("ridge", X, [(other if i % 2 else "${}").format(value) for i, value in enumerate(size)])


@pytest.mark.parametrize("options", [{}, {"ensemble": True}])
def test_a_clone_settles_the_columns_of_its_own_rows(options):
    rng = np.random.default_rng(0)
    days = pd.date_range("2024", periods=200).strftime("%d/%m/%Y")
    X = pd.DataFrame({"a": rng.normal(size=200), "promo": 0.0, "day": days})
    old = tune(["ridge", "lasso"], X, X.a * 2.0 + rng.normal(0, 0.1, 200), n_trials=3, **options)
    # The new days fit two readings, and the earlier one settles that.
    new = X.assign(promo=rng.integers(0, 2, 200), day=rng.choice(days[:12], 200))[["day", "promo", "a"]]
    y = 2 * new.a + 20 * new.promo
    assert clone(old.best_estimator_).fit(new, y).score(new, y) > 0.95

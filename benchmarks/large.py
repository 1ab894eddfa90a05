"""Large tables: LightGBM and a blend, beside FLAML and one plain fit with large trees that takes as long.

    python benchmarks/large.py --data path/to/data [--quick] [--tables 3M flights_large]

A generated table has 18 numbers and 3 categories, and each seed draws another function of them: amounts for
an even seed, and two classes for an odd one. Each contender has both cores, in a process of its own.
"""

import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import Split, held_out
from deadline import watched
from store import Store, options

GENERATED = {"0.3M": 300_000, "1M": 1_000_000, "3M": 3_000_000}
CONTENDERS = ("plain", "FLAML", "lightgbm", "blend", "lightgbm, one core")
TEST_ROWS, NUMBERS, LEVELS, TERMS = 200_000, 18, (5, 20, 200), 24


def generated(rows: int, seed: int) -> Split:
    """The signal is a sum of ever smaller terms, each a wave, a bend or a step in one to three columns."""
    rng, n = np.random.default_rng(seed), rows + TEST_ROWS
    numbers = rng.standard_normal((NUMBERS, n), np.float32)
    codes = [rng.integers(levels, size=n) for levels in LEVELS]
    effects = [
        rng.standard_normal(levels, np.float32)[own] for levels, own in zip(LEVELS, codes, strict=True)
    ]
    causes, signal = [*numbers, *effects], np.zeros(n, np.float32)
    for term in range(TERMS):
        first, *others = (causes[i] for i in rng.choice(len(causes), 1 + term % 3, replace=False))
        shape = (np.sin, np.abs, np.tanh, np.sign)[rng.integers(4)]
        values = shape(rng.uniform(0.5, 2) * first + rng.normal())
        for other in others:
            values = values * np.tanh(other + rng.normal())
        signal += (values - values.mean()) / values.std() / (1 + term) ** 0.5
    signal /= signal.std()
    numbers[::3] = np.exp(numbers[::3])
    X = pd.DataFrame({f"x{i}": values for i, values in enumerate(numbers)})
    X = X.assign(
        **{f"c{i}": pd.Categorical(own).rename_categories("k{}".format) for i, own in enumerate(codes)}
    )
    if seed % 2:
        y, task = (4 * signal + rng.logistic(size=n) > 0).astype(int), "classification"
    else:
        y, task = signal + 0.3 * rng.standard_normal(n), "regression"
    return Split(X[:rows], y[:rows], None, X[rows:], y[rows:], task)


def plain(X: pd.DataFrame, y: np.ndarray, classes: bool, seconds: float, seed: int) -> Any:
    """255 leaves at the default rate, until the time is up or 5% of the rows stop gaining."""
    import lightgbm
    import peers

    end, held = time.monotonic() + seconds, len(y) // 20
    stopping = lightgbm.early_stopping(50, verbose=False)

    def on_time(env: Any) -> None:
        if time.monotonic() > end:
            raise lightgbm.EarlyStopException(env.iteration, env.evaluation_result_list)

    model = peers.build("lightgbm", classes, X, seed, num_leaves=255, n_estimators=100_000).set_params(
        n_jobs=2
    )
    return model.fit(
        X[held:], y[held:], eval_X=(X[:held],), eval_y=(y[:held],), callbacks=[stopping, on_time]
    )


def contest(data: Path, table: str, who: str, seconds: float, seed: int) -> dict[str, float]:
    import peers

    import optuna_zoo as oz

    warnings.simplefilter("ignore")
    split = generated(GENERATED[table], seed) if table in GENERATED else held_out(data, table, seed)
    X, test_X, classes = split.X, split.test_X, split.task == "classification"
    if who in ("plain", "FLAML"):
        both = peers.clean(pd.concat([X, test_X], ignore_index=True))
        X, test_X = both[: len(X)], both[len(X) :]
    start, facts = time.monotonic(), {}
    if who == "plain":
        model = plain(X, split.y, classes, seconds, seed)
    elif who == "FLAML":
        model = peers.flaml(X, split.y, classes, seconds, seed, n_jobs=2)
    else:
        settings = {"ensemble": who == "blend", "n_jobs": 1 if "one core" in who else 2, "verbose": 0}
        name = "auto" if who == "blend" else "lightgbm"
        model = oz.tune(name, X, split.y, task=split.task, timeout=seconds, random_state=seed, **settings)
        facts = {"trials": len(model.study_.trials), "rows %": 100 * len(model.final_rows_) / len(X)}
    facts["seconds"] = time.monotonic() - start
    return {"loss": peers.loss(model, test_X, split.test_y, classes)} | facts


def main() -> None:
    parser = options(__doc__, quick="300,000 rows for 15 s, once")
    parser.add_argument("--tables", nargs="+", help="0.3M, 1M, 3M, or a table of the catalogue")
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--seeds", nargs="+", type=int, help="0, 1 and 2 by default")
    parser.add_argument("--seconds", type=float, help="60 by default")
    args = parser.parse_args()
    store, seconds = Store("large", args.minutes), args.seconds or (15.0 if args.quick else 60.0)
    for table in args.tables or (["0.3M"] if args.quick else ["0.3M", "3M"]):
        rows = {}
        for seed in args.seeds or range(1 if args.quick else 3):
            for who in args.contenders:
                key = table, who, seconds, seed
                result, peak = store.get(key, partial(watched, contest, args.data, *key))
                rows[seed, who] = result | {"peak MB": peak}
        results = pd.DataFrame(rows).T
        print(f"\n{table}, {seconds:g} s\n\n{results.round(4).to_string(na_rep='')}")
        if "plain" in args.contenders:
            losses = results.loss.unstack(sort=False)
            percent = 100 * np.log(losses.div(losses.plain, axis=0))
            print(f"\nTest loss over the plain fit's, in percent\n\n{percent.agg(['mean', 'sem']).round(1)}")


if __name__ == "__main__":
    main()

"""Learns the first trials of the families in "auto", for small and for large tables.

    python benchmarks/portfolio.py --data path/to/data [--quick] [--families lightgbm ...] [--write]

Each drawn setting is scored with every generated column, and the first setting with each other preparation.
The two effects are added up for every pair, and pairs are chosen greedily by their gain for the time. Those
chosen without a table are then run on it, which is the regret that is printed. `--write` puts the
portfolios into the package. Only the learning half is used, and of each table only training rows.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import half, load
from portfolio_candidates import FAMILIES, PREPARATIONS, settings_of
from portfolio_scores import score
from race import QUICK
from store import Store, options

from optuna_zoo.families._portfolio import PATH

SIZE, JUDGED = 6, 3
LARGE = 4000  # Training rows.
OTHER_SIZE = 0.1  # The weight of a table of the other size: there are too few of each to do without them.
RAW = ["amazon_access", "diabetes130", "rain_australia"]  # For their long lists of categories.
TIME_PRICE = 0.01  # The regret that a first trial may have for each factor of e that it saves in time.
WORST = 0.2  # The most that a table adds to the printed regret.
Pair = tuple[int, int]  # The numbers of a setting and a preparation.


def greedy(regrets: np.ndarray, costs: np.ndarray, weights: np.ndarray) -> list[Pair]:
    """The first pair is best on the mean, as it may be the only one. Each later one most lowers the mean of
    the least regret so far, for the time that it takes.
    """
    cost = np.average(costs, 0, weights)
    merits = -np.average(regrets, 0, weights) - TIME_PRICE * cost
    chosen: list[Pair] = []
    least = np.full((len(regrets), 1, 1), np.inf)
    for _ in range(min(SIZE, regrets.shape[1])):
        merits[[setting for setting, _ in chosen]] = -np.inf
        setting, preparation = map(int, np.unravel_index(merits.argmax(), merits.shape))
        chosen.append((setting, preparation))
        least = np.minimum(least, regrets[:, setting, preparation, None, None])
        merits = np.average(least - np.minimum(regrets, least), 0, weights) / (1 + np.exp(cost))
    return chosen


def learn(store: Store, data: Path, family: str, sizes: pd.Series) -> tuple[dict[int, Any], dict[str, Any]]:
    """The family's portfolios, and their regret in percent by trial."""
    settings, names, large = settings_of(family), list(sizes.index), sizes.to_numpy() >= LARGE

    def logs(pairs: dict[str, list[Pair]]) -> np.ndarray:
        keys = [(family, name, *pair) for name in names for pair in pairs[name]]
        found = store.map(functools.partial(score, data), list(dict.fromkeys(keys)))
        return np.log([found[key] for key in keys]).reshape(len(names), -1, 2)

    by_setting = logs(dict.fromkeys(names, tuple((i, 0) for i in range(len(settings)))))
    by_preparation = logs(dict.fromkeys(names, tuple((0, j) for j in range(len(PREPARATIONS)))))
    summed = by_setting[:, :, None] + (by_preparation - by_preparation[:, :1])[:, None]
    worst = FAMILIES[family].worst
    regrets = np.minimum(summed[..., 0] - summed[..., 0].min(axis=(1, 2), keepdims=True), worst)
    costs = summed[..., 1] - np.median(summed[..., 1], axis=(1, 2), keepdims=True)

    # Without generated columns other settings are best, so the plain preparation goes with the usual one.
    regrets[:, 1:, -1] = worst

    def chosen(for_large: bool, without: int | None = None) -> list[Pair]:
        weights = np.where(large == for_large, 1.0, OTHER_SIZE) * (np.arange(len(names)) != without)
        return greedy(regrets, costs, weights)

    left_out = logs({name: chosen(large[i], i)[:JUDGED] for i, name in enumerate(names)})[..., 0]
    drawn = np.hstack([by_setting[:, 1:, 0], by_preparation[:, 1:, 0]])
    best = np.hstack([by_setting[:, :1, 0], drawn, left_out]).min(axis=1, keepdims=True)
    rng = np.random.default_rng(0)
    at_random = np.vstack([(drawn - best)[:, rng.permutation(drawn.shape[1])[:JUDGED]] for _ in range(500)])
    curves = {
        (kind, trial + 1): 100 * regret
        for kind, curve in {"learned": left_out - best, "at random": at_random}.items()
        for trial, regret in enumerate(np.minimum.accumulate(np.minimum(curve, WORST), axis=1).mean(axis=0))
    }
    portfolios = {rows: [settings[i] | PREPARATIONS[j] for i, j in chosen(rows > 0)] for rows in (0, LARGE)}
    return portfolios, curves


def main() -> None:
    parser = options(__doc__, quick="LightGBM, on three small tables")
    parser.add_argument("--families", nargs="+", choices=list(FAMILIES), default=list(FAMILIES))
    parser.add_argument("--write", action="store_true", help="store the portfolios in the package")
    args = parser.parse_args()
    store, regrets = Store("portfolio", args.minutes), {}
    tables = {
        name: load(args.data, name)
        for name in (QUICK if args.quick else [*half(args.data, "learning"), *RAW])
    }
    for family in ["lightgbm"] if args.quick else args.families:
        tasks = FAMILIES[family].tasks
        sizes = pd.Series(
            {name: len(X) * 2 / 3 * 0.8 for name, (X, _, task) in tables.items() if task in tasks}
        )
        portfolios, regrets[family] = learn(store, args.data, family, sizes.iloc[:: FAMILIES[family].every])
        if args.write:
            PATH.write_text(json.dumps(json.loads(PATH.read_text()) | {family: portfolios}, indent=1) + "\n")
    print("Percent above the best loss found, with the scored table left out, by trial\n")
    print(pd.DataFrame(regrets).T.round(1).to_string())


if __name__ == "__main__":
    main()

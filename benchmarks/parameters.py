"""What a parameter is worth to a search: one change at a time to a family's usual setting.

    python benchmarks/parameters.py --data path/to/data [--quick]

The folds and rows are `portfolio.py`'s. A search can use a change that helps on some tables, even if it
hurts on the mean.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from datasets import supervised
from portfolio_scores import objective_for, score
from race import QUICK
from store import Store, options

CHANGES: dict[str, list[dict[str, Any]]] = {
    "lightgbm": [
        {"random_state": 1},  # The noise.
        {"linear_tree": True, "linear_lambda": 10.0, "num_leaves": 8},
        {"num_leaves": 8},
        {"min_child_samples": 1},
        {"max_cat_to_onehot": 64},
        {"cat_l2": 0.1},
        {"cat_smooth": 0.001},
    ],
    "xgboost": [
        {"random_state": 1},
        {"colsample_bylevel": 0.4},
        {"colsample_bynode": 0.4},
        {"min_child_weight": 0.001},
    ],
    "catboost": [
        {"random_seed": 1},
        {"leaf_estimation_iterations": 10},
        {"model_size_reg": 0.0, "one_hot_max_size": 2},
        {"one_hot_max_size": 2},
        {"l2_leaf_reg": 0.0001},
        {"l2_leaf_reg": 0.01},
    ],
    "extra_trees": [
        {"random_state": 1},
        {"min_impurity_decrease": 1e-4},
        {"min_impurity_decrease": 1e-3},
        {"min_samples_leaf": 8},
    ],
}


def changed(data: Path, family: str, name: str, text: str) -> tuple[float, float]:
    changes, task = json.loads(text), objective_for(data, family, name).problem.task
    if "min_impurity_decrease" in changes and task.classes is None:
        changes["min_impurity_decrease"] *= float(np.var(task.data.y))
    return score(data, family, name, 0, 0, **changes)


def main() -> None:
    args = options(__doc__, quick="three small tables").parse_args()
    store, rows = Store("parameters", args.minutes), {}
    tables = QUICK if args.quick else list(supervised(args.data).index)
    for family, changes in CHANGES.items():
        texts = list(map(json.dumps, [{}, *changes]))
        names = tables if family == "lightgbm" else tables[1::2]
        keys = [(family, name, text) for name in names for text in texts]
        found = store.map(functools.partial(changed, args.data), keys)
        logs = np.log([found[key] for key in keys]).reshape(len(names), len(texts), 2)
        for text, (losses, seconds) in zip(
            texts[1:], (logs - logs[:, :1]).transpose(1, 2, 0)[1:], strict=True
        ):
            rows[family, text] = {
                "mean %": 100 * losses.mean(),
                "best %": 100 * losses.min(),
                "tables 1% better": (losses < -0.01).sum(),
                "times the seconds": np.exp(seconds.mean()),
            }
    print("Change in validation loss\n\n" + pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    main()

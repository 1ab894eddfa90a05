"""Writes families.md from the spaces themselves: python docs/make_families.py"""

import difflib
import re
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd

import optuna_zoo as oz
from optuna_zoo.families import family_named

INTRO = """# Families

Ranges follow the data. These are for 1,000 rows with eight numeric columns, one column of four
categories, and a target with a standard deviation of 1. `print(oz.get_space(model, X, y))` shows yours.
`docs/make_families.py` writes this page. An indented entry is searched only under the choice above it.

- The [preparation's parameters](data.md#the-searched-preparation) are searched too.
- With uneven classes and a scorer other than accuracy, log loss or Brier score, class weights are
  searched too, where the model has them.
- `xgboost`, `lightgbm` and `catboost` take their rounds from [early stopping](tune.md#boosting-rounds).
- For ranking and survival, the boosters search the loss too.
- `NuSVC` and `NuSVR` belong to `svm`. They search `nu`, within what the class sizes allow.
- `string_svm` is shown for strings of 20 letters, and `rnn` and `lstm` for sequences of 12 steps.
- See also [detectors](detectors.md), [reduction](reduction.md), [kernels](kernels.md),
  [networks](neural.md) and [semi-supervised learning](semi_supervised.md).

"""


def lines_of(space: oz.Space) -> tuple[str, ...]:
    tree = re.sub("[│├└─]", " ", str(space).partition("\n")[2])
    tree = re.sub(r"\d\.\d{10,}(e-\d+)?", lambda number: f"{float(number[0]):.4g}", tree)
    return tuple(line for line in textwrap.dedent(tree).splitlines() if not line.startswith("prep__"))


def section(models: str, tree: tuple[str, ...], shown: list[tuple[str, tuple[str, ...]]]) -> str:
    """A space in full, or its few differences from one that is `shown` in full."""
    for other, known in reversed(shown):
        changes = [line for line in list(difflib.unified_diff(known, tree, n=0))[2:] if line[0] != "@"]
        if not changes:
            return f"{models}: as {other}.\n"
        if 2 * len(changes) <= len(tree):
            return "\n".join([f"{models}: as {other}, but for", "", "```diff", *changes, "```\n"])
    shown.append((models.partition(",")[0], tree))
    return "\n".join([models, "", "```text", *tree, "```\n"])


def page() -> str:
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1000, 8))).assign(kind=list("abcd") * 250)
    amount = X[0] + rng.normal(size=1000)
    targets = {"classification": amount > amount.median(), "regression": amount / amount.std(ddof=0)}
    targets |= {"anomaly": amount > amount.quantile(0.95), "reduction": None}
    targets |= {"survival": np.c_[np.exp(-amount), np.arange(1000) % 2]}
    others = {"string_svm": ["".join(rng.choice(list("ACGT"), 20)) for _ in range(1000)]}
    others |= dict.fromkeys(["rnn", "lstm"], rng.normal(size=(1000, 12)))
    parts, shown = [INTRO.rstrip() + "\n"], []
    for name in oz.list_families():
        family = family_named(name)
        parts.append(f"## {name}\n")
        by_tree: dict[tuple[str, ...], dict[str, None]] = {}
        for task in family.estimators:
            if task in getattr(family, "task_losses", ()):
                continue
            tree = lines_of(oz.get_space(name, others.get(name, X), targets[task], task=task))
            by_tree.setdefault(tree, {})[f"`{type(family.estimator(task)).__name__}`"] = None
        for tree, models in by_tree.items():
            parts.append(section(", ".join(models), tree, shown))
    return "\n".join(parts)


if __name__ == "__main__":
    Path(__file__).with_name("families.md").write_text(page(), encoding="utf-8")

"""What `laplace_kernel` and `discriminant` add to a blend, and their first trials, from stored answers.

    python benchmarks/replay.py --data path/to/data [--quick] [--write]

The blend begins with the first trials of the other families of "auto". Candidates join it greedily, by how
much they lower its loss on the learning half. The first run takes about 15 minutes of one core, and later
ones seconds. `--write` puts the chosen settings into the package.
"""

import json
from typing import Any

import numpy as np
import pandas as pd
from answers import Answers, Setting, answers_of
from datasets import half, tidy
from paired import summary
from store import options

from optuna_zoo.families import family_named
from optuna_zoo.families._portfolio import PATH, learned

OTHERS = {"lightgbm": 2, "logistic": 2, "ridge": 2, "neural_net": 1, "extra_trees": 1, "svm": 1}
SIZE, STEPS = 4, 10
MOST_GAIN = 10.0  # Percent. A greater gain counts as this, so that no one table decides.


def _prepared(*generated: str, **others: str) -> Setting:
    choices: dict[str, Any] = {"categories": "plain", "numbers": "ranks", "target": "plain", **others}
    choices |= {name: name in generated for name in ("arithmetic", "linear", "neighbours")}
    return {f"prep__{name}": value for name, value in choices.items()}


_ALL, _ROOT = ("arithmetic", "linear", "neighbours"), {"numbers": "plain", "target": "sqrt"}
CANDIDATES = {
    "laplace_kernel": [
        {"bandwidth": bandwidth, "exponent": exponent, "metric_shrinkage": shrinkage} | preparation
        for bandwidth, exponent, shrinkage, preparation in [
            (5.0, 1.0, 0.5, _prepared()),
            (3.0, 1.4, 0.1, _prepared(**_ROOT)),
            (5.0, 1.0, 1.0, _prepared(*_ALL, categories="pairs")),
            (5.0, 1.0, 1.0, _prepared("linear", categories="pairs")),
            (3.0, 1.3, 0.5, _prepared("linear", categories="means", **_ROOT)),
            (1.0, 1.0, 1.0, _prepared(numbers="plain")),
            (2.0, 1.8, 0.5, _prepared()),
            (5.0, 1.0, 0.9, _prepared("arithmetic", "neighbours", **_ROOT)),
            (3.0, 1.4, 0.0, _prepared()),
            (10.0, 0.8, 1.0, _prepared("arithmetic", categories="means")),
            (1.5, 1.4, 0.5, _prepared(**_ROOT)),
        ]
    ],
    "discriminant": [
        {"pooling": pooling, "shrinkage": shrinkage} | preparation
        for pooling, shrinkage, preparation in [
            (0.5, 0.01, _prepared()),
            (1.0, 0.01, _prepared()),
            (0.1, 1e-4, _prepared(numbers="plain")),
            (0.8, 0.2, _prepared()),
            (0.2, 0.1, _prepared()),
            (0.9, 0.02, _prepared(*_ALL, categories="means")),
            (0.5, 1e-3, _prepared(numbers="plain")),
        ]
    ],
}


def loss(answers: np.ndarray, y: np.ndarray) -> float:
    if answers.ndim == 1:
        return float(np.sqrt(np.mean((answers - y) ** 2)))
    return float(-np.log(answers[np.arange(len(y)), y].clip(1e-15)).mean())


def blended(trials: list[Answers]) -> dict[str, float]:
    """The losses of the greedy blend, whose members are chosen on their out-of-fold answers."""
    y, members, total, found = trials[0].y, [], 0.0, []
    for size in range(1, STEPS + 1):
        losses = [loss((total + trial.out_of_fold) / size, y) for trial in trials]
        if size == 2:  # As in the package, the second member differs from the first.
            losses[members[0]] = np.inf
        members.append(int(np.argmin(losses)))
        total = total + trials[members[-1]].out_of_fold
        found.append(min(losses))
    test = np.mean([trials[number].test for number in members[: np.argmin(found) + 1]], axis=0)
    return {"folds": min(found), "test": loss(test, trials[0].test_y)}


def main() -> None:
    parser = options(__doc__, quick="the ten smallest tables")
    parser.add_argument("--write", action="store_true", help="store the portfolios in the package")
    args = parser.parse_args()
    names, tasks = half(args.data, "learning")[: 10 if args.quick else None], tidy(args.data).task

    def run(family: str, settings: list[Setting]) -> dict[str, list[Answers]]:
        known = family_named(family).estimators
        suited = [
            n for n in names if ("regression" if tasks[n] == "regression" else "classification") in known
        ]
        return {n: answers_of(args.data, n, family, settings) if n in suited else [] for n in names}

    def losses(runs: list[dict[str, list[Answers]]]) -> pd.DataFrame:
        return pd.DataFrame([blended([trial for each in runs for trial in each[n]]) for n in names], names)

    kept = [run(family, list(learned(family)[0][:count])) for family, count in OTHERS.items()]
    left = {(f, i): run(f, [each]) for f, settings in CANDIDATES.items() for i, each in enumerate(settings)}
    chosen: dict[str, list[Setting]] = {family: [] for family in CANDIDATES}
    first = last = losses(kept)
    report = {}
    while left := {key: each for key, each in left.items() if len(chosen[key[0]]) < SIZE}:
        found = {key: losses([*kept, each]) for key, each in left.items()}
        gains = {
            key: (100 * np.log(last / each)).clip(upper=MOST_GAIN).sum().sum() for key, each in found.items()
        }
        family, number = key = max(gains, key=gains.__getitem__)
        chosen[family].append(CANDIDATES[family][number])
        kept.append(added := left.pop(key))
        last = found[key]
        seconds = np.mean([trial.seconds for trials in added.values() for trial in trials])
        report[key] = summary(last.test / first.test) | {"CPU seconds": round(seconds, 2)}
    print("The blend's test loss in percent, as candidates join it\n\n" + pd.DataFrame(report).T.to_string())
    if args.write:
        portfolios = {family: {0: settings} for family, settings in chosen.items()}
        PATH.write_text(json.dumps(json.loads(PATH.read_text()) | portfolios, indent=1) + "\n")


if __name__ == "__main__":
    main()

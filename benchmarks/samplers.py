"""Our samplers beside Optuna's and SMAC: regret, hypervolume, and the time for each trial.

    pip install -e ".[benchmarks,torch]"
    python benchmarks/samplers.py --yahpo path/to/yahpo [--quick] [PART ...]

The parts are single, batch, fidelity, pair, source and overhead. With `--data`, the part `tables` runs on
synthetic functions and on tabulated objectives of this package.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import optuna
import pandas as pd
import sampler_runs as runs
from optuna.samplers import BaseSampler, GPSampler, NSGAIISampler, RandomSampler, TPESampler
from sampler_problems import REAL, SYNTHETIC, Problem, real_problem
from sampler_yahpo import Yahpo, problems
from store import Store

from optuna_zoo.samplers import GeneticSampler, MutationSampler
from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.standing import undominated


class RelaxedBreeder(Breeder):
    """An ablation: Gaussian noise on a real vector with one-hot categories, rounded afterwards."""

    def mutate(self, parents: np.ndarray, scales: tuple[float, float], most: float = 0.6) -> np.ndarray:
        # Wider than the real operator's, or a one-hot vector would hardly ever change its argmax.
        scale = np.exp(self.rng.uniform(np.log(scales[0]), np.log(2 * scales[1]), (len(parents), 1)))
        axes = self.layout.scale
        children = axes.from_unit(axes.to_unit(parents) + scale * self.rng.standard_normal(parents.shape))
        for column in np.flatnonzero(axes.categorical):
            one_hot = parents[:, column, None] == np.arange(axes.size[column])
            children[:, column] = (one_hot + scale * self.rng.standard_normal(one_hot.shape)).argmax(axis=1)
        return self.complete(children)


class EvenBreeder(Breeder):
    """An ablation: every coordinate is taken to matter as much as any other."""

    _relevance = property(lambda self: np.ones(len(self.layout.axes)))


OURS = "Mutation"
SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    OURS: MutationSampler,
    "Mutation, relaxed": type("Relaxed", (MutationSampler,), {"_breeder": RelaxedBreeder}),
    "Mutation, even": type("Even", (MutationSampler,), {"_breeder": EvenBreeder}),
    "No surrogate": partial(MutationSampler, surrogate=None),
    "Genetic": GeneticSampler,
    "Random": RandomSampler,
    "TPE": TPESampler,
    "TPE group": partial(TPESampler, multivariate=True, group=True),
    "GP": partial(GPSampler, deterministic_objective=True),
    "NSGA-II": partial(NSGAIISampler, population_size=20),  # The default of 50 gets only four generations.
}
RANKED = [OURS, "SMAC", "GP", "TPE", "TPE group", "Random"]


class Entry(NamedTuple):
    """A sampler in a contest. A slow one gets fewer seeds, or only every few problems."""

    sampler: str
    trials: int
    seeds: int = 10
    every: int = 1


CONTESTS = {
    "single": [
        Entry(OURS, 300),
        Entry("SMAC", 100, seeds=1),
        Entry("GP", 100, seeds=1),
        Entry("TPE", 100),
        Entry("TPE group", 300),
        Entry("Random", 300),
        Entry("Mutation, relaxed", 50),
        Entry("Mutation, even", 50),
        Entry("No surrogate", 100),
        Entry("Genetic", 100),
    ],
    "batch": [Entry(OURS, 100)],
    "fidelity": [Entry(OURS, 30), Entry("TPE group", 90)],
    "pair": [
        Entry(OURS, 70),
        Entry("NSGA-II", 200),
        Entry("TPE group", 200, 3),
        Entry("GP", 200, 1, every=3),
    ],
    "source": [Entry(OURS, 30)],
}
SLOW = ("SMAC", "GP")
SOURCE_TRIALS = 50
AT = (5, 10, 20, 25, 30, 50, 70, 90, 100, 200, 300)
# A regret under this share of a random setting's is as good as none. It keeps ratios finite.
FLOOR = 1e-3


def run(contest: str, entry: Entry, yahpo: dict[str, Yahpo], name: str, seed: int) -> list:
    problem = yahpo[name]
    if entry.sampler == "SMAC":
        return runs.smac(problem, entry.trials, seed)
    sampler = SAMPLERS[entry.sampler](seed=seed)
    if contest == "fidelity":
        return runs.with_hyperband(sampler, problem, entry.trials, seed)
    if contest == "source":  # The same learner, tuned on the next data set.
        kin = [other for other in yahpo if Path(other).parent == Path(name).parent]
        source = optuna.create_study(sampler=sampler)
        source.optimize(yahpo[kin[(kin.index(name) + 1) % len(kin)]], n_trials=SOURCE_TRIALS)
        sampler = MutationSampler(seed=seed, source_trials=source.trials)
    search = {"batch": runs.in_batches, "pair": runs.error_and_time}.get(contest, runs.one_at_a_time)
    return search(sampler, problem, entry.trials)


def results(
    contest: str, yahpo: dict[str, Yahpo], store: Store, quick: bool
) -> dict[str, dict[str, np.ndarray]]:
    """By problem and sampler, the values of each seed's trials."""
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in yahpo}
    for entry in CONTESTS[contest]:
        if quick and entry.sampler in SLOW:
            continue
        for name in list(yahpo)[:: entry.every]:
            found[name][entry.sampler] = np.array(
                [
                    store.get(
                        (contest, entry.sampler, name, entry.trials, seed),
                        partial(run, contest, entry, yahpo, name, seed),
                    )
                    for seed in range(2 if quick else entry.seeds)
                ]
            )
    return found


def regrets(found: dict[str, np.ndarray], best: float, typical: float) -> dict[tuple[str, int], float]:
    """By sampler and number of trials, the mean over seeds, as a share of a random setting's."""
    table = {}
    for sampler, values in found.items():
        regret = np.maximum((np.minimum.accumulate(values, axis=1) - best) / (typical - best), FLOOR)
        table |= {(sampler, n): regret[:, n - 1].mean() for n in AT if n <= values.shape[1]}
    return table


def missing_volumes(found: dict[str, np.ndarray]) -> dict[tuple[str, int], float]:
    """As `regrets`, with the share of the hypervolume of all runs' joint front that a run lacks."""
    everything = np.vstack([values.reshape(-1, 2) for values in found.values()])
    joint = everything[undominated(everything)]
    reference = joint.max(axis=0) + 0.1 * np.ptp(joint, axis=0)

    def volume(points: np.ndarray) -> float:
        points = np.minimum(points, reference)
        front = points[undominated(points)][::-1]
        return float(np.diff(front[:, 0], append=reference[0]) @ (reference[1] - front[:, 1]))

    return {
        (sampler, n): np.mean([max(1 - volume(one[:n]) / volume(joint), FLOOR) for one in values])
        for sampler, values in found.items()
        for n in AT
        if n <= values.shape[1]
    }


def report(title: str, by_problem: dict[str, dict[tuple[str, int], float]], ranks: bool = False) -> None:
    table = pd.DataFrame(by_problem).T

    def show(heading: str, summary: pd.Series, digits: int) -> None:
        print(f"\n{heading}\n{summary.unstack(sort=False).round(digits).to_string(na_rep='')}")

    show(f"{title}, geometric mean over problems", np.exp(np.log(table.dropna(axis=1)).mean()), 3)
    if len(common := table.dropna()) < len(table):
        show(f"On the {len(common)} problems that all have run", np.exp(np.log(common).mean()), 3)
    if ranks:
        ranked = table[[sampler for sampler in RANKED if sampler in table]].T
        show("Mean rank", ranked.groupby(level=1).rank().mean(axis=1), 1)


def milliseconds(sampler: str, problem: Problem, earlier: list[optuna.trial.FrozenTrial], seed: int) -> float:
    """The mean CPU time of trials 76 to 100, or of some after `earlier` and one more."""
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=seed))
    study.add_trials(earlier)
    study.optimize(problem, n_trials=1 if earlier else 75)
    timed = 25  # Holds a refit of our surrogate.
    if earlier and sampler != OURS:
        timed = 3
    start = time.process_time()
    study.optimize(problem, n_trials=timed)
    return (time.process_time() - start) * 1000 / timed


def overhead(problem: Problem, long: int) -> dict[str, float]:
    random = optuna.create_study(sampler=RandomSampler(0))
    random.optimize(problem, n_trials=long)
    times = {}
    for sampler in (OURS, "TPE", "TPE group"):
        times[f"{sampler} at 100"] = np.median(
            [milliseconds(sampler, problem, [], seed) for seed in range(3)]
        )
        times[f"{sampler} at {long}"] = milliseconds(sampler, problem, random.get_trials(deepcopy=False), 0)
    return times


def tables(data: Path, store: Store, quick: bool) -> None:
    by_problem = {}
    for name, problem in (
        SYNTHETIC | {name: real_problem(name, data, store, quick) for name in REAL}
    ).items():
        found = {}
        for sampler in (OURS, "TPE", "TPE group", "Random"):
            jobs = [partial(runs.one_at_a_time, SAMPLERS[sampler](seed=s), problem, 100) for s in range(10)]
            keyed = enumerate(jobs[: 2 if quick else None])
            found[sampler] = np.array([store.get(("tables", sampler, name, s), job) for s, job in keyed])
        by_problem[name] = regrets(found, 0, np.median(found["Random"]))
    report("tables: regret", by_problem, ranks=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=[*CONTESTS, "overhead"])
    parser.add_argument("--yahpo", type=Path, required=True, help="a folder for each YAHPO scenario")
    parser.add_argument("--data", type=Path, help="a folder of Parquet files, for the part `tables`")
    parser.add_argument("--quick", action="store_true", help="2 seeds, and neither SMAC nor GPSampler")
    parser.add_argument("--tuning", action="store_true", help="the problems that constants are chosen on")
    parser.add_argument("--minutes", type=float, default=40, help="stop after this long; run again to resume")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    store = Store("samplers-quick" if args.quick else "samplers", args.minutes)
    yahpo = problems(args.yahpo, held_out=not args.tuning)

    for part in args.parts:
        if part == "tables":
            tables(args.data, store, args.quick)
        elif part == "overhead":
            timed = SYNTHETIC | {Path(name).parent.name: problem for name, problem in yahpo.items()}
            times = {name: overhead(problem, 500 if args.quick else 5000) for name, problem in timed.items()}
            print(f"\nMilliseconds for each trial\n{pd.DataFrame(times).T.round(1).to_string()}")
        elif part == "pair":
            found = results(part, yahpo, store, args.quick)
            report("pair: missing hypervolume", {name: missing_volumes(found[name]) for name in yahpo})
        else:
            found = results(part, yahpo, store, args.quick)
            marks = {name: store.get(("landmarks", name), yahpo[name].landmarks) for name in yahpo}
            by_problem = {name: regrets(found[name], *marks[name]) for name in yahpo}
            report(f"{part}: regret", by_problem, ranks=part == "single")


if __name__ == "__main__":
    main()

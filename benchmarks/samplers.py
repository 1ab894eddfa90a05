"""Our samplers beside Optuna's, SMAC and HEBO: regret, hypervolume, and the time for each trial.

    python benchmarks/samplers.py --yahpo path/to/yahpo [--hebo PYTHON] [--quick] [PART ...]

The parts are single, peers, batch, fidelity, pair, source, discrete and overhead. With `--data`, the part
`tables` runs on synthetic functions and on tabulated objectives of this package. HEBO needs older libraries,
so it runs in an environment of its own, with Optuna and ONNX Runtime.
"""

import argparse
import itertools
import json
import logging
import subprocess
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
from sampler_problems import DISCRETE, REAL, SYNTHETIC, Problem, real_problem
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


Relaxed = type("Relaxed", (MutationSampler,), {"_breeder": RelaxedBreeder})
OURS = "Mutation"
SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    OURS: MutationSampler,
    "Mutation, relaxed": Relaxed,
    "Mutation, even": type("Even", (MutationSampler,), {"_breeder": EvenBreeder}),
    "No surrogate": partial(MutationSampler, surrogate=None),
    "No surrogate, relaxed": partial(Relaxed, surrogate=None),
    "Genetic": GeneticSampler,
    "Random": RandomSampler,
    "TPE": TPESampler,
    "TPE group": partial(TPESampler, multivariate=True, group=True),
    "GP": partial(GPSampler, deterministic_objective=True),
    "NSGA-II": partial(NSGAIISampler, population_size=20),  # The default of 50 gets only four generations.
}
RANKED = [OURS, "SMAC", "HEBO", "GP", "TPE", "TPE group", "Random"]


class Entry(NamedTuple):
    """A sampler in a contest. A slow one gets fewer seeds, or only every few problems."""

    sampler: str
    trials: int
    seeds: int = 10
    every: int = 1


CONTESTS = {
    "single": [Entry(OURS, 100), Entry("TPE", 100), Entry("TPE group", 100), Entry("Random", 100)],
    "peers": [
        Entry(OURS, 100),
        Entry("TPE", 100),
        Entry("TPE group", 100),
        Entry("SMAC", 100, seeds=5),
        Entry("GP", 100, seeds=5),
        Entry("HEBO", 100, seeds=5, every=2),
    ],
    "batch": [Entry(OURS, 100)],
    "fidelity": [Entry(OURS, 30), Entry("TPE group", 90)],
    "pair": [
        Entry(OURS, 70),
        Entry("NSGA-II", 200),
        Entry("TPE group", 200, 3),
        Entry("GP", 200, 1, every=3),
    ],
    "source": [Entry(OURS, 40), Entry("Related source", 40), Entry("Misleading source", 40)],
}
SLOW = ("SMAC", "HEBO", "GP")
SOURCE_TRIALS = 50
AT = (5, 10, 20, 25, 30, 33, 40, 50, 70, 90, 100, 200)
# A regret under this share of a random setting's is as good as none. It keeps ratios finite.
FLOOR = 1e-3


def quiet() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")


def source_for(who: str, yahpo: dict[str, Yahpo], name: str, seed: int) -> list[optuna.trial.FrozenTrial]:
    """A study of the same learner on the next data set, or of this one with its scores upside down."""
    kin = [other for other in yahpo if Path(other).parent == Path(name).parent]
    related = yahpo[kin[(kin.index(name) + 1) % len(kin)]]
    source = optuna.create_study(sampler=MutationSampler(seed=seed))
    source.optimize(related if who == "Related source" else lambda t: -yahpo[name](t), SOURCE_TRIALS)
    return source.trials


def run(
    yahpo: dict[str, Yahpo], hebo: Path | None, contest: str, who: str, name: str, trials: int, seed: int
) -> dict[str, object]:
    """The trials' values, and the seconds that each took."""
    quiet()
    problem, start = yahpo[name], time.monotonic()
    if who == "HEBO":
        command = [hebo, runs.__file__, *problem.arguments, str(trials), str(seed)]
        return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])
    if who == "SMAC":
        values = runs.smac(problem, trials, seed)
    elif who.endswith("source"):
        sampler = MutationSampler(seed=seed, source_trials=source_for(who, yahpo, name, seed))
        values = runs.one_at_a_time(sampler, problem, trials)
    elif contest == "fidelity":
        values = runs.with_hyperband(SAMPLERS[who](seed=seed), problem, trials, seed)
    else:
        search = {"batch": runs.in_batches, "pair": runs.error_and_time}.get(contest, runs.one_at_a_time)
        values = search(SAMPLERS[who](seed=seed), problem, trials)
    return {"values": np.round(values, 6).tolist(), "seconds": round((time.monotonic() - start) / trials, 5)}


def results(
    contest: str, yahpo: dict[str, Yahpo], store: Store, args: argparse.Namespace
) -> dict[str, dict[str, np.ndarray]]:
    """By problem and sampler, the values of each seed's trials."""
    found: dict[str, dict[str, np.ndarray]] = {name: {} for name in yahpo}
    for entry in CONTESTS[contest]:
        if (args.quick and entry.sampler in SLOW) or entry.sampler in args.without:
            continue
        names, seeds = list(yahpo)[:: entry.every], range(2 if args.quick else entry.seeds)
        kind = "single" if contest == "peers" else contest
        keys = [(kind, entry.sampler, name, entry.trials, seed) for seed in seeds for name in names]
        done = store.map(partial(run, yahpo, args.hebo), keys)
        for name in names:
            found[name][entry.sampler] = np.array([done[key]["values"] for key in keys if key[2] == name])
        print(
            f"{entry.sampler}: {1000 * np.mean([each['seconds'] for each in done.values()]):.1f} ms a trial"
        )
    return found


def on_discrete(who: str, name: str, instance: int) -> list[float]:
    quiet()
    return runs.one_at_a_time(SAMPLERS[who](seed=instance), partial(DISCRETE[name], instance), 60)


def discrete(store: Store, quick: bool) -> None:
    """Per-coordinate mutation beside noise on a rounded one-hot vector, paired by a problem's instance."""
    pairs = {OURS: "Mutation, relaxed", "No surrogate": "No surrogate, relaxed"}
    instances, rows = range(5 if quick else 40), {}
    for name, (ours, relaxed) in itertools.product(DISCRETE, pairs.items()):
        found = store.map(on_discrete, [(who, name, i) for who in (ours, relaxed) for i in instances])
        values = np.reshape(list(found.values()), (2, len(instances), -1))
        least = np.log(values.min(axis=2) / np.median(values[..., :5]) + FLOOR)
        rows[name, ours] = pd.Series(100 * (least[0] - least[1])).agg(["mean", "sem"])
    print(f"\nLog regret at 60 trials less the relaxed form's, in percent\n{pd.DataFrame(rows).T.round()}")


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

    complete = [table.dropna(axis=1)]
    if len(common := table.dropna()) < len(table):  # A slow peer ran on only these problems.
        complete.append(common)
    for whole in complete:
        show(f"{title}, geometric mean over {len(whole)} problems", np.exp(np.log(whole).mean()), 3)
        if ranks:
            ranked = whole[[sampler for sampler in RANKED if sampler in whole]].T
            show("Mean rank", ranked.groupby(level=1).rank().mean(axis=1), 1)
            show("Standard error of the log ratio to ours", np.log(whole.div(whole[OURS], level=1)).sem(), 2)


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
    parser.add_argument("parts", nargs="*", default=[*CONTESTS, "discrete", "overhead"])
    parser.add_argument("--yahpo", type=Path, required=True, help="a folder for each YAHPO scenario")
    parser.add_argument("--data", type=Path, help="a folder of Parquet files, for the part `tables`")
    parser.add_argument("--quick", action="store_true", help="2 seeds, and none of the slow peers")
    parser.add_argument("--hebo", type=Path, help="the Python of an environment with HEBO")
    parser.add_argument("--without", nargs="+", choices=SLOW, default=[], help="leave these peers out")
    parser.add_argument("--tuning", action="store_true", help="the problems that constants are chosen on")
    parser.add_argument("--minutes", type=float, default=40, help="stop after this long; run again to resume")
    args = parser.parse_args()
    quiet()
    store = Store("samplers-quick" if args.quick else "samplers", args.minutes)
    yahpo = problems(args.yahpo, held_out=not args.tuning)

    for part in args.parts:
        if part == "tables":
            tables(args.data, store, args.quick)
        elif part == "discrete":
            discrete(store, args.quick)
        elif part == "overhead":
            timed = SYNTHETIC | {Path(name).parent.name: problem for name, problem in yahpo.items()}
            times = {name: overhead(problem, 500 if args.quick else 5000) for name, problem in timed.items()}
            print(f"\nMilliseconds for each trial\n{pd.DataFrame(times).T.round(1).to_string()}")
        elif part == "pair":
            found = results(part, yahpo, store, args)
            report("pair: missing hypervolume", {name: missing_volumes(found[name]) for name in yahpo})
        else:
            found = results(part, yahpo, store, args)
            marks = {name: store.get(("landmarks", name), yahpo[name].landmarks) for name in yahpo}
            by_problem = {name: regrets(found[name], *marks[name]) for name in yahpo}
            report(f"{part}: regret", by_problem, ranks=part in ("single", "peers"))


if __name__ == "__main__":
    main()

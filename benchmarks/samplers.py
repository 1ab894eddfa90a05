"""Our samplers beside Optuna's: regret, rank and cost for each trial.

    python benchmarks/samplers.py --data path/to/data [--quick]

`GPSampler` needs PyTorch, and is left out of the quick mode.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import optuna
import pandas as pd
from joblib import Parallel, delayed
from optuna.samplers import BaseSampler, GPSampler, RandomSampler, TPESampler
from sampler_problems import REAL, SYNTHETIC, Problem, real_problem
from store import Store, options

from optuna_zoo.samplers import GeneticSampler, MutationSampler, StratifiedSampler
from optuna_zoo.samplers.breeding import Breeder


class RelaxedBreeder(Breeder):
    """The ablation: Gaussian noise on a real vector with one-hot categories, rounded afterwards."""

    def mutate(self, parents: np.ndarray, scales: tuple[float, float], most: float = 0.6) -> np.ndarray:
        # Wider than the real operator's, or a one-hot vector would hardly ever change its argmax.
        scale = np.exp(self.rng.uniform(np.log(scales[0]), np.log(2 * scales[1]), (len(parents), 1)))
        children = np.empty(parents.shape)
        for column, axis in enumerate(self.layout.axes):
            values = parents[:, column, None]
            if axis.categorical:
                one_hot = values == np.arange(axis.size)
                children[:, column] = (one_hot + scale * self.rng.standard_normal(one_hot.shape)).argmax(
                    axis=1
                )
            else:
                position = np.where(np.isnan(values), self.rng.random(values.shape), axis.to_unit(values))
                children[:, column] = axis.from_unit(
                    position + scale * self.rng.standard_normal(values.shape)
                )[:, 0]
        return self.complete(children)


class RelaxedSampler(MutationSampler):
    _breeder = RelaxedBreeder


OURS = "Mutation"
PEERS = ["Random", "TPE", "TPE group", "GP"]
SAMPLERS: dict[str, Callable[..., BaseSampler]] = {
    OURS: MutationSampler,
    "Random": RandomSampler,
    "TPE": TPESampler,
    "TPE group": partial(TPESampler, multivariate=True, group=True),
    "GP": partial(GPSampler, deterministic_objective=True),
    "Genetic": GeneticSampler,
    "Stratified": StratifiedSampler,
    "Mutation, relaxed": RelaxedSampler,
    "No surrogate": partial(MutationSampler, surrogate=None),
    "No surrogate, relaxed": partial(RelaxedSampler, surrogate=None),
}
# A regret under this share of a random setting's median is as good as none. It keeps ratios finite.
FLOOR = 1e-3


def values(sampler: str, problem: Problem, seed: int, n_trials: int = 100) -> list[float]:
    optuna.logging.set_verbosity(optuna.logging.ERROR)  # In a worker too.
    warnings.simplefilter("ignore")
    study = optuna.create_study(sampler=SAMPLERS[sampler](seed=seed))
    study.optimize(problem, n_trials=n_trials)
    return [trial.values[0] for trial in study.get_trials(deepcopy=False)]


def regrets(problems: dict[str, Problem], samplers: list[str], seeds: int, store: Store) -> pd.DataFrame:
    rows = []
    for name, problem in problems.items():
        typical = np.median(store.get(("typical", name), partial(values, "Random", problem, 0, 1000)))
        for sampler in samplers:
            runs = [
                delayed(values)(sampler, problem, seed) for seed in range(5 if sampler == "GP" else seeds)
            ]
            for seed, found in enumerate(store.get(("runs", name, sampler), partial(Parallel(-1), runs))):
                best = np.maximum(np.minimum.accumulate(found) / typical, FLOOR)
                rows += [(name, sampler, seed, trials, best[trials - 1]) for trials in (50, 100)]
    return pd.DataFrame(rows, columns=["problem", "sampler", "seed", "trials", "regret"])


def milliseconds(sampler: str, problem: Problem, at: int) -> float:
    """The mean time of the 20 trials up to trial `at`, as the median of 3 seeds.

    In a longer study than 100, all but the last 40 trials are random ones, which saves minutes.
    """
    times = []
    for seed in range(3):
        study = optuna.create_study(sampler=RandomSampler(seed))
        study.optimize(problem, n_trials=at - 40 if at > 100 else 0)
        study.sampler = SAMPLERS[sampler](seed=seed)
        study.optimize(problem, n_trials=at - 20 - len(study.trials))
        start = time.perf_counter()
        study.optimize(problem, n_trials=20)
        times.append((time.perf_counter() - start) * 1000 / 20)
    return float(np.median(times))


def report(table: pd.DataFrame) -> None:
    mean = table.pivot_table("regret", "problem", ["trials", "sampler"], sort=False)
    better_tpe = mean[100][["TPE", "TPE group"]].min(axis=1)
    ratios = mean.div(better_tpe, axis=0)
    overall = np.exp(np.log(ratios).mean()).unstack(0)
    contest = [name for name in (OURS, *PEERS) if name in mean[100]]
    overall["mean rank at 100"] = mean[100][contest].rank(axis=1).mean()
    print("Mean regret, as a share of a random setting's median\n")
    print(pd.concat({f"{OURS} at 50": mean[50][OURS], **mean[100][contest]}, axis=1).round(4).to_string())
    print("\nRegret over the better TPE's at 100 trials, geometric mean over problems\n")
    print(overall.round(2).to_string())


def main() -> None:
    args = options(__doc__, quick="3 seeds, coarse tables, no GPSampler").parse_args()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    warnings.simplefilter("ignore")
    store = Store("samplers-quick" if args.quick else "samplers", args.minutes)

    problems = SYNTHETIC | {name: real_problem(name, args.data, store, args.quick) for name in REAL}
    samplers = [name for name in SAMPLERS if not (args.quick and name == "GP")]
    report(regrets(problems, samplers, 3 if args.quick else 20, store))

    costs = {
        (at, sampler): {
            name: store.get(("cost", name, sampler, at), partial(milliseconds, sampler, SYNTHETIC[name], at))
            for name in SYNTHETIC
        }
        for at in (100, 300 if args.quick else 2000)
        for sampler in (OURS, "TPE")
    }
    print("\nMilliseconds for each trial\n")
    print(pd.DataFrame(costs).round(1).to_string())


if __name__ == "__main__":
    main()

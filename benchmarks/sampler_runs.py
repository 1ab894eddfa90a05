"""One run of one sampler on one problem, in each contest of the sampler benchmark."""

import json
import math
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import optuna
from optuna.samplers import BaseSampler
from sampler_yahpo import Yahpo

BATCH = 8
RUNGS = (1, 3, 9)  # In ninths of the training rows.


def one_at_a_time(
    sampler: BaseSampler, problem: Callable[[optuna.Trial], float], n_trials: int
) -> list[float]:
    study = optuna.create_study(sampler=sampler)
    study.optimize(problem, n_trials=n_trials)
    return [trial.value for trial in study.get_trials(deepcopy=False)]


def in_batches(sampler: BaseSampler, problem: Yahpo, n_trials: int) -> list[float]:
    study = optuna.create_study(sampler=sampler)
    for start in range(0, n_trials, BATCH):
        trials = [study.ask() for _ in range(min(BATCH, n_trials - start))]
        for trial, value in [(trial, problem(trial)) for trial in trials]:
            study.tell(trial, value)
    return [trial.value for trial in study.get_trials(deepcopy=False)]


def with_hyperband(sampler: BaseSampler, problem: Yahpo, cost: int, seed: int) -> list[float]:
    """The best error on all rows after each whole unit of cost. A fit costs its share of the rows."""
    pruner = optuna.pruners.HyperbandPruner(RUNGS[0], RUNGS[-1], reduction_factor=3)
    study = optuna.create_study(sampler=sampler, pruner=pruner, study_name=str(seed))  # It picks brackets.
    spent = 0
    best = 1.0
    curve: list[float] = []
    while len(curve) < cost:
        trial = study.ask()
        params = problem.suggest(trial)
        for rung in RUNGS:
            spent += rung
            curve += [best] * ((spent - 1) // RUNGS[-1] - len(curve))
            error = problem.measure(params, rung / RUNGS[-1])[0]
            trial.report(error, rung)
            if rung < RUNGS[-1] and trial.should_prune():
                study.tell(trial, state=optuna.trial.TrialState.PRUNED)
                break
        else:
            study.tell(trial, error)
            best = min(best, error)
    return curve[:cost]


def error_and_time(sampler: BaseSampler, problem: Yahpo, n_trials: int) -> list[list[float]]:
    def objective(trial: optuna.Trial) -> tuple[float, float]:
        error, seconds = problem.measure(problem.suggest(trial))
        return error, math.log10(max(seconds, 1e-3))

    study = optuna.create_study(sampler=sampler, directions=["minimize", "minimize"])
    study.optimize(objective, n_trials=n_trials)
    return [trial.values for trial in study.get_trials(deepcopy=False)]


def smac(problem: Yahpo, n_trials: int, seed: int) -> list[float]:
    """SMAC's facade for tuning, which is told the conditions, and that the objective has no noise."""
    import ConfigSpace as cs
    from smac import HyperparameterOptimizationFacade, Scenario

    space = cs.ConfigurationSpace(seed=seed)
    for name, p in problem.parameters.items():
        if p["type"] == "categorical":
            space.add(cs.Categorical(name, p["choices"]))
        else:
            kind = cs.Integer if p["type"] == "uniform_int" else cs.Float
            space.add(kind(name, (p["lower"], p["upper"]), log=p["log"]))
        parts = [cs.InCondition(space[name], space[k], v) for k, v in problem.conditions[name].items()]
        if parts:
            space.add(cs.AndConjunction(*parts) if len(parts) > 1 else parts[0])
    errors = []

    def objective(config: cs.Configuration, seed: int = 0) -> float:
        errors.append(problem.measure(dict(config))[0])
        return errors[-1]

    with tempfile.TemporaryDirectory() as folder:
        scenario = Scenario(
            space, deterministic=True, n_trials=n_trials, seed=seed, output_directory=Path(folder)
        )
        HyperparameterOptimizationFacade(scenario, objective, logging_level=False).optimize()
    return errors


def hebo(problem: Yahpo, n_trials: int, seed: int) -> list[float]:
    """The optimiser behind OptunaHub's `HEBOSampler`. It knows no conditions, and gets the flat space."""
    import numpy as np
    import torch
    from hebo.design_space.design_space import DesignSpace
    from hebo.optimizers.hebo import HEBO

    kinds = {("uniform_int", False): "int", ("uniform_int", True): "pow_int"}
    kinds |= {("uniform_float", False): "num", ("uniform_float", True): "pow"}
    space = [
        {"name": name, "type": "cat", "categories": p["choices"]}
        if p["type"] == "categorical"
        else {"name": name, "type": kinds[p["type"], p["log"]], "lb": p["lower"], "ub": p["upper"]}
        for name, p in problem.parameters.items()
    ]
    np.random.seed(seed)
    torch.manual_seed(seed)
    optimiser = HEBO(DesignSpace().parse(space), scramble_seed=seed)
    errors = []
    for _ in range(n_trials):
        frame = optimiser.suggest()
        flat = frame.iloc[0].to_dict()
        errors.append(problem.measure({k: v for k, v in flat.items() if problem.is_active(k, flat)})[0])
        optimiser.observe(frame, np.array([errors[-1:]]))
    return errors


if __name__ == "__main__":  # In HEBO's own environment.
    folder, task, trials, seed = sys.argv[1:]
    start = time.monotonic()
    values = [round(error, 6) for error in hebo(Yahpo(Path(folder), task), int(trials), int(seed))]
    print(json.dumps({"values": values, "seconds": round((time.monotonic() - start) / len(values), 5)}))

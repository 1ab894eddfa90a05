"""Find the best setting of a space with a category, a whole number and two branches."""

import math

import optuna
import optunahub


def objective(trial: optuna.Trial) -> float:
    loss = (trial.suggest_int("layers", 1, 8) - 3) ** 2 / 10
    loss += (math.log10(trial.suggest_float("rate", 1e-5, 1, log=True)) + 2) ** 2
    if trial.suggest_categorical("optimizer", ["adam", "sgd"]) == "sgd":
        return loss + (trial.suggest_float("momentum", 0, 1) - 0.9) ** 2
    return loss + 0.5


module = optunahub.load_module(package="samplers/mutation")
study = optuna.create_study(sampler=module.MutationSampler(seed=0))
study.optimize(objective, n_trials=40)
print(study.best_params)

"""A sampler on a function with no model in it: the cheapest container that holds a litre."""

import math

import optuna

import optuna_zoo as oz


def cost(trial):
    if trial.suggest_categorical("shape", ["box", "can"]) == "box":
        width, depth = (trial.suggest_int(side, 2, 30) for side in ("width", "depth"))
        base, perimeter = width * depth, 2 * (width + depth)
    else:
        radius = trial.suggest_float("radius", 1, 30, log=True)
        base, perimeter = math.pi * radius**2, 2 * math.pi * radius
    height = 1000 / base
    trial.set_constraint("fits the shelf", height - 9)
    return 2 * base + perimeter * height


study = optuna.create_study(sampler=oz.samplers.MutationSampler(seed=0))
study.optimize(cost, n_trials=40)
print(study.best_params, study.best_value)

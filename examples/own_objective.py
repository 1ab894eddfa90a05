"""Subclass an objective to score by the cost of mistakes, and run it in your own study."""

import optuna
from sklearn.datasets import load_breast_cancer

import optuna_zoo as oz


class CostOfMistakes(oz.Objective):
    def score(self, estimator, X, y):
        predicted = estimator.predict(X)
        missed, false_alarms = (y == 0) & (predicted == 1), (y == 1) & (predicted == 0)
        return -(10 * missed + false_alarms).mean()


X, y = load_breast_cancer(return_X_y=True)
objective = CostOfMistakes("svm", X, y, space={"class_weight": [None, {0: 10, 1: 1}]})

study = optuna.create_study(direction="maximize", sampler=oz.samplers.MutationSampler(seed=0))
study.optimize(objective, n_trials=30)

print(objective.params_of(study.best_trial))
print(objective.refit(study.best_trial).predict(X[-3:]))

"""MixMatch: sharpened guesses at the labels, and mixup."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Float, Space


class MixMatch(SemiSupervisedFamily):
    name = "mixmatch"
    estimators = classifier("mixmatch.MixMatch")
    own = Space(temperature=Float(0.25, 0.9), mixup_alpha=Float(0.1, 2.0, log=True))

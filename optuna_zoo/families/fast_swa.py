"""Fast-SWA: weights are averaged along a cyclic learning rate."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Choice, Float, Space


class FastSWA(SemiSupervisedFamily):
    name = "fast_swa"
    estimators = classifier("fast_swa.FastSWA")
    own = Space(cycle_length=Float(0.04, 0.2, log=True), average_interval=Choice([0.25, 0.1, 0.5, 1.0]))

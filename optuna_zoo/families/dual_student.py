"""Dual student: two networks teach each other on stable rows."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Float, Space


class DualStudent(SemiSupervisedFamily):
    name = "dual_student"
    estimators = classifier("dual_student.DualStudent")
    own = Space(stability_threshold=Float(0.5, 0.95), stability_weight=Float(0.2, 5.0, log=True))

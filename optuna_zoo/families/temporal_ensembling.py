"""Temporal ensembling: a row's target is the average of its past predictions."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Float, Space


class TemporalEnsembling(SemiSupervisedFamily):
    name = "temporal_ensembling"
    estimators = classifier("temporal_ensembling.TemporalEnsembling")
    own = Space(ensemble_decay=Float(0.2, 0.8))

"""The Π-model: two perturbed passes agree."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier


class PiModel(SemiSupervisedFamily):
    name = "pi_model"
    estimators = classifier("pi_model.PiModel")

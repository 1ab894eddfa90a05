"""Virtual adversarial training: a prediction withstands the worst small change."""

from optuna_zoo.families._semi_supervised import SemiSupervisedFamily, classifier
from optuna_zoo.space import Float, Int, Space


class VAT(SemiSupervisedFamily):
    name = "vat"
    estimators = classifier("vat.VAT")
    own = Space(radius=Float(0.03, 0.6, log=True), power_iterations=Int(1, 2))
    weights = Float(0.2, 5.0, log=True)

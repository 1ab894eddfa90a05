"""The families behind "auto", in the order they are first tried."""

from typing import NamedTuple


class Entrant(NamedTuple):
    """What "auto" knows of a family before it has tried it.

    Attributes:
        prior: Its claim on the time beside the leader's, at an equal score. It is low for a family that
            seldom wins, or wins where an earlier one does nearly as well.
        speed: The values that a usual fit gets through in a second, on rows of 20.
        loading: The seconds that its library takes to load, in its first trial.
        by_class: Beyond a few classes, its time grows in step with their number.
        untuned: Its untuned model takes this many times a usual trial.
        width_power: Its work grows with this power of the values in a row.
        best_rows: On more training rows than these, its prior falls in proportion.
    """

    name: str
    prior: float = 1.0
    speed: float = float("inf")
    loading: float = 0.0
    by_class: bool = False
    untuned: float = 1.0
    width_power: float = 0.5
    best_rows: float = float("inf")


_LATER = [
    Entrant("laplace_kernel", 1.0, 1.6e5, width_power=0.15, best_rows=4000),
    Entrant("neural_net", 1.0, 4e5, loading=1.0),
    Entrant("extra_trees", 0.5, 1.9e5),
    Entrant("svm", 0.3, 1.2e5),
    Entrant("catboost", 0.5, 4e5, by_class=True, untuned=8.0),
    Entrant("mlp", 0.1, 1e5),
    Entrant("random_forest", 0.1, 8e4),
    Entrant("xgboost", 0.1, 5.5e5, by_class=True),
    Entrant("knn", 0.02, 1e6),
]
_SUPERVISED = Entrant("supervised", 1.0, 2.5e5)
_POSITIVE_UNLABELLED = Entrant("positive_unlabelled", 1.0, 3e5)
AUTO = {
    "classification": [
        Entrant("lightgbm"),
        Entrant("logistic", 0.5, 2e6),
        Entrant("discriminant", 0.5, 5e6, by_class=True),
        *_LATER,
    ],
    "regression": [Entrant("lightgbm"), Entrant("ridge", 0.5, 1e7), *_LATER],
    "anomaly": [
        _SUPERVISED,
        _POSITIVE_UNLABELLED,
        Entrant("parzen", 0.4),
        Entrant("knn_distance", 0.4, 3e6),
        Entrant("gaussian_mixture", 0.4, 2e6),
        Entrant("lof", 0.4, 3e6),
        Entrant("gaussian", 0.4, 1e7),
        Entrant("dbscan", 0.2, 2e6),
        Entrant("ecod", 0.2, 5e6),
        Entrant("isolation_forest", 0.2, 2e6),
        Entrant("one_class_svm", 0.2, 1.5e6),
        Entrant("svdd", 0.1, 1e6),
        Entrant("autoencoder", 0.1, 1e6),
    ],
}
# With fewer known anomalies, the best of many detectors wins by chance, and does worse than a learner.
_ENOUGH_TO_CHOOSE = 20
_FEW_LABELS = [_POSITIVE_UNLABELLED, _SUPERVISED._replace(prior=0.3)]
_ENOUGH_FOR_TREES = 100  # From here, plain boosting leads the smooth learners.
# The other detectors fall short of a default isolation forest when anomalies are among their training rows.
_WITHOUT_LABELS = [
    Entrant("consensus"),
    Entrant("knn_distance", 1.0, 3e6),
    Entrant("gaussian", 1.0, 1e7),
    Entrant("isolation_forest", 1.0, 2e6),
    Entrant("dbscan", 0.5, 2e6),
    Entrant("lof", 0.5, 3e6),
    Entrant("gaussian_mixture", 0.5, 2e6),
    Entrant("parzen", 0.5, 4e6),
    Entrant("ecod", 0.5, 5e6),
]


def detectors_for(known_anomalies: int, has_scoring: bool) -> tuple[list[Entrant], dict[str, str]]:
    """The entrants, and for each family that more labels would add, why it is left out."""
    if not known_anomalies and has_scoring:
        return _WITHOUT_LABELS, {}
    if not known_anomalies:
        reference, *others = _WITHOUT_LABELS
        why = "without labels, no score can choose among them"
        return [reference], {entrant.name: why for entrant in others}
    if known_anomalies >= _ENOUGH_FOR_TREES:
        return AUTO["anomaly"], {}
    if known_anomalies >= _ENOUGH_TO_CHOOSE:
        return sorted(AUTO["anomaly"], key=lambda entrant: entrant != _POSITIVE_UNLABELLED), {}
    why = f"fewer than {_ENOUGH_TO_CHOOSE} known anomalies would choose among them by chance"
    names = {entrant.name for entrant in _FEW_LABELS}
    return _FEW_LABELS, {entrant.name: why for entrant in AUTO["anomaly"] if entrant.name not in names}

import numpy as np
import pytest
from sklearn.utils.class_weight import compute_class_weight

from optuna_zoo.estimators.common.weights import class_factors


@pytest.mark.parametrize("class_weight", [None, "balanced", {"b": 3.0}])
@pytest.mark.parametrize("weights", [None, np.array([1, 4, 2, 1, 3])])
def test_a_weighted_row_counts_like_a_repeated_one(class_weight, weights):
    y, classes = np.array(list("cabac")), np.array(list("abc"))
    repeated = y if weights is None else np.repeat(y, weights)
    expected = compute_class_weight(class_weight, classes=classes, y=repeated)
    assert class_factors(class_weight, classes, y, weights) == pytest.approx(expected)

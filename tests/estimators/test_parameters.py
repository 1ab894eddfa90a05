"""Constructors that are made from a class's annotations."""

import inspect

import numpy as np
import pytest

from optuna_zoo.estimators import Blend, GaussianDetector, PolynomialRegressor, StringSVC


def test_only_the_leading_parameters_may_be_given_by_position():
    assert PolynomialRegressor(3, epsilon=1).get_params()["degree"] == 3
    assert StringSVC("subsequence").kernel == "subsequence"
    assert list(inspect.signature(Blend).parameters)[:2] == ["estimators", "weights"]
    with pytest.raises(TypeError):
        PolynomialRegressor(3, True)


def test_dask_tells_fitted_models_with_equal_parameters_apart():
    tokenize = pytest.importorskip("dask.base").tokenize
    X = np.random.default_rng(0).normal(size=(50, 2))
    assert tokenize(GaussianDetector().fit(X)) != tokenize(GaussianDetector().fit(X + 1))

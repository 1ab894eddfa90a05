"""Each public name has a docstring with an example, and the example runs."""

import doctest
import inspect

import pytest

import optuna_zoo as oz
from optuna_zoo.families import _registry

NEURAL = sorted(set(dir(oz.estimators)) - set(oz.estimators.__all__))


def run_examples(thing):
    docstring = inspect.cleandoc(thing.__doc__)
    test = doctest.DocTestParser().get_doctest(docstring, {}, thing.__name__, None, None)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert result.attempted, f"{thing.__name__} has no example."
    assert not result.failed, "".join(report)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))


@pytest.mark.parametrize("name", ["Family", "DataProfile"])
def test_the_example_runs(name):
    run_examples(getattr(oz, name))


@pytest.mark.parametrize("name", NEURAL)
def test_a_networks_example_runs(name):
    pytest.importorskip("torch")
    run_examples(getattr(oz.estimators, name))

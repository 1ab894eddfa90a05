"""Each public class has a docstring with an example, and the example runs."""

import ast
import doctest
import inspect

import pytest

import optuna_zoo as oz
from optuna_zoo.families import _registry

CLASSES = {
    name: getattr(package, name)
    for package in (oz, oz.samplers, oz.estimators)
    for name in package.__all__
    if inspect.isclass(getattr(package, name))
}
NEURAL = sorted(set(dir(oz.estimators)) - set(oz.estimators.__all__))


def run_examples(thing):
    docstring = inspect.cleandoc(thing.__doc__ or "")
    test = doctest.DocTestParser().get_doctest(docstring, {}, thing.__name__, None, None)
    report = []
    result = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert result.attempted, f"{thing.__name__} has no example."
    assert not result.failed, "".join(report)


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))


@pytest.mark.parametrize("name", [*CLASSES, "get_space"])
def test_the_example_runs(name):
    run_examples(CLASSES.get(name) or getattr(oz, name))


@pytest.mark.parametrize("name", NEURAL)
def test_a_networks_example_runs(name):
    pytest.importorskip("torch")
    run_examples(getattr(oz.estimators, name))


def test_an_editor_sees_every_estimator():
    tree = ast.parse(inspect.getsource(oz.estimators))
    static = next(node for node in tree.body if isinstance(node, ast.If))
    assert sorted(name.asname for line in static.body for name in line.names) == dir(oz.estimators)

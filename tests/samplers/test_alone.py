"""The samplers apart from the rest of the package: with few libraries, and through OptunaHub."""

import inspect
import re
import runpy
import subprocess
import sys
from functools import partial
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import optuna_zoo as oz

ROOT = Path(__file__).parents[2]
HUB_PACKAGE = ROOT / "package/samplers/mutation"
SEARCH = """
import sys
sys.modules.update({name: None for name in sys.argv[1:] if name not in sys.modules})

import optuna
import optuna_zoo as oz

space = oz.Space(x=oz.Int(0, 3), kind=["a", "b", "c"])
def objective(trial):
    return trial.suggest_int("x", 0, 3) + len(trial.suggest_categorical("kind", ["a", "b", "c"]))

for sampler in [
    oz.samplers.MutationSampler(seed=0),
    oz.samplers.GeneticSampler(population_size=4, seed=0),
    oz.samplers.StratifiedSampler(seed=0),
    oz.samplers.TreeGridSampler(space, 4),
]:
    study = optuna.create_study(sampler=sampler)
    study.optimize(objective, n_trials=12)
    print(len({str(trial.params) for trial in study.trials}))
"""


def installed_with(name):
    needs = [Requirement(line) for line in metadata.requires(name) or []]
    needs = [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
    return {canonicalize_name(name)}.union(*map(installed_with, needs))


def test_the_samplers_need_only_optuna_numpy_and_scipy():
    allowed = {"optuna-zoo"}.union(*map(installed_with, ["optuna", "numpy", "scipy"]))
    absent = {
        module
        for module, owners in metadata.packages_distributions().items()
        if not allowed & set(map(canonicalize_name, owners)) and module not in sys.stdlib_module_names
    }
    assert {"pandas", "sklearn", "threadpoolctl"} <= absent
    done = subprocess.run([sys.executable, "-c", SEARCH, *absent], capture_output=True, text=True, cwd=ROOT)
    assert done.stdout.split() == ["12"] * 4, done.stderr


def test_the_example_of_the_optunahub_package_finds_the_best_branch(monkeypatch):
    optunahub = pytest.importorskip("optunahub")
    local = partial(optunahub.load_local_module, registry_root=str(ROOT / "package"))
    monkeypatch.setattr(optunahub, "load_module", local)
    study = runpy.run_path(str(HUB_PACKAGE / "example.py"))["study"]
    assert type(study.sampler) is oz.samplers.MutationSampler
    assert (study.best_params["optimizer"], study.best_params["layers"]) == ("sgd", 3)


def test_the_optunahub_package_has_what_the_registry_asks_for():
    readme = (HUB_PACKAGE / "README.md").read_text(encoding="utf-8")
    header = dict(line.split(": ", 1) for line in readme.split("---\n")[1].splitlines())
    assert set(header) == {"author", "title", "description", "tags", "optuna_versions", "license"}
    assert "sampler" in header["tags"].strip("[]").split(", ")
    arguments = re.findall(r"^\| `(\w+)` \|", readme, re.MULTILINE)
    assert arguments == list(inspect.signature(oz.samplers.MutationSampler).parameters)
    assert readme.split("```python\n")[1].split("```")[0] in (HUB_PACKAGE / "example.py").read_text()
    assert (HUB_PACKAGE / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()

"""The examples and the pages' code run, links lead somewhere, and the generated page is current."""

import doctest
import inspect
import re
import runpy
from pathlib import Path

import pytest

import optuna_zoo as oz
from optuna_zoo.families import _registry

ROOT = Path(__file__).parent.parent
PRINTS = {
    "quick_start": "['malignant' 'malignant' 'benign']",
    "claim_counts": "Expected over observed claims: 1.0",
    "find_anomalies": "AUC on the unlabelled rows: 0.9",
    "from_csv": "Refund: yes",
    "from_grid_search": "The same best score: True",
    "own_objective": "[0 0 1]",
    "own_family": "KernelRidge tuned for regression",
    "semi_supervised": "Trained on 50 labels of 10 classes",
    "sampler_alone": "{'shape': 'can', 'radius': 5.9",  # The height of 9 binds at a radius of 5.95.
}
OUTPUTS = runpy.run_path(str(ROOT / "docs/make_outputs.py"))
# What each page says of its results, in terms of its own variables.
CLAIMS = {
    "tutorial": "model.predict_proba(report)[0, 1] > 2 * (y == 'yes').mean()",
    "anomalies": "list(alerts.nsmallest(2, 'score').reason) == ['wind', 'temp_max']",
    "cluster": "len(search.study_.trials) == 10 and len(second.cv_results_['number']) == 8",
    "explaining": "importances.index[0] == 'size' and (reasons.idxmax(axis=1) == 'size').all()",
    "forecast": "-search.test_score_ < as_last_month and 0.84 < covered < 0.96",
    "grid_search": "before.best_params_ == after.best_params_",
    "onnx": "np.allclose(probabilities, search.predict_proba(record | {'date': ['2001-10-05']}))",
    "intervals": "0.85 < covered < 0.95 and low.min() == 0",
    "own_objective": "study.best_value > 0.95 and set(search.best_params_) == {'kernel', 'C'}",
    "ranking": "search.test_score_ > at_random + 0.2",
    "rare_class": "search.test_score_ > f1_at_half and careful.threshold_ < search.threshold_",
    "retraining": "list(report.query('shifted').index) == ['knots', 'phase'] and result.low < 0",
    "sampler": "study.best_value < 1.1",
    "survival": "search.test_score_ > 0.65 and risk[0] > risk[1]",
    "text": "unseen.risk[0] > 2 * unseen.risk[1]",
}


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, capsys, monkeypatch):
    if script.stem == "semi_supervised":
        pytest.importorskip("torch")
    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))
    runpy.run_path(str(script))
    assert PRINTS[script.stem] in capsys.readouterr().out


@pytest.mark.parametrize("page", OUTPUTS["PAGES"], ids=lambda path: path.stem)
def test_a_page_runs_and_its_claim_holds(page, monkeypatch):
    def sooner(*data, tune=oz.tune, **options):
        limit = {"timeout": 4} if "timeout" in options else {"n_trials": 2}
        return tune(*data, **options | limit, n_jobs=1)

    if page.stem == "onnx":
        pytest.importorskip("onnx")
    if page.stem in ("tutorial", "rare_class", "ranking", "survival"):
        monkeypatch.setattr(oz, "tune", sooner)
    names = {"__name__": "__main__"}
    for step in OUTPUTS["run"](page, names):
        assert bool(step.printed) == bool(step.block["output"]), step.block["code"]
        assert len(step.figures) == bool(step.block["picture"]), step.block["code"]
    assert eval(CLAIMS[page.stem], names)


def test_tune_has_and_describes_every_option_of_the_estimator():
    ours, theirs = (inspect.signature(each).parameters for each in (oz.tune, oz.ZooSearchCV))
    assert ours.keys() - theirs.keys() == {"X", "y", "groups", "sample_weight", "fit_params"}
    assert all(repr(ours[name].default) == repr(theirs[name].default) for name in theirs)
    assert re.findall(r"^    (\w+): ", inspect.getdoc(oz.tune), re.MULTILINE) == list(ours)


def test_the_example_of_tune_runs():
    (example,) = doctest.DocTestFinder().find(oz.tune)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert attempted and not failed


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/api/*.md"))
    listed = {path.rpartition(".")[2] for path in re.findall(r"^::: (\S+)", pages, re.MULTILINE)}
    public = {*oz.__all__, *dir(oz.estimators), *oz.samplers.__all__, *oz.plot.__all__, *oz.testing.__all__}
    assert public - listed == {"estimators", "plot", "samplers", "testing"}


def test_every_link_names_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]:
        for target in re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"


def lasting_parts(page):
    """Last digits, and the names of LogisticRegression's parameters, differ between releases."""
    parts = re.sub(r"(\.\d{9})\d+", r"\1", page).split("\n## ")
    return [part for part in parts if not part.startswith("logistic\n")]


def test_the_families_page_matches_the_spaces():
    pytest.importorskip("torch")
    page = runpy.run_path(str(ROOT / "docs/make_families.py"))["page"]()
    stored = (ROOT / "docs/families.md").read_text(encoding="utf-8")
    assert lasting_parts(page) == lasting_parts(stored), "Run python docs/make_families.py"

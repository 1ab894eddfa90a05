"""The examples run, and the generated page is current."""

import runpy
from pathlib import Path

import pytest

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


@pytest.mark.parametrize("script", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_example(script, capsys, monkeypatch):
    if script.stem == "semi_supervised":
        pytest.importorskip("torch")
    monkeypatch.setattr(_registry, "_FAMILIES", dict(_registry._FAMILIES))
    runpy.run_path(str(script))
    assert PRINTS[script.stem] in capsys.readouterr().out


def test_the_families_page_matches_the_spaces():
    pytest.importorskip("torch")
    page = runpy.run_path(str(ROOT / "docs/make_families.py"))["page"]()
    assert page == (ROOT / "docs/families.md").read_text(encoding="utf-8"), "Run python docs/make_families.py"

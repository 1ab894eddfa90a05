"""PyTorch and the boosters are kept apart where each has an OpenMP runtime, as on macOS."""

import importlib.util
import sys
from pathlib import Path

import psutil
import pytest
from tables import numeric_table, tune

import optuna_zoo as oz

X, y = numeric_table("regression")


@pytest.fixture
def torch_with_a_runtime(monkeypatch, tmp_path):
    """PyTorch is loaded, and seems to be laid out as its wheel for macOS is."""
    (runtime := tmp_path / "torch/lib/libomp.dylib").parent.mkdir(parents=True)
    runtime.touch()
    spec = importlib.util.spec_from_file_location("torch", tmp_path / "torch/__init__.py")
    monkeypatch.setattr(pytest.importorskip("torch"), "__spec__", spec)
    monkeypatch.delenv("DYLD_LIBRARY_PATH", raising=False)
    return runtime


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (["lightgbm", "neural_net"], {}),
        (["lstm", "xgboost"], {}),
        ("lightgbm", {"columns": {0: "text:some/model"}}),
    ],
)
def test_a_search_that_needs_both_is_refused(model, options, torch_with_a_runtime):
    with pytest.raises(ValueError, match="OpenMP runtime"):
        oz.Objective(model, X, y, **options)


@pytest.mark.filterwarnings("ignore:.*OpenMP")
def test_auto_leaves_the_network_out(torch_with_a_runtime):
    assert "macOS" in oz.Objective("auto", X, y).problem.models.left_out["neural_net"]


@pytest.mark.filterwarnings("error:.*OpenMP")
def test_one_runtime_for_all_lifts_the_refusal(torch_with_a_runtime, monkeypatch):
    monkeypatch.setenv("DYLD_LIBRARY_PATH", str(torch_with_a_runtime.parent))
    assert len(oz.Objective(["lightgbm", "neural_net"], X, y).problem.candidates) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads the libraries that a process has mapped")
def test_a_booster_leaves_a_process_that_has_pytorch(torch_with_a_runtime):
    before, loaded = set(psutil.Process().children(recursive=True)), []

    def look(study, trial):
        for child in set(psutil.Process().children(recursive=True)) - before:
            loaded.extend(Path(each.path).name for each in child.memory_maps())

    with pytest.warns(UserWarning, match="fits in workers"):
        tune("lightgbm", X, y, n_trials=2, cv=2, callbacks=[look])
    assert any("lightgbm" in name for name in loaded) and not any("torch" in name for name in loaded)

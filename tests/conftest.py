import importlib.util

import optuna
import pytest
from hypothesis import settings
from tables import messy_table

if importlib.util.find_spec("torch") is None:
    collect_ignore = ["estimators/test_neural.py", "estimators/test_semi_supervised.py"]

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _optuna_verbosity():
    optuna.logging.set_verbosity(optuna.logging.WARNING)


@pytest.fixture
def messy():
    return messy_table()

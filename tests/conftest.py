import importlib.util
import os

import optuna
import pytest
from hypothesis import settings
from tables import messy_table

if importlib.util.find_spec("torch") is None:
    collect_ignore = ["estimators/test_neural.py", "estimators/test_semi_supervised.py"]

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")


def pytest_configure():
    """Idle threads of one test process must not spin on the core that another one needs."""
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _optuna_verbosity():
    optuna.logging.set_verbosity(optuna.logging.WARNING)


@pytest.fixture
def messy():
    return messy_table()

"""Keeps PyTorch apart from LightGBM and XGBoost where they crash each other.

On macOS, PyTorch's wheel brings an OpenMP runtime and the boosters use Homebrew's. With both in a process,
either library can end it with a segmentation fault once it starts threads, in either order of import. See
https://github.com/pytorch/pytorch/issues/191933 and https://github.com/lightgbm-org/LightGBM/issues/6595.
"""

import importlib.util
import os
import sys
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path

from optuna_zoo.data.kinds import SENTENCE_MODEL
from optuna_zoo.families import ModelSpec

_RUNTIME = "libomp.dylib"
_TORCH, _BOOSTERS = {"torch"}, {"lightgbm", "xgboost"}
_NETWORKS = "optuna_zoo.estimators.neural"
_CLASH = "On macOS, PyTorch and {} each bring an OpenMP runtime, and can crash a process that has both."
_ONE_RUNTIME = (
    'or give them one runtime: start Python with DYLD_LIBRARY_PATH="$(brew --prefix libomp)/lib", '
    "or install both from conda-forge."
)


def must_run_apart(models: Collection[ModelSpec], columns: object) -> bool:
    """Whether this process holds a library that the models clash with. Models that clash are refused."""
    if not torch_has_its_own_runtime():
        return False
    needed = _libraries(models, columns)
    if clash := _clash(needed):
        raise ValueError(f"{clash} Tune them in separate processes, {_ONE_RUNTIME}")
    if needed and (clash := _clash({*needed, *sys.modules})):
        warnings.warn(
            f"{clash} This one has, so `tune` fits in workers. Predict in a new process, {_ONE_RUNTIME}",
            stacklevel=2,
        )
        return True
    return False


def torch_has_its_own_runtime() -> bool:
    """Found out without importing it, which is what does the harm."""
    spec = importlib.util.find_spec("torch")
    if (
        spec is None
        or spec.origin is None
        or not Path(spec.origin).with_name("lib").joinpath(_RUNTIME).exists()
    ):
        return False
    searched_first = os.environ.get("DYLD_LIBRARY_PATH", "").split(os.pathsep)
    return not any(Path(folder, _RUNTIME).exists() for folder in searched_first if folder)


def _libraries(models: Collection[ModelSpec], columns: object) -> set[str]:
    modules = [module for spec in models for module in spec.family.libraries]
    readings = columns.values() if isinstance(columns, Mapping) else ()
    names = {"torch" if module.startswith(_NETWORKS) else module.partition(".")[0] for module in modules}
    if any(SENTENCE_MODEL in str(reading) for reading in readings):
        names |= _TORCH
    return names & (_TORCH | _BOOSTERS)


def _clash(libraries: Collection[str]) -> str | None:
    boosters = sorted(_BOOSTERS.intersection(libraries))
    return _CLASH.format(" or ".join(boosters)) if boosters and _TORCH.intersection(libraries) else None

"""A deployed model as one ONNX file. The modules of this package need the `onnx` extra; this file does not.

Each step is written again here, not once for NumPy and ONNX: the steps rely on pandas, SciPy and in-place
work that no array standard covers. `check.py` holds the two to the same answers at every export.
"""

import os
from importlib.util import find_spec

from optuna_zoo._types import Estimator

SEARCH_AGAIN = 'Search again with export="onnx".'


class CannotExport(ValueError):
    """A part of a model has no form in standard ONNX operators."""

    def __init__(self, what: str, fix: str = SEARCH_AGAIN) -> None:
        super().__init__(what, fix)

    def __str__(self) -> str:
        return "ONNX export cannot write {}. {}".format(*self.args)


def require(*modules: str) -> None:
    if missing := [name for name in modules if find_spec(name) is None]:
        raise ImportError(f"ONNX export needs {' and '.join(missing)}: pip install 'optuna-zoo[onnx]'.")


def to_onnx(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model or blend to `path`, unless the file would disagree with it."""
    require("onnx", "onnxruntime")
    from optuna_zoo.model.export.file import write

    write(model, path)

"""Where the modules and names that earlier pickles refer to are today."""

import importlib
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from types import ModuleType

_PACKAGE = "optuna_zoo."
# A row is a whole module, or one "module:name". A name's row takes precedence over its module's.
MOVED = {
    "estimators.adjusted_target": "model.adjusted_target",
    "estimators.adjusted_target:AdjustedTarget": "_migration.outputs:ShiftedTarget",
    "estimators.blend": "model.blend",
    "estimators.blend:DetectorBlend": "model.anomaly.blend",
    "estimators.class_means": "estimators.linear.class_means",
    "estimators.cleaning": "estimators.detectors.cleaning",
    "estimators.consensus": "estimators.detectors.consensus",
    "estimators.detector_blend": "model.anomaly.blend",
    "estimators.fold_average": "model.fold_average",
    "estimators.genetic_selection": "estimators.reduction.genetic_selection",
    "estimators.landmark_svm": "estimators.kernels.landmark_svm",
    "estimators.mds": "estimators.reduction.mds",
    "estimators.polynomial": "estimators.kernels.polynomial",
    "estimators.prepared": "model.prepared",
    "estimators.prepared:plain_score": "model.scores",
    "estimators.prepared_detector": "model.anomaly.detector",
    "estimators.prepared_reducer": "model.reducer",
    "estimators.raw_text": "model.raw_text",
    "estimators.reasons": "model.anomaly.reasons",
    "estimators.scalers": "estimators.detectors.scalers",
    "estimators.string_svm": "estimators.kernels.string_svm",
    "families._likelihood": "estimators.reduction.likelihood",
    "objectives.exam:_HeldOut": "tasks.reduction:FamilyScore",
    "objectives.formulas": "scoring.formulas",
    "objectives.proxy": "tasks.anomaly",
    "objectives.scoring": "scoring.scorer",
    "problem.losses": "tasks.losses",
    "problem.proxy": "tasks.anomaly",
    "problem.task:_HeldOut": "tasks.reduction:FamilyScore",
    "scoring.cut:Cut": "scoring.cut_tuner:CutTuner",
}


def look_up(module: str, name: str) -> object:
    """Return what an earlier pickle calls `module.name`."""
    old = module.removeprefix(_PACKAGE)
    place = MOVED.get(f"{old}:{name}", MOVED.get(old))
    if place is None or name.startswith("__"):
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, new_name = place.partition(":")
    return getattr(importlib.import_module(_PACKAGE + home), new_name or name)


class Finder(Loader):
    """The last entry of `sys.meta_path`. It supplies the modules of `MOVED` that no longer exist."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        gone = any(name == _PACKAGE + old.partition(":")[0] for old in MOVED)
        return ModuleSpec(name, self) if gone else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = lambda name: look_up(module.__name__, name)

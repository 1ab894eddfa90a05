"""What `export="onnx"` changes in a search, and what it refuses before the first trial."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from scipy import sparse

from optuna_zoo._quiet import no_warnings
from optuna_zoo._types import Params
from optuna_zoo.families import ModelSpec
from optuna_zoo.model.export import CannotExport, require
from optuna_zoo.space.edit import possible_values
from optuna_zoo.tasks.base import Task

if TYPE_CHECKING:
    from optuna_zoo.problem.candidate import Candidate

# Why "auto" passes over a family.
LEFT_OUT = {"knn": "an ONNX file may pick others among equally near rows"}
_TRIED_ROWS = 200
_WITHOUT_EXPORT = "Leave out export=, and ship the model as a pickle."


def writable(spec: ModelSpec) -> ModelSpec:
    """Give CatBoost flags and target means, since its own statistics of categories cannot be written."""
    if spec.task in ("anomaly", "reduction"):
        raise CannotExport(f"a model for the task {spec.task!r}", _WITHOUT_EXPORT)
    if spec.family.preparation.encoding != "native_filled":
        return spec
    if own := sorted({"cat_features", "text_features", "embedding_features"} & spec.given.keys()):
        raise CannotExport(f"CatBoost's own {own[0]}", "Leave them out, and name those columns in columns=.")
    family = copy.copy(spec.family)
    family.preparation = replace(family.preparation, encoding="one_hot")
    return replace(spec, family=family)


def check_writable(candidates: Iterable["Candidate"], task: Task) -> None:
    """Refuse a search whose winner `to_onnx` might refuse."""
    require("onnx", "onnxruntime")
    from optuna_zoo.model.export.estimators import writer_of
    from optuna_zoo.model.export.graph import Graph
    from optuna_zoo.model.export.inputs import Inputs

    if sparse.issparse(task.data.X):
        raise CannotExport("a model of a sparse matrix", "Pass X.toarray().")
    inputs = Inputs(Graph())
    for candidate in candidates:
        spec, schema = candidate.spec, candidate.preparation.schema
        for place in schema.used_places if schema else ():
            inputs.of(schema.columns[place])  # type: ignore[union-attr]
        is_known = schema is not None and spec.by_name and writer_of(spec.model) is not None
        if not is_known or spec.given or spec.family.name in LEFT_OUT or task.data.y.ndim > 1:
            _try_on_few_rows(candidate, task)


def _try_on_few_rows(candidate: "Candidate", task: Task) -> None:
    from optuna_zoo.model.export.file import checked_file

    rows = task.training(task.planner.at_most(task.plan.rows, _TRIED_ROWS))
    for params in _settings(candidate):
        model = None
        # A model that cannot be fitted on so few rows is left to its trials, which report any error.
        with no_warnings(), suppress(Exception):
            own = {name: value for name, value in params.items() if not candidate.prepares(name)}
            model = candidate.wrap(candidate.builder.build(own, threads=1), params).fit_rows(rows)
        if model is not None:
            checked_file(model)


def _settings(candidate: "Candidate") -> Iterator[Params]:
    """Yield the untuned setting, and one for each further option of the user's that is not a number."""
    yield (untuned := candidate.untuned.params)
    for name, node in candidate.model_space.user_nodes.items():
        for value in possible_values(node):
            is_kind = isinstance(value, str | bool) or callable(value) or hasattr(value, "fit")
            if is_kind and value != untuned.get(name):
                yield candidate.model_space.setting({name: value}).params

"""Builds the file, checks it against the model, and writes it."""

import json
import os
import warnings
from pathlib import Path

import onnx

from optuna_zoo._quiet import no_warnings
from optuna_zoo._text import some
from optuna_zoo._types import Estimator
from optuna_zoo.model.blend import Blend
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.chain import chains, labels, outputs
from optuna_zoo.model.export.check import Probes
from optuna_zoo.model.export.graph import Graph, as_model
from optuna_zoo.model.export.inputs import Inputs


def write(model: Estimator, path: str | os.PathLike[str]) -> None:
    file, inputs = checked_file(model)
    Path(path).write_bytes(file)
    if optional := [name for name, each in inputs.described.items() if each["kind"] == "leftover"]:
        warnings.warn(
            f"The model also reads units or words beside some numbers or dates. Give them as the inputs "
            f"{some(optional)}, or each cell counts as a bare value. The file's metadata lists them.",
            UserWarning,
            stacklevel=4,
        )


def checked_file(model: Estimator) -> tuple[bytes, Inputs]:
    file, inputs, probes = _built(model)
    if (how := probes.disagreement(file)) is None:
        return file, inputs
    culprit = model
    if isinstance(model, Blend):
        culprit = next((each for each in chains(model) if _disagrees(each)), model)
    name = type(vars(culprit).get("model_", culprit)).__name__
    why = " Among equally near rows, the file may pick others." if "KNeighbors" in name else ""
    raise CannotExport(
        f"this {name} so that it agrees with the model: {how}",
        f'Nothing was written.{why} Choose another model, or search "auto" with export="onnx".',
    )


def _disagrees(model: Estimator) -> bool:
    file, _, probes = _built(model)
    return probes.disagreement(file) is not None


def _built(model: Estimator) -> tuple[bytes, Inputs, Probes]:
    inputs = Inputs(Graph())
    with no_warnings():
        values = outputs(inputs, model)
    probes = Probes(inputs, model)
    if not model.target.has_classes and probes.expected["prediction"].ndim == 1:
        values["prediction"] = values["prediction"].reshape(-1)
    graph = inputs.graph.finished(
        {name: (value, ["n", *probes.expected[name].shape[1:]]) for name, value in values.items()}
    )
    metadata = {"inputs": json.dumps(inputs.described)}
    if model.target.has_classes:
        metadata["classes"] = json.dumps(labels(model.classes_).tolist())
    proto = as_model(graph, metadata)
    if proto.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF:
        raise CannotExport("a file of more than 2 GB", 'Search again with limits={"size": 5e8}.')
    return proto.SerializeToString(), inputs, probes

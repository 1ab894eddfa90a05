"""Any other estimator of scikit-learn, or a pipeline on numbers, through skl2onnx."""

import numpy as np
from onnx import compose, helper
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.model.export import CannotExport, require
from optuna_zoo.model.export.answers import Answers
from optuna_zoo.model.export.graph import ML, OPSETS, Value, joined

_FIX = "Choose another model, or give its family's name and leave the preparation to the search."


def converted(X: Value, model: Estimator) -> Answers:
    """skl2onnx works in 32-bit floats, so the check of the file decides whether the result stands."""
    require("skl2onnx")
    graph, name, classifies = X.graph, type(model).__name__, is_classifier(model)
    try:
        from skl2onnx import convert_sklearn
        from skl2onnx.common.data_types import FloatTensorType

        inner = convert_sklearn(
            model,
            initial_types=[("X", FloatTensorType([None, model.n_features_in_]))],
            target_opset={"": OPSETS[""], ML: 3},
            options={"zipmap": False} if classifies else None,
        )
    except Exception as error:  # It raises many types, also at import under a scikit-learn too new for it.
        reason = " ".join(str(error).split())[:300]
        raise CannotExport(f"{name}, which skl2onnx refuses ({reason})", _FIX) from error
    if others := {node.op_type for node in inner.graph.node if node.domain not in OPSETS}:
        raise CannotExport(f"{name} without the operators {sorted(others)}, which are not standard", _FIX)
    rows = X.astype(np.float32)
    part = compose.add_prefix_graph(inner.graph, f"{graph.new_name()}/")
    graph.nodes += [helper.make_node("Identity", [rows.name], [part.input[0].name]), *part.node]
    graph.constants += part.initializer
    first, *rest = (
        Value(graph, each.name, helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type))
        for each in part.output
    )
    if not classifies:
        return Answers(amounts=first.astype(np.float64).reshape(0, -1))
    votes = joined([first.reshape(-1, 1).equals(label).astype(np.float64) for label in model.classes_])
    scores = rest[0].astype(np.float64)
    if hasattr(model, "predict_proba"):
        return Answers(shares=scores, votes=votes)
    return Answers(margins=scores if hasattr(model, "decision_function") else None, votes=votes)

"""An ONNX graph that is built with arithmetic on its values, as arrays are in NumPy."""

import hashlib
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike
from onnx import helper, numpy_helper

ML = "ai.onnx.ml"
OPSETS = {"": 20, ML: 4}  # The first with StringSplit, and with tables of 64-bit floats.
_IR_VERSION = 9
_ML_OPERATORS = ("LabelEncoder", "TreeEnsembleRegressor")


def _operator(name: str, dtype: DTypeLike | None = None, swapped: bool = False) -> Callable[..., "Value"]:
    def apply(self: "Value", *others: "Value | ArrayLike") -> "Value":
        operands = [self, *(self.like(other) for other in others)]
        return self.graph.op(name, *(operands[::-1] if swapped else operands), dtype=dtype)

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of a graph. A number or an array beside it becomes a constant of its type."""

    graph: "Graph"
    name: str
    dtype: np.dtype

    __array_ufunc__ = None  # So an array on the left leaves the operation to this class.
    __add__ = __radd__ = _operator("Add")
    __mul__ = __rmul__ = _operator("Mul")
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", swapped=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", swapped=True)
    __pow__, __matmul__, __neg__, __abs__ = map(_operator, ("Pow", "MatMul", "Neg", "Abs"))
    __and__, __or__, __invert__ = map(_operator, ("And", "Or", "Not"))
    __lt__, __le__ = _operator("Less", bool), _operator("LessOrEqual", bool)
    __gt__, __ge__ = _operator("Greater", bool), _operator("GreaterOrEqual", bool)
    equals, isnan = _operator("Equal", bool), _operator("IsNaN", bool)
    exp, log, sqrt, floor, round = map(_operator, ("Exp", "Log", "Sqrt", "Floor", "Round"))
    sigmoid, tanh, softmax, maximum, minimum = map(_operator, ("Sigmoid", "Tanh", "Softmax", "Max", "Min"))

    def like(self, other: "Value | ArrayLike") -> "Value":
        return other if isinstance(other, Value) else self.graph.constant(other, self.dtype)

    def astype(self, dtype: DTypeLike) -> "Value":
        if self.dtype == dtype:
            return self
        return self.graph.op("Cast", self, dtype=dtype, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def where(self, condition: "Value", other: "Value | ArrayLike") -> "Value":
        """Keep this value where `condition` holds, and take `other` elsewhere."""
        return self.graph.op("Where", condition, self, self.like(other), dtype=self.dtype)

    def mask(self, condition: "Value", other: "Value | ArrayLike") -> "Value":
        """Take `other` where `condition` holds."""
        return self.like(other).where(condition, self)

    def clip(self, low: ArrayLike, high: ArrayLike) -> "Value":
        """Keep NaN, which runtimes treat differently in Min and Max."""
        return self.mask(self < low, low).mask(self > high, high)

    def columns(self, places: ArrayLike) -> "Value":
        return self.graph.op("Gather", self, self.graph.constant(places, np.int64), axis=1)

    def rows(self, start: int, stop: int | None) -> "Value":
        bounds = start, np.iinfo(np.int64).max if stop is None else stop
        return self.graph.op("Slice", self, *(self.graph.constant([bound], np.int64) for bound in bounds))

    def reshape(self, *shape: int) -> "Value":
        """A size of 0 keeps that of the axis."""
        return self.graph.op("Reshape", self, self.graph.constant(shape, np.int64))

    def sum(self, axis: int = 1, keepdims: bool = True) -> "Value":
        return self.graph.op("ReduceSum", self, self.graph.constant([axis], np.int64), keepdims=int(keepdims))

    def shares(self) -> "Value":
        """Scale each row to a sum of 1."""
        return self / self.sum()

    def argmax(self) -> "Value":
        return self.graph.op("ArgMax", self, dtype=np.int64, axis=1, keepdims=0)

    def rescaled(self, scale: ArrayLike, offset: ArrayLike) -> "Value":
        """Return `self * scale + offset`, with no node for a step that changes nothing."""
        scaled = self * scale if np.any(np.not_equal(scale, 1)) else self
        return scaled + offset if np.any(offset) else scaled

    def pick(self, table: ArrayLike) -> "Value":
        """Return `table[self]`."""
        return self.graph.op("Gather", self.graph.constant(table), self)

    def look_up(self, keys: ArrayLike, values: ArrayLike, default: float) -> "Value":
        """Return the value of each element's key, or `default`."""
        values = np.asarray(values)
        return self.graph.op(
            "LabelEncoder",
            self,
            dtype=values.dtype,
            keys_tensor=np.asarray(keys, self.dtype),
            values_tensor=values,
            default_tensor=np.array([default], values.dtype),
        )


class Graph:
    """Equal constants and equal nodes are stored once, so the members of a blend share their common work.

    Attributes:
        thresholds: The columns and thresholds of the trees that were written last, for the check to probe.
    """

    def __init__(self, prefix: str = "/") -> None:
        self.prefix = prefix
        self.inputs: list[onnx.ValueInfoProto] = []
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.thresholds: list[tuple[np.ndarray, np.ndarray]] = []
        self._made: dict[Hashable, list[Value]] = {}

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[str | int | None] = ("n",)) -> Value:
        self.inputs.append(_described(name, dtype, shape))
        return Value(self, name, np.dtype(dtype))

    def optional_input(self, name: str, default: np.ndarray) -> Value:
        self.constants.append(numpy_helper.from_array(default, name))
        return self.input(name, default.dtype, [None])

    def constant(self, array: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        values = np.asarray(array, dtype)
        tensor = numpy_helper.from_array(values)
        if (key := _digest(tensor)) not in self._made:
            self._made[key] = [Value(self, self.new_name(), values.dtype)]
            tensor.name = self._made[key][0].name
            self.constants.append(tensor)
        return self._made[key][0]

    def op(self, operator: str, *inputs: Value, dtype: DTypeLike | None = None, **attributes: Any) -> Value:
        """Add a node with one output, whose type is that of the first input unless it is given."""
        return self.ops(operator, inputs, [inputs[0].dtype if dtype is None else dtype], **attributes)[0]

    def ops(
        self, operator: str, inputs: Sequence[Value], dtypes: Sequence[DTypeLike], **attributes: Any
    ) -> list[Value]:
        """Add a node with an output for each of `dtypes`."""
        domain = ML if operator in _ML_OPERATORS else ""
        node = helper.make_node(operator, [each.name for each in inputs], [], domain=domain)
        node.attribute.extend(_attribute(name, value) for name, value in attributes.items())
        if (key := _digest(node)) not in self._made:
            name = self.new_name()
            self._made[key] = [Value(self, f"{name}.{i}", np.dtype(kind)) for i, kind in enumerate(dtypes)]
            node.output.extend(each.name for each in self._made[key])
            self.nodes.append(node)
        return self._made[key]

    def new_name(self) -> str:
        return f"{self.prefix}{len(self.nodes)}_{len(self.constants)}"

    def finished(self, outputs: dict[str, tuple[Value, Sequence[str | int | None]]]) -> onnx.GraphProto:
        """Return the graph with these outputs and their shapes, without what they do not need."""
        nodes = [helper.make_node("Identity", [value.name], [name]) for name, (value, _) in outputs.items()]
        needed = {value.name for value, _ in outputs.values()} | {each.name for each in self.inputs}
        for node in reversed(self.nodes):
            if needed.intersection(node.output):
                needed.update(node.input)
                nodes.append(node)
        described = [_described(name, value.dtype, shape) for name, (value, shape) in outputs.items()]
        constants = [tensor for tensor in self.constants if tensor.name in needed]
        return helper.make_graph(nodes[::-1], "optuna_zoo", self.inputs, described, constants)


def as_model(graph: onnx.GraphProto, metadata: dict[str, str]) -> onnx.ModelProto:
    opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="optuna_zoo")
    helper.set_model_props(model, metadata)
    return model


def joined(values: Sequence[Value], axis: int = 1) -> Value:
    return values[0] if len(values) == 1 else values[0].graph.op("Concat", *values, axis=axis)


def side_by_side(vectors: Sequence[Value]) -> Value:
    """Return vectors as the columns of a matrix, in three nodes however many they are."""
    return vectors[0].graph.op("Transpose", joined(vectors, axis=0).reshape(len(vectors), -1))


def nearest(X: Value, points: np.ndarray, k: int, p: float = 2) -> tuple[Value, Value]:
    """Return the Minkowski distances and places of each row's `k` nearest points, nearest first.

    Rows are taken one at a time, so that a batch needs little memory.
    """
    body = Graph("/nearest/")
    offsets = body.input("/nearest/row", np.float64, [points.shape[1]]).reshape(-1, 1) - points.T
    powers = (offsets * offsets if p == 2 else abs(offsets) if p == 1 else abs(offsets) ** p).sum(0, False)
    types = [np.float64, np.int64]
    least, places = body.ops("TopK", [powers, body.constant([k], np.int64)], types, largest=0)
    outputs = {"/nearest/distances": (least ** (1 / p), [k]), "/nearest/places": (places, [k])}
    distances, places = X.graph.ops("Scan", [X], types, body=body.finished(dict(outputs)), num_scan_inputs=1)
    return distances, places


def _described(name: str, dtype: DTypeLike, shape: Sequence[str | int | None]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)


def _attribute(name: str, value: Any) -> onnx.AttributeProto:
    """An array is a tensor if the attribute's name says so, and otherwise a list."""
    if not isinstance(value, np.ndarray):
        return helper.make_attribute(name, value)
    if name.endswith("_tensor"):
        return helper.make_attribute(name, numpy_helper.from_array(value))
    # `make_attribute` tests each element's type, which takes seconds for a forest.
    field = {"f": "floats", "S": "strings"}.get(value.dtype.kind, "ints")
    return onnx.AttributeProto(name=name, type=field.upper(), **{field: value.tolist()})


def _digest(message: onnx.TensorProto | onnx.NodeProto) -> bytes:
    return hashlib.sha256(message.SerializeToString()).digest()

"""The inner nodes of a space: `Space` takes all of its children, `Choice` takes one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.trial import BaseTrial, FixedTrial

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.space.labels import Label, describe, labels_for, plain
from optuna_zoo.space.leaves import Fixed, Float, Int, Leaf, Quantile

Count = TypeVar("Count", int, float)


@dataclass(frozen=True)
class Option:
    """One way through a `Choice`: the parameter's value, and the parameters that it makes active."""

    leaf: Leaf
    branch: Space

    @property
    def value(self) -> Any:
        return self.leaf.value if isinstance(self.leaf, Fixed) else self.leaf


class Choice:
    """One of several values.

    `options` is a list of values, or a dict from each value to the `Space` that is active with it.
    A value is any object. A `Float` or `Int` among them is a range: `Choice([None, Int(2, 20)])`.

    Examples:
        >>> import optuna_zoo as oz
        >>> kernel = oz.Choice({"linear": oz.Space(), "poly": oz.Space(degree=oz.Int(2, 3))})
        >>> list(oz.Space(kernel=kernel).grid(2))
        [{'kernel': 'linear'}, {'kernel': 'poly', 'degree': 2}, {'kernel': 'poly', 'degree': 3}]
    """

    def __init__(self, options: Iterable[object] | Mapping[Any, Mapping[str, object]]) -> None:
        if isinstance(options, str | bytes | set | frozenset) or not isinstance(options, Iterable):
            raise TypeError(f"Choice takes a list or a dict of options, not {options!r}.")
        if isinstance(options, Mapping):
            given = [_option(value, branch) for value, branch in options.items()]
        else:
            given = [value if isinstance(value, Option) else _option(value, Space()) for value in options]
        if not given:
            raise ValueError("A Choice needs at least one option.")
        self.options: list[Option] = []
        for option in given:
            if not any(kept.leaf.contains(option.value) for kept in self.options if kept.leaf.size == 1):
                self.options.append(option)
        self.labels = labels_for([option.value for option in self.options])

    def find(self, value: object) -> Option | None:
        return next((option for option in self.options if option.leaf.contains(value)), None)

    def contains(self, value: object) -> bool:
        return self.find(value) is not None

    def _ways(self, name: str) -> Iterator[tuple[Option, str, dict[str, Label]]]:
        """Each option, the study's name for what lies under it, and the point that selects it."""
        ranges = (f"value{number if number > 1 else ''}" for number in itertools.count(1))
        for label, option in zip(self.labels, self.options, strict=True):
            under = f"{name}.{label if isinstance(option.leaf, Fixed) else next(ranges)}"
            yield option, under, {name: label} if len(self.options) > 1 else {}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Choice) and self.options == other.options

    def __repr__(self) -> str:
        if any(option.branch for option in self.options):
            return "Choice({" + ", ".join(f"{describe(o.value)}: {o.branch!r}" for o in self.options) + "})"
        return "Choice([" + ", ".join(describe(option.value) for option in self.options) + "])"


class BareList(Choice):
    """A choice written as a plain list, which is ambiguous for a parameter that takes a sequence."""


class BareTuple(Fixed):
    """A plain tuple: the value of a parameter that takes a sequence, and options for any other."""


Node = Leaf | Choice
Outline: TypeAlias = list[tuple[str, "Outline"]]  # Lines of text, each with those under it.


def _option(value: object, branch: object) -> Option:
    if isinstance(value, Space | Choice):
        raise TypeError("An option is a value or a range. To branch, write Choice({value: Space(...)}).")
    if not isinstance(branch, Mapping):
        raise TypeError(f"The option {describe(value)} must map to an oz.Space, not to {branch!r}.")
    leaf = value if isinstance(value, Leaf) else Fixed(plain(value))
    return Option(leaf, branch if isinstance(branch, Space) else Space(branch))


def as_node(value: Any) -> Node:
    """The node for anything that a user may write as a parameter's entry."""
    if isinstance(value, Leaf | Choice):
        return value
    if isinstance(value, Space):
        raise TypeError(
            "A Space cannot be a parameter's value. To branch, write Choice({value: Space(...)})."
        )
    if isinstance(value, list | range | np.ndarray):
        return BareList(value)
    if isinstance(value, CategoricalDistribution):
        return Choice(value.choices)
    if isinstance(value, FloatDistribution | IntDistribution):
        kind: Any = Float if isinstance(value, FloatDistribution) else Int
        return kind(value.low, value.high, log=value.log, step=value.step)
    if hasattr(value, "ppf") and hasattr(value, "dist"):
        low, high = value.support()
        if value.dist.name == "randint":
            return Int(low, high)
        if value.dist.name == "uniform":
            return Float(low, high)
        if value.dist.name in ("loguniform", "reciprocal"):
            return Float(low, high, log=True)
        return Quantile(value)
    return BareTuple(value) if isinstance(value, tuple) else Fixed(value)


class Space(Mapping[str, Node]):
    """Parameters that are all active together: a read-only mapping from name to node.

    In a study, a parameter under a branch is named by its path, such as `kernel.rbf.gamma`.
    A *point* is a setting under those names, as in `trial.params`.

    Examples:
        >>> import optuna
        >>> import optuna_zoo as oz
        >>> space = oz.Space(
        ...     C=oz.Float(0.01, 100, log=True),
        ...     kernel=oz.Choice({"linear": oz.Space(), "rbf": oz.Space(gamma=oz.Float(0.001, 1, log=True))}),
        ... )
        >>> trial = optuna.trial.FixedTrial({"C": 1.0, "kernel": "rbf", "kernel.rbf.gamma": 0.1})
        >>> space.suggest(trial)
        {'C': 1.0, 'kernel': 'rbf', 'gamma': 0.1}
    """

    def __init__(self, nodes: Mapping[str, object] | None = None, /, **named: object) -> None:
        self._nodes: dict[str, Node] = {}
        taken: set[str] = set()
        for key, value in {**(nodes or {}), **named}.items():
            if not isinstance(key, str):
                raise TypeError(f"A parameter's name is a string, not {key!r}.")
            try:
                node = self._nodes[key] = as_node(value)
            except (TypeError, ValueError) as error:
                raise type(error)(f"{key!r}: {error}") from None
            inner = {name for name, _ in _walk_branches(node)}
            if twice := (inner & {key}) or (taken & (inner | {key})):
                raise ValueError(f"{min(twice)!r} would be set twice in one trial. Keep it in one place.")
            taken |= inner | {key}

    def __getitem__(self, key: str) -> Node:
        return self._nodes[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def __len__(self) -> int:
        return len(self._nodes)

    def walk(self) -> Iterator[tuple[str, Node]]:
        """Every parameter of every branch."""
        for key, node in self.items():
            yield key, node
            yield from _walk_branches(node)

    def active(self, params: ReadOnlyParams) -> Iterator[tuple[str, Node]]:
        """The parameters on the branches that `params` selects."""
        for key, node in self.items():
            yield key, node
            if isinstance(node, Choice) and key in params and (option := node.find(params[key])):
                yield from option.branch.active(params)

    def suggest(self, trial: BaseTrial, prefix: str = "") -> Params:
        """Ask `trial` for the active parameters, and return them under their own names."""
        params = {}
        for key, node in self.items():
            name = prefix + key
            if isinstance(node, Leaf):
                params[key] = node.suggest(trial, name)
                continue
            ways = list(node._ways(name))
            index = node.labels.index(trial.suggest_categorical(name, node.labels)) if len(ways) > 1 else 0
            option, under, _ = ways[index]
            params[key] = option.leaf.suggest(trial, under)
            params.update(option.branch.suggest(trial, f"{under}."))
        return params

    def nearest(self, params: ReadOnlyParams, prefix: str = "") -> Params:
        """The point closest to `params`. What they leave open takes the middle, or the first option."""
        point: Params = {}
        for key, node in self.items():
            value = params.get(key)
            if isinstance(node, Leaf):
                point |= node.nearest(value, prefix + key)
                continue
            found = node.find(value) if key in params else None
            if found is None and type(value) in (int, float):
                found = next((o for o in node.options if not isinstance(o.leaf, Fixed)), None)
                numbers = [o for o in node.options if type(o.value) in (int, float)]
                found = found or min(numbers, key=lambda o: abs(o.value - value), default=None)
            option, under, selector = next(
                w for w in node._ways(prefix + key) if found is None or found is w[0]
            )
            point |= selector | option.leaf.nearest(value, under) | option.branch.nearest(params, f"{under}.")
        return point

    def distributions(self, prefix: str = "") -> dict[str, BaseDistribution]:
        """Every parameter of every branch, as a study knows it."""
        found: dict[str, BaseDistribution] = {}
        for key, node in self.items():
            if isinstance(node, Leaf):
                found |= _distributions(node, prefix + key)
                continue
            if len(node.options) > 1:
                found[prefix + key] = CategoricalDistribution(node.labels)
            for option, under, _ in node._ways(prefix + key):
                found |= _distributions(option.leaf, under) | option.branch.distributions(f"{under}.")
        return found

    def _count(self, of_leaf: Callable[[Leaf], Count]) -> Count:
        return math.prod(_count(node, of_leaf) for node in self.values())

    @property
    def size(self) -> float:
        """How many settings there are; infinite with any continuous range."""
        return self._count(lambda leaf: leaf.size)

    def grid_size(self, k: int) -> int:
        """How many settings `grid(k)` yields: a sum at each `Choice`, a product at each `Space`."""
        if not isinstance(k, int | np.integer) or k < 1:
            raise ValueError(f"k is the number of points for each range, 1 or more, not {k!r}.")
        return self._count(_grid_counter(k))

    def grid(self, k: int) -> Iterator[Params]:
        """Every setting with up to `k` points for each range, lazily."""
        return (self.suggest(FixedTrial(self.grid_point(k, i))) for i in range(self.grid_size(k)))

    def grid_values(self, k: int, prefix: str = "") -> dict[str, list[Any]]:
        """For each name in a study, the values that it takes on the grid."""
        points: list[Params] = []
        values: dict[str, list[Any]] = {}
        for key, node in self.items():
            if isinstance(node, Leaf):
                points += node.points(k, prefix + key)
                continue
            for option, under, selector in node._ways(prefix + key):
                points += [selector, *option.leaf.points(k, under)]
                values |= option.branch.grid_values(k, f"{under}.")
        for name, value in (item for point in points for item in point.items()):
            values.setdefault(name, []).append(value)
        return values

    def grid_point(self, k: int, index: int, prefix: str = "") -> Params:
        """The point of the grid's setting number `index`."""
        point: Params = {}
        for key, node in reversed(self._nodes.items()):
            index, own = divmod(index, _count(node, _grid_counter(k)))
            if isinstance(node, Leaf):
                point |= node.points(k, prefix + key)[own]
                continue
            for option, under, selector in node._ways(prefix + key):
                values = option.leaf.points(k, under)
                which, rest = divmod(own, branch_size := option.branch.grid_size(k))
                if which < len(values):
                    point |= selector | values[which] | option.branch.grid_point(k, rest, f"{under}.")
                    break
                own -= len(values) * branch_size
        return point

    def __repr__(self) -> str:
        return "Space(" + ", ".join(f"{key}={node!r}" for key, node in self.items()) + ")"

    def __str__(self) -> str:
        return "\n".join(["Space", *_draw(_rows(self))])


def _distributions(leaf: Leaf, name: str) -> dict[str, BaseDistribution]:
    leaf.suggest(trial := FixedTrial(leaf.nearest(None, name)), name)
    return trial.distributions


def _walk_branches(node: Node) -> Iterator[tuple[str, Node]]:
    if isinstance(node, Choice):
        for option in node.options:
            yield from option.branch.walk()


def _grid_counter(k: int) -> Callable[[Leaf], int]:
    return lambda leaf: len(leaf.points(k, ""))


def _count(node: Node, of_leaf: Callable[[Leaf], Count]) -> Count:
    if isinstance(node, Leaf):
        return of_leaf(node)
    return sum(of_leaf(option.leaf) * option.branch._count(of_leaf) for option in node.options)


def _rows(space: Space) -> Outline:
    rows: Outline = []
    for key, node in space.items():
        if isinstance(node, Choice) and any(option.branch for option in node.options):
            rows.append((f"{key}: Choice", [(describe(o.value), _rows(o.branch)) for o in node.options]))
        else:
            rows.append((f"{key}: {node!r}", []))
    return rows


def _draw(rows: Outline) -> Iterator[str]:
    for number, (text, children) in enumerate(rows, 1):
        last = number == len(rows)
        yield ("└─ " if last else "├─ ") + text
        for line in _draw(children):
            yield ("   " if last else "│  ") + line

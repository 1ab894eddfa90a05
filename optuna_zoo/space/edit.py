"""New spaces from old ones: lay a user's entries over a space, drop branches, rename parameters."""

from collections.abc import Callable, Container, Mapping
from functools import partial
from typing import Any

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.space.leaves import Fixed
from optuna_zoo.space.tree import Choice, Node, Option, Space


def _map_branches(node: Node, change: Callable[[Space], Space]) -> Node:
    if not isinstance(node, Choice):
        return node
    return Choice([Option(option.leaf, change(option.branch)) for option in node.options])


def without(space: Space, names: Container[str]) -> Space:
    """`space` less the named parameters and all that depends on them."""
    kept = {key: node for key, node in space.items() if key not in names}
    return Space({key: _map_branches(node, lambda b: without(b, names)) for key, node in kept.items()})


def renamed(space: Space, names: Mapping[str, str]) -> Space:
    return Space(
        {names.get(key, key): _map_branches(n, lambda b: renamed(b, names)) for key, n in space.items()}
    )


def with_nodes(space: Space, change: Callable[[str, Node], Node]) -> Space:
    """`space` with `change(name, node)` in the place of each node, at any depth."""
    changed = {key: change(key, node) for key, node in space.items()}
    return Space({key: _map_branches(n, lambda b: with_nodes(b, change)) for key, n in changed.items()})


def overlay(space: Space, entries: Space) -> Space:
    """`space` with `entries` laid over it.

    An entry replaces the parameter in every branch that has it. The options of a replaced `Choice`
    keep their branches, unless they bring their own. Fixed and new entries hold in every branch.
    """
    known = {key for key, _ in space.walk()}
    # What an entry's own branches set moves from its old place into those branches.
    claimed = {key for key, _ in entries.walk()} - set(entries)
    everywhere = {
        key: node
        for key, node in entries.items()
        if key not in known or (isinstance(node, Fixed) and key not in space and not _branches(space, key))
    }
    nodes = {**_replace(without(space, everywhere), entries, claimed), **everywhere}
    for key in entries.keys() & nodes.keys():
        displaced = {
            name: space[name]
            for name, _ in Space({key: entries[key]}).walk()
            if name in claimed and name in space
        }
        nodes[key] = _map_branches(nodes[key], partial(_with_defaults, defaults=displaced))
    return Space(nodes)


def _with_defaults(space: Space, defaults: Mapping[str, Node]) -> Space:
    present = dict(space.walk())
    return Space({**{name: node for name, node in defaults.items() if name not in present}, **space})


def _branches(space: Space, key: str) -> bool:
    nodes = (node for name, node in space.walk() if name == key and isinstance(node, Choice))
    return any(option.branch for node in nodes for option in node.options)


def _replace(space: Space, entries: Space, claimed: set[str]) -> Space:
    nodes: dict[str, Node] = {}
    for key, node in space.items():
        if key in claimed:
            continue
        new = entries.get(key)
        if new is None:
            nodes[key] = _map_branches(node, lambda branch: _replace(branch, entries, claimed))
        elif isinstance(node, Choice) and any(option.branch for option in node.options):
            options = new.options if isinstance(new, Choice) else [Option(new, Space())]
            nodes[key] = Choice(
                [Option(o.leaf, o.branch or _replace(_branch(node, o), entries, set())) for o in options]
            )
        else:
            nodes[key] = new
    return Space(nodes)


def _branch(choice: Choice, wanted: Option) -> Space:
    """The branch that `choice` has for a value, or for a range of values."""
    value = wanted.value if isinstance(wanted.leaf, Fixed) else wanted.leaf.points(1, "").pop().popitem()[1]
    option = choice.find(value) or (choice.find(float(value)) if type(value) is int else None)
    return option.branch if option else Space()


def restrict(
    space: Space, allows: Callable[[Params], bool], chosen: ReadOnlyParams | None = None
) -> Space | None:
    """`space` less the options that `allows` refuses, or None when nothing is left.

    `allows` sees the values decided so far: fixed ones and the options above. A range stands for itself.
    """
    decided = dict(chosen or {})
    for key, node in space.items():
        if not isinstance(node, Choice):
            decided[key] = node.value if isinstance(node, Fixed) else node
        elif len(node.options) == 1:
            decided[key] = node.options[0].value
    if not allows(decided):
        return None
    nodes = dict(space)
    for key, node in space.items():
        if isinstance(node, Choice):
            branches = [(o.leaf, restrict(o.branch, allows, {**decided, key: o.value})) for o in node.options]
            options = [Option(leaf, branch) for leaf, branch in branches if branch is not None]
            if not options:
                return None
            nodes[key] = Choice(options)
    return Space(nodes)


def around(
    space: Space, kept: ReadOnlyParams, entries: Space, allows: Callable[[Params], bool]
) -> Space | None:
    """`space` for an estimator that holds the `kept` values itself, with `entries` laid over it.

    Of the kept values, only those that select a branch stay in the space. None if nothing is allowed.
    """
    fixed = {name: Fixed(value) for name, value in kept.items()}
    allowed = restrict(overlay(space, Space({**fixed, **entries})), allows)
    if allowed is None:
        return None
    selectors = {name for name, node in allowed.walk() if any(o.branch for o in getattr(node, "options", ()))}
    return without(allowed, set(kept) - selectors)


def fixed_values(space: Space) -> Params:
    """The parameters at the root that can take one value only."""
    nodes = {
        k: n.options[0].leaf if isinstance(n, Choice) and len(n.options) == 1 else n for k, n in space.items()
    }
    return {key: node.value for key, node in nodes.items() if isinstance(node, Fixed)}


def possible_values(given: object) -> list[Any]:
    """The values that a node lists, or a plain value itself. A range stands for itself."""
    if isinstance(given, Choice):
        return [option.value for option in given.options]
    return [given.value if isinstance(given, Fixed) else given]


def searched_names(space: Space) -> list[str]:
    """The parameters that can take several values in some branch."""

    def varies(node: Node) -> bool:
        return (sum(o.leaf.size for o in node.options) if isinstance(node, Choice) else node.size) > 1

    return list(dict.fromkeys(key for key, node in space.walk() if varies(node)))

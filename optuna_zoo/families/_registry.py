"""The families that `tune` knows: its own, those that were registered, and those of installed packages."""

import functools
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points

from optuna_zoo._text import did_you_mean
from optuna_zoo.data.target import TASKS
from optuna_zoo.families._base import Family

_ENTRY_POINTS = "optuna_zoo.families"
_WITHOUT_ENTRY_POINTS = {"abc", "builtins", "optuna_zoo", "sklearn"}
_FAMILIES: dict[str, Family] = {}


def register(family: Family, *, replace: bool = False) -> None:
    """Make `family` known by its name, and by any of its estimators that no other family has."""
    if not isinstance(family, Family):
        raise TypeError(f"register takes an instance of an oz.Family subclass, not {family!r}.")
    name, estimators = getattr(family, "name", None), getattr(family, "estimators", None)
    if (
        not isinstance(name, str)
        or not isinstance(estimators, dict)
        or not estimators
        or set(estimators) - set(TASKS)
    ):
        raise TypeError(
            "A family needs a name and a dict of estimators by task, such as name = 'lda' and "
            "estimators = {'classification': LinearDiscriminantAnalysis}."
        )
    # A notebook cell that is run again defines the same class anew.
    old = type(_FAMILIES.get(name, family))
    if not replace and (old.__module__, old.__qualname__) != (
        type(family).__module__,
        type(family).__qualname__,
    ):
        raise ValueError(f"A family named {name!r} exists. Choose another name, or pass replace=True.")
    _FAMILIES[name] = family


def list_families(task: str | None = None) -> list[str]:
    """The names of the families for `task`, or of all, with those of other packages that can be loaded."""
    if task is not None and task not in TASKS:
        raise ValueError(f"Unknown task {task!r}. {did_you_mean(task, TASKS)}")
    _load(entry_points(group=_ENTRY_POINTS))
    return sorted(name for name, family in _FAMILIES.items() if task is None or task in family.estimators)


def family_named(name: str) -> Family:
    if name in _FAMILIES:
        return _FAMILIES[name]
    installed = entry_points(group=_ENTRY_POINTS)
    failures = _load(installed.select(name=name) or installed)
    if name in _FAMILIES:
        return _FAMILIES[name]
    if error := failures.get(name):
        raise ValueError(
            f"The family {name!r} is installed, but {installed[name].value} cannot be loaded "
            f"({type(error).__name__}: {error})."
        ) from error
    raise ValueError(f"Unknown model family {name!r}. {did_you_mean(name, [*_FAMILIES, 'auto'])}")


def family_of(cls: type) -> Family | None:
    """The family of the nearest ancestor of `cls` that has one. The package of a class may bring its own."""
    for base in cls.__mro__:
        package = base.__module__.partition(".")[0]
        if package not in _WITHOUT_ENTRY_POINTS and _claimant(base) is None:
            _load_package(package)
        if family := _claimant(base):
            return family
    return None


def _claimant(cls: type) -> Family | None:
    return next((family for family in _FAMILIES.values() if family.claims(cls)), None)


@functools.cache
def _load_package(package: str) -> None:
    _load(each for each in entry_points(group=_ENTRY_POINTS) if each.module.partition(".")[0] == package)


def _load(entries: Iterable[EntryPoint]) -> dict[str, BaseException]:
    """Register the entries' families, unless their names are taken. Returns the errors, by entry."""
    failures: dict[str, BaseException] = {}
    for entry in (entry for entry in entries if entry.name not in _FAMILIES):
        try:
            loaded = entry.load()
            family = loaded() if isinstance(loaded, type) else loaded
            if getattr(family, "name", None) not in _FAMILIES:
                register(family)
        except (Exception, SystemExit) as error:
            failures[entry.name] = error
    return failures

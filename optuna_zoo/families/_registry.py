"""The families that `tune` knows."""

from optuna_zoo._text import did_you_mean
from optuna_zoo.data.target import TASKS
from optuna_zoo.families._base import Family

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
    """The names of the families for `task`, or of all."""
    if task is not None and task not in TASKS:
        raise ValueError(f"Unknown task {task!r}. {did_you_mean(task, TASKS)}")
    return sorted(name for name, family in _FAMILIES.items() if task is None or task in family.estimators)


def family_named(name: str) -> Family:
    if name not in _FAMILIES:
        raise ValueError(f"Unknown model family {name!r}. {did_you_mean(name, [*_FAMILIES, 'auto'])}")
    return _FAMILIES[name]


def family_of(cls: type) -> Family | None:
    """The family of the nearest ancestor of `cls` that has one."""
    return next(
        (family for base in cls.__mro__ for family in _FAMILIES.values() if family.claims(base)), None
    )

"""A search's `best_estimator_`, given as the model of another search."""

from optuna_zoo._types import Estimator
from optuna_zoo.families import family_of
from optuna_zoo.model.adjusted_target import AdjustedTarget
from optuna_zoo.model.blend import Average
from optuna_zoo.model.prepared import PreparedModel


def unwrapped(model: object) -> object:
    """`model` without our preparation, which the search chooses anew. A blend is a list of its members."""
    if isinstance(model, PreparedModel):
        return _bare(model)
    if isinstance(model, Average):
        members = _members([model])
        return members if len(members) > 1 else members[0]
    return _members(model) if isinstance(model, list | tuple) else model


def _members(models: list | tuple) -> list[object]:
    members: list[object] = []
    for each in models:
        members += _members(list(each.estimators)) if isinstance(each, Average) else [unwrapped(each)]
    return members


def _bare(prepared: PreparedModel) -> Estimator:
    """Parameters in the target's unit are left out if they were chosen for a rescaled target."""
    model, target, family = prepared.model, prepared.target, family_of(type(prepared.model))
    while isinstance(target, AdjustedTarget):
        target = target.target
    if family is None or getattr(target, "when", "never") == "never":
        return model
    params = model.get_params(deep=False)
    return type(model)(
        **{n: v for n, v in params.items() if family.aliases.get(n, n) not in family.target_units}
    )

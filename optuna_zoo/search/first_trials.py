"""The settings in `first_trials`: the user's own, and the winners of earlier searches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from optuna_zoo._types import Params, ReadOnlyParams
from optuna_zoo.families import PREPARATION
from optuna_zoo.objectives import records
from optuna_zoo.problem.problem import FAMILY, Problem


@dataclass(frozen=True)
class Winner:
    """The best setting of a fitted search, with its preparation."""

    family: str
    label: str
    params: Params

    @classmethod
    def of(cls, search: Any) -> "Winner":
        check_is_fitted(search, "best_params_", msg="first_trials holds a search that is not fitted.")
        best = search._findings.best
        setting = best.user_attrs.get(records.SETTING, {})
        preparation = {name: value for name, value in setting.items() if name.startswith(PREPARATION)}
        params = {name: value for name, value in search.best_params_.items() if name != FAMILY}
        return cls(
            search.best_family_, best.user_attrs.get(FAMILY, search.best_family_), params | preparation
        )

    def setting_for(self, problem: Problem) -> Params:
        """The setting, less any choice of preparation that the new table has no use for."""
        alike = [label for label, each in problem.candidates.items() if each.family.name == self.family]
        if not alike:
            raise ValueError(
                f"The winner in first_trials is {self.family!r}, which this search does not tune."
            )
        label = self.label if self.label in alike else alike[0]
        preparation = problem.candidates[label].preparation
        own = {name: value for name, value in self.params.items() if not name.startswith(PREPARATION)}
        return problem.naming(label) | own | preparation.nearest(self.params)


def stored_form(first_trials: Any) -> Any:
    """`first_trials` with each search cut down to its winner, which is all that a pickle keeps."""
    if isinstance(first_trials, list | tuple):
        return type(first_trials)(map(stored_form, first_trials))
    is_search = isinstance(first_trials, BaseEstimator) and hasattr(type(first_trials), "retrain")
    return Winner.of(first_trials) if is_search else first_trials


def settings_in(first_trials: Any, problem: Problem) -> list[ReadOnlyParams]:
    given = stored_form(first_trials)
    listed = [given] if isinstance(given, Mapping | Winner) else given or ()
    return [each.setting_for(problem) if isinstance(each, Winner) else each for each in listed]

"""scikit-learn's own tests of its searches, from the installed package, run against `ZooSearchCV`."""

import inspect

import pytest
from sklearn.model_selection.tests import test_search as theirs

import optuna_zoo as oz


class Moved(oz.ZooSearchCV):
    """`GridSearchCV`'s signature and defaults, so that the tests' own estimators get the rows as they are."""

    def __init__(
        self, estimator, param_grid, *, scoring=None, cv=None, refit=True, n_jobs=None, verbose=0, error_score=float("nan"), return_train_score=False
    ):
        self.estimator, self.param_grid = estimator, param_grid
        grids = [param_grid] if isinstance(param_grid, dict) else param_grid
        grids = [{name: oz.Choice(list(values)) for name, values in grid.items()} for grid in grids]
        space = oz.Space(grids[0]) if len(grids) == 1 else grids
        super().__init__(
            estimator, space=space, scoring=scoring, cv=cv, refit=refit, n_jobs=1, verbose=0, error_score=error_score,
            return_train_score=return_train_score, preprocess=False, random_state=0,
        )


CASES = [n for n, f in vars(theirs).items() if n.startswith("test_") and "GridSearchCV" in inspect.getsource(f) and set(inspect.signature(f).parameters) <= {"SearchCV", "csr_container", "pairwise"}]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES)
def test_case(name, monkeypatch):
    monkeypatch.setattr(theirs, "GridSearchCV", Moved)
    case = getattr(theirs, name)
    arguments = {"SearchCV": Moved, "csr_container": theirs.CSR_CONTAINERS[0], "pairwise": True}
    case(**{key: arguments[key] for key in inspect.signature(case).parameters})

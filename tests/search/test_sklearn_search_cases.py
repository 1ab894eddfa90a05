"""scikit-learn's own tests of `GridSearchCV`, from the installed package, run against `ZooSearchCV`."""

import itertools
import warnings

import numpy as np
import pytest
import sklearn
from sklearn.base import is_classifier
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv

import optuna_zoo as oz
from optuna_zoo.search import executor

with warnings.catch_warnings(action="ignore"):  # It has pytest marks of its own.
    theirs = pytest.importorskip("sklearn.model_selection.tests.test_search")

# Without "test_". One that the installed version lacks is skipped.
CASES = """
    grid_search grid_search_pipeline_steps SearchCV_with_fit_params grid_search_score_method
    grid_search_groups classes__property trivial_cv_results_attr grid_search_error grid_search_one_grid_point
    grid_search_when_param_grid_includes_range grid_search_sparse grid_search_sparse_scoring
    grid_search_precomputed_kernel_error_nonsquare refit X_as_list unsupervised_grid_search
    search_default_iid search_cv_sample_weight_equivalence
    search_cv_score_samples_method search_cv_results_rank_tie_breaking grid_search_correct_score_results
    pickle grid_search_with_multioutput_data predict_proba_disabled grid_search_allows_nans
    grid_search_failing_classifier_raise stochastic_gradient_loss_param search_train_scores_set_to_false
    transform_inverse_transform_round_trip callable_single_metric_same_as_single_string n_features_in
    search_cv_pairwise_property_delegated_to_base_estimator
    search_cv__pairwise_property_delegated_to_base_estimator
    search_cv_pairwise_property_equivalence_of_precomputed scalar_fit_param scalar_fit_param_compat
    search_estimator_param multi_metric_search_forwards_metadata score_rejects_params_with_no_routing_enabled
    search_with_estimators_issue_29157 cv_results_multi_size_array
"""
# The other cases, under the difference that keeps each from passing:
#
# refit takes no function: the final fit is planned during the search.
#     refit_callable refit_callable_invalid_type refit_callable_out_bound refit_callable_multi_metric
#
# A scorer gives one number: the study needs the scores' names before its first trial.
#     callable_multimetric_confusion_matrix callable_multimetric_same_as_list_of_strings
#     callable_multimetric_error_on_invalid_key callable_multimetric_error_failing_clf
#     callable_multimetric_clf_all_fits_fail
#
# A failed trial has no score or time, and goes to the summary, not a warning: a made-up one would mislead.
#     grid_search_failing_classifier search_cv_timing searchcv_raise_warning_with_non_finite_score
#     search_cv_results_none_param
#
# The model gets y as an array of one or two dimensions: it is checked and split once for all trials.
#     y_as_list pandas_input gridsearch_nd
#
# A supervised model needs predict: its out-of-fold answers are kept.
#     cv_results_dtype_issue_29074
#
# A scorer that cannot take the weights is an error: an unweighted score would choose the wrong model.
#     unsupported_sample_weight_scorer
#
# A misspelt parameter is an error, even if set_params takes it: searching it would do nothing.
#     search_cv_using_minimal_compatible_estimator
#
# cv_results_ has more rows and columns: the untuned model, and the optimised score under both its names.
#     grid_search_cv_results grid_search_cv_results_multimetric
#
# A splitter must allow a copy: drawing the folds leaves the user's own as it was.
#     grid_search_cv_splits_consistency
#
# KernelDensity is tuned as a detector, with a scorer of (estimator, X, y): it belongs to the family parzen.
#     gridsearch_no_predict
#
# A precomputed matrix may be a list.
#     grid_search_precomputed_kernel
#
# Errors, progress and the notebook's view have words of their own.
#     grid_search_no_score no_refit grid_search_bad_param_grid grid_search_classifier_all_fits_fail
#     search_cv_score_samples_error search_cv_verbose_3 search_html_repr
#
# Callbacks are Optuna's, and a sampler takes the place of _run_search.
#     custom_run_search search_callbacks_no_propagation search_callbacks_propagation
#     search_callbacks_receive_sample_weight search_callbacks_with_partial_fit_failures


def own_score(estimator, X, y=None, sample_weight=None):
    weighted = {} if sample_weight is None else {"sample_weight": sample_weight}
    return estimator.model_.score(estimator.features_.transform(X), y, **weighted)


class Moved(oz.ZooSearchCV):
    """`GridSearchCV`'s signature, with the options that the docs give for behaving as before."""

    def __init__(
        self,
        estimator,
        param_grid,
        *,
        scoring=None,
        cv=None,
        refit=True,
        n_jobs=None,
        verbose=0,
        error_score=np.nan,
        return_train_score=False,
    ):
        shared = {"scoring": scoring, "cv": cv, "refit": refit, "return_train_score": return_train_score}
        ours = {"preprocess": False, "threshold": None, "n_jobs": 1, "verbose": 0, "random_state": 0}
        super().__init__(estimator, error_score=error_score, **shared, **ours)
        self.estimator = estimator
        self.param_grid = param_grid

    def __sklearn_clone__(self):
        return Moved(**self.get_params(deep=False))

    def fit(self, X, y=None, **params):
        grids = [self.param_grid] if isinstance(self.param_grid, dict) else self.param_grid
        self.space = [oz.Space(grid) for grid in grids]
        self.n_trials = len(ParameterGrid(grids)) + len(grids)
        given = {"scoring": self.scoring, "cv": self.cv}
        self.scoring = self.scoring or own_score
        if isinstance(self.cv, int | None):
            self.cv = check_cv(self.cv, y, classifier=is_classifier(self.estimator))
        try:
            super().fit(X, y, **params)
        finally:
            vars(self).update(given)
        self._sort_as_the_grid()
        return self

    def _sort_as_the_grid(self):
        """One row for each setting of the grid, with no columns of our own."""
        tried = [repr(sorted(params.items())) for params in self.cv_results_["params"]]
        rows = [tried.index(repr(sorted(params.items()))) for params in ParameterGrid(self.param_grid)]
        self.best_index_ = rows.index(self.best_index_)
        self.cv_results_ = {
            name: [column[row] for row in rows] if isinstance(column, list) else column[rows]
            for name, column in self.cv_results_.items()
            if name not in ("number", "state", "failure")
        }


class MockClassifier(theirs.MockClassifier):
    """Theirs answers with one number for all rows, and we keep each row's out-of-fold answer."""

    def set_params(self, **params):
        return super().set_params(**self.get_params() | params)

    def predict(self, T):
        return np.full(len(T), self.classes_[0])

    def predict_proba(self, T):
        return np.full((len(T), len(self.classes_)), 1 / len(self.classes_))


def moved(value):
    if isinstance(value, GridSearchCV):
        return Moved(value.estimator, value.param_grid, scoring=value.scoring, cv=value.cv)
    return Moved if value is GridSearchCV else value


def arguments_of(case):
    """Those of each of its variants that is about no other kind of search."""
    axes = []
    for mark in getattr(case, "pytestmark", ()):
        if mark.name == "parametrize":
            names = [name.strip() for name in mark.args[0].split(",")]
            rows = (row if len(names) > 1 else [row] for row in mark.args[1])
            axes.append([dict(zip(names, map(moved, row), strict=True)) for row in rows])
    for parts in itertools.product(*axes):
        arguments = {name: value for part in parts for name, value in part.items()}
        search = arguments.get("SearchCV", arguments.get("search_cv", Moved))
        if search is Moved or isinstance(search, Moved):
            yield arguments


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", CASES.split())
def test_case(name, monkeypatch):
    if not hasattr(theirs, f"test_{name}"):
        pytest.skip("This version of scikit-learn lacks the case.")
    if name == "multi_metric_search_forwards_metadata" and sklearn.__version__.startswith("1.6."):
        pytest.skip("There it judges a classifier by a score of regression, which we refuse.")
    monkeypatch.setattr(theirs, "GridSearchCV", Moved)
    monkeypatch.setattr(theirs, "MockClassifier", MockClassifier)
    monkeypatch.setattr(executor, "_needs_worker", lambda *_: False)  # Each would import their test module.
    variants = list(arguments_of(case := getattr(theirs, f"test_{name}")))
    assert variants
    for arguments in variants:
        case(**arguments)

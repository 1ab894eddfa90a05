"""Feature selection by a genetic algorithm."""

from dataclasses import field
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, MetaEstimatorMixin, is_classifier
from sklearn.feature_selection import SelectorMixin
from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold, check_cv
from sklearn.utils import Tags, check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from optuna_zoo._types import CV, Estimator, Matrix, RandomState, ScorerLike, Splits, Table, Target, Vector
from optuna_zoo.data.dataset import inner_splitter
from optuna_zoo.data.inner import InnerSplitter
from optuna_zoo.data.order import Gap
from optuna_zoo.estimators.common.parameters import check_parameters, number, optional, parameters, whole
from optuna_zoo.estimators.common.protocol import delegated, is_estimator, seeded, weight_arguments
from optuna_zoo.estimators.common.weights import checked_weights
from optuna_zoo.estimators.reduction.mask_scores import MaskScores

if TYPE_CHECKING:
    from optuna_zoo.samplers import Operators


@parameters
class GeneticFeatureSelector(SelectorMixin, MetaEstimatorMixin, BaseEstimator):
    """Evolves a mask of columns under which `estimator` cross-validates best, and refits it on them.

    Parents win tournaments of two. Their children are crossed, mutated bit by bit, and compete with them.

    Args:
        estimator: A classifier or a regressor.
        scoring: A scikit-learn scorer. By default, minus the Brier score for a classifier with
            probabilities, accuracy for another, and minus the squared error for a regressor.
        cv: A number of shuffled folds, a splitter or index pairs.
        parsimony: What a column must add to the score, in standard errors of the best score.
            Even at 0, the fewer columns win a tie.
        max_features: The most columns to keep.
        population_size: The masks that survive a generation, and the children that they have.
        n_generations: The most generations.
        patience: Stop after this many generations with the same best mask.
        crossover_rate: The share of children that have two parents.
        mutation_rate: The chance that a bit flips; by default, one over the number of columns.
        operators: An `oz.samplers.Operators`, to cross and mutate in another way.

    Attributes:
        support_: The mask.
        score_: Its cross-validated score, which is optimistic because it was selected.
        estimator_: `estimator`, fitted on those columns.
        n_generations_: The generations that ran.

    Examples:
        >>> import numpy as np
        >>> from sklearn.linear_model import LinearRegression
        >>> from optuna_zoo.estimators import GeneticFeatureSelector
        >>> rng = np.random.default_rng(0)
        >>> X = rng.normal(size=(200, 5))
        >>> y = X[:, 1] - X[:, 3] + rng.normal(scale=0.1, size=200)
        >>> GeneticFeatureSelector(LinearRegression(), random_state=0).fit(X, y).support_.tolist()
        [False, True, False, True, False]
    """

    splits_inside = True  # So a search passes `groups`, `time` and `gap` to `fit`.

    estimator: Estimator = field(kw_only=False)
    scoring: ScorerLike | None = None
    cv: CV = 3
    parsimony: float = number(0.2, "[0, inf)")
    max_features: int | None = optional(whole(None))
    population_size: int = whole(20, least=2)
    n_generations: int = whole(30)
    patience: int = whole(6)
    crossover_rate: float = number(0.9, "[0, 1]")
    mutation_rate: float | None = optional(number(None, "[0, 1]"))
    operators: "Operators | None" = None
    random_state: RandomState = None

    def fit(
        self,
        X: Table,
        y: Target,
        sample_weight: Vector | None = None,
        groups: Vector | None = None,
        time: Vector | str | None = None,
        gap: Gap | None = None,
    ) -> Self:
        """A group stays in one fold. With `time`, a number of folds goes forward, each after a `gap`."""
        self._check_parameters()
        X, y = self._checked(X, y, ensure_min_samples=2, multi_output=True)
        if is_classifier(self):
            check_classification_targets(y)
        weights = None if sample_weight is None else checked_weights(sample_weight, len(y))
        seed = check_random_state(self.random_state).randint(2**31)
        # Every mask meets the same model, so that luck does not tell them apart.
        model = seeded(self.estimator, seed)

        judge = MaskScores(
            model,
            self.scoring,
            X,
            y,
            weights,
            self._splits(X, y, inner_splitter(X, groups, time, gap=gap), seed),
        )
        self.support_ = self._evolve(judge, np.random.default_rng(seed))
        self.score_ = judge(self.support_)[0]
        self.estimator_ = model.fit(X[:, self.support_], y, **weight_arguments(model, weights))
        return self

    def _check_parameters(self) -> None:
        if not (is_estimator(self.estimator) and hasattr(self.estimator, "predict")):
            raise TypeError(f"estimator must be a classifier or a regressor, not {self.estimator!r}.")
        check_parameters(self)

    def _splits(self, X: Table, y: np.ndarray, inner: InnerSplitter, seed: int) -> Splits:
        cv = self.cv
        groups = inner.groups
        classes = is_classifier(self) and y.ndim == 1
        if isinstance(cv, Integral) and inner.order is not None:
            cv = inner.folds(len(y), int(cv))
        elif isinstance(cv, Integral):
            if groups is not None:
                cv = max(min(int(cv), groups.max() + 1), 2)
            stratify = classes and np.unique(y, return_counts=True)[1].max() >= cv
            kind = GroupKFold if groups is not None else StratifiedKFold if stratify else KFold
            cv = kind(cv, shuffle=True, random_state=seed)
        splits = [s for s in check_cv(cv).split(X, y, groups) if not classes or len(np.unique(y[s[0]])) > 1]
        if not splits:
            raise ValueError("Every training fold has only one class; a classifier needs two or more.")
        return splits

    def _evolve(self, judge: MaskScores, rng: np.random.Generator) -> np.ndarray:
        size = self.population_size
        # The first masks range from a few columns to all of them.
        first = rng.random((size, self.n_features_in_)) < np.linspace(0, 1, size + 1)[1:, None]
        population, unchanged = self._fittest(self._repaired(first, rng), judge), 0
        self.n_generations_ = 0
        while self.n_generations_ < self.n_generations and unchanged < self.patience:
            leader = population[0]
            children = [mask for mask in self._breed(population, 4 * size, rng) if not judge.knows(mask)]
            population = self._fittest(np.vstack([population, *children[:size]]), judge)
            unchanged = unchanged + 1 if np.array_equal(leader, population[0]) else 0
            self.n_generations_ += 1
        return population[0]

    def _fittest(self, masks: np.ndarray, judge: MaskScores) -> np.ndarray:
        """The best distinct masks, in order."""
        masks = np.unique(masks, axis=0)
        scores, errors = np.array([judge(mask) for mask in masks]).T
        if not np.isfinite(scores).any():
            raise ValueError("No mask has a finite score. Use another scoring, or fewer folds.")
        counts = masks.sum(axis=1)
        fitness = scores - self.parsimony * errors[scores.argmax()] * counts
        return masks[np.lexsort((counts, -fitness))[: self.population_size]]

    def _breed(self, ranked: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
        # Imported here, so that a fitted selector loads without Optuna.
        from optuna.distributions import CategoricalDistribution

        from optuna_zoo.samplers import Axis, Operators

        bit = Axis(CategoricalDistribution([False, True]))
        operators, width = self.operators or Operators(), ranked.shape[1]
        first, second = ranked[rng.integers(len(ranked), size=(2, 2, n)).min(axis=0)].astype(float)
        crossed = operators.cross(bit, first.ravel(), second.ravel(), rng).reshape(n, width)
        children = np.where(rng.random((n, 1)) < self.crossover_rate, crossed, first)
        flips = rng.random((n, width)) < (1 / width if self.mutation_rate is None else self.mutation_rate)
        children[flips] = operators.mutate(bit, children[flips], rng)
        return self._repaired(children > 0, rng)

    def _repaired(self, masks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Masks with one column at least and `max_features` at most, added or dropped at random."""
        places = np.argsort(np.argsort(rng.random(masks.shape) - masks, axis=1), axis=1)
        return places < masks.sum(axis=1, keepdims=True).clip(1, self.max_features)

    def _checked(self, *data: Table | Target, **options: int) -> Any:
        finite = not get_tags(self).input_tags.allow_nan
        return validate_data(self, *data, accept_sparse="csr", ensure_all_finite=finite, **options)

    def _kept(self, X: Table) -> Matrix:
        mask = self.get_support()
        return self._checked(X, reset=False)[:, mask]

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self, "estimator_")
        return self.support_

    @property
    def classes_(self) -> np.ndarray:
        return self.estimator_.classes_

    predict = delegated("predict", _kept)
    predict_proba = delegated("predict_proba", _kept)
    decision_function = delegated("decision_function", _kept)

    def score(self, X: Table, y: Target, sample_weight: Vector | None = None) -> float:
        X = self._kept(X)
        return float(self.estimator_.score(X, y, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        if is_estimator(self.estimator):
            inner = get_tags(self.estimator)
            tags.estimator_type = inner.estimator_type
            tags.classifier_tags, tags.regressor_tags = inner.classifier_tags, inner.regressor_tags
            tags.target_tags.multi_output = inner.target_tags.multi_output
            tags.input_tags.sparse = inner.input_tags.sparse
            tags.input_tags.allow_nan = inner.input_tags.allow_nan
        return tags

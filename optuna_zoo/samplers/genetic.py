"""A genetic algorithm on trees of parameters."""

import numpy as np

from optuna_zoo.samplers.breeding import Breeder
from optuna_zoo.samplers.evolution import EvolutionarySampler, first_promising
from optuna_zoo.samplers.history import Snapshot
from optuna_zoo.samplers.operators import Operators
from optuna_zoo.samplers.standing import Standing

_BROOD = 16  # Children bred for a trial, so that one is likely to be untried and clear of failures.


class GeneticSampler(EvolutionarySampler):
    """Crosses and mutates the best trials so far, for one objective or several.

    The population is taken anew at each trial, by Pareto rank and crowding distance. Optuna's
    `BaseGASampler` works in generations of completed trials, and so cannot learn from the others.

    Args:
        population_size: How many of the best trials breed; as many first trials are drawn stratified.
        crossover_prob: The chance that a child has two parents.
        mutation_prob: The chance that such a child also mutates. Any other child always does.
        operators: How values are made, changed and mixed.
        seed: Makes the search repeatable.

    Examples:
        >>> import optuna
        >>> from optuna_zoo.samplers import GeneticSampler
        >>> def objective(trial):
        ...     x = trial.suggest_int("x", -10, 10)
        ...     return x**2, (x - 2) ** 2
        >>> study = optuna.create_study(directions=["minimize", "minimize"], sampler=GeneticSampler(seed=0))
        >>> study.optimize(objective, n_trials=21)
        >>> sorted(trial.params["x"] for trial in study.best_trials)
        [0, 1, 2]
    """

    def __init__(
        self,
        *,
        population_size: int = 16,
        crossover_prob: float = 0.8,
        mutation_prob: float = 0.6,
        operators: Operators | None = None,
        seed: int | None = None,
    ) -> None:
        if population_size < 2 or not (0 <= crossover_prob <= 1 and 0 <= mutation_prob <= 1):
            raise ValueError("population_size must be 2 or more, and the probabilities from 0 to 1.")
        super().__init__(seed, population_size, operators)
        self._population_size = population_size
        self._crossover_prob = crossover_prob
        self._mutation_prob = mutation_prob

    def _rank(self, standing: Standing, rng: np.random.Generator) -> np.ndarray:
        return standing.pareto_order(self._population_size)

    def _propose(self, breeder: Breeder, seen: Snapshot, standing: Standing) -> np.ndarray:
        rng = breeder.rng
        size = min(self._population_size, len(breeder.ranked))
        # Each parent is the better of two.
        first, second = breeder.ranked[rng.integers(size, size=(2, _BROOD, 2)).min(axis=2)]
        crossed = rng.random((_BROOD, 1)) < self._crossover_prob
        children = np.where(crossed, breeder.cross(first, second), breeder.complete(first))
        mutated = ~crossed | (rng.random((_BROOD, 1)) < self._mutation_prob)
        children = np.where(mutated, breeder.mutate(children, (0.03, 0.4), most=0.3), children)
        return first_promising(children, breeder, standing)

"""Scorers of format 1."""

from optuna_zoo._migration import State, upgrades
from optuna_zoo.scoring.metric import Metric


@upgrades("Scoring")
def _scoring(state: State) -> None:
    state.update(metric=Metric.of(state["scorer"]), positive=None, cut=None, requests={})

"""How detectors are judged: by known anomalies, or else by agreement with a reference ensemble."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from optuna_zoo._text import count
from optuna_zoo._types import Estimator, ReadOnlyParams, Table
from optuna_zoo.data.dataset import as_vector
from optuna_zoo.data.gaps import ANOMALY, FEWEST_NORMALS, NORMAL, UNKNOWN, AnomalyCoder
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner, Split
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.estimators.detector_blend import DetectorBlend, standard_answers
from optuna_zoo.estimators.normality import own_threshold
from optuna_zoo.estimators.prepared import PreparedModel
from optuna_zoo.estimators.prepared_detector import PreparedDetector
from optuna_zoo.estimators.replay import Replay
from optuna_zoo.estimators.threshold import USUAL_CONTAMINATION, with_positive
from optuna_zoo.families import SCALER
from optuna_zoo.problem.options import Options
from optuna_zoo.problem.proxy import agreement, reference_scores
from optuna_zoo.problem.spec import ModelSpec
from optuna_zoo.problem.task import Task
from optuna_zoo.scoring.goals import scores_in
from optuna_zoo.scoring.scorer import Scoring

_FEW_ANOMALIES = 100
_FOLD_ROWS = 5000


class AnomalyTask(Task):
    """Attributes:
    codes: For each row, whether it is known to be normal, known to be an anomaly, or unknown.
    """

    own_options = ("anomaly_label", "contamination")
    title = "anomaly detection"
    name_for_features = "anomaly"
    deploys_fold_models = False  # They have no threshold.
    scores_training_rows = False
    refit_fits = 3.0  # The threshold takes a second fit, and scores a sample with both.
    opening_trials = 3  # Detectors differ far more from each other than from their own tuned selves.

    @classmethod
    def is_implied_by(cls, options: Options) -> bool:
        return any(getattr(options, name) is not None for name in cls.own_options)

    def _read_target(self) -> Planner:
        data, share = self.data, self.options.contamination
        if share is not None and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise ValueError(f"contamination must be a share above 0 and up to 0.5, not {share!r}.")
        y = (
            np.full(n_rows(data.X), None)
            if data.y is None
            else as_vector(data.y, "y", data.X, allow_gaps=True)
        )
        coder = self.coder = AnomalyCoder(self.options.anomaly_label)
        self.codes = coder.fit_transform(y)
        anomalies, normals = self.codes == ANOMALY, self.codes == NORMAL
        if coder.anomaly is not None and not anomalies.any():
            raise ValueError(
                f"y never holds anomaly_label={coder.anomaly!r}. Check its spelling and its type."
            )
        if (~anomalies).sum() < 2:
            raise ValueError(
                f"y marks nearly every row as an anomaly, with {coder.anomaly_!r}, so there is no "
                "normal row to learn from. If all rows are normal, leave y out."
            )
        self.is_proxy, self._references = not anomalies.any(), dict[bytes, np.ndarray]()
        self.data = replace(data, y=coder.inverse_transform(anomalies), known=anomalies | normals)
        if self.is_proxy:
            return Planner(np.zeros(len(y), dtype=int), data.groups, self.seed, most_folds=3)

        self.classes = coder.classes_
        self._presumes = normals.sum() < FEWEST_NORMALS
        unscored = None if self._presumes else ~(anomalies | normals)
        planner = Planner(self.codes % 3, data.groups, self.seed, unscored=unscored, scarce=anomalies)
        if self._presumes:
            planner = replace(planner, strata=anomalies.astype(int))
        by_auc = all(s in (None, "roc_auc") for s in scores_in(self.options.scoring))
        if by_auc and data.groups is None and anomalies.sum() <= _FEW_ANOMALIES:
            # No detector learns from them, and AUC ignores their share, so every fold can have them all.
            return replace(planner, untrained=anomalies)
        if anomalies.sum() < 2:
            raise ValueError("One known anomaly is too few for groups, or for any scoring but 'roc_auc'.")
        return replace(planner, most_folds=min(5, int(anomalies.sum())))

    def _max_rows(self) -> int | None:
        return min(super()._max_rows() or _FOLD_ROWS, _FOLD_ROWS)

    def _scoring(self, scoring: Any) -> Scoring:
        if self.is_proxy and scoring is None:
            return Scoring.own("agreement", agreement)
        name = "roc_auc" if scoring is None else scoring
        scorer = with_positive(name, self.coder.anomaly_)
        made = Scoring(scorer, "classification", self.classes, name if isinstance(name, str) else "")
        if self.is_proxy and made.is_stock:
            raise ValueError(
                f"scoring={made.name!r} needs known anomalies in y. With none, leave scoring out."
            )
        if made.needs_probabilities:
            raise ValueError(
                f"Detectors give no probabilities for scoring={made.name!r}. Use 'roc_auc' or 'f1'."
            )
        return made

    def _rehearse(self, scoring: Scoring) -> None:
        test_rows = self.plan.test_rows
        if not self.is_proxy and test_rows is not None and ANOMALY not in self.codes[test_rows]:
            raise ValueError("The test rows would hold no known anomaly. Raise test_size, or leave it out.")
        super()._rehearse(scoring)

    def target(self, spec: ModelSpec) -> Any:
        coder = self.coder
        return (
            AnomalyCoder(coder.anomaly_, coder.normal_) if (self.codes != UNKNOWN).any() else AnomalyCoder()
        )

    def wrap(
        self,
        model: Estimator,
        spec: ModelSpec,
        params: ReadOnlyParams,
        features: Estimator,
        target: Any,
    ) -> PreparedModel:
        by_flags = self.scoring.is_stock and not self.scoring.ranks
        return PreparedDetector(
            model,
            features=features,
            target=target,
            scaler=params.get(SCALER) if spec.family.scales else None,
            contamination=self._contamination(spec, params),
            scoring=scores_in(self.options.scoring)[0] if by_flags else None,
            max_rows=spec.family.max_rows,
            random_state=self.seed,
        )

    def _contamination(self, spec: ModelSpec, params: Mapping[str, Any]) -> float | None:
        """A searched `nu` or `eps` suits the scores' order; as a threshold it may flag half the rows."""
        searched = {name.rpartition("__")[2] for name in params if name not in spec.given}
        blind = self.is_proxy and not searched.isdisjoint(("nu", "eps"))
        return self.options.contamination or (USUAL_CONTAMINATION if blind else None)

    def for_scoring_only(self, estimator: PreparedModel) -> PreparedModel:
        return estimator.set_params(ranks_only=all(scoring.ranks for scoring in self.goals.scorings))

    def learned_rows(self, spec: ModelSpec, rows: np.ndarray) -> np.ndarray:
        return rows[self.codes[rows] != ANOMALY]

    def training_bound(self, spec: ModelSpec) -> float:
        return math.inf

    def learned_bound(self, spec: ModelSpec) -> float:
        return spec.family.max_rows or math.inf

    def labelled(self, rows: np.ndarray) -> np.ndarray:
        return rows

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray:
        return standard_answers(estimator, X)

    def readable(self, answers: np.ndarray) -> np.ndarray:
        return answers[:, 0]

    def replay(self, answers: np.ndarray, X: Table) -> Replay:
        coder, (scores, cuts) = self.coder, answers.T
        outputs = {"score_samples": scores, "decision_function": coder.sign * (cuts - scores)}
        return Replay(outputs | {"predict": coder.inverse_transform(scores < cuts)}, coder.classes_, X)

    def blend(self, members: list[Estimator], weights: list[float]) -> Estimator:
        return DetectorBlend.of_fitted(members, weights).place_threshold(take(self.data.X, self.plan.rows))

    def truth(self, split: Split) -> np.ndarray:
        """With no known anomaly, the reference's scores."""
        if not self.is_proxy:
            return super().truth(split)
        if (key := split[1].tobytes()) not in self._references:
            train, model = self.planner.at_most(split[0], _FOLD_ROWS), self.models.lead.untuned
            X, new = take(self.data.X, train), take(self.data.X, split[1])
            schema = Schema.infer(self.data.X) if self.models.lead.is_prepared(self.data.X) else None
            self._references[key] = reference_scores(model, X, new, schema, self.seed)
        return self._references[key]

    def test_rows(self) -> tuple[Any, np.ndarray, np.ndarray | None]:
        X, _, weights = super().test_rows()
        assert self.plan.test_rows is not None
        return X, self.truth((self.plan.rows, self.plan.test_rows)), weights

    def notes(self, estimator: Any) -> Sequence[str]:
        estimator = estimator.estimators_[0] if isinstance(estimator, DetectorBlend) else estimator
        share = estimator.contamination
        if share is None and self.is_proxy and own_threshold(estimator.model_) is None:
            share = USUAL_CONTAMINATION
        threshold = "is the detector's own"
        if share is not None:
            threshold = f"flags {100 * share:g}% of the training rows"
        elif not self.is_proxy:
            threshold = "comes from the known anomalies and held-out rows"
        notes = [f"The threshold {threshold}{'; contamination= sets it' * self.is_proxy}."]
        if not self.is_proxy:
            known = count(int((self.codes == ANOMALY).sum()), "row")
            others = "; rows with no label are scored as normal" * bool(self._presumes)
            notes.append(f"{self.coder.anomaly_!r} marks an anomaly, in {known}{others}.")
        elif self.options.scoring is None:
            notes.append(
                "With no known anomaly the score is only a proxy: the rank correlation with a reference "
                "ensemble on held-out rows. It does not say how many anomalies are found."
            )
        return notes

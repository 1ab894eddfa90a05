"""How detectors are judged: by known anomalies, or else by agreement with a reference ensemble."""

from dataclasses import replace
from functools import cached_property
from numbers import Real

import numpy as np
from scipy.stats import rankdata
from sklearn.pipeline import Pipeline

from optuna_zoo._text import count
from optuna_zoo._types import Estimator, ScorerLike, Table
from optuna_zoo.data.clocks import without_clocks
from optuna_zoo.data.dataset import Dataset, as_vector
from optuna_zoo.data.features import Preparation, TablePreparer
from optuna_zoo.data.gaps import ANOMALY, NORMAL, UNKNOWN, AnomalyCoder
from optuna_zoo.data.schema import Schema
from optuna_zoo.data.splits import Planner, Split
from optuna_zoo.data.table import n_rows, take
from optuna_zoo.estimators.common.protocol import is_estimator, seeded
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.estimators.learners.base import Learner
from optuna_zoo.families import SCALER, Entrant, ModelSpec, detectors_for
from optuna_zoo.model.anomaly.blend import DetectorBlend, standard_answers
from optuna_zoo.model.anomaly.detector import PreparedDetector
from optuna_zoo.model.fitting.detector import learns
from optuna_zoo.model.prepared import PreparedModel
from optuna_zoo.model.replay import Replay
from optuna_zoo.model.threshold.held_out import inner_fits
from optuna_zoo.model.threshold.labelled import with_positive
from optuna_zoo.scoring.goals import scores_in
from optuna_zoo.scoring.scorer import Scoring, takes_weights
from optuna_zoo.space.tree import Node
from optuna_zoo.tasks.base import Curve, Parts, Task
from optuna_zoo.tasks.options import Options

_FEW_ANOMALIES = 100
_FOLD_ROWS = 5000
_PROXY_FOLDS = 3
_OPENING_TRIALS = 3
_SCORING_FITS = 2.0  # The final fit, and the pass over its rows that counts the flagged ones.
_UNKNOWN_WEIGHT = 0.5  # The weight of an unlabelled row in a score, where a known normal row has 1.
_OWN_RULES = ("contamination", "nu", "eps")  # By setting one, the user chooses the detector's own threshold.
_RULES = {
    "contamination": "as contamination= asks",
    "labels": "by the cut that best finds the known anomalies among held-out rows",
    "own": "by the detector's own rule",
    "tail": "those that stand out from the tail of the held-out scores; contamination= sets another share",
}


class AnomalyDetection(Task):
    """Finding anomalies, with or without labels.

    Attributes:
        codes: For each row, whether it is known to be normal, known to be an anomaly, or unknown.
    """

    name = "anomaly"
    title = "anomaly detection"
    estimator_type = "outlier_detector"
    methods = dict.fromkeys(("predict", "decision_function", "score_samples", "explain"), True)
    methods |= dict.fromkeys(("predict_proba", "transform", "inverse_transform"), False)
    own_options = dict.fromkeys(("anomaly_label", "contamination"), "anomaly detection")
    needs_y = scores_training_rows = False
    deploys_fold_models = False  # They have no threshold.
    samples_rows, fold_rows = True, _FOLD_ROWS
    shown_answers = np.s_[:, 0]  # The scores, without the cuts.

    @classmethod
    def entrants(cls, data: Dataset, options: Options) -> tuple[list[Entrant], dict[str, str]]:
        known = int((_read_codes(data, options)[1] == ANOMALY).sum())
        return detectors_for(known, has_scoring=options.scoring is not None)

    def _read_target(self) -> Planner:
        data, share = self.data, self.options.contamination
        if share is not None and not (isinstance(share, Real) and 0 < float(share) <= 0.5):
            raise ValueError(f"contamination must be a share above 0 and up to 0.5, not {share!r}.")
        coder, self.codes = _read_codes(data, self.options)
        anomalies, normals = self.codes == ANOMALY, self.codes == NORMAL
        self.coder, self.unlearned, self.feature_task = coder, anomalies, self.name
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
        if not self.is_proxy:
            self.classes = coder.classes_
        # The choice of detector matters more than its tuning, unless it learns from known anomalies.
        self.opening_trials = 0 if self._has_learners and not self.is_proxy else _OPENING_TRIALS
        self.refit_fits = _SCORING_FITS
        if share is None:
            self.refit_fits += inner_fits(int(anomalies.sum()), learns=self._has_learners)
        return self._anomaly_planner(anomalies)

    @property
    def _has_learners(self) -> bool:
        return any(learns(spec.model) for spec in self.specs)

    def _anomaly_planner(self, anomalies: np.ndarray) -> Planner:
        data, known = self.data, int(anomalies.sum())
        strata = np.zeros_like(self.codes) if self.is_proxy else self.codes - self.codes.min()
        planner = self._planner(strata)
        if self.is_proxy:
            return replace(planner, most_folds=_PROXY_FOLDS)
        split = replace(planner, scarce=anomalies, most_folds=min(planner.most_folds, max(known, 2)))
        # If no fold trains on the anomalies, each can validate on all of them: AUC ignores their share.
        shared = replace(planner, scarce=anomalies, untrained=anomalies)
        by_auc = all(s in (None, "roc_auc") for s in scores_in(self.options.scoring))
        if not by_auc or data.groups is not None:
            if known < 2:
                raise ValueError("One known anomaly is too few for groups, or for any scoring but 'roc_auc'.")
            return split
        if data.inner.order is not None:
            return split if self._validates_an_anomaly(split) else shared
        if self._has_learners:
            distinct = known if data.copies is None else len(np.unique(data.copies[anomalies]))
            return split if distinct > 1 else shared
        return shared if known <= _FEW_ANOMALIES else split

    def _validates_an_anomaly(self, planner: Planner) -> bool:
        """Forward folds never validate on the earliest rows. The user's own splits are left as they are."""
        cv, data = self.options.cv, self.data
        if cv is not None and not isinstance(cv, Real):
            return True
        plan = planner.plan(cv, self.options.test_size, data.X, data.y, None)
        return any(ANOMALY in self.codes[valid] for _, valid in plan.splits)

    def schema(self, usual: Schema) -> Schema:
        if (order := self.data.inner.order) is None:
            return usual
        return without_clocks(usual, self.data.X, order, self.options.columns or {})

    def _scoring(self, scoring: ScorerLike | None) -> Scoring:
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

    def _check_splits(self) -> None:
        test_rows = self.plan.test_rows
        if not self.is_proxy and test_rows is not None and ANOMALY not in self.codes[test_rows]:
            raise ValueError("The test rows would hold no known anomaly. Raise test_size, or leave it out.")
        super()._check_splits()

    def target(self, spec: ModelSpec, curve: Curve | None) -> AnomalyCoder:
        coder = self.coder
        return (
            AnomalyCoder(coder.anomaly_, coder.normal_) if (self.codes != UNKNOWN).any() else AnomalyCoder()
        )

    def wrap(self, parts: Parts) -> PreparedModel:
        spec = parts.spec
        by_flags = self.scoring.is_stock and not self.scoring.ranks
        fixed = [name for name, value in spec.given.items() if not isinstance(value, Node)]
        return PreparedDetector(
            parts.model,
            features=parts.features,
            target=parts.target,
            scaler=parts.params.get(SCALER) if spec.family.scales else None,
            contamination=self.options.contamination,
            own_threshold=any(name.rpartition("__")[2] in _OWN_RULES for name in fixed),
            scoring=scores_in(self.options.scoring)[0] if by_flags else None,
            max_rows=spec.family.max_rows,
            random_state=self.seed,
            ranks_only=parts.only_scored and all(scoring.ranks for scoring in self.goals.scorings),
        )

    def validation(self, split: Split) -> tuple[np.ndarray, np.ndarray | None]:
        y, weights = super().validation(split)
        if self.is_proxy:
            return self._reference_scores(split), weights
        if not self._discounts_unknown_rows:
            return y, weights
        trust = np.where(self.codes[split[1]] == UNKNOWN, _UNKNOWN_WEIGHT, 1.0)
        return y, trust if weights is None else trust * weights

    @cached_property
    def _discounts_unknown_rows(self) -> bool:
        functions = (each.metric.function if each.metric else each.scorer for each in self.goals.scorings)
        both = NORMAL in self.codes and UNKNOWN in self.codes
        return both and not self.is_proxy and all(map(takes_weights, functions))

    def answers(self, estimator: Estimator, X: Table) -> np.ndarray:
        return standard_answers(estimator, X)

    def replay(self, answers: np.ndarray, X: Table) -> Replay:
        coder, (scores, cuts) = self.coder, answers.T
        outputs = {"score_samples": scores, "decision_function": coder.sign * (cuts - scores)}
        return Replay(outputs | {"predict": coder.inverse_transform(scores < cuts)}, coder.classes_, X)

    def blend(self, members: list[Estimator], weights: list[float]) -> Estimator:
        return DetectorBlend.of_fitted(members, weights).place_threshold(take(self.data.X, self.plan.rows))

    def _reference_scores(self, split: Split) -> np.ndarray:
        if (key := split[1].tobytes()) not in self._references:
            train, model = self.planner.at_most(split[0], _FOLD_ROWS), self.specs[0].untuned
            X, new = take(self.data.X, train), take(self.data.X, split[1])
            self._references[key] = _fit_reference(model, X, new, self._reference_schema, self.seed)
        return self._references[key]

    @cached_property
    def _reference_schema(self) -> Schema | None:
        """How the reference reads the table."""
        if not self.specs[0].is_prepared(self.data.X):
            return None
        return self.schema(Schema.infer(self.data.X, columns=self.options.columns, task=self.name))

    def notes(self, estimator: Estimator) -> list[str]:
        notes = [_threshold_note(estimator, len(self.plan.rows))]
        if not self.is_proxy:
            known = count(int((self.codes == ANOMALY).sum()), "row")
            notes.append(f"{self.coder.anomaly_!r} marks an anomaly, in {known}.")
            if UNKNOWN in self.codes:
                weight = ", at half weight" if self._discounts_unknown_rows else ""
                notes[-1] += f" Rows with no label are scored as normal{weight}."
        elif self.options.scoring is None:
            notes.append(
                "With no known anomaly the score is only a proxy: the rank correlation with a reference "
                "ensemble on held-out rows. It does not say how many anomalies are found."
            )
            if isinstance(getattr(estimator, "model_", None), Consensus | Learner):
                notes[-1] += " This detector is that ensemble, so it agrees by design."
        return notes


def _read_codes(data: Dataset, options: Options) -> tuple[AnomalyCoder, np.ndarray]:
    y = np.full(n_rows(data.X), None) if data.y is None else as_vector(data.y, "y", data.X, allow_gaps=True)
    coder = AnomalyCoder(options.anomaly_label)
    return coder, coder.fit_transform(y)


def _threshold_note(estimator: Estimator, rows: int) -> str:
    flagged, counted = estimator.flagged_
    among = f"{counted:,} sampled" if counted < rows else f"the {counted:,}"
    return (
        f"The threshold flags {flagged:,} of {among} training rows ({flagged / counted:.1%}), "
        f"{_RULES[estimator.rule_]}."
    )


def _fit_reference(model: Estimator, X: Table, new: Table, schema: Schema | None, seed: int) -> np.ndarray:
    """Fit the reference on `X`, prepared as for the detector in `model`, and return its scores for `new`."""
    if isinstance(model, Pipeline):
        schema = None
        for step in (seeded(step) for _, step in model.steps[:-1] if is_estimator(step)):
            X, new = step.fit_transform(X), step.transform(new)
    features = TablePreparer(Preparation(), "anomaly", schema)
    X, new = features.fit_transform(X, np.zeros(n_rows(X))), features.transform(new)
    return Consensus(random_state=seed).fit_scores_only(X).score_samples(new)


def agreement(
    estimator: Estimator, X: Table, y: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """Spearman's correlation of a detector's scores with the reference's, `y`; 0 if either is constant."""
    (ours, both), (_, theirs) = np.cov(
        rankdata(estimator.score_samples(X)), rankdata(y), aweights=sample_weight
    )
    return float(both / np.sqrt(ours * theirs)) if ours * theirs > 0 else 0.0

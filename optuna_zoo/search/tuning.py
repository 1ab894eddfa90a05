"""`tune`: a search in one call. Its docstring is the reference for every option."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import optuna

from optuna_zoo._types import RandomState, ReadOnlyParams, Vector
from optuna_zoo.data.order import Gap
from optuna_zoo.search.estimator import ZooSearchCV
from optuna_zoo.search.listeners import Callback
from optuna_zoo.search.storage import Storage


def tune(
    model: object,
    X: Any = None,
    y: Any = None,
    *,
    groups: "Vector | None" = None,
    sample_weight: "Vector | None" = None,
    fit_params: ReadOnlyParams | None = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    trial_timeout: float | None = None,
    target_score: float | None = None,
    patience: int | None = None,
    first_trials: Sequence[ReadOnlyParams | ZooSearchCV] | ZooSearchCV | None = None,
    task: str | None = None,
    scoring: Any = None,
    threshold: float | Literal["auto"] | None = "auto",
    pos_label: object = None,
    cv: Any = None,
    time: "Vector | str | None" = None,
    gap: Gap | None = None,
    test_size: float | None = None,
    final_rows: Literal["train", "all"] = "train",
    export: Literal["onnx"] | None = None,
    limits: Mapping[str, float] | None = None,
    space: ReadOnlyParams | list[ReadOnlyParams] | None = None,
    sampler: optuna.samplers.BaseSampler | None = None,
    pruner: optuna.pruners.BasePruner | None = None,
    callbacks: Sequence[Callback] | None = None,
    storage: Storage = None,
    study_name: str | None = None,
    preprocess: bool | Literal["plain", "search"] = True,
    columns: ReadOnlyParams | None = None,
    refit: bool | str = True,
    return_train_score: bool = False,
    error_score: float | Literal["raise"] = math.nan,
    n_jobs: int | None = None,
    client: Any = None,
    ensemble: bool = False,
    anomaly_label: object = None,
    contamination: float | None = None,
    unlabeled: object = None,
    random_state: RandomState = None,
    verbose: int = 1,
) -> ZooSearchCV:
    """Tune `model` on a table by cross-validation, and fit the best setting.

    Args:
        model: A family's name, an estimator or its class, a pipeline, "auto", a list of these, or an
            `Objective`, which brings its own data.
        X: A pandas or Polars frame, an array, a list of rows or records, or a sparse matrix. It may hold
            text, dates and gaps.
        y: The target, with labels of any type, or the name of its column in `X`. Detectors and reducers
            need none.
        groups: One value a row. Rows of one group stay on one side of every split.
        sample_weight: One weight a row, for fitting and for scoring.
        fit_params: Further arguments of the model's `fit`, cut by fold where they have a value a row.
        n_trials: The study's total, with pruned and failed trials.
        timeout: Seconds for the whole call. With neither limit, the search takes 100 trials or 60 s.
        trial_timeout: Seconds after which one trial is stopped.
        target_score: Stop once a trial scores this much.
        patience: Stop after this many trials with no new best.
        first_trials: Settings to try after the untuned model, by the model's own names. They may be partial.
            A fitted search stands for its winner, with its preparation.
        task: "classification", "regression", "anomaly", "ranking" or "survival". None takes it from the
            model, then from `scoring`, then from `y`.
        scoring: A scikit-learn scorer or its name. Higher is better, so losses are negated. None means log
            loss, accuracy for a classifier without probabilities, RMSE or the regressor's own loss, and ROC
            AUC for anomalies. Of a dict or a list, `refit` names the one to optimise. Without that, a list
            makes the study multi-objective, and may hold "fit_time", "predict_time" and "model_size".
        threshold: Where `predict` cuts the positive class's probability. "auto" tunes it if the score judges
            labels and is not accuracy. None leaves the labels to the model.
        pos_label: The positive class. None means 1 or True beside 0, -1 or False, and else the rarer class.
        cv: A number of folds, a hold-out fraction, "bootstrap", a splitter, or index pairs. None means 5
            folds up to 10,000 rows, 3 up to 100,000, and then a hold-out of 20%.
        time: A column's name, or one value a row. The folds then validate forward in that order.
        gap: The least distance in `time` from the training rows to the later ones, in every split: a duration
            such as "7D" for dates, or a number in the time's own unit.
        test_size: A fraction or number of rows to set aside and score once, as `test_score_`.
        final_rows: "all" fits the deployed model on the test rows too, once they are scored.
        export: "onnx" searches only models and preparations that `to_onnx` can write.
        limits: `{"latency": seconds, "size": bytes}`, either or both. They bound `best_estimator_` as a
            whole: its answer for one raw record, and its pickle.
        space: A dict laid over the family's space, a list of such dicts, or a `Space` that replaces it.
        sampler: Any Optuna sampler. None means `MutationSampler`.
        pruner: Any Optuna pruner. It sees the running mean after each fold. None prunes nothing.
        callbacks: Functions of `(study, trial)`, called after each trial.
        storage: A journal file's path, a database URL or an Optuna storage. None keeps the study in memory.
        study_name: None derives it from the problem, so that the same call resumes.
        preprocess: "plain" reads and encodes the columns as the family needs, inside each fold. "search" also
            searches how. True is "search" for a family's name and "auto", else "plain". False does nothing.
        columns: How to read columns, by name: "number", "category", "text", "ignore" or a date's format.
        refit: False skips the final fit. A name picks the score to optimise.
        return_train_score: Also score each fold's training rows, for `cv_results_`.
        error_score: "raise" ends the search at the first trial that fails. Otherwise it is stored as failed.
        n_jobs: Cores in total, processes times their threads. None means all.
        client: A Dask client, on whose workers the fits run.
        ensemble: Also blend the best trials, and deploy the blend if it wins.
        anomaly_label: The label in `y` that marks an anomaly, unless it is 1 beside 0, or -1 beside 1.
        contamination: The share of the training rows that a detector should flag.
        unlabeled: For semi-supervised models, a label that means "unknown", as a missing one does.
        random_state: Seeds the folds, the sampler and unseeded models. With `n_trials`, no `timeout` and the
            same `n_jobs`, the result repeats.
        verbose: 1 shows what is searched and a progress bar; 0 shows nothing.

    Returns:
        The fitted search. It predicts, `print` shows its summary, and `best_estimator_` is the model to
            deploy.

    Examples:
        >>> import optuna_zoo as oz
        >>> from sklearn.datasets import load_iris
        >>> X, y = load_iris(return_X_y=True, as_frame=True)
        >>> search = oz.tune("svm", X, y, n_trials=5, test_size=0.2, random_state=0, verbose=0)
        >>> search.test_score_ > 0.9
        True
        >>> search.predict(X.head(3))
        array([0, 0, 0])
    """
    given = locals().copy()
    options = {name: given[name] for name in ZooSearchCV(model).get_params(deep=False)}
    data = {"groups": groups, "sample_weight": sample_weight, **(fit_params or {})}
    return ZooSearchCV(**options).fit(X, y, **data)

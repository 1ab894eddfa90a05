"""What `anomaly.py` compares with. Each function gives the peers' AUC on the new rows."""

from importlib import import_module

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.metrics import precision_recall_curve, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import StandardScaler

FOREST_SEEDS = 5
PYOD = ("ECOD", "COPOD", "HBOS", "KNN", "LOF", "OCSVM", "PCA", "CBLOF", "LODA")
SVM_ROWS = 5000  # Its time grows with the square of the rows.
LIGHTGBM_TRIALS = 20


def best_f1(y: np.ndarray, oddness: np.ndarray) -> float:
    precision, recall, _ = precision_recall_curve(y, oddness)
    return float(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-12)))


def forest(X: np.ndarray, new_X: np.ndarray, new_y: np.ndarray) -> float:
    """A mean over its seeds."""
    forests = (IsolationForest(random_state=seed).fit(X) for seed in range(FOREST_SEEDS))
    return float(np.mean([roc_auc_score(new_y, -each.score_samples(new_X)) for each in forests]))


def lightgbm(**params: float) -> object:
    from lightgbm import LGBMClassifier

    return LGBMClassifier(**params, n_jobs=1, verbose=-1, random_state=0)


def label_free_peers(X: np.ndarray, new_X: np.ndarray, new_y: np.ndarray) -> dict[str, float]:
    """PyOD's detectors at their defaults, on standardised columns, less the constant ones."""
    aucs = {"forest": forest(X, new_X, new_y)}
    varied = np.ptp(X, axis=0) > 0
    scaler = StandardScaler().fit(X[:, varied])
    X, new_X = scaler.transform(X[:, varied]), scaler.transform(new_X[:, varied])
    for name in PYOD:
        model = getattr(import_module(f"pyod.models.{name.lower()}"), name)()
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        try:
            model.fit(X[:SVM_ROWS] if name == "OCSVM" else X)
            aucs[name] = roc_auc_score(new_y, np.nan_to_num(model.decision_function(new_X)))
        except ValueError:  # CBLOF may find no large clusters. The mean then leaves this set out.
            aucs[name] = np.nan
    return aucs


def few_label_peers(
    X: np.ndarray, labels: dict[str, np.ndarray], new_X: np.ndarray, new_y: np.ndarray
) -> dict[str, dict[str, float]]:
    """For each set of `labels`. XGBOD's detectors never see labels, so only its booster is fitted anew."""
    from pyod.models.xgbod import XGBOD

    xgbod = XGBOD(random_state=0).fit(X, next(iter(labels.values())).astype(int))
    stacked = np.hstack([X, xgbod.X_train_add_])
    new_stacked = np.hstack([new_X, xgbod._generate_new_features(new_X)])
    return {
        known: {
            "forest": forest(X[~y], new_X, new_y),
            "LightGBM": roc_auc_score(new_y, lightgbm().fit(X, y).predict_proba(new_X)[:, 1]),
            "XGBOD": roc_auc_score(new_y, xgbod.clf_.fit(stacked, y).predict_proba(new_stacked)[:, 1]),
        }
        for known, y in labels.items()
    }


def labelled_peers(X: np.ndarray, y: np.ndarray, new_X: np.ndarray, new_y: np.ndarray) -> dict[str, float]:
    """The forest learns from the normal rows. LightGBM is tuned for AUC by Optuna, from its defaults."""
    import optuna

    def objective(trial: optuna.Trial) -> float:
        model = lightgbm(
            learning_rate=trial.suggest_float("learning_rate", 0.02, 0.3, log=True),
            num_leaves=trial.suggest_int("num_leaves", 4, 64, log=True),
            min_child_samples=trial.suggest_int("min_child_samples", 3, 60, log=True),
            colsample_bytree=trial.suggest_float("colsample_bytree", 0.2, 1.0),
            reg_lambda=trial.suggest_float("reg_lambda", 1e-3, 30, log=True),
        )
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        return cross_val_score(model, X, y, cv=folds, scoring="roc_auc").mean()

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    usual = {"learning_rate": 0.1, "num_leaves": 31, "min_child_samples": 20, "colsample_bytree": 1.0}
    study.enqueue_trial({**usual, "reg_lambda": 1e-3})
    study.optimize(objective, n_trials=LIGHTGBM_TRIALS)
    models = {"LightGBM": lightgbm(), "tuned LightGBM": lightgbm(**study.best_params)}
    aucs = {name: roc_auc_score(new_y, m.fit(X, y).predict_proba(new_X)[:, 1]) for name, m in models.items()}
    return {"forest": forest(X[y == 0], new_X, new_y), **aucs}

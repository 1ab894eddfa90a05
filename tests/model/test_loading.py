"""A process that only loads a model and predicts needs none of the search's imports."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import make_scorer, mean_pinball_loss
from tables import messy_table, tune

X, AMOUNT = messy_table("regression", rows=120)
LABELS = np.where(np.quantile(AMOUNT, 0.8) < AMOUNT, "yes", "no")
RARE = (np.quantile(AMOUNT, 0.9) < AMOUNT).astype(int)
BLEND = {"ensemble": True, "n_trials": 4}
PINBALL = make_scorer(mean_pinball_loss, greater_is_better=False, alpha=0.9)
# For each library that may be imported: the calls whose models use it.
CALLS = {
    "sklearn": [
        ("ridge", AMOUNT, {}),
        ("svm", LABELS, {"scoring": "neg_log_loss"}),
        (["logistic", "linear_svm"], LABELS, BLEND | {"scoring": "f1"}),
        (["ridge", "knn"], AMOUNT, BLEND | {"scoring": PINBALL}),
        ("genetic_selection", AMOUNT, {"space": {"n_generations": 1, "population_size": 2}}),
        ("isolation_forest", None, {"space": {"n_estimators": 5}}),
        (["gaussian", "knn_distance"], RARE, BLEND),
        ("pca", None, {}),
    ],
    "lightgbm": [("lightgbm", LABELS, {"scoring": "f1"}), ("positive_unlabelled", RARE, {"task": "anomaly"})],
    "xgboost": [("xgboost", AMOUNT, {"space": {"n_estimators": 5}})],
    "catboost": [(["catboost", "ridge"], AMOUNT, BLEND | {"n_trials": 2, "timeout": 60})],
    "torch": [("neural_net", LABELS, {"space": {"epochs": 1}})],
}
HEAVY = {"optuna", "plotly", "lightgbm", "xgboost", "catboost", "torch"}
FOR_THE_SEARCH = (
    "search report scheduling objectives evaluation problem tasks families training scoring samplers space "
    "workers plot model.fitting model.threshold data.splits data.folds"
)
SERVE = """
import pickle, sys

class Blocker:
    def find_spec(self, name, path=None, target=None):
        if name in sys.argv[1:]:
            raise ModuleNotFoundError(f"{name} is blocked.", name=name)

sys.meta_path.insert(0, Blocker())
X, models = pickle.load(open("models.pkl", "rb"))
answers = [[getattr(model, method)(rows) for rows in (X, X.iloc[0].to_dict())] for model, method in models]
pickle.dump(answers, open("answers.pkl", "wb"))
"""


@pytest.mark.parametrize("library", CALLS)
def test_it_predicts_with_all_else_blocked(library):
    pytest.importorskip(library)
    models = [
        (tune(model, X, y, **{"n_trials": 1, "cv": 2} | options).best_estimator_, model == "pca")
        for model, y, options in CALLS[library]
    ]
    models = [(model, "transform" if reduces else "predict") for model, reduces in models]
    Path("models.pkl").write_bytes(pickle.dumps((X, models)))
    blocked = [*HEAVY - {library}, *(f"optuna_zoo.{name}" for name in FOR_THE_SEARCH.split())]
    subprocess.run([sys.executable, "-c", SERVE, *blocked], check=True)
    answers = pickle.loads(Path("answers.pkl").read_bytes())
    for (model, method), (table, record) in zip(models, answers, strict=True):
        np.testing.assert_array_equal(table, getattr(model, method)(X))
        assert len(record) == 1

"""The calls behind the files in `format_1`. Run with a release installed, it writes the named ones anew."""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import optuna_zoo as oz

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(240, 3)).round(3), columns=["a", "b", "c"])
X["town"] = rng.choice(["north", "south", "west"], 240)
X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 240), unit="D")
amount = (2 * X.a + X.b * (X.town == "west") + rng.normal(0, 0.5, 240)).round(3)
label = pd.Series(np.where(amount > 0, "yes", "no"))
NUMBERS = X[["a", "b", "c"]]
LONG = X.assign(shop=[f"shop {i % 50}" for i in range(240)], c=X.c.mask(X.c > 1))
grade = pd.cut(amount, [-99, -1, 1, 99], labels=["low", "mid", "high"]).astype(str)

STUDIES = {
    "lightgbm": ("lightgbm", X, label, {}),
    "svm": ("svm", X, amount, {}),
    "blend": (["ridge", "knn"], X, amount, {"ensemble": True}),
    "pipeline": (make_pipeline(StandardScaler(), PCA(), LogisticRegression()), NUMBERS, label, {}),
    "detector": ("lof", NUMBERS, (NUMBERS.abs().max(axis=1) > 2.3).astype(int), {}),
}
PICKLES = STUDIES | {
    "target_means": ("logistic", LONG, grade, {"sampler": oz.samplers.MutationSampler(seed=0)}),
    "calibrated": ("linear_svm", LONG, label, {"scoring": ["neg_log_loss", "fit_time"]}),
    "unlabelled": (["gaussian", "parzen"], LONG, None, {"ensemble": True}),
    "reducer": ("pca", NUMBERS, None, {"sampler": oz.samplers.GeneticSampler(seed=0)}),
    "sparse": ("ridge", NUMBERS.astype(pd.SparseDtype(float, 0)), amount, {}),
}


def tune(name, storage, n_trials=8, **more):
    model, rows, y, options = PICKLES[name]
    quiet = {"random_state": 0, "n_jobs": 1, "verbose": 0}
    return oz.tune(model, rows, y, n_trials=n_trials, storage=storage, **quiet | options | more)


def answers(model, name):
    rows = PICKLES[name][1]
    return model.transform(rows)[:, 0] if name == "reducer" else model.predict(rows)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    for name in sys.argv[2:]:
        search = tune(name, str(folder / "studies.log") if name in STUDIES else None)
        (folder / f"{name}.search.pkl").write_bytes(pickle.dumps(search))
        (folder / f"{name}.model.pkl").write_bytes(pickle.dumps(search.best_estimator_))
        pd.Series(answers(search, name), name="predicted").to_csv(folder / f"{name}.csv", index=False)

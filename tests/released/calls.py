"""The calls behind the stored files. `calls.py format_2 NAME...` writes them with the installed release.

A search's pickle holds its model, so the model is not stored again.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMRegressor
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
ODD = (NUMBERS.abs().max(axis=1) > 2.3).astype(int)
WORDS = (
    "the parcel box came was left at our door with a note wet torn fine again today thanks driver neighbour"
)
TYPED = X.assign(
    day=X.day.dt.strftime("%d.%m.%Y"),
    price=[f"${value:,.2f}" for value in np.exp(7 + X.c)],
    shop=[f"shop {number}" for number in rng.integers(0, 60, 240)],
    note=[" ".join(["early" if value > 0 else "late", *rng.choice(WORDS.split(), 7)]) for value in X.a],
)
GENERATED = {
    "prep__categories": "pairs",
    "prep__text": "topics",
    "prep__arithmetic": True,
    "prep__linear": True,
    "prep__neighbours": True,
    "prep__target": "log",
}
thirds = pd.qcut(amount, 3, ["low", "middle", "high"]).astype(str)

COMMON = {
    "lightgbm": ("lightgbm", X, label, {}),
    "svm": ("svm", X, amount, {}),
    "blend": (["ridge", "knn"], X, amount, {"ensemble": True}),
    "pipeline": (make_pipeline(StandardScaler(), PCA(), LogisticRegression()), NUMBERS, label, {}),
    "detector": ("lof", NUMBERS, ODD, {}),
}
FORMAT_1 = COMMON | {
    "target_means": ("logistic", LONG, grade, {"sampler": oz.samplers.MutationSampler(seed=0)}),
    "calibrated": ("linear_svm", LONG, label, {"scoring": ["neg_log_loss", "fit_time"]}),
    "unlabelled": (["gaussian", "parzen"], LONG, None, {"ensemble": True}),
    "reducer": ("pca", NUMBERS, None, {"sampler": oz.samplers.GeneticSampler(seed=0)}),
    "sparse": ("ridge", NUMBERS.astype(pd.SparseDtype(float, 0)), amount, {}),
}
FORMAT_2 = COMMON | {
    "generated": ("lightgbm", TYPED, np.exp(amount / 2), {"space": GENERATED}),
    "cut": ("logistic", TYPED, label.where(amount > 2, "no"), {"scoring": "f1"}),
    "calibrated": (["svm", "decision_tree", "xgboost"], X, thirds, {"ensemble": True}),
    "quantile": (LGBMRegressor(objective="quantile", alpha=0.8), X, amount, {}),
    "few_anomalies": ("positive_unlabelled", NUMBERS, ODD.where(ODD == 1), {"task": "anomaly"}),
}
# Each call goes by the path of its files, such as "format_2/svm".
PICKLES = {f"format_1/{name}": call for name, call in FORMAT_1.items()}
PICKLES |= {f"format_2/{name}": call for name, call in FORMAT_2.items()}
STUDIES = [f"format_1/{name}" for name in COMMON] + [f"format_2/{name}" for name in FORMAT_2]
HERE = Path(__file__).parent


def tune(name, storage, n_trials=8, **more):
    model, rows, y, options = PICKLES[name]
    quiet = {"random_state": 0, "n_jobs": 1, "verbose": 0}
    return oz.tune(model, rows, y, n_trials=n_trials, storage=storage, **quiet | options | more)


def answers(model, name):
    rows = PICKLES[name][1]
    return model.transform(rows)[:, 0] if name.endswith("reducer") else model.predict(rows)


def studies_of(name):
    return (HERE / name).with_name("studies.log")


if __name__ == "__main__":
    for name in (f"{sys.argv[1]}/{each}" for each in sys.argv[2:]):
        search = tune(name, str(studies_of(name)) if name in STUDIES else None)
        (HERE / f"{name}.search.pkl").write_bytes(pickle.dumps(search))
        pd.Series(answers(search, name), name="predicted").to_csv(HERE / f"{name}.csv", index=False)

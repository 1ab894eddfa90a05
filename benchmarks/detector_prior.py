"""How to choose a detector without labels, and which settings to try first with them.

python benchmarks/detector_prior.py --data path/to/data [--quick] [--seed 0]

Each setting is fitted once a set, and its held-out ranks are kept. Whatever is learned from labels is
learned without the scored set and its relatives in the catalogue.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pyod.models.ecod import ECOD
from scipy.stats import rankdata
from sklearn.ensemble import IsolationForest
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM
from store import Store, options

from optuna_zoo.estimators import detectors
from optuna_zoo.estimators.common.normality import normality
from optuna_zoo.estimators.detectors.consensus import Consensus
from optuna_zoo.estimators.detectors.scalers import SCALERS, make_scaler

ROWS, CELLS, SYNTHETIC, MEMBERS = 3000, 1_800_000, 200, 4
WEIGHTS = (0, 0.1, 0.2, 0.3, 0.5, 1)
MODELS: dict[str, Callable[..., Any]] = {
    "isolation_forest": IsolationForest,
    "dbscan": partial(detectors.DBSCANDetector, border=False),
    "knn_distance": partial(detectors.KNNDistanceDetector, method="mean"),
    "ecod": detectors.ECODDetector,
    "lof": partial(LocalOutlierFactor, novelty=True),
    "gaussian": detectors.GaussianDetector,
    "gaussian_mixture": detectors.GaussianMixtureDetector,
    "parzen": detectors.ParzenDetector,
    "one_class_svm": OneClassSVM,
    "svdd": detectors.SVDD,
    "autoencoder": detectors.AutoencoderDetector,
    "ECOD": ECOD,
    "Consensus": Consensus,
}
DENSITIES = ("gaussian", "gaussian_mixture", "parzen")
THREE, TWO = ("standard", "minmax", "robust"), ("standard", "minmax")
# `gamma` is in units of one over the total variance.
GRID: list[tuple[str, tuple[str, ...], list[dict[str, Any]]]] = [
    ("isolation_forest", ("standard", "whitened"), [{}]),
    ("isolation_forest", ("standard",), [{"max_samples": 64}, {"max_samples": 1.0}]),
    ("dbscan", SCALERS, [{"min_samples": k} for k in (4, 20, 100)]),
    ("dbscan", THREE, [{"min_samples": k, "metric": "manhattan"} for k in (4, 100)]),
    ("knn_distance", SCALERS, [{}, {"support_fraction": 0.7}]),
    ("ecod", ("standard",), [{}, {"distance_weight": 0.0}, {"distance_weight": 5.0}]),
    ("ecod", ("whitened",), [{}]),
    ("lof", SCALERS, [{"n_neighbors": k} for k in (20, 100)]),
    ("gaussian", ("standard",), [{}, {"covariance_type": "diag", "support_fraction": 0.7}]),
    ("gaussian", THREE, [{"support_fraction": 0.7}, {"support_fraction": 0.7, "shrinkage": 0.3}]),
    ("gaussian_mixture", TWO, [{}, {"n_components": 12}, {"n_components": 2, "regularization": 0.1}]),
    ("gaussian_mixture", ("standard",), [{"covariance_type": "diag"}, {"covariance_type": "tied"}]),
    ("parzen", SCALERS, [{}, {"kernel": "exponential", "width": 0.3}]),
    ("parzen", ("standard",), [{"width": 0.1}, {"width": 0.7}]),
    ("one_class_svm", TWO, [{"gamma": 1.0}, {"gamma": 5.0, "nu": 0.2}]),
    ("svdd", TWO, [{"gamma": 0.3, "nu": 0.3}, {"kernel": "laplacian", "nu": 0.5}]),
    ("autoencoder", TWO, [{}, {"code_share": 0.2, "noise": 0.5}]),
    ("ECOD", ("standard",), [{}]),
    ("Consensus", ("standard",), [{}]),
]
SETTINGS = {
    " ".join([family, scaler, *(f"{k}={v}" for k, v in params.items())]): (family, scaler, params)
    for family, scalers, each in GRID
    for scaler in scalers
    for params in each
}
FOREST, TAILS, SHIPPED = "isolation_forest standard", "ECOD standard", "Consensus standard"
CANDIDATES = [label for label in SETTINGS if label not in (TAILS, SHIPPED)]


@cache
def split(data: Path, seed: int, name: str, labelled: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Standardised training rows, without the anomalies if `labelled`; held-out rows; their labels."""
    table = pd.read_parquet(data / f"{name}.parquet")
    y, X = table.pop("target").to_numpy(bool), table.to_numpy(float)
    rows = min(len(X), ROWS, CELLS // X.shape[1])
    sizes = {"train_size": rows - rows // 3, "test_size": rows // 3}
    train, held, known, y = train_test_split(X, y, **sizes, stratify=y, random_state=seed)
    train = train[~known] if labelled else train
    scaler = StandardScaler().fit(train)
    return scaler.transform(train), scaler.transform(held), y


def auc(scores: np.ndarray, anomalous: np.ndarray) -> np.ndarray:
    """Along the last axis; the scores are higher for normal rows."""
    n, ranks = anomalous.sum(), rankdata(-scores, axis=-1)
    return (ranks[..., anomalous].sum(axis=-1) - n * (n + 1) / 2) / (n * (len(anomalous) - n))


def measure(data: Path, seed: int, name: str, labelled: bool, label: str) -> dict[str, Any]:
    (train, held, y), (family, scaler, params) = split(data, seed, name, labelled), SETTINGS[label]
    model = MODELS[family](**params)
    if "gamma" in params:
        model.set_params(gamma=params["gamma"] / train.var(axis=0).sum())
    if "random_state" in model.get_params():
        model.set_params(random_state=seed)
    model = make_pipeline(make_scaler(scaler), model).fit(train)
    scores = normality(model, held)
    result = {"auc": float(auc(scores, y))}
    if labelled:
        return result
    rng = np.random.default_rng(seed)
    uniform = rng.uniform(train.min(axis=0), train.max(axis=0), (SYNTHETIC, train.shape[1]))
    for kind, rows in {"uniform": uniform, "shuffled": rng.permuted(train, axis=0)[:SYNTHETIC]}.items():
        both = np.append(scores, normality(model, rows))
        result[kind] = float(auc(both, np.arange(len(both)) >= len(scores)))
    density = family in DENSITIES and scaler == "standard"  # Other scalers change the unit of volume.
    return result | {"ranks": rankdata(scores).tolist(), "likelihood": scores.mean() if density else -np.inf}


def greedy(worth: Callable[[tuple[str, ...]], float], among: list[str], size: int) -> tuple[str, ...]:
    chosen: tuple[str, ...] = ()
    for _ in range(size):
        chosen = max(((*chosen, label) for label in among), key=worth)
    return chosen


class Study:
    """The results without labels, by set and setting."""

    def __init__(self, results: dict[str, pd.DataFrame], labels: dict[str, np.ndarray]) -> None:
        self.results, self.labels = results, labels
        self.ranks = {name: dict(table.ranks.map(np.array)) for name, table in results.items()}
        self.aucs = pd.DataFrame({name: table.auc for name, table in results.items()})
        self.consensus = {name: self.agreement(name, [SHIPPED]) for name in results}
        self.blend_auc = cache(lambda name, members: float(auc(self.blend(name, members), labels[name])))

    def blend(self, name: str, members: Sequence[str]) -> np.ndarray:
        return np.mean([self.ranks[name][label] for label in members], axis=0)

    def learn(self, names: list[str]) -> tuple[str, ...]:
        return greedy(lambda m: sum(self.blend_auc(n, m) for n in names), [*CANDIDATES, TAILS], MEMBERS)

    def agreement(self, name: str, members: Sequence[str]) -> pd.Series:
        """Each setting's rank correlation with the ensemble of `members`."""
        ranks = rankdata(self.blend(name, members))
        return pd.Series({c: np.corrcoef(self.ranks[name][c], ranks)[0, 1] for c in CANDIDATES}).fillna(0)

    def mixed(self, name: str, weight: float) -> pd.Series:
        return self.consensus[name] + weight * self.results[name].shuffled[CANDIDATES]

    def compare(self, name: str, others: list[str]) -> dict[str, float]:
        table, aucs, members = self.results[name].loc[CANDIDATES], self.aucs[name], self.learn(others)
        past, consensus = self.aucs.loc[CANDIDATES, others], self.consensus[name]
        weight = max(WEIGHTS, key=lambda w: sum(self.aucs[n][self.mixed(n, w).idxmax()] for n in others))
        criteria = {
            "uniform synthetic anomalies": table.uniform,
            "column-shuffled synthetic anomalies": table.shuffled,
            "held-out likelihood": table.likelihood,
            "prior: best mean AUC": past.mean(axis=1),
            "prior: best mean rank": past.rank().mean(axis=1),
            "agreement with the average of all": self.agreement(name, CANDIDATES),
            "agreement with the learned ensemble": self.agreement(name, members),
            "agreement with Consensus": consensus,
            "  among the prior's best ten": consensus[past.mean(axis=1).nlargest(10).index],
            "  plus uniform anomalies, by rank": consensus.rank() + table.uniform.rank(),
            "  plus shuffled anomalies, by a learned weight": self.mixed(name, weight),
        }
        return {
            "default isolation forest": aucs[FOREST],
            "ECOD": aucs[TAILS],
            "a random setting": table.auc.mean(),
            **{criterion: aucs[values.idxmax()] for criterion, values in criteria.items()},
            "ensemble: average of all": self.blend_auc(name, tuple(CANDIDATES)),
            "ensemble: learned": self.blend_auc(name, members),
            "ensemble: Consensus": aucs[SHIPPED],
            "best setting in hindsight": table.auc.max(),
        }


def show_portfolios(aucs: pd.DataFrame) -> None:
    """Settings in the order in which each adds most to the best so far, overall and in each family."""
    families: dict[str, list[str]] = {"all": CANDIDATES}
    for label in CANDIDATES:
        families.setdefault(SETTINGS[label][0], []).append(label)
    for family, among in families.items():
        chosen = greedy(
            lambda labels: aucs.loc[list(labels)].max().mean(), among, 8 if family == "all" else 3
        )
        print(family)
        for i, label in enumerate(chosen):
            print(f"  {aucs.loc[list(chosen[: i + 1])].max().mean():.3f}  {label}")


def main() -> None:
    parser = options(__doc__, quick="the eight smallest sets")
    parser.add_argument("--seed", type=int, default=0, help="of the split and the models")
    parser.add_argument("--without-labels", action="store_true", help="skip the part with labels")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    catalog = pd.read_csv(args.data / "catalog.csv", index_col="name").query("task == 'anomaly'")
    names = list(catalog.nsmallest(8, "rows").index if args.quick else catalog.index)
    store = Store(f"detector_prior-{args.seed}", args.minutes)

    def results(labelled: bool) -> dict[str, pd.DataFrame]:
        def one(name: str, label: str) -> Any:
            return store.get(
                (name, labelled, label), partial(measure, args.data, args.seed, name, labelled, label)
            )

        return {
            name: pd.DataFrame([one(name, label) for label in SETTINGS], list(SETTINGS)) for name in names
        }

    study = Study(results(False), {name: split(args.data, args.seed, name, False)[2] for name in names})
    notes = catalog.notes.fillna("").str.split()
    table = pd.DataFrame(
        {name: study.compare(name, [n for n in names if n not in (name, *notes[name])]) for name in names}
    )
    gains = table - table.loc["default isolation forest"]
    summary = {"AUC": table.mean(axis=1), "gain": gains.mean(axis=1), "standard error": gains.sem(axis=1)}
    print(f"Without labels: {len(CANDIDATES)} settings, {len(names)} sets\n")
    print(pd.DataFrame(summary | {"wins": (gains > 0).sum(axis=1)}).round(3).to_string())
    print("\nThe ensemble learned on all sets:", *study.learn(names), sep="\n  ")
    print("\nThe best setting of each family:")
    means = study.aucs.mean(axis=1).sort_values(ascending=False)
    print(means.groupby(lambda label: SETTINGS[label][0]).head(1).round(3).to_string())
    if args.without_labels:
        return
    print("\nWith labels: fitted on normal rows, and the best so far in hindsight\n")
    show_portfolios(pd.DataFrame({name: table.auc for name, table in results(True).items()}))


if __name__ == "__main__":
    main()

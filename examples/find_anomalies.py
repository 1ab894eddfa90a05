"""Choose a detector with only five labelled anomalies."""

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import optuna_zoo as oz

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
rows = np.append(np.flatnonzero(benign == 0)[:20], np.flatnonzero(benign == 1))
X, truth = X.iloc[rows], 1 - benign.to_numpy()[rows]

y = np.full(len(X), np.nan)  # Unknown, but for five anomalies.
y[:5] = 1

search = oz.tune(["gaussian", "lof", "parzen"], X, y, n_trials=15, random_state=0)
print(search)
print(f"AUC on the unlabelled rows: {roc_auc_score(truth[5:], search.decision_function(X[5:])):.2f}")

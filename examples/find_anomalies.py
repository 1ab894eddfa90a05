"""From five confirmed anomalies to a ranked list of alerts, each with its reasons."""

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import roc_auc_score

import optuna_zoo as oz

X, benign = load_breast_cancer(return_X_y=True, as_frame=True)
rows = np.append(np.flatnonzero(benign == 0)[:20], np.flatnonzero(benign == 1))
X, truth = X.iloc[rows], 1 - benign.to_numpy()[rows]

y = np.full(len(X), np.nan)  # Unknown, but for five anomalies.
y[:5] = 1

search = oz.tune("auto", X, y, task="anomaly", n_trials=6, random_state=0)
print(search)

unknown = X[5:]
oddness = pd.Series(search.decision_function(unknown), unknown.index)  # Above zero, a row is flagged.
print(f"AUC on the unlabelled rows: {roc_auc_score(truth[5:], oddness):.2f}")

alerts = oddness[oddness > 0].sort_values(ascending=False)
reasons = search.explain(unknown.loc[alerts.index])
print(f"\n{len(alerts)} alerts. The oddest first:")
for row, margin in alerts.head(10).items():
    columns = reasons.loc[row].nlargest(2).index
    why = "; ".join(f"{name} is {X.loc[row, name]:.4g}, usually {X[name].median():.4g}" for name in columns)
    print(f"row {row:>3}  {margin:5.2f}  {why}")

figure = oz.plot.explanation(search, unknown)  # figure.show() draws it.

"""Tune LightGBM on the Wisconsin breast cancer data that ships with scikit-learn."""

from sklearn.datasets import load_breast_cancer

import optuna_zoo as oz

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
y = y.map({0: "malignant", 1: "benign"})

search = oz.tune("lightgbm", X, y, n_trials=20, test_size=0.2, random_state=0)

print(search)
print(search.predict(X.tail(3)))
print(search.feature_importances_.nlargest(3))

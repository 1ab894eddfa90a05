"""Moving over from GridSearchCV or OptunaSearchCV: their grid or distributions become `space`."""

from optuna.distributions import FloatDistribution
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import optuna_zoo as oz

X, y = load_wine(return_X_y=True)
model, cv = make_pipeline(StandardScaler(), SVC()), StratifiedKFold(3)
grid = {"svc__C": [0.1, 1.0, 10.0], "svc__gamma": [0.01, 0.1]}
before = GridSearchCV(model, grid, cv=cv).fit(X, y)

# An oz.Space searches exactly what it holds, and the search ends when every setting has been tried.
after = oz.ZooSearchCV(model, space=oz.Space(grid), cv=cv, verbose=0).fit(X, y)
print("The same best score:", round(before.best_score_, 9) == round(after.best_score_, 9))

# OptunaSearchCV(model, distributions, n_trials=20) becomes this. A plain dict is laid over our own space,
# so gamma and the kernel are searched too.
distributions = {"svc__C": FloatDistribution(0.1, 100, log=True)}
print(oz.ZooSearchCV(model, space=distributions, n_trials=20, cv=cv, verbose=0).fit(X, y))

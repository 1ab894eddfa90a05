"""Learn scikit-learn's 8 by 8 digits from 50 labels and 1,297 unlabelled images. Needs PyTorch."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import optuna_zoo as oz

digits = load_digits()
X, X_test, y, y_test = train_test_split(digits.images, digits.target, random_state=0)
_, hidden = train_test_split(np.arange(len(y)), train_size=50, stratify=y, random_state=0)
y[hidden] = -1

# To tune it instead: oz.tune("mean_teacher", X, y, unlabeled=-1, timeout=45)
model = oz.estimators.MeanTeacher(unlabeled=-1, random_state=0).fit(X, y)

print(f"Trained on {np.sum(y >= 0)} labels of {len(model.classes_)} classes")
print(f"Test accuracy: {model.score(X_test, y_test):.1%}")

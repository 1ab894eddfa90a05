"""LightGBM, XGBoost and CatBoost, from the text that each saves its model as.

The libraries' converters round thresholds to 32 bits, or know neither categories nor uneven trees.
"""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from optuna_zoo._types import Estimator
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.answers import Answers, from_logits
from optuna_zoo.model.export.graph import Value, joined
from optuna_zoo.model.export.trees import Tree, base_of, bits, summed
from optuna_zoo.model.output.links import link_of, objective_of

_IS_CATEGORY, _GAPS_GO_LEFT, _ZERO_IS_GAP, _NAN_IS_GAP = 1, 2, 4, 8  # The flags of a LightGBM node.
_ZERO = float(np.float32(1e-35))  # LightGBM reads any magnitude up to this as 0.
_ANOTHER_LOSS = "Choose another objective."


def _answers(margins: Value, model: Estimator, loss: str | None) -> Answers:
    if hasattr(model, "predict_proba"):
        each_alone = any(mark in str(loss).lower() for mark in ("ova", "onevsall"))
        n_classes = len(model.classes_)
        if n_classes == 2 and str(loss).lower().startswith("multi"):
            return Answers(shares=margins.sigmoid().shares() if each_alone else margins.softmax())
        return Answers(shares=from_logits(margins, n_classes, each_alone))
    if (link := link_of(loss, classifies=False)) is None:
        raise CannotExport(f"the objective {loss!r} of {type(model).__name__}", _ANOTHER_LOSS)
    return Answers(amounts={"log": margins.exp(), "logit": margins.sigmoid()}.get(link, margins))


def lightgbm(X: Value, model: Estimator) -> Answers:
    if any(list(levels) != list(range(len(levels))) for levels in model.booster_.pandas_categorical or ()):
        raise CannotExport("categories that went to LightGBM as given", "Leave preprocess at its default.")
    text = model.booster_.model_to_string().partition("end of trees")[0]
    head, *blocks = (
        dict(line.partition("=")[::2] for line in block.splitlines()) for block in text.split("\nTree=")
    )
    width = int(head["num_tree_per_iteration"])
    trees = [_lightgbm_tree(block, number % width) for number, block in enumerate(blocks)]
    margins = summed(X, trees, width, np.float64)
    if "average_output" in head:
        margins = margins / (len(trees) // width)
    loss, *words = head.get("objective", "custom").split()
    options = dict(word.partition(":")[::2] for word in words)
    if "sqrt" in options:
        margins = margins * abs(margins)
    margins = margins.rescaled(float(options.get("sigmoid", 1)), 0)
    return _answers(margins, model, None if loss == "custom" else loss)


def _lightgbm_tree(block: dict[str, str], output: int) -> Tree:
    def numbers(name: str, dtype: type = np.int64) -> np.ndarray:
        return np.array(block.get(name, "").split(), dtype)

    flags, leaves = numbers("decision_type"), numbers("leaf_value", float)
    if block.get("is_linear", "0") != "0" or (flags & _ZERO_IS_GAP).any():
        raise CannotExport("LightGBM's linear_tree or zero_as_missing", "Leave them at their defaults.")
    threshold = numbers("threshold", float)
    threshold[threshold == -_ZERO] = np.nextafter(-_ZERO, -1)
    # A column that had no gaps at fit reads one as 0, and an unknown category goes right.
    gaps = np.where(flags & _NAN_IS_GAP, flags & _GAPS_GO_LEFT > 0, threshold >= 0) & ~flags & _IS_CATEGORY
    left, right = (np.where(c < 0, len(flags) + ~c, c) for c in map(numbers, ("left_child", "right_child")))
    splits = (numbers("split_feature"), threshold, left, right, gaps)
    feature, threshold, left, right, gaps = (np.append(each, np.full(len(leaves), -1)) for each in splits)
    values = np.append(np.zeros(len(flags)), leaves)[:, None]
    tree = Tree(feature, threshold, left, right, gaps, values, output)
    bitsets = np.split(numbers("cat_threshold"), numbers("cat_boundaries")[1:])
    for node in np.flatnonzero(flags & _IS_CATEGORY).tolist():
        tree.members[node] = np.flatnonzero(bits(bitsets[int(threshold[node])])).tolist()
    return tree


def xgboost(X: Value, model: Estimator) -> Answers:
    from xgboost import DMatrix

    booster = model.get_booster()
    if (best := booster.attr("best_iteration")) is not None and model.booster != "gblinear":
        booster = booster[: int(best) + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    inner, loss = learner["gradient_booster"], learner["objective"]["name"]
    zeros = DMatrix(np.zeros((1, booster.num_features())), feature_types=booster.feature_types)
    at_zero = booster.predict(zeros, output_margin=True, validate_features=False).ravel()
    if not np.isnan(model.missing):
        X = X.mask(X.astype(np.float32).equals(model.missing), np.nan)
    if inner["name"] == "gblinear":
        weights = np.reshape(inner["model"]["weights"], (-1, len(at_zero)))[:-1]
        return _answers(X.mask(X.isnan(), 0) @ weights + at_zero, model, loss)
    forest = inner.get("gbtree", inner)["model"]
    if any(int(tree["tree_param"]["size_leaf_vector"]) > 1 for tree in forest["trees"]):
        raise CannotExport("XGBoost's trees with several outputs", "Leave multi_strategy at its default.")
    weights = inner.get("weight_drop") or forest.get("weight_drop") or np.ones(len(forest["trees"]))
    trees = list(map(_xgboost_tree, forest["trees"], forest["tree_info"], weights))
    return _answers(summed(X, trees, len(at_zero), np.float32) + base_of(trees, at_zero), model, loss)


def _xgboost_tree(saved: dict[str, Any], output: int, weight: float) -> Tree:
    numbers = np.array(saved["split_conditions"], np.float32)  # A threshold, or a leaf's value.
    names = ("split_indices", "left_children", "right_children", "default_left")
    feature, left, right, gaps = (np.array(saved[name]) for name in names)
    below = np.nextafter(numbers, np.float32(-np.inf))  # XGBoost goes left below the threshold.
    tree = Tree(feature, below, left, right, gaps, weight * numbers[:, None].astype(np.float64), output)
    segments = (saved[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*segments, strict=True):
        if left[node] >= 0:  # The listed categories go right.
            left[node], right[node], gaps[node] = right[node], left[node], not gaps[node]
            tree.split_categories(node, saved["categories"][start : start + size], None)
    return tree


def catboost(X: Value, model: Estimator, rounds: int | None = None) -> Answers:
    saved = _saved(model)
    features = saved["features_info"]
    if features.get("ctrs"):
        raise CannotExport("CatBoost's own statistics of categories")
    if features.get("text_features") or features.get("embedding_features"):
        raise CannotExport("CatBoost's own text_features and embedding_features", "Leave them out.")
    scale, bias = saved["scale_and_bias"]
    reader = _CatBoostSplits(features)
    nested = saved.get("trees") or [_nested(tree, len(bias)) for tree in saved["oblivious_trees"]]
    margins = summed(X, list(map(reader.tree, nested[:rounds])), len(bias), np.float32).rescaled(scale, bias)
    loss = saved["model_info"]["params"]["loss_function"]["type"]
    if loss == "RMSEWithUncertainty":
        return Answers(amounts=joined([margins.columns([0]), (margins.columns([1]) * 2).exp()]))
    answers = _answers(margins, model, loss if isinstance(objective_of(model) or "", str) else None)
    if answers.shares is None:
        return answers
    return Answers(shares=answers.shares.columns(np.argsort(model.classes_)))


def first_rounds(X: Value, model: Estimator) -> Answers:
    return catboost(X, model.model, model.rounds)


def _saved(model: Estimator) -> dict[str, Any]:
    """CatBoost keeps only the hashes of categories, and names those of the rows that it is shown."""
    from catboost import Pool

    pool = None
    if categories := model.get_cat_feature_indices():
        codes = np.arange(max(model.get_all_params().get("one_hot_max_size", 0), 255) + 2)
        pool = Pool(pd.DataFrame(dict.fromkeys(model.feature_names_, codes)), cat_features=categories)
    with tempfile.TemporaryDirectory() as folder:
        model.save_model(str(path := Path(folder, "model.json")), format="json", pool=pool)
        return json.loads(path.read_bytes())


def _nested(tree: dict[str, Any], width: int) -> dict[str, Any]:
    """A symmetric tree in the form of the others. Its first split is the nearest to the leaves."""
    nodes = [{"value": values} for values in np.reshape(tree["leaf_values"], (-1, width))]
    for split in tree["splits"] or ():
        nodes = [
            {"split": split, "left": a, "right": b} for a, b in zip(nodes[::2], nodes[1::2], strict=True)
        ]
    return nodes[0]


class _CatBoostSplits:
    def __init__(self, features: dict[str, Any]) -> None:
        self.numbers = {each["feature_index"]: each for each in features.get("float_features", ())}
        self.categories = {each["feature_index"]: each for each in features.get("categorical_features", ())}
        self.codes = {
            each["hash"] % 2**32: int(each["value"]) for each in features.get("cat_features_hash", ())
        }

    def tree(self, root: dict[str, Any]) -> Tree:
        nodes, rows, members = [root], [], {}
        for place, node in enumerate(nodes):
            if (split := node.get("split")) is None:
                rows.append((0, 0.0, -1, -1, False))
            elif split["split_type"] == "FloatFeature":
                column = self.numbers[split["float_feature_index"]]
                gaps_go_left = column["nan_value_treatment"] != "AsTrue"
                border = float(np.float32(split["border"]))
                rows.append((column["flat_feature_index"], border, len(nodes), len(nodes) + 1, gaps_go_left))
                nodes += [node["left"], node["right"]]
            else:
                if (code := self.codes.get(split["value"] % 2**32)) is None:
                    raise CannotExport("CatBoost's own coding of categories")
                column, members[place] = self.categories[split["cat_feature_index"]], [code]
                rows.append((column["flat_feature_index"], 0.0, len(nodes), len(nodes) + 1, False))
                nodes += [node["right"], node["left"]]
        width = np.size(nodes[-1]["value"])
        values = np.array([np.ravel(node.get("value", np.zeros(width))) for node in nodes], np.float64)
        feature, threshold, left, right, gaps = map(np.array, zip(*rows, strict=True))
        return Tree(feature, threshold, left, right, gaps, values, members=dict(members))

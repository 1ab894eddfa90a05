"""Trees of any library as one node of a graph, and those of scikit-learn.

The thresholds keep the precision that their library compares in, so no row takes another branch.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from sklearn.base import is_classifier

from optuna_zoo._types import Estimator
from optuna_zoo.model.export import CannotExport
from optuna_zoo.model.export.answers import Answers, for_each_class, from_logits
from optuna_zoo.model.export.graph import Value

UNKNOWN = -1  # The code of a category that is missing, unseen or too rare.
_MODES = np.array([b"LEAF", b"BRANCH_LEQ", b"BRANCH_EQ"])


@dataclass
class Tree:
    """Arrays with an entry for each node, of which the first is the root.

    Attributes:
        left: The child for values up to the threshold, or -1 for a leaf.
        values: A column for each output, from `first_output` on.
        members: For a node that splits categories, the codes that go left.
    """

    feature: np.ndarray
    threshold: np.ndarray
    left: np.ndarray
    right: np.ndarray
    gaps_go_left: np.ndarray
    values: np.ndarray
    first_output: int = 0
    members: dict[int, Sequence[int]] = field(default_factory=dict)

    def split_categories(self, node: int, to_left: Sequence[int], to_right: Sequence[int] | None) -> None:
        """The codes that neither side lists go where gaps do. With no `to_right`, only gaps go left too."""
        if to_right is not None and self.gaps_go_left[node]:
            self.left[node], self.right[node], to_left = self.right[node], self.left[node], to_right
        elif self.gaps_go_left[node]:
            to_left = [UNKNOWN, *to_left]
        self.members[node] = to_left

    def at_zero(self) -> np.ndarray:
        """Return the values for a row of zeros."""
        node = 0
        while self.left[node] >= 0:
            goes_left = 0 in self.members[node] if node in self.members else self.threshold[node] >= 0
            node = self.left[node] if goes_left else self.right[node]
        return self.values[node]


def summed(X: Value, trees: Sequence[Tree], width: int, dtype: type) -> Value:
    """Return the sum of the trees' values, for `width` outputs. `X` is compared as `dtype`."""
    parts = [_nodes(tree) for tree in trees]
    feature, threshold, left, right, gaps, mode, ids = map(np.concatenate, zip(*parts, strict=True))
    leaves = [_leaves(tree) for tree in trees]
    leaf_ids, outputs, weights = map(np.concatenate, zip(*leaves, strict=True))
    X.graph.thresholds.append((feature[mode == 1], threshold[mode == 1]))
    if dtype is np.float64:
        numbers = {"nodes_values_as_tensor": threshold, "target_weights_as_tensor": weights}
    else:
        rounded = threshold.astype(np.float32)
        below = np.where(rounded > threshold, np.nextafter(rounded, np.float32(-np.inf)), rounded)
        numbers = {"nodes_values": below, "target_weights": weights}
    total = X.graph.op(
        "TreeEnsembleRegressor",
        X.astype(dtype),
        dtype=np.float32,
        n_targets=width,
        nodes_treeids=np.repeat(np.arange(len(trees)), [len(part[0]) for part in parts]),
        nodes_nodeids=ids,
        nodes_featureids=feature,
        nodes_modes=_MODES[mode],
        nodes_truenodeids=left,
        nodes_falsenodeids=right,
        nodes_missing_value_tracks_true=gaps,
        target_treeids=np.repeat(np.arange(len(trees)), [len(leaf[0]) for leaf in leaves]),
        target_nodeids=leaf_ids,
        target_ids=outputs,
        **numbers,
    )
    return total.astype(np.float64)


def base_of(trees: Sequence[Tree], margins_at_zero: np.ndarray) -> np.ndarray:
    """Return what a booster adds to its trees, from its own margins for a row of zeros."""
    base = np.array(margins_at_zero, np.float64).ravel()
    for tree in trees:
        base[tree.first_output : tree.first_output + tree.values.shape[1]] -= tree.at_zero()
    return base


def _nodes(tree: Tree) -> list[np.ndarray]:
    """A split on categories becomes a chain of tests for equality, which share their left child."""
    splits = tree.left >= 0
    columns = [tree.feature, tree.threshold, tree.left, tree.right, tree.gaps_go_left, splits]
    nodes = np.where(splits[:, None], np.column_stack(columns).astype(np.float64), 0)
    chains, size = [], len(nodes)
    for node, members in tree.members.items():
        codes = sorted(members) or [UNKNOWN - 1]
        chain = np.tile([tree.feature[node], 0, tree.left[node], tree.right[node], 0, 2], (len(codes), 1))
        chain[:, 1], chain[:-1, 3] = codes, size + np.arange(len(codes) - 1)
        nodes[node], size = chain[0], size + len(codes) - 1
        chains.append(chain[1:])
    feature, threshold, *rest = np.concatenate([nodes, *chains]).T
    return [feature.astype(int), threshold, *(each.astype(int) for each in rest), np.arange(size)]


def _leaves(tree: Tree) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Zeros are left out, since most leaves of a forest hold one class."""
    kept = tree.values != 0
    kept[:, 0] |= ~kept.any(axis=1)
    nodes, outputs = np.nonzero(kept & (tree.left < 0)[:, None])
    return nodes, outputs + tree.first_output, tree.values[nodes, outputs].astype(np.float64)


def _read(model: Estimator) -> Tree:
    tree = model.tree_
    values = tree.value.reshape(tree.node_count, -1)
    return Tree(
        tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.missing_go_to_left, values
    )


def forest(X: Value, model: Estimator) -> Answers:
    """A forest, or one tree."""
    trees = [_read(each) for each in getattr(model, "estimators_", [model])]
    width = trees[0].values.shape[1]
    if is_classifier(model):
        return Answers(shares=summed(X, trees, width, np.float32) / len(trees))
    centre = trees[0].values[0]  # The sum has 32 bits, which a large mean would use up.
    trees = [replace(tree, values=tree.values - centre) for tree in trees]
    return Answers(amounts=summed(X, trees, width, np.float32) / len(trees) + centre)


def gradient_boosting(X: Value, model: Estimator) -> Answers:
    if model.init not in (None, "zero"):
        raise CannotExport(f"the init of {type(model).__name__}", "Leave it out.")
    trees = [
        replace(tree, values=tree.values * model.learning_rate, first_output=output)
        for stage in model.estimators_
        for output, tree in enumerate(map(_read, stage))
    ]
    at_zero = getattr(model, "decision_function", model.predict)(np.zeros((1, model.n_features_in_)))
    margins = summed(X, trees, at_zero.size, np.float32) + base_of(trees, at_zero)
    if not is_classifier(model):
        return Answers(amounts=margins)
    logits, n_classes = margins * 2 if model.loss == "exponential" else margins, len(model.classes_)
    return Answers(shares=from_logits(logits, n_classes), margins=for_each_class(margins, n_classes))


def hist_gradient_boosting(X: Value, model: Estimator) -> Answers:
    """scikit-learn has no public view of these trees. It puts the categories first, and numbers them anew."""
    is_category = model.is_categorical_
    order, levels = np.arange(model.n_features_in_), []
    if is_category is not None:
        order = np.argsort(~is_category, kind="stable")
        levels = model._preprocessor.named_transformers_["encoder"].categories_
        levels = [each[~np.isnan(each)].astype(int) for each in (np.asarray(one, float) for one in levels)]
    trees = []
    for stage in model._predictors:
        for output, predictor in enumerate(stage):
            nodes = predictor.nodes
            left, right = (
                np.where(nodes["is_leaf"], -1, nodes["left"].astype(int)),
                nodes["right"].astype(int),
            )
            feature, gaps = order[nodes["feature_idx"]], nodes["missing_go_to_left"]
            tree = Tree(feature, nodes["num_threshold"], left, right, gaps, nodes["value"][:, None], output)
            for node in np.flatnonzero(nodes["is_categorical"]).tolist():
                codes = levels[nodes["feature_idx"][node]]
                chosen = bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])[: len(codes)]
                tree.split_categories(node, codes[chosen].tolist(), codes[~chosen].tolist())
            trees.append(tree)
    margins = summed(X, trees, model.n_trees_per_iteration_, np.float64) + model._baseline_prediction
    if not is_classifier(model):
        return Answers(amounts=margins.exp() if model.loss in ("poisson", "gamma") else margins)
    n_classes = len(model.classes_)
    return Answers(shares=from_logits(margins, n_classes), margins=for_each_class(margins, n_classes))


def bits(words: np.ndarray) -> np.ndarray:
    """Return the flags in a bitset of 32-bit words."""
    return np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little").astype(bool)

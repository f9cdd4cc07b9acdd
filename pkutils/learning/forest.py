"""A weighted sum of trees as three flat arrays, which serve prediction, partial dependence and saving."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import ensemble, tree

from pkutils.arrays import Floats, Integers
from pkutils.compiling import compiled
from pkutils.errors import InputError
from pkutils.learning.tree_walk import Columns, Links, Singles, walk_eight_rows, walk_eight_trees

_BLOCK = 2048  # rows that stay in the processor's cache while every tree visits them


@dataclass(frozen=True, eq=False)
class Forest:
    """A row at a node moves to `left`, or to `left + 1` if its value in `column` is above `number`.

    Columns count from 1. Column 0 holds −∞ and marks a leaf, whose `left` is itself and whose `number`
    is its weighted value. So a row that has arrived stays put, and no step needs a branch.
    """

    starts: Integers  # each tree's first node, and the end; `left` counts from there
    number: Singles
    left: Links
    column: Columns

    def predict(self, features: Floats) -> Floats:
        if self.width > features.shape[1]:
            raise InputError(
                f"These trees need {self.width} features, not {features.shape[1]}. The file may be damaged."
            )
        total = np.zeros(len(features) + 7)
        for first in range(0, len(features), _BLOCK):
            block = features[first : first + _BLOCK]
            rows = np.full((-(-len(block) // 8) * 8, features.shape[1] + 1), -np.inf, np.float32)
            rows[: len(block), 1:] = block
            walk = walk_eight_rows if len(block) > 2 else walk_eight_trees
            walk(
                self.starts, self.number, self.left, self.column, rows.ravel(), rows.shape[1], len(block), total[first:]
            )
        return total[: len(features)]

    @cached_property
    def width(self) -> int:
        return int(self.column.max(initial=0))

    def check(self) -> None:
        """Compiled code does not check its indices, so a forest from a file is checked first."""
        sizes, count = np.diff(self.starts), len(self.number)
        sound = len(self.left) == len(self.column) == count and len(self.starts) > 0
        sound = sound and self.starts[0] == 0 and self.starts[-1] == count and bool((sizes > 0).all())
        if sound:
            own, size = np.arange(count) - np.repeat(self.starts[:-1], sizes), np.repeat(sizes, sizes)
            left, inner = self.left.astype(np.int64), self.column > 0
            sound = bool(np.where(inner, (left > own) & (left + 1 < size) & (left % 2 == 1), left == own).all())
            children = (left + np.repeat(self.starts[:-1], sizes))[inner]
            sound = sound and np.bincount(children).max(initial=0) <= 1
        if not sound or not np.isfinite(self.number).all():
            raise InputError("The file's trees are damaged. Save the model again.")


def join(forests: Sequence[Forest], weights: Sequence[float]) -> Forest:
    sizes = np.concatenate([np.zeros(1, np.int64), *(np.diff(forest.starts) for forest in forests)])
    number = np.concatenate([np.zeros(0, np.float32), *(forest.number for forest in forests)])
    left = np.concatenate([np.zeros(0, np.uint32), *(forest.left for forest in forests)])
    column = np.concatenate([np.zeros(0, np.uint16), *(forest.column for forest in forests)])
    ends = np.cumsum([len(forest.number) for forest in forests], dtype=np.int64)
    _weigh_leaves(number, column, ends, np.array(weights, float))
    return Forest(np.cumsum(sizes), number, left, column)


@compiled
def _weigh_leaves(number: Singles, column: Columns, ends: Integers, weights: Floats) -> None:
    for forest in range(len(ends)):
        for node in range(ends[forest - 1] if forest else 0, ends[forest]):
            number[node] *= weights[forest] if column[node] == 0 else 1.0


def flatten(learner: Any) -> Forest | None:
    """A fitted learner as a forest, or None if it is not a sum of trees."""
    if isinstance(learner, tree.DecisionTreeRegressor):
        return _from_scikit_learn(learner)
    if isinstance(learner, ensemble.RandomForestRegressor | ensemble.ExtraTreesRegressor):
        trees = [_from_scikit_learn(each) for each in learner.estimators_]
        return join(trees, [1 / len(trees)] * len(trees))
    if isinstance(learner, ensemble.BaggingRegressor) and learner.estimator is None:
        trees = [
            _from_scikit_learn(*pair) for pair in zip(learner.estimators_, learner.estimators_features_, strict=True)
        ]
        return join(trees, [1 / len(trees)] * len(trees))
    if isinstance(learner, ensemble.GradientBoostingRegressor) and learner.init is None:
        trees = [_from_scikit_learn(each) for each in learner.estimators_[:, 0]]
        return join([_constant(learner.init_.constant_.item()), *trees], [1, *[learner.learning_rate] * len(trees)])
    if type(learner).__name__ == "XGBRegressor" and learner.objective == "reg:squarederror" and learner.booster is None:
        booster = json.loads(learner.get_booster().save_raw("json"))["learner"]["gradient_booster"]
        trees = [_from_xgboost(each) for each in booster["model"]["trees"]]
        return join([_constant(learner.intercept_.item()), *trees], [1] * (1 + len(trees)))
    return None


def _constant(value: float) -> Forest:
    return Forest(np.array([0, 1]), np.array([value], np.float32), np.zeros(1, np.uint32), np.zeros(1, np.uint16))


def _from_scikit_learn(fitted: Any, columns: Any = None) -> Forest:
    nodes = fitted.tree_
    feature = nodes.feature if columns is None else columns[np.maximum(nodes.feature, 0)]
    return _tree(nodes.children_left, nodes.children_right, feature, nodes.threshold, nodes.value[:, 0, 0])


def _from_xgboost(nodes: dict[str, Any]) -> Forest:
    numbers = np.array(nodes["split_conditions"], np.float32)
    below = np.nextafter(numbers, np.float32(-np.inf))  # it goes left on <, not on ≤
    return _tree(nodes["left_children"], nodes["right_children"], nodes["split_indices"], below, numbers)


def _tree(left: Any, right: Any, feature: Any, threshold: Any, value: Any) -> Forest:
    count = len(left)
    flat = Forest(
        np.array([0, count]), np.empty(count, np.float32), np.empty(count, np.uint32), np.empty(count, np.uint16)
    )
    links, numbers = np.array([left, right, feature], np.int64), np.array([threshold, value], float)
    _renumber(links, numbers, np.zeros(count, np.int64), flat.number, flat.left, flat.column)
    return flat


@compiled
def _renumber(links: Integers, numbers: Floats, place: Integers, number: Singles, left: Links, column: Columns) -> None:
    """Puts each pair of children side by side. In both libraries a parent comes before its children."""
    free = 1
    for node in range(len(place)):
        at = place[node]
        if links[0, node] < 0:
            number[at], left[at], column[at] = numbers[1, node], at, 0
            continue
        number[at], left[at], column[at] = numbers[0, node], free, links[2, node] + 1
        if number[at] > numbers[0, node]:  # features are single precision, so a threshold must round down
            number[at] = np.nextafter(number[at], np.float32(-np.inf))
        place[links[0, node]], place[links[1, node]] = free, free + 1
        free += 2

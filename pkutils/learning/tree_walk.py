"""Compiled walks down the trees of a `Forest`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from pkutils.arrays import Floats, Integers
from pkutils.compiling import compiled

Singles = NDArray[np.float32]
Links = NDArray[np.uint32]
Columns = NDArray[np.uint16]


@compiled
def _step(number: Singles, left: Links, column: Columns, rows: Singles, root: Any, row: Any, node: Any) -> Any:
    """Unsigned throughout, which spares the test for negative indices."""
    return left[root + node] + np.uint64(rows[row + column[root + node]] > number[root + node])


@compiled
def _walk(number: Singles, left: Links, column: Columns, rows: Singles, root: Any, row: Any) -> Any:
    """Eight walks in step, so that the processor need not wait for any one's next node. Returns their leaves."""
    a = b = c = d = e = f = g = h = before = np.uint64(0)
    while True:
        a, b = (
            _step(number, left, column, rows, root[0], row[0], a),
            _step(number, left, column, rows, root[1], row[1], b),
        )
        c, d = (
            _step(number, left, column, rows, root[2], row[2], c),
            _step(number, left, column, rows, root[3], row[3], d),
        )
        e, f = (
            _step(number, left, column, rows, root[4], row[4], e),
            _step(number, left, column, rows, root[5], row[5], f),
        )
        g, h = (
            _step(number, left, column, rows, root[6], row[6], g),
            _step(number, left, column, rows, root[7], row[7], h),
        )
        now = a + b + c + d + e + f + g + h  # children come after their parent, so any move raises the sum
        if now == before:
            return a, b, c, d, e, f, g, h
        before = now


@compiled
def _eight(first: int, stride: int) -> Any:
    at, by = np.uint64(first), np.uint64(stride)
    two = by + by
    return (
        at,
        at + by,
        at + two,
        at + two + by,
        at + two + two,
        at + two + two + by,
        at + two + two + two,
        at + two + two + two + by,
    )


@compiled
def walk_eight_rows(
    starts: Integers,
    number: Singles,
    left: Links,
    column: Columns,
    rows: Singles,
    width: int,
    count: int,
    total: Floats,
) -> None:
    for root in starts[:-1]:
        for first in range(0, count, 8):
            leaves = _walk(number, left, column, rows, _eight(root, 0), _eight(first * width, width))
            for lane in range(8):
                total[first + lane] += number[np.uint64(root) + leaves[lane]]


@compiled
def _root(starts: Integers, tree: int) -> Any:
    return np.uint64(starts[min(tree, len(starts) - 2)])


@compiled
def walk_eight_trees(
    starts: Integers,
    number: Singles,
    left: Links,
    column: Columns,
    rows: Singles,
    width: int,
    count: int,
    total: Floats,
) -> None:
    last = len(starts) - 2
    for row in range(count):
        for t in range(0, last + 1, 8):
            roots = (
                _root(starts, t), _root(starts, t + 1), _root(starts, t + 2), _root(starts, t + 3),
                _root(starts, t + 4), _root(starts, t + 5), _root(starts, t + 6), _root(starts, t + 7),
            )  # fmt: skip
            leaves = _walk(number, left, column, rows, roots, _eight(row * width, 0))
            for lane in range(min(8, last + 1 - t)):
                total[row] += number[roots[lane] + leaves[lane]]

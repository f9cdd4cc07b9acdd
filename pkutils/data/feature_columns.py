"""What a column of a feature table holds, and whether a model may use it."""

import re
from typing import Any

import numpy as np
import pandas as pd

from pkutils.arrays import Floats, Integers
from pkutils.data.cells import Cells
from pkutils.data.clock import read_date_times
from pkutils.data.findings import Findings

_IDENTIFIER = re.compile(r"(?i)(\b|_)(id|mrn|index|rownames?|row|serial|name|phone)(\b|_)|^unnamed|(?-i:[a-z]ID\b)")


def arrival(cells: Cells, name: str) -> Floats:
    cells.refuse(cells.empty(name), name, "no time. Add it, or do not name a time column.")
    numeric = cells.covariate(name).labels is None
    return cells.numbers(name) if numeric else read_date_times(cells, name, np.zeros(len(cells.table.cells), bool)) / 24


def labels_of(cells: Cells, name: str) -> Any:
    codes, texts = cells.texts(name)
    return np.where(cells.empty(name) | cells.matches(name, cells.options.missing), "", np.array(texts, object)[codes])


def bounded_numbers(cells: Cells, name: str) -> Floats:
    """A laboratory's "<5" counts as 5."""
    return cells.numbers(name, lambda text: cells.parse(text.lstrip("<>=≤≥ ")))


def feature_values(cells: Cells, name: str) -> Any:
    """A column that mixes numbers and text is a measurement if it is mostly numbers, and many different ones."""
    column = cells.covariate(name)
    if column.labels is None and not column.problem:
        return column.values
    numbers = column.values[~np.isnan(column.values)]
    if column.labels is None and len(np.unique(numbers)) > 15 and len(numbers) > 0.8 * (~cells.empty(name)).sum():
        return bounded_numbers(cells, name)
    return labels_of(cells, name)


def why_unusable(name: str, values: Any, patients: Integers) -> str | None:
    is_text = values.dtype == object
    recorded = pd.Series(values[values != ""] if is_text else values[~np.isnan(values)])
    distinct = recorded.nunique()
    if distinct == 0:
        return "empty"
    if is_text and recorded.str.len().mean() > 25 and distinct > 30:
        return "free text"
    many = distinct > max(0.3 * len(np.unique(patients)), 15)
    counts_rows = not is_text and many and (np.diff(recorded) == 1).all()
    return "an identifier" if counts_rows or (many and (is_text or _IDENTIFIER.search(name))) else None


def refuse_copy_of_target(name: str, values: Any, levels: Floats, findings: Findings) -> None:
    if values.dtype == object or (~np.isnan(values)).sum() < 20 or np.nanstd(values) == 0:
        return
    both = pd.DataFrame({"column": values, "target": levels}).dropna()
    if abs(both.corr("spearman").iloc[0, 1]) > 0.98 or np.isclose(both.column, both.target, rtol=0.01).mean() > 0.8:
        findings.problems.append(
            f"{findings.source}, column {name}: it all but equals the target, so a model would only copy it. "
            "List it in exclude."
        )

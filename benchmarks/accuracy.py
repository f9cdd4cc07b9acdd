"""hybrid-map on six real datasets, each with its best mechanistic model and the same defaults."""

from functools import cache

import pandas as pd

import pkutils as pk
from benchmarks.datasets import load
from pkutils.comparison import Comparison
from pkutils.comparison.verdict import FORECASTING, mae_ratios, tasks
from pkutils.report.text import number, ratio_with_interval

SPARSE, DENSE = ("phenobarbital", "quinidine"), ("warfarin", "remifentanil", "mavoglurant", "propofol")
RIVALS = ("constrained", "ratio", "map")


@cache
def compared(name: str) -> Comparison:
    return pk.compare(*load(name), repeats=1 if name == "propofol" else 5)


def table() -> pd.DataFrame:
    groups = {name: (name,) for name in SPARSE + DENSE} | {
        "Sparse two": SPARSE,
        "Dense four": DENSE,
        "All six": SPARSE + DENSE,
    }
    rows = []
    for title, names in groups.items():
        later = [tasks(compared(name))[FORECASTING] for name in names]
        row = {"Data": title, "Its MAE": number(later[0].metrics.MAE["hybrid-map"]) if len(later) == 1 else ""}
        rows.append(
            row | {f"Against {rival}": ratio_with_interval(mae_ratios(later, "hybrid-map", rival)) for rival in RIVALS}
        )
    return pd.DataFrame(rows)

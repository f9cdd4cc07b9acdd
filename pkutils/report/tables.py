"""Results laid out as the bounded-correction paper lays them out, with its own figures beneath ours."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pkutils.comparison import Comparison
from pkutils.report.style import label
from pkutils.report.text import decimals, percent, places_for
from pkutils.validation import Paired

Published = Mapping[str, Any] | None
METRICS = ["RMSE", "MAE", "MedAE", "Correlation", "LogRMSE"]


def metrics(means: pd.DataFrame) -> pd.DataFrame:
    """Mean (SD) of each metric, by method. Without SD columns, or with one repeat, the mean alone."""
    in_units = places_for(means["MAE"].median())
    table = pd.DataFrame({"Model": [label(method) for method in means.index]})
    for name in [column for column in means.columns if column in (*METRICS, "Log bias")]:
        places = in_units if name in METRICS[:3] else 3
        spreads = means.get(f"{name} SD", means[name] * float("nan"))
        table[name] = [
            decimals(mean, places) + (f" ({decimals(sd, places)})" if pd.notna(sd) else "")
            for mean, sd in zip(means[name], spreads, strict=True)
        ]
    return table


def published_metrics(figures: Mapping[str, Any]) -> pd.DataFrame:
    """The paper's table, in the shape of `Comparison.metrics`."""
    means = pd.DataFrame.from_dict(figures["metrics"], orient="index", columns=METRICS)
    spreads = pd.DataFrame.from_dict(figures.get("sd", {}), orient="index", columns=[f"{name} SD" for name in METRICS])
    return means.join(spreads).rename_axis("method")


def paired(tests: Mapping[str, Paired]) -> pd.DataFrame:
    places = places_for(min(test.mean_interval[1] - test.mean_interval[0] for test in tests.values()), 2) + 1

    def with_interval(value: float, interval: Sequence[float]) -> str:
        return f"{decimals(value, places)} ({decimals(interval[0], places)} to {decimals(interval[1], places)})"

    return pd.DataFrame(
        {
            "Comparator": label(method),
            "Median gain (95% CI)": with_interval(test.median, test.median_interval),
            "Mean gain (95% CI)": with_interval(test.mean, test.mean_interval),
            "Wilcoxon p": "< 0.001" if test.p < 0.001 else decimals(test.p),
            "Rank-biserial": decimals(test.rank_biserial),
            "Improved": f"{test.improved}/{test.patients} ({percent(test.improved / test.patients, 1)})",
        }
        for method, test in tests.items()
    )


def paired_numbers(tests: Mapping[str, Paired]) -> pd.DataFrame:
    columns = [
        "median",
        "median_low",
        "median_high",
        "mean",
        "mean_low",
        "mean_high",
        "p",
        "rank_biserial",
        "improved",
        "patients",
    ]
    rows = {
        method: [
            t.median,
            *t.median_interval,
            t.mean,
            *t.mean_interval,
            t.p,
            t.rank_biserial,
            t.improved,
            t.patients,
        ]
        for method, t in tests.items()
    }
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("method")


def published_paired(figures: Mapping[str, Any]) -> dict[str, Paired]:
    return {method: Paired(**row, patients=figures["patients"]) for method, row in figures["paired"].items()}


def alpha_choices(comparison: Comparison, alphas: Sequence[float], figures: Published = None) -> pd.DataFrame:
    """How often each α was chosen, and how many training residuals were then beyond the clip."""
    chosen = comparison.choices.query("method == 'constrained'")
    theirs = figures["alphas"] if figures else {}
    rows = []
    for alpha in sorted({*alphas, *theirs}):
        folds = chosen[chosen.alpha == alpha]
        row = {"α": f"{alpha:.2f}" if round(alpha, 2) == alpha else f"{alpha:g}"}
        row["Folds"] = f"{len(folds)} ({percent(len(folds) / len(chosen))})" if alpha in alphas else "–"
        row["Residuals clipped"] = percent(folds.clipped.mean()) if len(folds) else "–"
        if theirs:
            share = theirs.get(alpha, 0) / sum(theirs.values())
            row["Folds, as published"] = f"{theirs[alpha]} ({percent(share)})" if alpha in theirs else "–"
        rows.append(row)
    return pd.DataFrame(rows)


def sensitivity(changes: pd.DataFrame, figures: Published = None) -> pd.DataFrame:
    rows = []
    for (name, change), ours in changes.iterrows():
        row = {"Perturbation": f"{name} {'+' if change > 0 else '−'}{100 * abs(change):g}%"}
        row |= {label(method): decimals(value, 4) for method, value in ours.items()}
        if figures:
            theirs = figures["sensitivity"].get(name, {}).get(round(100 * change, 6), [float("nan")] * 2)
            row |= {
                "Mechanistic, as published": decimals(theirs[0], 4),
                "Hybrid, as published": decimals(theirs[1], 4),
            }
        rows.append(row)
    return pd.DataFrame(rows)


def seconds(value: float, spread: float | None = None) -> str:
    """A duration in the unit that suits it.

    >>> seconds(0.00555, 0.00305)
    '5.55 ± 3.05 ms'
    """
    size, name = next(((size, name) for size, name in ((1, "s"), (1e-3, "ms")) if value >= size), (1e-6, "µs"))
    places = places_for(value / size, 3)
    return (
        decimals(value / size, places)
        + ("" if spread is None else f" ± {decimals(spread / size, places)}")
        + f" {name}"
    )


def timings(measured: pd.DataFrame, figures: Published = None) -> pd.DataFrame:
    table = pd.DataFrame({"Stage": measured.index, "Measured here": [seconds(*row) for row in measured.to_numpy()]})
    if figures:
        theirs = figures["seconds"]
        table["As published"] = [seconds(*theirs[stage]) if stage in theirs else "–" for stage in measured.index]
    return table

"""Figures and sentences for the simulation experiments."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pkutils.arrays import Floats
from pkutils.report.style import FAINT, INK, colour, label, legend_above, log_scale, panels, phrase
from pkutils.report.text import listing, percent

FAULTS = {"none": "No fault", "covariate": "Missing covariate", "compartment": "Missing compartment"}
FAULTS |= {"saturation": "Saturable elimination", "times": "Misrecorded times"}
_MARKERS = "osD^vP"
_STRONG = 30  # the gain, in percent, at which the colour is full


def gain_maps(swept: pd.DataFrame, rows: pd.Series, columns: str, heading: str) -> Figure:
    """A heat map for each contest. `rows` names the row of each line of `swept`."""
    contests, names = swept.groupby(["method", "reference"], sort=False), list(dict.fromkeys(rows))
    figure, grid = panels(len(contests), 5, 0.33 * len(names) + 0.7, sharey=True)
    for axes, ((method, reference), own) in zip(grid, contests, strict=True):
        gain, half = (
            100 * own.pivot_table(name, rows[own.index], columns).reindex(names) for name in ("gain", "half-width")
        )
        clear = (gain.abs() > half).to_numpy()
        axes.imshow(np.where(clear, gain, 0), cmap="RdBu", vmin=-_STRONG, vmax=_STRONG, aspect="auto")
        for (row, column), value in np.ndenumerate(gain.to_numpy()):
            shade = "#808080" if not clear[row, column] else "white" if abs(value) > 0.65 * _STRONG else INK
            axes.text(
                column,
                row - 0.12,
                f"{value:+z.0f}".replace("-", "−").replace("+0", "0"),
                ha="center",
                va="center",
                fontsize=8,
                color=shade,
            )
            axes.text(
                column,
                row + 0.28,
                f"±{half.iloc[row, column]:.0f}",
                ha="center",
                va="center",
                fontsize=5.5,
                color=shade,
            )
        axes.set_xticks(range(len(gain.columns)), [f"{value:g}" for value in gain.columns], fontsize=8)
        axes.set_title(
            f"{label(method).removesuffix(' hybrid')}\nvs {'PK model' if reference == 'mechanistic' else 'Bayesian'}",
            fontsize=8.5,
        )
        axes.grid(False)
    grid[0].set_yticks(range(len(names)), names, fontsize=8.5)
    figure.supxlabel(heading)
    return figure


def fault_names(swept: pd.DataFrame) -> pd.Series:
    return swept.fault.map(FAULTS) + swept["size"].map(" ×{:g}".format).where(swept.fault != "none", "")


def guide(swept: pd.DataFrame) -> pd.DataFrame:
    """For each fault at its largest size: what clearly gained with the fewest and the most patients."""

    def advice(cell: pd.DataFrame) -> str:
        blind = cell[(cell.method != "hybrid-map") & (cell.gain > np.maximum(cell["half-width"], 0.02))]
        if blind.empty:
            return "The PK model alone"
        best = blind.loc[blind.gain.idxmax()]
        return f"{label(best.method)} (gains {percent(best.gain)})"

    rows, fewest, most = [], swept.patients.min(), swept.patients.max()
    for fault, own in swept.groupby("fault", sort=False):
        own = own[own["size"] == own["size"].max()]
        hybrid = own[(own.reference == "map") & (own.patients == most)].iloc[0]
        forecast = (
            f"Hybrid (gains {percent(hybrid.gain)})" if hybrid.gain > max(hybrid["half-width"], 0.02) else "Bayesian"
        )
        by_size = {f"No level yet, {n} patients": advice(own[own.patients == n]) for n in (fewest, most)}
        rows.append({"What the model lacks": FAULTS[fault]} | by_size | {f"Forecast, {most} patients": forecast})
    return pd.DataFrame(rows)


def summary(swept: pd.DataFrame) -> str:
    blind, right = swept[swept.method != "hybrid-map"], swept[(swept.fault == "none") & (swept.method != "hybrid-map")]
    helped = blind[blind.gain > np.maximum(blind["half-width"], 0.02)].fault.unique()
    harm = (-right.groupby("method", sort=False).gain.min()).clip(lower=0)
    losses = listing(f"{percent(loss)} for the {phrase(method)}" for method, loss in harm.items())
    gained, never = (
        listing(FAULTS[f].lower() for f in swept.fault.unique() if (f in helped) == did) for did in (True, False)
    )
    text = f"A correction clearly gained over 2% with: **{gained}**. It never did with: {never}."
    return text + f" Where the PK model was right, the worst loss was {losses}." * (not right.empty)


def against_alpha(curves: Mapping[str, pd.DataFrame]) -> Figure:
    figure, (axes,) = panels(height=2.7)
    for (fault, curve), marker in zip(curves.items(), _MARKERS, strict=False):
        steps, gain, half = np.arange(len(curve)), 100 * curve.gain, 100 * curve["half-width"]
        axes.fill_between(steps, gain - half, gain + half, color=colour("constrained"), alpha=0.1, linewidth=0)
        axes.plot(
            steps, gain, marker=marker, color=colour("constrained"), mfc="white", linewidth=1.2, label=FAULTS[fault]
        )
    axes.axhline(0, color=INK, linewidth=0.8)
    axes.set_xticks(steps, ["no bound" if np.isinf(alpha) else f"{alpha:g}" for alpha in curve.index])
    axes.set(xlabel="The bound α", ylabel="Gain in MAE (%)")
    legend_above(figure, axes)
    return figure


def power(table: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(height=2.5)
    for (gain, own), marker in zip(table.groupby("gain"), _MARKERS, strict=False):
        axes.plot(
            own.patients,
            100 * own.power,
            marker=marker,
            color=INK,
            mfc="white",
            linewidth=1.1,
            label=f"True gain {percent(gain)}",
        )
    axes.axhline(80, color=FAINT, linestyle="--")
    axes.set(xlabel="Patients", ylabel="Studies that detect it (%)", ylim=(0, 103))
    log_scale(axes, "x")
    legend_above(figure, axes)
    return figure


def clearance(
    concentrations: Floats, truth: Floats, learned: Floats, typical: float, alpha: float, seen: Sequence[float]
) -> Figure:
    figure, (axes,) = panels(height=2.7)
    axes.axhspan(
        typical * (1 - alpha),
        typical * (1 + alpha),
        color=colour("ode"),
        alpha=0.08,
        linewidth=0,
        label="Within the bound",
    )
    axes.plot(concentrations, truth, "--", color=INK, label="True")
    axes.plot(concentrations, learned, color=colour("ode"), label="Learned")
    for end in seen:
        axes.axvline(end, color=FAINT, linestyle=":")
    axes.set(xlabel="Concentration (mg/L)", ylabel="Clearance (L/h)", ylim=(0, None))
    log_scale(axes, "x")
    legend_above(figure, axes)
    return figure


def lines(table: pd.DataFrame, xlabel: str, ylabel: str, logged: bool = True) -> Figure:
    """One line for each column, against the index. On log axes, a grey line has slope 1."""
    figure, (axes,) = panels(height=2.4)
    for (name, column), marker in zip(table.items(), _MARKERS, strict=False):
        axes.plot(column, marker=marker, color=colour("ode"), mfc="white", linewidth=1.1, ms=5, label=name)
    axes.set(xlabel=xlabel, ylabel=ylabel)
    if logged:
        axes.plot(table.index, table.index * table.iloc[0].max() / table.index[0] * 2, color=FAINT, label="Slope 1")
        log_scale(axes, "xy")
    legend_above(figure, axes, 5)
    return figure

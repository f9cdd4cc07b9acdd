"""The stacking paper's figures, on axes in clinical units."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from scipy import stats

from pkutils.arrays import Floats
from pkutils.data.feature_table import FeatureTable
from pkutils.learning.explanations import Dependence, Explanation
from pkutils.learning.learners import TITLES
from pkutils.learning.preprocessing import Feature, missing
from pkutils.report.style import FAINT, INK, colour, legend_above, log_scale, panels

STACK = colour("stack")
_LINES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]


def _short(name: str, width: int = 30) -> str:
    return name if len(name) <= width else f"{name[: width - 11]}…{name[-10:]}"


def _normal_plot(axes: Axes, values: Floats, shade: str) -> None:
    (expected, ordered), (slope, intercept, _) = stats.probplot(values)
    axes.plot(expected, intercept + slope * expected, color=FAINT)
    axes.scatter(expected, ordered, color=shade, s=8, linewidths=0, zorder=3)
    axes.set_xlabel("Normal quantile")


def distributions(table: FeatureTable) -> Figure:
    figure, grid = panels(4, 4, 1.8)
    for (histogram, normal), values, name in zip(
        (grid[:2], grid[2:]), (table.levels, np.log(table.levels)), ("", "ln "), strict=True
    ):
        histogram.hist(values, 30, color="#777777")
        histogram.set(xlabel=_short(name + table.target, 24), ylabel="Rows")
        _normal_plot(normal, values, INK)
    return figure


def missingness(table: FeatureTable) -> Figure:
    gaps = missing(table.features)
    shares = gaps.mean()
    shown = gaps[shares[(shares > 0) & (shares <= 0.5)].sort_values(kind="stable").index]
    figure, (axes,) = panels(height=2.2)
    axes.imshow(
        shown.T if shown.size else [[0]],
        aspect="auto",
        cmap=ListedColormap(["#4d4d4d", "white"]),
        interpolation="nearest",
    )
    axes.set(xlabel="Row of the table", ylabel=f"{shown.shape[1]} columns with gaps", yticks=[])
    axes.grid(False)
    return figure


def selection(curve: pd.DataFrame, stop: int, ranking: dict[Feature, float]) -> Figure:
    figure, (errors, bars) = panels(2, height=2.9, width_ratios=[3, 2])
    for (name, rows), line in zip(curve.groupby("learner", sort=False), _LINES, strict=False):
        mean, half = rows.groupby("size").test.mean(), 1.96 * rows.groupby("size").test.sem()
        errors.fill_between(mean.index, mean - half, mean + half, color=INK, alpha=0.06, linewidth=0)
        errors.plot(mean, linestyle=line, color=INK, linewidth=1.1, label=TITLES[name])
    errors.axvline(stop, color=STACK)
    errors.set(xlabel="Features", ylabel="MAE of ln level")
    errors.locator_params(axis="x", integer=True)
    top = list(ranking.items())[: max(min(stop, 15), 10)]
    shades = [STACK if position < stop else FAINT for position in range(len(top))]
    bars.barh(range(len(top)), [value / top[0][1] for _, value in top], color=shades)
    bars.set_yticks(range(len(top)), [_short(feature.name, 26) for feature, _ in top], fontsize=8)
    bars.set(xlabel="Relative importance", ylim=(len(top) - 0.5, -0.5))
    legend_above(figure, errors, 3)
    return figure


def correlation_map(r: pd.DataFrame) -> Figure:
    figure, (axes,) = panels(height=1.2 + 0.27 * len(r))
    axes.imshow(r, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for (row, column), value in np.ndenumerate(r.to_numpy()):
        text = f"{value:z.2f}".replace("-", "−")
        axes.text(column, row, text, ha="center", va="center", fontsize=7.5, color="white" if abs(value) > 0.6 else INK)
    names = [_short(name, 26) for name in r.columns]
    axes.set_yticks(range(len(r)), names, fontsize=8)
    axes.set_xticks(range(len(r)), names, rotation=35, ha="right", fontsize=8)
    axes.grid(False)
    return figure


def conditions(scores: pd.DataFrame, stack: dict[str, float]) -> Figure:
    figure, grid = panels(5, 5, 2.2, sharey=True)
    markers = {"Default": "o", "Tuned": "D", "Omitted": "x", "Imputed": "+"}
    for axes, metric in zip(grid, stack, strict=True):
        for position, (condition, rows) in enumerate(scores.groupby("condition", sort=False)):
            height = np.arange(len(rows)) + 0.16 * (position - 1.5)
            fill = INK if condition == "Tuned" else "none"
            axes.plot(rows[metric], height, markers[condition], color=INK, mfc=fill, ms=4.5, label=condition)
        axes.axvline(stack[metric], color=STACK, label="Stack")
        axes.set_title(metric)
        axes.locator_params(axis="x", nbins=2)
    names = scores.index.unique("learner")
    grid[0].set_yticks(range(len(names)), [TITLES[name] for name in names])
    grid[0].invert_yaxis()
    legend_above(figure, grid[0], 5)
    return figure


def residuals(scored: FeatureTable, predicted: Floats, marked: dict[str, int]) -> Figure:
    figure, (against, normal, relative) = panels(3, height=2.2)
    residual, error = np.log(scored.levels / predicted), 100 * (predicted / scored.levels - 1)
    unit = f" ({scored.unit})" if scored.unit else ""
    against.scatter(predicted, residual, color=STACK, s=9, alpha=0.6, linewidths=0)
    against.axhline(0, color=INK, linewidth=0.8)
    against.set(xlabel=f"Predicted{unit}", ylabel="ln(observed / predicted)")
    log_scale(against, "x")
    _normal_plot(normal, residual, STACK)
    for width, shade in ((50, "#f0f0f0"), (30, "#dddddd")):
        relative.axhspan(-width, width, color=shade, linewidth=0)
    relative.scatter(scored.levels, error, color=STACK, s=9, alpha=0.6, linewidths=0)
    relative.axvline(np.quantile(scored.levels, 0.25), color=INK, linestyle=":", linewidth=1)
    for name, row in marked.items():
        relative.annotate(name, (scored.levels[row], error[row]), (3, 3), textcoords="offset points", fontsize=8)
    relative.set(xlabel=f"Observed{unit}", ylabel="Relative error (%)")
    log_scale(relative, "x")
    return figure


def lime(explanations: dict[str, Explanation]) -> Figure:
    first = next(iter(explanations.values())).effects
    figure, grid = panels(len(explanations), height=0.9 + 0.24 * len(first))
    for axes, (title, explanation) in zip(grid, explanations.items(), strict=True):
        effects = 100 * np.expm1(explanation.effects)
        effects = effects.iloc[np.argsort(effects.mean(axis=1).abs().to_numpy())]
        axes.barh(range(len(effects)), effects.mean(axis=1), color=STACK, alpha=0.6)
        for (seed, column), marker in zip(effects.items(), "o+xs^v" * len(effects.columns), strict=False):
            axes.plot(column.to_numpy(), range(len(effects)), marker, color=INK, mfc="none", ms=4, label=f"Seed {seed}")
        axes.set_yticks(range(len(effects)), [_short(name, 32) for name in effects.index], fontsize=8)
        axes.set(title=title, xlabel="Effect on the level (%)")
    legend_above(figure, grid[0], 6)
    return figure


def _feature_axis(axes: Axes, feature: Feature, which: str) -> None:
    axes.set(**{f"{which}label": _short(feature.name, 26)})
    if feature.labels:
        getattr(axes, f"set_{which}ticks")([0, 1], ["no", "yes"])


def one_way(curves: Sequence[Dependence], target: str) -> Figure:
    figure, grid = panels(len(curves), 4, 1.6, sharey=True)
    for axes, curve in zip(grid, curves, strict=True):
        axes.plot(curve.grids[0], curve.levels, "o-" if len(curve.levels) < 15 else "-", color=STACK, ms=3.5)
        _feature_axis(axes, curve.features[0], "x")
    figure.supylabel(_short(target))
    return figure


def two_way(surfaces: Sequence[Dependence], target: str) -> Figure:
    figure, grid = panels(len(surfaces), 4 if len(surfaces) > 6 else 3, 1.8)
    low, high = min(each.levels.min() for each in surfaces), max(each.levels.max() for each in surfaces)
    for axes, surface in zip(grid, surfaces, strict=True):
        mesh = axes.pcolormesh(*surface.grids, surface.levels.T, shading="nearest", cmap="cividis", vmin=low, vmax=high)
        _feature_axis(axes, surface.features[1], "y")
        axes.yaxis.label.set_fontsize(8)
        axes.grid(False)
    figure.supxlabel(_short(surfaces[0].features[0].name, 60))
    figure.colorbar(mesh, ax=grid, label=_short(target), aspect=30)
    return figure


def replay(history: pd.DataFrame, unit: str) -> Figure:
    figure, (axes,) = panels(height=2.4)
    seen, adopted = history["levels seen"], history[history.adopted]
    axes.plot(seen, history["first"], "s--", color="#777777", ms=4, label="First model, never retrained")
    axes.plot(seen, history["in use"], "o-", color=STACK, ms=4, label="Model in use")
    axes.plot(seen, history["challenger"], "x", color=INK, label="Challenger")
    axes.plot(adopted["levels seen"], adopted["challenger"], "o", color=INK, mfc="none", ms=11, label="Adopted")
    axes.set(xlabel="Levels that had arrived by then", ylabel=f"MAE in the next period{unit}")
    legend_above(figure, axes)
    return figure

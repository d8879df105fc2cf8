"""A measurement beside what a model gives, and their difference."""

import dataclasses
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import FigureBase

from jaxfem.fitting import Creep, FrequencySweep, Prediction, Relaxation, Scan, StressStrain
from jaxfem.fitting.experiments.base import Omitted
from jaxfem.fitting.experiments.driven import DrivenTest
from jaxfem.fitting.experiments.record import REASONS
from jaxfem.plot.curves import label, legend
from jaxfem.plot.figure import Figure

_MOST_TRACKS = 4
_OMITTED_COLOURS = ("C0", "C9", "C4", "C2", "C8", "C5", "C6")


def draw_prediction(prediction: Prediction, title: str = "", units: tuple[str, str] = ("", "")) -> Figure:
    """A figure of curves over their residuals or, for a full field, of maps of its last step.

    Args:
        prediction: one of those that `fit` or `predict` returns.
        title: for the figure.
        units: the names of those of the abscissa and of the values.

    Example:
        jf.plot.draw_prediction(result.experiments["pull"], "first specimen", ("", "MPa"))
    """
    figure = Figure(figsize=(10, height_of(prediction)), layout="constrained")
    draw_into(figure, prediction, title, units)
    return figure


def height_of(prediction: Prediction) -> float:
    if prediction.positions is None:
        return 4.6
    rows, columns, aspect = _arrangement(prediction, prediction.positions)
    return 0.4 + rows * (0.5 + 8 / columns * aspect)


def _arrangement(prediction: Prediction, positions: np.ndarray) -> tuple[int, int, float]:
    """The rows and columns of a field's maps, and the shape of each. Wide maps go one above another."""
    width, height = np.ptp(_plane(positions), axis=0)
    aspect = float(np.clip(height / (width or 1), 0.1, 1.3))
    count = len(prediction.columns)
    return (3, count, aspect) if aspect < 0.5 else (count, 3, aspect)


def draw_into(figure: FigureBase, prediction: Prediction, title: str, units: tuple[str, str]) -> None:
    x, y = (
        f"{name} [{unit}]" if unit else name for name, unit in zip(prediction.experiment.quantities, units, strict=True)
    )
    if title:
        figure.suptitle(title, parse_math=False)
    if prediction.positions is not None:
        _maps(figure, prediction, prediction.positions, y)
        return
    if (exchanged := against_faster_stretch(prediction)) is not prediction:
        prediction = exchanged
        x = "stretch along axis 2"
    names = [y, *prediction.columns[len(prediction.columns) - prediction.secondary :]]
    panels = [(_only(prediction, columns), name) for columns, name in zip(prediction.by_quantity, names, strict=True)]
    if (start := _elastic_start(panels[0][0])) is not None:
        panels.insert(1, (start, ""))
    widths = [1 if prediction.names else 2, *[1] * (len(panels) - 1)]
    grid = figure.subplots(2, len(panels), sharex="col", squeeze=False, height_ratios=(3, 1), width_ratios=widths)
    for (above, below), (each, name) in zip(grid.T, panels, strict=True):
        _curves(above, below, each, x, name)
        if above is not grid[0, 0]:
            below.locator_params("x", nbins=3)
            below.set_ylabel("")
        if each.names:
            ticks = [name or f"{angle:g}" for name, angle in zip(each.names, each.abscissa, strict=True)]
            has_words = any(name and not name.isdigit() for name in each.names)
            below.set_xticks(each.abscissa, ticks, rotation=90 * has_words, parse_math=False)
    legend(grid[0, 0])
    if start is not None:
        grid[0, 1].set_title("the start", fontsize="medium")


def _only(prediction: Prediction, columns: slice, rows: np.ndarray | bool = True) -> Prediction:
    """With these `columns`, in those of the `rows` that have a value there."""
    rows = rows & ~np.isnan(prediction.measured[:, columns]).all(axis=1)
    return dataclasses.replace(
        prediction,
        abscissa=prediction.abscissa[rows],
        measured=prediction.measured[rows, columns],
        predicted=prediction.predicted[rows, columns],
        columns=prediction.columns[columns],
        omitted={} if columns.start else prediction.omitted,
        secondary=0,
        second=None if prediction.second is None else prediction.second[rows],
        names=None if prediction.names is None else list(np.array(prediction.names)[rows]),
    )


def _elastic_start(prediction: Prediction) -> Prediction | None:
    """The first rows, if the load rises so steeply there that they cannot be seen in the whole curve."""
    if not isinstance(prediction.experiment, StressStrain | DrivenTest):
        return None
    at = prediction.abscissa
    rise = abs(at[np.argmax(np.abs(prediction.measured[:, 0]) > 0.4 * prediction.peak)] - at[0])
    early = np.logical_and.accumulate(np.abs(at - at[0]) <= 4 * rise)
    if rise > 0.03 * np.ptp(at) or early.sum() < 4:
        return None
    near = {
        reason: Omitted(*(column[close] for column in each))
        for reason, each in prediction.omitted.items()
        if (close := np.abs(each.abscissa - at[0]) <= 2 * rise).any()
    }
    return dataclasses.replace(_only(prediction, slice(1), early), omitted=near)


def _curves(above: Axes, below: Axes, prediction: Prediction, x: str, y: str) -> None:
    measured = prediction.measured
    at = prediction.abscissa
    relative = prediction.experiment.weighting == "relative"
    residuals = 100 * prediction.residuals / measured if relative else prediction.residuals
    # A few columns, from the one that moves most to those that move less.
    ranked = np.argsort(-np.nan_to_num(np.abs(measured)).max(axis=0))
    shown = ranked[:: max(1, len(ranked) // (_MOST_TRACKS + 1))][:_MOST_TRACKS]
    alone = len(ranked) == 1
    for number, column in enumerate(shown):
        colour = "0.2" if alone else f"C{number}"
        size = 4 if len(at) < 300 else 2.5
        above.plot(
            at, measured[:, column], ".", color=colour, ms=size, alpha=0.7, label="measured" if not number else ""
        )
        name = "model" if alone else f"model, {prediction.columns[column]}"
        above.plot(
            *model_line(prediction, prediction.predicted[:, column]),
            color="C3" if alone else colour,
            lw=1,
            marker="_" if prediction.names else "",
            ms=10,
            zorder=1,
            label=name,
        )
        below.plot(at, residuals[:, column], ".", color=colour, ms=2.5)
    for reason, omitted in prediction.omitted.items():
        colour = _OMITTED_COLOURS[list(REASONS.values()).index(reason)]
        above.plot(
            omitted.abscissa, omitted.measured[:, 0], "x", color=colour, ms=3, mew=0.6, label=f"left out: {reason}"
        )
    if (outliers := prediction.outliers).any():
        above.plot(at[outliers], measured[outliers, shown[0]], "o", mfc="none", color="C1", label="outliers")
    set_scales(above, prediction)
    below.axhline(0, color="C3", lw=0.8)
    label(above, y=y)
    label(below, x=x, y="residual [%]" if relative else "residual")


def against_faster_stretch(prediction: Prediction) -> Prediction:
    """A biaxial test in which the second stretch changes more often than the first has the two exchanged."""
    if prediction.second is None:
        return prediction
    first, second = (np.count_nonzero(np.diff(each)) for each in (prediction.abscissa, prediction.second))
    if second <= first:
        return prediction
    return dataclasses.replace(prediction, abscissa=prediction.second, second=prediction.abscissa)


def model_line(prediction: Prediction, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The abscissa and `values`, with a gap wherever a biaxial table goes on to its next series, or a row is named."""
    at = prediction.abscissa
    if prediction.names:
        apart = np.flatnonzero([bool(name) for name in prediction.names])
        return np.insert(at, apart, np.nan), np.insert(values, apart, np.nan)
    if prediction.second is None:
        return at, values
    gaps = 1 + np.flatnonzero((np.diff(at) < 0) & (np.diff(prediction.second) > 0))
    if len(gaps) > len(at) / 2:  # one series, in which the sheet narrows
        return at, values
    return np.insert(at, gaps, np.nan), np.insert(values, gaps, np.nan)


def set_scales(axes: Axes, prediction: Prediction) -> None:
    at = prediction.abscissa
    if isinstance(prediction.experiment, FrequencySweep):
        axes.set(xscale="log", yscale="log")
    if isinstance(prediction.experiment, Relaxation | Creep) and at[-1] > 300 * at[at > 0].min(initial=np.inf):
        axes.set_xscale("log")


def _maps(figure: FigureBase, prediction: Prediction, positions: np.ndarray, quantity: str) -> None:
    last = (prediction.abscissa == prediction.abscissa.max()) | isinstance(prediction.experiment, Scan)
    rows, columns, aspect = _arrangement(prediction, positions)
    plane = _plane(positions[last])
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False)
    when = "" if last.all() else f" at t = {prediction.abscissa.max():g}"
    size = np.clip(1.6 * (570 / columns) ** 2 * aspect / last.sum(), 1, 60)
    for row, column, name in zip(grid.T if aspect < 0.5 else grid, range(3), prediction.columns, strict=False):
        tables = (prediction.measured, prediction.predicted, prediction.residuals)
        measured, predicted, residuals = (table[last, column] for table in tables)
        # Outliers must not set the scales.
        span = np.percentile([measured, predicted], [0.5, 99.5])
        reach = np.percentile(np.abs(residuals), 98)
        panels: Any = (
            ("measured", measured, span),
            ("model", predicted, span),
            ("residual", residuals, (-reach, reach)),
        )
        for axes, (kind, values, (low, high)) in zip(row, panels, strict=True):
            colours = "RdBu_r" if kind == "residual" else "viridis"
            dots = axes.scatter(*plane.T, size, values, cmap=colours, vmin=low, vmax=high, linewidths=0)
            axes.set_aspect("equal")
            axes.set_title(f"{name} {quantity}{when}: {kind}", fontsize="small", parse_math=False)
            axes.tick_params(labelsize="x-small")
            bar = figure.colorbar(dots, cax=axes.inset_axes((1.02, 0, 0.035, 1)))
            bar.ax.tick_params(labelsize="x-small")


def _plane(positions: np.ndarray) -> np.ndarray:
    """The two coordinates that vary most."""
    return positions[:, np.sort(np.argsort(-np.ptp(positions, axis=0))[:2])]

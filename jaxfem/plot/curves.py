"""Observables against time, and the progress of a fit."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from jaxfem.fitting import FitResult

_MOST_TRACKS = 4


def draw_history(axes: Axes, times: ArrayLike, rows: ArrayLike, name: str, rank: int = 0) -> None:
    """One observable: a scalar, or of `rank` 1 a vector, or of 2 a symmetric tensor.

    Values for many nodes or cells are averaged."""
    values = np.asarray(rows)
    if rank == 2:
        values, components = values[..., [0, 1, 2, 0, 0, 1], [0, 1, 2, 1, 2, 2]], ["xx", "yy", "zz", "xy", "xz", "yz"]
    else:
        components = list("xyz") if rank else [""]
    columns = values.reshape(len(values), -1, len(components))
    axes.plot(times, columns.mean(axis=1), label=components)
    _label(axes, name if columns.shape[1] == 1 else f"{name}, mean of {columns.shape[1]}")
    if len(components) > 1:
        axes.legend(frameon=False, ncols=len(components) // 3, fontsize="small")


def draw_tracks(
    axes: Axes, times: ArrayLike, measured: np.ndarray, fitted: np.ndarray, columns: Sequence[str], title: str
) -> None:
    """Measured points and fitted lines, for a few columns from the one that moves most to those that move less."""
    peaks = np.abs(np.nan_to_num(measured)).max(axis=0)
    ranked = [column for column in np.argsort(-peaks) if not np.isnan(measured[:, column]).all()]
    for column in ranked[:: max(1, len(ranked) // (_MOST_TRACKS + 1))][:_MOST_TRACKS]:
        (line,) = axes.plot(times, fitted[:, column], linewidth=1.2, label=columns[column])
        axes.plot(times, measured[:, column], ".", color=line.get_color(), markersize=4, alpha=0.6)
    _label(axes, title)
    for text in axes.legend(frameon=False, fontsize="small").get_texts():
        text.set_parse_math(False)


def draw_convergence(axes: Axes, result: FitResult) -> None:
    for number, start in enumerate(result.starts, 1):
        axes.semilogy(np.maximum(start.costs, 1e-300), marker=".", label=f"start {number}")
    axes.set(title="convergence", xlabel="iteration", ylabel="cost")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False, fontsize="small")


def _label(axes: Axes, title: str) -> None:
    axes.set_title(title, parse_math=False)
    axes.set_xlabel("time")
    axes.grid(alpha=0.3)

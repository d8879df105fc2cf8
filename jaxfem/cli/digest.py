"""The little that is kept of a run's frames, for its pictures and its summary."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Float

from jaxfem.io.results import Summary
from jaxfem.model import Model
from jaxfem.plot.sampling import components, film_frames
from jaxfem.stepping import Frame, Observable

if TYPE_CHECKING:  # matplotlib is imported on another thread, while the run compiles
    from jaxfem.plot.figure import Figure
    from jaxfem.plot.film import Animation

_MOST_HISTORIES = 3


class Snapshot(NamedTuple):
    """What a picture needs of one frame."""

    time: float | np.ndarray
    displacement: Float[np.ndarray, "nodes 3"]
    plastic_strain: Float[np.ndarray, " cells"]
    von_mises: Float[np.ndarray, " cells"]
    """The greatest at each cell's nodes."""

    @property
    def largest(self) -> float:
        return float(np.linalg.norm(self.displacement, axis=1).max())


class _Shown(NamedTuple):
    """The arguments of `BodyView` after the model. At this `scale` the motion can be seen."""

    displacements: Float[np.ndarray, "frames nodes 3"]
    fields: Float[np.ndarray, "frames cells"]
    label: str
    scale: float


class Digest:
    """The snapshots are the "last", the "peak" and, by their numbers, the frames of the film."""

    def __init__(self, model: Model, observe: Mapping[str, Observable], frame_count: int, film: bool) -> None:
        self._model = model
        self._labels = {name: observable.labels(model.mesh) for name, observable in observe.items()}
        self._filmed = set(film_frames(frame_count).tolist()) if film else set()
        self._histories: dict[str, list[np.ndarray]] = {name: [] for name in list(observe)[:_MOST_HISTORIES]}
        self._snapshots: dict[str, Snapshot] = {}

    def add(self, frame: Frame, now: Snapshot) -> None:
        peak = max(self._snapshots.get("peak", now), now, key=lambda snapshot: snapshot.largest)
        self._snapshots |= {"last": now, "peak": peak}
        if frame.number in self._filmed:
            self._snapshots[str(frame.number)] = now
        for name, rows in self._histories.items():
            rows[frame.number :] = [components(frame.observed[name], self._labels[name].count("xyz"))]

    def arrays(self) -> dict[str, np.ndarray]:
        """What `restore` needs."""
        saved = {f"history.{index}": np.array(rows) for index, rows in enumerate(self._histories.values())}
        for key, snapshot in self._snapshots.items():
            saved |= {f"snapshot.{key}.{field}": value for field, value in snapshot._asdict().items()}
        return saved

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._histories = {name: list(arrays[f"history.{index}"]) for index, name in enumerate(self._histories)}
        for key in {name.split(".")[1] for name in arrays if name.startswith("snapshot.")}:
            self._snapshots[key] = Snapshot(*(arrays[f"snapshot.{key}.{field}"] for field in Snapshot._fields))

    def summary(self) -> Summary:
        peak = self._snapshots["peak"]
        last = self._snapshots["last"]
        return {
            "peak_displacement": peak.largest,
            "peak_time": float(peak.time),
            "final_displacement": last.largest,
            "largest_von_mises": last.von_mises.max(),
            "largest_plastic_strain": last.plastic_strain.max(),
            "share_of_cells_yielded": float(np.mean(last.plastic_strain > 0)),
        }

    def _shown(self, keys: list[str]) -> tuple[np.ndarray, _Shown]:
        """The times of these snapshots, and how to draw them."""
        snapshots = [self._snapshots[key] for key in keys]
        times, motion, plastic, von_mises = map(np.array, zip(*snapshots, strict=True))
        share = self._snapshots["peak"].largest / np.ptp(self._model.mesh.exact_points, axis=0).max()
        scale = 10.0 ** np.floor(np.log10(0.2 / share)) if 0 < share < 0.01 else 1.0
        if plastic.any():
            return times, _Shown(motion, plastic, "plastic strain", scale)
        return times, _Shown(motion, von_mises, "peak von Mises stress", scale)

    def picture(self, times: Float[np.ndarray, " frames"]) -> Figure:
        """The body at its largest displacement and at the end, above the histories of the first observables."""
        from jaxfem.plot.body import BodyView
        from jaxfem.plot.curves import draw_history, mean_title
        from jaxfem.plot.figure import Figure

        figure = Figure(figsize=(11, 7.5 if self._histories else 4.8), layout="constrained")
        grid = figure.add_gridspec(2, height_ratios=(3, 2)) if self._histories else figure.add_gridspec(1)
        (peak, end), shown = self._shown(["peak", "last"])
        titles = {1: f"end, t = {end:.4g}"}
        if peak != end:
            titles = {0: f"largest displacement, t = {peak:.4g}"} | titles
        bodies = grid[0].subgridspec(1, len(titles)).subplots(squeeze=False)[0]
        view = BodyView(self._model, *shown)
        for axes, (frame, title) in zip(bodies, titles.items(), strict=True):
            view.draw(axes, frame, title)
        view.add_colour_bar(figure, bodies)
        below = grid[1].subgridspec(1, len(self._histories)).subplots(squeeze=False)[0] if self._histories else []
        for axes, (name, rows) in zip(below, self._histories.items(), strict=True):
            count = int(np.prod([len(axis) for axis in self._labels[name] if axis != "xyz"]))
            draw_history(axes, times, rows, mean_title(name, count))
        return figure

    def film(self) -> Animation:
        from jaxfem.plot.film import animate

        times, shown = self._shown(sorted(filter(str.isdigit, self._snapshots), key=int))
        return animate(self._model, times, *shown)

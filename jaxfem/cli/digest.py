"""The little that is kept of a run's frames, for its pictures and its summary."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxfem.model import Model
from jaxfem.plot import Animation, BodyView, animate
from jaxfem.plot.curves import components, draw_history, mean_title
from jaxfem.plot.figure import Figure
from jaxfem.plot.film import MOST_FRAMES
from jaxfem.stepping import Frame, Observable

_MOST_HISTORIES = 3


class Snapshot(NamedTuple):
    time: Any
    displacement: np.ndarray
    plastic_strain: np.ndarray
    von_mises: np.ndarray

    @property
    def largest(self) -> float:
        return float(np.linalg.norm(self.displacement, axis=1).max())


class Digest:
    """The snapshots are the "last", the "peak" and, by their numbers, the frames of the film."""

    def __init__(self, model: Model, observe: Mapping[str, Observable], frame_count: int, film: bool) -> None:
        self._model, self._labels = model, {name: each.labels(model.mesh) for name, each in observe.items()}
        self._filmed = set(np.linspace(0, frame_count - 1, MOST_FRAMES * film).round().astype(int).tolist())
        self._histories: dict[str, list[np.ndarray]] = {name: [] for name in list(observe)[:_MOST_HISTORIES]}
        self._snapshots: dict[str, Snapshot] = {}

    def add(self, frame: Frame, now: Snapshot) -> None:
        peak = max(self._snapshots.get("peak", now), now, key=lambda each: each.largest)
        self._snapshots |= {"last": now, "peak": peak} | (
            {str(frame.number): now} if frame.number in self._filmed else {}
        )
        for name, rows in self._histories.items():
            rows[frame.number :] = [components(frame.observed[name], self._labels[name].count("xyz"))]

    def arrays(self) -> dict[str, Any]:
        saved = {f"history.{index}": np.array(rows) for index, rows in enumerate(self._histories.values())}
        return saved | {
            f"snapshot.{k}.{f}": v for k, each in self._snapshots.items() for f, v in each._asdict().items()
        }

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        self._histories = {name: list(arrays[f"history.{index}"]) for index, name in enumerate(self._histories)}
        for key in {name.split(".")[1] for name in arrays if name.startswith("snapshot.")}:
            self._snapshots[key] = Snapshot(*(arrays[f"snapshot.{key}.{field}"] for field in Snapshot._fields))

    def summary(self) -> dict[str, Any]:
        peak, last = self._snapshots["peak"], self._snapshots["last"]
        return {
            "peak_displacement": peak.largest,
            "peak_time": float(peak.time),
            "final_displacement": last.largest,
            "largest_von_mises": last.von_mises.max(),
            "largest_plastic_strain": last.plastic_strain.max(),
            "share_of_cells_yielded": float(np.mean(last.plastic_strain > 0)),
        }

    def _coloured(self, keys: list[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray, str, float]:
        """Times, displacements, a field and its name, and a round scale at which the motion can be seen."""
        times, motion, plastic, von_mises = map(np.array, zip(*map(self._snapshots.__getitem__, keys), strict=True))
        share = self._snapshots["peak"].largest / np.ptp(self._model.mesh.points, axis=0).max()
        scale = 10.0 ** np.floor(np.log10(0.2 / share)) if 0 < share < 0.01 else 1.0
        return (
            times,
            motion,
            *((plastic, "plastic strain") if plastic.any() else (von_mises, "von Mises stress")),
            scale,
        )

    def picture(self, times: Any) -> Figure:
        figure = Figure(figsize=(11, 7.5 if self._histories else 4.8), layout="constrained")
        grid = figure.add_gridspec(2, height_ratios=(3, 2)) if self._histories else figure.add_gridspec(1)
        (peak, end), *shown = self._coloured(["peak", "last"])
        bodies, view = grid[0].subgridspec(1, 2).subplots(squeeze=False)[0], BodyView(self._model, *shown)  # type: ignore[arg-type]
        view.draw(bodies[0], 0, f"largest displacement, t = {peak:.4g}")
        view.draw(bodies[1], 1, f"end, t = {end:.4g}")
        view.add_colour_bar(figure, bodies)
        below = grid[1].subgridspec(1, len(self._histories)).subplots(squeeze=False)[0] if self._histories else []
        for axes, (name, rows) in zip(below, self._histories.items(), strict=True):
            count = int(np.prod([len(each) for each in self._labels[name] if each != "xyz"]))
            draw_history(axes, times, rows, mean_title(name, count))
        return figure

    def film(self) -> Animation:
        return animate(self._model, *self._coloured(sorted(filter(str.isdigit, self._snapshots), key=int)))  # type: ignore[arg-type]

"""Observables recorded against time, and their misfit to a run."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxfem.errors import InputError
from jaxfem.stepping import Run


@dataclasses.dataclass(frozen=True)
class Tracks:
    """`values[name]` is (times, columns), with NaN wherever nothing was measured."""

    times: np.ndarray
    values: Mapping[str, np.ndarray]

    @staticmethod
    def synthetic(run: Run, noise: float, seed: int) -> "Tracks":
        """A run's observables, with Gaussian noise of `noise` times the peak of each."""
        random, values = np.random.default_rng(seed), {}
        for name, rows in run.observed.items():
            exact = np.reshape(rows, (len(run.times), -1))
            values[name] = exact + noise * _peak(exact) * random.standard_normal(exact.shape)
        return Tracks(np.asarray(run.times, float), values)

    def check_within(self, times: Any) -> None:
        first, last = float(times[0]), float(times[-1])
        slack = 1e-6 * (last - first)
        for time in self.times[(self.times < first - slack) | (self.times > last + slack)][:1]:
            raise InputError(f"a measurement at t = {time:g} lies outside the run, which is from {first:g} to {last:g}")

    def predicted(self, run: Run, name: str) -> Array:
        """The run's values, interpolated linearly to the measured times."""
        rows = run.observed[name].reshape(len(run.times), -1)
        position = jnp.interp(self.times, run.times, jnp.arange(len(run.times), dtype=float))
        before = jnp.minimum(position.astype(int), len(rows) - 2)
        share = (position - before)[:, None]
        return (1 - share) * rows[before] + share * rows[before + 1]

    def residual(self, run: Run) -> list[Array]:
        """Each observable's misfit over its measured peak, so that units do not set the weights."""
        misfits = []
        for name, values in self.values.items():
            measured = np.nonzero(~np.isnan(values))
            misfits.append((self.predicted(run, name)[measured] - values[measured]) / (_peak(values) or 1))
        return misfits


def _peak(values: np.ndarray) -> float:
    return float(np.abs(np.nan_to_num(values)).max())

"""The log of a fit's likelihood, and of priors, as a traceable function of the values."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, TypeAlias, runtime_checkable

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxtyping import Float
from numpy.typing import ArrayLike

from jaxfem.errors import InputError, first_of, unknown
from jaxfem.fitting.coordinates import Coordinates, Unknown
from jaxfem.fitting.likelihood import Likelihood
from jaxfem.fitting.objective import Objective
from jaxfem.fitting.problem import Problem
from jaxfem.kernels import hot_kernel
from jaxfem.shapes import AnyArray, Number


@runtime_checkable
class Distribution(Protocol):
    """As those of NumPyro and Distrax are."""

    def log_prob(self, value: Array) -> ArrayLike: ...


Priors: TypeAlias = Mapping[str, Callable[[Array], ArrayLike] | Distribution]
"""By path, the log of a prior density of that value."""


class Offsets(NamedTuple):
    """Errors that shift the values themselves, as those of the specimens and the discretisation do, integrated out.

    Of a change of the values, the noise is left to explain `share` times it. The rest costs its square under `cost`.
    """

    share: Float[AnyArray, "numbers numbers"]
    cost: Float[AnyArray, "numbers numbers"]

    @staticmethod
    def of(noise: np.ndarray, total: np.ndarray) -> "Offsets":
        """From the two covariances of the values. For a linear model, χ² is then just that of the `total` one."""
        lengths = np.outer(*2 * [np.sqrt(np.diag(total))])
        inverse = np.linalg.pinv(total / lengths, hermitian=True) / lengths
        return Offsets(noise @ inverse, inverse @ (total - noise) @ inverse)


class Density(eqx.Module):
    """The likelihood of the values of an `objective` that starts from the fitted ones, at which it is 1.

    It is Student's, with `dof` degrees of freedom, since the noise's variance is estimated. `lowest` is χ² at the
    fitted values, and `information` is half its Hessian there, in the values' units. With `offsets`, the `likelihood`
    is that of the noise alone.
    """

    objective: Objective
    likelihood: Likelihood
    offsets: Offsets | None
    lowest: Float[AnyArray, ""]
    dof: Float[AnyArray, ""]
    information: Float[AnyArray, "numbers numbers"]

    @staticmethod
    def of(
        problem: Problem,
        likelihood: Likelihood,
        offsets: Offsets | None,
        point: np.ndarray,
        numbers: np.ndarray,
        dof: int,
    ) -> "Density":
        """For a `problem` whose result has these `numbers`, at a `point`."""
        coordinates = problem.coordinates
        with problem.by_least_squares():
            residuals = likelihood.residuals(problem.residuals([point])[0])
            columns = likelihood.whitened(problem.jacobians([point])[0]) / np.maximum(coordinates.slopes(point), 1e-100)
            starts = coordinates.split(numbers)
            objective = _with_unknowns(
                problem.objective, lambda each: dataclasses.replace(each, start=starts[each.path])
            )
        columns = columns[:, ~coordinates.each(each.confined for each in coordinates.unknowns)]
        information = columns.T @ columns
        if offsets:
            information = offsets.share.T @ information @ offsets.share + offsets.cost
        return Density(
            objective, likelihood, offsets, np.asarray(residuals @ residuals), np.asarray(float(dof)), information
        )

    @property
    def unknowns(self) -> list[Unknown]:
        """Those that are reported. Other nuisance quantities have been integrated out."""
        return [each for each in self.objective.coordinates.unknowns if not each.confined]

    def __call__(self, values: Mapping[str, ArrayLike], priors: Priors) -> Number:
        given = self._checked(values)
        self.check_priors(priors)
        return _log_likelihood(self, given) + log_prior(priors, given)

    def check_priors(self, priors: Priors) -> None:
        self._check_paths("priors", priors)
        for path, prior in priors.items():
            if not isinstance(prior, Distribution) and not callable(prior):
                raise InputError(
                    f"the prior of {path} must be a function from its value to a log density, such as "
                    f"lambda value: jax.scipy.stats.norm.logpdf(value, 2e5, 5e3), not {prior!r}"
                )

    def _check_paths(self, name: str, given: object) -> None:
        paths = [each.path for each in self.unknowns]
        if not isinstance(given, Mapping):
            raise InputError(f"{name} must be a dict by path, out of {', '.join(paths)}, not {type(given).__name__}")
        if (path := first_of(given.keys() - set(paths))) is not None:
            raise InputError(f"{name}: {unknown('fitted path', path, paths)}")

    def _checked(self, values: Mapping[str, ArrayLike]) -> dict[str, Array]:
        self._check_paths("values", values)
        given = {}
        for each in self.unknowns:
            given[each.path] = jnp.asarray(values.get(each.path, each.start), float)
            if given[each.path].shape != each.start.shape:
                raise InputError(
                    f"{each.path} must have shape {each.start.shape}, not {given[each.path].shape}; "
                    "for many sets of values, use jax.vmap"
                )
        return given


def log_prior(priors: Priors, values: Mapping[str, Array]) -> Number:
    total = jnp.zeros(())
    for path, prior in priors.items():
        log_density = prior.log_prob if isinstance(prior, Distribution) else prior
        total += jnp.sum(jnp.asarray(log_density(values[path])))
        # Unless they validate their arguments, NumPyro's distributions carry their formula on beyond their support.
        if callable(support := getattr(prior, "support", None)):
            total = jnp.where(jnp.all(support(values[path])), total, -jnp.inf)
    return total


def log_likelihood(density: Density, values: Mapping[str, Array]) -> Number:
    """At all the reported `values`. It is −∞ beyond their bounds, and where a run fails."""
    reported = Coordinates(density.unknowns)
    lower, upper = reported.limits
    best = jnp.concatenate([jnp.ravel(each.start) for each in density.unknowns])
    numbers = jnp.concatenate([jnp.ravel(values[each.path]) for each in density.unknowns])
    inside = ((lower <= numbers) & (numbers <= upper)).all()
    numbers = jnp.where(inside, numbers, best)
    rise = -density.lowest
    if density.offsets:
        change = numbers - best
        rise += change @ density.offsets.cost @ change
        numbers = jnp.clip(best + density.offsets.share @ change, lower, upper)

    # The objective takes coordinates, and a value on a bound has none. So the values become its unbounded origin.
    starts = reported.split(numbers)
    objective = _with_unknowns(
        density.objective, lambda each: Unknown(each.path, starts.get(each.path, each.start), each.scale)
    )
    rise += jnp.sum(density.likelihood.residuals(objective(jnp.zeros(objective.coordinates.size))) ** 2)
    found = -(density.dof + reported.size) / 2 * jnp.log1p(jnp.maximum(rise / density.dof, -0.999))
    return jnp.where(inside & jnp.isfinite(rise), found, -jnp.inf)


_log_likelihood = hot_kernel(log_likelihood)


def _with_unknowns(objective: Objective, change: Callable[[Unknown], Unknown]) -> Objective:
    def is_unknown(node: object) -> bool:
        return isinstance(node, Unknown)

    return jax.tree.map(lambda node: change(node) if is_unknown(node) else node, objective, is_leaf=is_unknown)

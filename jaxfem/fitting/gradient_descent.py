"""Any optax optimiser, on reverse-mode gradients."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxfem.fitting.problem import Outcome, Problem, Watcher

_PATIENCE = 20
_STALLED = 1e-6
_MOST_FAILURES_IN_A_ROW = 30


class GradientDescent:
    """The loss is the cost over `scale`, so that learning rates do not depend on the residual's units."""

    def __init__(self, optimizer: optax.GradientTransformation, problem: Problem, scale: float) -> None:
        self.optimizer, self.scale = optax.with_extra_args_support(optimizer), scale or 1.0

        def iterate(point: Array, memory: Any, target: Any) -> tuple[Array, Array, Array, Any]:
            def loss(point: Array) -> Array:
                value = jnp.sum((problem.flat_residual(point, target) / np.sqrt(2 * self.scale).item()) ** 2)
                return jnp.where(jnp.isnan(value), jnp.inf, value)  # so that a line search backs off

            value, slope = jax.value_and_grad(loss)(point)
            step, memory = self.optimizer.update(slope, memory, point, value=value, grad=slope, value_fn=loss)
            return value, jnp.linalg.norm(slope), point + step, memory

        self._iterate = eqx.filter_jit(iterate)

    def descend(self, problem: Problem, point: np.ndarray, max_iterations: int | None, watch: Watcher) -> Outcome:
        current = last_good = jnp.asarray(point, float)
        # Weak types in optax's first state would make the second iteration compile again.
        memory = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), self.optimizer.init(current))
        best, failures = Outcome(point, np.inf, False), 0
        losses: list[float] = []
        for _ in range(max_iterations or 1000):
            loss, slope, following, new_memory = self._iterate(current, memory, problem.target)
            if not np.isfinite([loss, slope]).all():
                failures += 1
                if not losses or failures > _MOST_FAILURES_IN_A_ROW:
                    break
                current = (current + last_good) / 2
                continue
            cost, failures = float(loss) * self.scale, 0
            losses.append(float(loss))
            if cost < best.cost:
                best = Outcome(np.asarray(current, float), cost, False)
            if watch(np.asarray(current, float), cost):
                break
            recent = losses[-_PATIENCE:]
            stalled = len(recent) == _PATIENCE and np.ptp(recent) <= _STALLED * min(recent)
            if stalled or loss < jnp.finfo(loss.dtype).eps:
                return best._replace(converged=True)
            last_good, current, memory = current, following, new_memory
        return best

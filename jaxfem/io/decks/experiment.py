"""A measured curve, and the deck that stands for its test."""

import dataclasses
from collections.abc import Collection
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array, Float, Int
from numpy.typing import ArrayLike

from jaxfem.dimensions import InForce, InLength, InTime
from jaxfem.errors import InputError, RowError, SimulationError, check_count, check_number, first_of, unknown
from jaxfem.fitting.experiments.base import Comparison, Experiment, Readings, numbers
from jaxfem.fitting.experiments.drivers import AXES, number_of, sign_of
from jaxfem.fitting.experiments.increments import sampled
from jaxfem.io.decks.deck import Deck
from jaxfem.parameters import is_traced

_MOST_STOPS = 100
_EVEN_INTERVALS = 25  # for an amplitude that is no ramp, and an abscissa that depends on the constants
_SAME_TIME = 1e-5  # of the steps' period
_ROUNDING = 1e-4  # of the range of an abscissa


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class DeckCurve(Experiment):
    """A measured curve that a `Deck` should reproduce, with the deck's own supports, loads and steps.

    Give two of `time`, `displacement` and `force`. The deck's increments are divided so that they end at the rows, or
    beyond 100 rows, where the curve bends.

    Args:
        set: the name of one of the deck's node sets, or the id of a node.
        axis: the direction of the displacement and the force, such as "z" or "-z".
        time: the deck's total time, for each row.
        displacement: the mean displacement of the set's nodes, for each row.
        force: the sum of their reactions, for each row.
        force_set: the name of the nodes whose reactions are summed, if they are not those of `set`.
        against: "displacement" or "force", whichever the deck controls, if there is no `time`.
        step: the number of the one step to compare with, from 1; by default, all.
        force_share, displacement_share: the deck's share of what was measured, if it is a symmetric part. A negative
            one turns the sign.

    Example:
        pull = jf.DeckCurve("END", "x", displacement=[0.005, 0.01], force=[300, 320])
    """

    set: str | int
    axis: str
    _: dataclasses.KW_ONLY
    time: InTime[ArrayLike | None] = None
    displacement: InLength[ArrayLike | None] = None
    force: InForce[ArrayLike | None] = None
    force_set: str | int | None = None
    against: str = "displacement"
    step: int | None = None
    force_share: float = 1.0
    displacement_share: float = 1.0

    data_names: ClassVar[tuple[str, ...]] = ("time", "displacement", "force")
    nuisance_names: ClassVar[tuple[str, ...]] = ("zero_offset",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.axis not in AXES:
            raise InputError(unknown("axis", self.axis, AXES))
        check_count("step", 1 if self.step is None else self.step)
        for name in ("force_share", "displacement_share"):
            check_number(name, getattr(self, name))
            if not getattr(self, name):
                raise InputError(f"{name} cannot be 0")
        self.quantities  # noqa: B018 (it raises)

    @classmethod
    def order_of(cls, given: Collection[str], against: object) -> tuple[str, str]:
        """The abscissa and what was measured, among the `given` arguments."""
        names = [name for name in cls.data_names if name in given]
        if len(names) != 2:
            raise InputError("give two of time, displacement and force")
        if against not in ("displacement", "force"):
            raise InputError(unknown("against", against, ("displacement", "force")))
        return ("force", "displacement") if against == "force" and "time" not in names else (names[0], names[1])

    @property
    def quantities(self) -> tuple[str, str]:
        return self.order_of([name for name in self.data_names if getattr(self, name) is not None], self.against)

    def check_target(self, target: object) -> None:
        if not isinstance(target, Deck):
            raise InputError(f"a DeckCurve needs a deck, not a {type(target).__name__}")

    def prepare(self, target: Any, steps: int, fineness: int) -> Comparison:
        first, second = self.quantities
        abscissa = numbers(first, getattr(self, first), 1)
        values = numbers(second, getattr(self, second), 1, rows=len(abscissa))
        rows, left_out = self._select(abscissa, values, np.isfinite(abscissa) & np.isfinite(values))
        chosen = self._chosen_steps(target)
        sign = sign_of(self.axis)
        gauge = _Gauge(
            self._nodes(target, self.set),
            self._nodes(target, self.set if self.force_set is None else self.force_set),
            np.array([1, sign / self.displacement_share, sign / self.force_share]),
            abscissa[rows],
            number_of(self.axis),
            (first, second),
            chosen,
            self.substeps,
            fineness,
        )
        times = np.unique(np.concatenate([target.source.plans[index].times for index in chosen]))
        wanted = sampled(abscissa[rows], values[rows], _MOST_STOPS)
        if self.time is None:
            gauge = gauge.stopping_at(np.linspace(times[0], times[-1], _EVEN_INTERVALS + 1), times)
            wanted = _times_of(wanted, gauge, target, times)
        else:
            _check_within(times, abscissa, rows)
        gauge = gauge.stopping_at(wanted, times)
        measured = values[rows, None]
        return Comparison(
            self,
            Partial(_simulate, gauge),
            Partial(_predict),
            Readings(abscissa[rows], measured, [second], left_out, outside=self._outside(abscissa, values)),
            self._weights(rows, abscissa[rows], measured),
            self._nuisance(zero_offset=np.abs(measured).max()),
            from_host=True,
        )

    def _nodes(self, deck: Deck, name: str | int) -> np.ndarray:
        if not len(nodes := deck.nodes(name)):
            raise InputError(f"the set {name!r} is empty")
        return nodes

    def _chosen_steps(self, deck: Deck) -> tuple[int, ...]:
        plans = enumerate(deck.source.plans)
        chosen = tuple(index for index, plan in plans if plan.integrator and self.step in (None, index + 1))
        if not chosen:
            raise InputError(f"the deck has no step{f' {self.step}' if self.step else ''} that moves the body")
        return chosen


class _Gauge(eqx.Module):
    moving: Int[np.ndarray, " nodes"]
    held: Int[np.ndarray, " nodes"]
    scales: Float[np.ndarray, "3"]
    """Of the time, the displacement and the force."""
    abscissa: Float[np.ndarray, " rows"]
    axis: int = eqx.field(static=True)
    quantities: tuple[str, str] = eqx.field(static=True)
    steps: tuple[int, ...] = eqx.field(static=True)
    substeps: int | None = eqx.field(static=True)
    fineness: int = eqx.field(static=True)
    stops: tuple[float, ...] = eqx.field(static=True, default=())
    """Times to report at, beside the deck's own."""

    def stopping_at(self, more: np.ndarray, own: np.ndarray) -> "_Gauge":
        """With `more` stops, except those that only rounding tells from another, or from the deck's `own` times."""
        stops = list(self.stops)
        for time in more.tolist():
            if np.abs(np.append(own, stops) - time).min() > _SAME_TIME * np.ptp(own):
                stops.append(time)
        return dataclasses.replace(self, stops=tuple(sorted(stops)))


def _check_within(times: np.ndarray, measured: np.ndarray, rows: np.ndarray) -> None:
    outside = np.abs(measured[rows] - measured[rows].clip(times[0], times[-1])) > _ROUNDING * np.ptp(times)
    if (row := first_of(rows[outside])) is not None:
        raise RowError(f"the time {measured[row]:g} is not within the deck's, {times[0]:g} to {times[-1]:g}", row)


def _times_of(wanted: np.ndarray, gauge: _Gauge, deck: Deck, times: np.ndarray) -> np.ndarray:
    """When a first run of the `deck`, whose steps span these `times`, has the `wanted` values of the abscissa."""
    try:
        columns = _columns(gauge, deck)
    except SimulationError:  # the fit may yet start from other constants, so the rows are taken to fill a ramp
        return np.interp(np.abs(wanted), [0, np.abs(wanted).max()], times[[0, -1]])
    reached = np.asarray(columns[gauge.quantities[0]])
    order = np.argsort(reached)
    return np.interp(wanted, reached[order], columns["time"][order])


def _columns(gauge: _Gauge, deck: Deck) -> dict[str, Array]:
    """The time, the displacement and the force of a run, as they would be measured."""
    pieces: list[Array] = []
    for index, result in enumerate(deck.results(deck.runner(gauge.substeps, gauge.fineness, gauge.stops))):
        if index in gauge.steps:
            assert result.displacement is not None and result.reaction is not None
            displacement = jnp.asarray(result.displacement)[:, gauge.moving, gauge.axis].mean(axis=1)
            force = jnp.asarray(result.reaction)[:, gauge.held, gauge.axis].sum(axis=1)
            pieces.append(jnp.stack([jnp.asarray(result.times), displacement, force], axis=1)[bool(pieces) :])
        if index == gauge.steps[-1]:
            break
    return dict(zip(DeckCurve.data_names, (gauge.scales * jnp.concatenate(pieces)).T, strict=True))


def _simulate(gauge: _Gauge, deck: Deck, slack: Array) -> Float[Array, " rows"]:
    columns = _columns(gauge, deck)
    along, values = (columns[name] for name in gauge.quantities)
    direction = jnp.sign(along[-1] - along[0])
    rising = direction * along
    wanted = direction * gauge.abscissa
    rounding = _ROUNDING * (rising[-1] - rising[0])
    is_steady = (jnp.diff(rising) > 0).all()
    is_within = (wanted.min() >= rising[0] - rounding) & (wanted.max() <= rising[-1] + rounding)
    if not is_traced(along) and not (is_steady & is_within):
        name = gauge.quantities[0]
        if not is_steady:
            raise InputError(f"the deck's {name} pauses or turns back; choose one step, or give the time")
        raise InputError(
            f"the deck's {name} goes from {along[0]:g} to {along[-1]:g}, and the data's from {gauge.abscissa.min():g} "
            f"to {gauge.abscissa.max():g}; give a window, or change the sign of the axis"
        )
    return _interpolated(wanted, rising, values) * jnp.where(is_steady & is_within, 1, jnp.nan)


@jax.jit
def _interpolated(wanted: Array, along: Array, values: Array) -> Array:
    """By parabolas, since chords all fall short of a curve that bends one way, which many rows would show.

    Each has the lesser of the curvatures at its two ends, so that a kink does not bend the lines beside it.
    """
    slopes = jnp.diff(values) / jnp.diff(along)
    inner = jnp.diff(slopes) / (along[2:] - along[:-2])
    at_points = jnp.pad(inner, 1, "reflect" if len(inner) > 1 else "constant")
    curvatures = jnp.clip(at_points[1:], jnp.minimum(at_points[:-1], 0), jnp.maximum(at_points[:-1], 0))
    index = jnp.searchsorted(along[1:-1], wanted)
    offset = wanted - along[index]
    return values[index] + offset * (slopes[index] + curvatures[index] * (wanted - along[index + 1]))


def _predict(simulated: Array, nuisance: dict[str, Array]) -> Array:
    return simulated[:, None] + nuisance.get("zero_offset", 0)

"""What changed in the format of states.

At version 4: plasticity at finite strain, hex8, and a rubber's bulk modulus. At version 6: contact.
"""

import dataclasses
import re
from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxfem.assembly import Body
from jaxfem.assembly.renumbering import inward, outward
from jaxfem.kernels import kernel
from jaxfem.materials import J2, Material, Plastic
from jaxfem.materials.multiplicative import PlasticHistory, elastic_piola, with_elastic_strain
from jaxfem.materials.rubber import POISSON_AT_REST, Rubber
from jaxfem.model import Model
from jaxfem.paths import replace
from jaxfem.stepping import State
from jaxfem.tensors import Symmetric, Tensor, volume_change

_CORRECTIONS = 30  # each multiplies the error by about the elastic strain


def with_springs_of_contact(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """An obstacle touched nodes alone. It kept their `friction`, and the size of each dashpot's force as `damping`."""
    arrays = dict(arrays)
    for prefix in [match[1] for name in arrays if (match := re.fullmatch(r"(state\.contacts\.\d+\.)forces", name))]:
        forces = arrays[prefix + "forces"]
        pressing = forces - arrays.pop(prefix + "friction", 0)
        size = np.linalg.norm(pressing, axis=-1)
        viscous = pressing * (arrays.pop(prefix + "damping", 0) / np.where(size > 0, size, 1))[..., None]
        added = {
            "pressing": pressing,
            "at_sites": forces,
            "at_nodes.elastic": forces - viscous,
            "at_nodes.viscous": viscous,
            "at_nodes.settled": size,
            "on_faces.settled": 0 * size,
            "on_faces.elastic": 0 * forces,
            "on_faces.viscous": 0 * forces,
            "slip": 0 * size,
            "crowded": np.zeros(()),
        }
        arrays |= {prefix + name: each for name, each in added.items()}
    return arrays


def with_rubbers_as_stored(model: Model) -> Model:
    """A rubber had a `poisson` even if it was given none, and that is part of a stored run's checksum."""
    rubbers = [name for name, law in model.materials.items() if isinstance(law, Rubber) and law.bulk_grows]
    return replace(model, {_path(model, name, "poisson"): POISSON_AT_REST for name in rubbers})


def with_stresses_as_stored(state: State, model: Model) -> State:
    """The `state`, with the plastic deformation that gives each point the stress that it had."""
    if not any(isinstance(law, J2 | Plastic) for law in model.materials.values()):
        return state
    # A plastic law's cells were mixed where they are now enhanced.
    curable = {_path(model, name, "always_plain"): False for name in model.materials}
    return _converted(state, model, replace(model, curable | {"formulation": "mixed"}))


def _path(model: Model, cell_set: str | None, parameter: str) -> str:
    return f"material.{parameter}" if isinstance(model.material, Material) else f"material.{cell_set}.{parameter}"


@kernel
def _converted(state: State, model: Model, mixed: Model) -> State:
    body = Body(model)
    state = inward(body, state)
    gradients = body.solid.gradients(state.displacement, state.history)
    mixed_gradients = Body(mixed).solid.gradients(state.displacement, state.history)
    histories = list(state.history)
    for index, region in enumerate(body.solid.regions):
        if isinstance(region.material, J2 | Plastic):
            plain = model.formulation_of(region.cell_set, region.element) == "displacement"
            before = (gradients if plain else mixed_gradients)[index]
            histories[index] = region.at_points(_converted_point, before, gradients[index], histories[index])
    return outward(body, dataclasses.replace(state, history=tuple(histories)))


def _converted_point(law: J2 | Plastic, before: Tensor, now: Tensor, history: PlasticHistory) -> PlasticHistory:
    """`before` and `now` are the displacement gradients that the law was and is given."""
    before = law.in_material_axes(before)
    now = law.in_material_axes(now)
    measure = law.strain_measure
    old_strain, to_piola = measure(before)
    if law.kinematics != "logarithmic":
        return history._replace(plastic_strain=history.plastic_strain + measure(now)[0] - old_strain)

    rotation = measure.frame(now)
    compliance = jnp.linalg.inv(replace(law, {"orientation": None}).moduli_at_rest())

    def unrotated(piola: Tensor, gradient: Tensor) -> Symmetric:
        """The Kirchhoff stress with this Cauchy stress, in the frame that now turns with the point."""
        return (1 + volume_change(now)) * (rotation.T @ measure.cauchy(piola, gradient) @ rotation).symmetric

    def strain_of(stress: Symmetric) -> Symmetric:
        return Symmetric(*(compliance * jnp.stack(stress.entries)).sum(axis=1))

    def corrected(_: int, strain: Symmetric) -> Symmetric:
        piola = elastic_piola(now, with_elastic_strain(now, history, strain), law.elasticity.stress(strain))
        return strain + strain_of(wanted - unrotated(piola, now))

    wanted = unrotated(to_piola(law.elasticity.stress(old_strain - history.plastic_strain)), before)
    elastic_strain = strain_of(wanted)
    if not law.elasticity.isotropic:  # then the stress that works on the strain is not quite Kirchhoff's
        elastic_strain = lax.fori_loop(0, _CORRECTIONS, corrected, elastic_strain)
    # The backstresses are mapped as the stress is, which keeps it within the yield surface.
    backstresses = tuple(unrotated(to_piola(each), before) for each in history.backstresses)
    return with_elastic_strain(now, history, elastic_strain)._replace(backstresses=backstresses)

"""The hyperelastic block in torch-fem."""

from collections.abc import Callable

import numpy as np
import torch
from torchfem import Solid
from torchfem.materials import Hyperelastic3D

import jaxfem as jf


def energy(deformation: torch.Tensor, moduli: torch.Tensor) -> torch.Tensor:
    first, second, third = deformation.unbind()
    volume = (first * torch.linalg.cross(second, third)).sum()  # several times faster than `det` or `logdet`
    return moduli[0] / 2 * (deformation.square().sum() / volume ** (2 / 3) - 3) + moduli[1] / 2 * (volume - 1) ** 2


def prepare(mesh: jf.Mesh, values: np.ndarray, pull: float, increments: int, **solver: str) -> Callable[[], np.ndarray]:
    """The force on the pulled end, and its derivatives with respect to the `values` of E and ν."""
    torch.set_default_dtype(torch.float64)
    points, cells, held, pulled = (
        torch.tensor(np.array(each)) for each in (mesh.points, mesh.cells["hex8"], *map(mesh.nodes, ("xmin", "xmax")))
    )
    block = Solid(points, cells.long(), Hyperelastic3D(energy, [1.0, 1.0]))
    block.constraints[torch.cat([held, pulled])] = True
    block.displacements[pulled, 0] = pull

    def run() -> np.ndarray:
        young, poisson = fitted = torch.tensor(values, requires_grad=True)
        moduli = torch.stack([young / (2 + 2 * poisson), young / (3 - 6 * poisson)])
        block.material = Hyperelastic3D(energy, moduli).vectorize(len(cells))
        _, forces, *_ = block.solve(torch.linspace(0, 1, increments + 1), differentiable_parameters=moduli, **solver)
        force = forces[pulled, 0].sum()
        force.backward()
        return np.array([force.item(), *fitted.grad.tolist()])

    return run

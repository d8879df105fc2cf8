"""A differentiable finite-element simulator for solids, in JAX."""

from jaxfem.basis import Basis
from jaxfem.errors import *
from jaxfem.materials import *
from jaxfem.mesh import *
from jaxfem.model import *
from jaxfem.parameters import Curve, PerCell
from jaxfem.paths import replace
from jaxfem.stepping import *
from jaxfem.fitting import *

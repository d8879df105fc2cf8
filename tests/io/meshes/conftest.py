import pytest

import jaxfem as jf
from tests.io.meshes.samples import write


@pytest.fixture
def read(tmp_path):
    """Reads text whose lines are separated by `|`."""
    return lambda text, name="m.inp", **options: jf.read_mesh(write(tmp_path / name, text), **options)

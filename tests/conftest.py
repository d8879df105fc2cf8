import os
from pathlib import Path

import jax
import pytest
from hypothesis import settings

# Compiling is most of the suite's time, and these settings cut it by a third. The wheel's test, and
# the tests on the newest JAX, compile as a user would.
if jax.__version__.startswith("0.10."):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level=1")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 4)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture
def public_data():
    """Finds public files that may not be committed, under JAXFEM_TEST_DATA."""
    if "JAXFEM_TEST_DATA" not in os.environ:
        pytest.skip("JAXFEM_TEST_DATA is not set, so the public meshes and measurements are absent")

    def find(name):
        path = Path(os.environ["JAXFEM_TEST_DATA"], name)
        assert path.exists(), f"{path} is missing"
        return path

    return find


@pytest.fixture(autouse=True, scope="session")
def _compile_each_large_program_once(tmp_path_factory):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path_factory.mktemp("compiled")))


@pytest.fixture(autouse=True, scope="module")
def _forget_compilations():
    """Thousands of kept executables would use up the process's memory mappings."""
    yield
    jax.clear_caches()

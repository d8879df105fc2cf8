import functools
import gc
import os
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
import pytest
from hypothesis import settings

from jaxfem.cli.cache import cache_compilations
from jaxfem.mappings import mapping_count

MOST_MAPPINGS = 15_000  # well below the count at which jaxfem itself forgets them

# Compiling is most of the suite's time, and these settings cut it by a third. Where all the problems are small,
# the Makefile turns optimisation off. The wheel's test, and the tests on the newest JAX, compile as a user would.
if jax.__version__.startswith("0.10."):
    level = os.environ.get("JAXFEM_TEST_OPTIMISATION", "1")
    os.environ.setdefault("XLA_FLAGS", f"--xla_cpu_use_fusion_emitters=false --xla_backend_optimization_level={level}")
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", 4)
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

# A failed run gives NaN, and two of them must not agree. A test that means a NaN says equal_nan=True.
np.testing.assert_allclose = functools.partial(np.testing.assert_allclose, equal_nan=False)


def pytest_configure(config):
    """The workers, and the commands and notebooks that they start, share one compilation cache."""
    if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="jaxfem-compiled-")
        config.add_cleanup(folder.cleanup)
        os.environ["JAX_COMPILATION_CACHE_DIR"] = folder.name
    cache_compilations()
    config.addinivalue_line("markers", "slow: a small problem that takes over about seven seconds, for `make verify`")
    config.addinivalue_line("markers", "long: takes too long for every run of CI, and is left to `make long`")
    config.addinivalue_line("markers", "lengthy: starts first, so that no worker waits for it at the end")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.get_closest_marker("lengthy") is None)


def pytest_collection_finish():
    """Tracing makes millions of objects and little garbage, so it is searched for as seldom as by the command."""
    gc.freeze()
    gc.set_threshold(200_000)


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


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    """The folder in which a command that is started now keeps its programs, as on a user's first day."""
    monkeypatch.delenv("JAX_COMPILATION_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "jaxfem"


@pytest.fixture(autouse=True, scope="module")
def _forget_compilations():
    """Modules share their executables, and forget them between modules rather than within a test."""
    yield
    if sys.platform != "linux" or mapping_count() > MOST_MAPPINGS:
        jax.clear_caches()
        gc.collect()

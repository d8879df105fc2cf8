import subprocess
import sys


def test_importing_changes_no_setting_and_needs_no_file_reader():
    program = """
import sys, jax
before = dict(jax.config.values)
import jaxfem
assert all(jax.config.values[name] == value for name, value in before.items())
assert not set("charset_normalizer h5py jinja2 matplotlib netCDF4 pandas pint psutil typer".split()) & set(sys.modules)
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", program], check=True)

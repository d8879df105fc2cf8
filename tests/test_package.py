import subprocess
import sys


def test_importing_changes_no_setting_and_needs_no_file_reader():
    program = """
import sys
sys.modules.update(dict.fromkeys("charset_normalizer h5py jinja2 matplotlib netCDF4 pandas pint psutil typer".split()))
import jax
before = dict(jax.config.values)
import jaxfem
assert all(jax.config.values[name] == value for name, value in before.items())
assert not jax._src.xla_bridge.backends_are_initialized()
"""
    subprocess.run([sys.executable, "-c", program], check=True)

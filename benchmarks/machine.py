"""The machine, and the two rates that set the floor of any program on it."""

import functools
import importlib.metadata
import os
import platform
import resource
import shutil

import jax
import jax.numpy as jnp

from benchmarks.timing import in_turn

PEERS = ("warp-lang", "cupy", "torch-fem", "fenics-basix")


def on_gpu() -> bool:
    return jax.default_backend() == "gpu"


def description() -> str:
    cores = f"{os.cpu_count()} {platform.machine()} cores"
    return f"{jax.devices()[0].device_kind}; {cores}; Python {platform.python_version()}; JAX {jax.__version__}"


@functools.cache
def bytes_per_second() -> float:
    """Read and written, by a pass over an array far larger than any cache."""
    array, passes = jnp.ones(2**28 if on_gpu() else 2**25, jnp.float32), 10
    sweep = jax.jit(lambda array: jax.lax.fori_loop(0, passes, lambda _, each: each + 1, array), donate_argnums=0)
    arrays = [array]
    (timing,) = in_turn({"sweep": lambda: arrays.append(sweep(arrays.pop()).block_until_ready())}).values()
    return 2 * passes * array.nbytes / timing.median


@functools.cache
def operations_per_second() -> float:
    """Of a large matrix product, in the precision that JAX is set to."""
    matrix = jax.random.normal(jax.random.key(0), (8192 if on_gpu() else 1536,) * 2)
    (timing,) = in_turn({"product": lambda: jnp.matmul(matrix, matrix, precision="highest")}).values()
    return 2 * len(matrix) ** 3 / timing.median


def peak_bytes() -> int:
    """Of JAX on the GPU, or else of the whole process."""
    if on_gpu():
        return jax.devices()[0].memory_stats()["peak_bytes_in_use"]
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if platform.system() == "Darwin" else 1024)


if __name__ == "__main__":
    installed = {each.name.lower().partition("-cuda")[0]: each.version for each in importlib.metadata.distributions()}
    peers = [f"{name} {installed.get(name, 'is absent')}" for name in PEERS]
    print(description())
    print("Peers:", ", ".join([*peers, "ccx is " + ("present" if shutil.which("ccx") else "absent")]))
    print(
        f"Ceilings: {bytes_per_second() / 1e9:,.0f} GB/s, and {operations_per_second() / 1e9:,.0f} GFLOP/s in float32"
    )

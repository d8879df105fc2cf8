"""Timing that the benchmarks share."""

import os
import platform
import time
from collections.abc import Callable, Mapping
from typing import Any

import jax


def in_turn(runs: Mapping[str, Callable[[], Any]], rounds: int) -> tuple[dict[str, Any], dict[str, list[float]]]:
    """Each run's answer, and its seconds once compiled. They take turns, so that a slow spell hits all alike."""
    answers = {name: run() for name, run in runs.items()}
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(rounds):
        for name, run in runs.items():
            started = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - started)
    return answers, seconds


def machine() -> str:
    return f"{jax.devices()[0].device_kind}; {os.cpu_count()} {platform.machine()} cores; JAX {jax.__version__}"

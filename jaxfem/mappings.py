"""Room for compiled programs.

Each holds dozens of memory mappings, and Linux limits how many a process may have. XLA crashes at that limit, which
about twenty fits on different meshes would reach.
"""

import gc
import time
from pathlib import Path

import jax

_OWN = Path("/proc/self/maps")
_LIMIT = Path("/proc/sys/vm/max_map_count")
_INTERVAL = 1.0  # seconds. Counting takes milliseconds


def mapping_count() -> int:
    return _OWN.read_bytes().count(b"\n")


class Room:
    """Makes JAX forget its programs when they have used half the room below the `limit`."""

    def __init__(self, limit: int | None) -> None:
        self._limit = limit
        self._kept = 0
        self._next_count = 0.0

    @staticmethod
    def of_this_process() -> "Room":
        return Room(int(_LIMIT.read_text()) if _LIMIT.exists() else None)

    def keep(self) -> None:
        if self._limit is None or time.monotonic() < self._next_count:
            return
        if mapping_count() > (self._kept + self._limit) / 2:
            jax.clear_caches()
            gc.collect()
            self._kept = mapping_count()  # these cannot be freed, and must not cause one clearing after another
        self._next_count = time.monotonic() + _INTERVAL

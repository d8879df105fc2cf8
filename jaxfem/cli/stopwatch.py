"""Wall time, split into compiling and the rest."""

import time
from typing import Any

import jax


class Stopwatch:
    """Compiling covers tracing, lowering, XLA and reading the cache."""

    def __init__(self) -> None:
        self._started = time.time()
        self._spans: list[tuple[float, float]] = []
        jax.monitoring.register_event_time_span_listener(self._note)

    def _note(self, event: str, start_time: float, end_time: float, **_: Any) -> None:
        if event.startswith("/jax/core/compile/"):
            self._spans.append((start_time, end_time))

    def read(self) -> dict[str, float]:
        compiling, reached = 0.0, self._started
        for start, end in sorted(self._spans):  # the spans of nested functions overlap
            compiling += max(0.0, end - max(start, reached))
            reached = max(reached, end)
        return {"compile": round(compiling, 3), "run": round(time.time() - self._started - compiling, 3)}

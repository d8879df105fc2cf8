"""The outcome of a set of checks."""

import dataclasses


@dataclasses.dataclass(frozen=True, repr=False)
class Report:
    """The error of each check, and the most that it may be. A report is true if all pass."""

    errors: dict[str, float]
    tolerances: dict[str, float]

    @property
    def failures(self) -> list[str]:
        return [name for name, error in self.errors.items() if not error <= self.tolerances[name]]

    @property
    def ok(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        width = max(map(len, self.errors))
        return "\n".join(
            f"{name:{width}}  {error:.1e}  {'FAILED' if name in self.failures else 'ok'}"
            for name, error in self.errors.items()
        )

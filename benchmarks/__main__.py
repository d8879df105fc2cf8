"""Run the benchmarks: python -m benchmarks [CASE ...]. The exit status is 1 if an answer differs or a target is missed.

Each case has a process of its own, and so its own precision, compilation and peak memory.
"""

import argparse
import subprocess
import sys
import time

CASES = (
    "startup",
    "explicit",
    "semi_implicit",
    "scaling",
    "derivatives",
    "multigrid",
    "linear",
    "plastic",
    "growth",
    "specimen",
    "fit",
    "bar",
    "statics",
    "commands",
    "actuator",
    "block",
    "contact",
    "basis",
    "devices",
)
ON_REQUEST = ("sheet",)  # hours on a CPU


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "cases", nargs="*", metavar="CASE", help=f"by default {', '.join(CASES)}; or {', '.join(ON_REQUEST)}"
    )
    chosen, started = parser.parse_args().cases or CASES, time.perf_counter()
    for name in set(chosen) - {*CASES, *ON_REQUEST}:
        parser.error(f"there is no case {name!r}; the cases are {', '.join(CASES + ON_REQUEST)}")
    subprocess.run([sys.executable, "-m", "benchmarks.machine"], check=True)
    failed = [name for name in chosen if subprocess.run([sys.executable, "-m", f"benchmarks.cases.{name}"]).returncode]
    verdict = f"Missed or failed: {', '.join(failed)}" if failed else "Every target that was measured is met"
    print(f"\n{verdict}. It took {time.perf_counter() - started:.0f} s.")
    return len(failed) > 0


if __name__ == "__main__":
    sys.exit(main())

"""Whole `jaxfem run` commands beside CalculiX, on the bodies of `statics` at the least size that has a target.

Compiling takes as long at any size, so this is where a command fares worst.
"""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks.bodies import family
from benchmarks.cases.statics import FEWEST_FOR_A_COMMAND, calculix, command
from benchmarks.report import Report


def main() -> None:
    seed = int(os.environ.get("JAXFEM_BENCHMARK_SEED", 0))
    report = Report(f"Whole commands from an empty cache: J2, float64, family {seed}")
    if not shutil.which("ccx"):
        report.note("ccx is absent, and so is left out with all of this case")
        report.finish()
    seconds = {}
    core_seconds = {}
    for member in family(seed, [(FEWEST_FOR_A_COMMAND, 1.1 * FEWEST_FOR_A_COMMAND)]):
        with tempfile.TemporaryDirectory() as name:
            if (peer := calculix(member, Path(name))) is None:
                report.note(f"CalculiX diverges on {member.name}, which is left out")
                continue
            ours = command(Path(name))
        report.note(f"{member.name}, {len(peer.answer)} increments")
        report.table({"CalculiX": peer, "jaxfem": ours})
        seconds[member.name] = peer.median / ours.median
        core_seconds[member.name] = peer.core_seconds / ours.core_seconds
    report.family("CalculiX's time over the command's", seconds, worst=1)
    report.family("the same in core-seconds", core_seconds)
    report.finish()


if __name__ == "__main__":
    main()

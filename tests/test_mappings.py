import sys

import jax
import pytest

from jaxfem.mappings import Room, mapping_count


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory mappings")
@pytest.mark.slow
def test_programs_are_forgotten_only_when_the_room_for_them_runs_out():
    traces = []
    program = jax.jit(lambda x: traces.append(x) or x + 1)
    for limit, expected in ((4 * mapping_count(), 1), (mapping_count(), 2)):
        program(1.0)
        Room(limit).keep()
        assert program(1.0) == 2
        assert len(traces) == expected

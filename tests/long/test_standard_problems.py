"""Sequences of meshes and steps that are too dear for every change."""

import pytest

from tests.verification.standard import CONVERGED_TAYLOR_BAR, cooks_limit, shown, taylor_bar


def test_cooks_membrane_stays_in_the_published_range_with_four_times_the_increments():
    assert 6.97 < cooks_limit("times.num=41", "formulation=mixed") < 7.09


@pytest.mark.lengthy
def test_the_taylor_bar_converges_on_calculixs_radius():
    """The foot has stopped spreading by 50 µs, and the steps that follow are the shortest."""
    meshes = ([4, 1, 18], [6, 2, 36], [8, 3, 54])
    coarse, middle, fine = (
        taylor_bar(f"mesh.divisions={each}", "times={stop=50e-6, num=11}", "formulation=mixed")[0] for each in meshes
    )
    assert coarse < middle < fine < CONVERGED_TAYLOR_BAR["radius"]
    limit = 3 * fine - 2 * middle  # at first order, since the mass that the wall stops at once is that of a half cell
    assert shown(limit) == pytest.approx(CONVERGED_TAYLOR_BAR["radius"], rel=0.005)

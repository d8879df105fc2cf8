"""The cantilever without the cure for locking."""

import pytest

from tests.verification.cantilever import STIFFNESS_LIMITS, shortfall


@pytest.mark.parametrize("element", STIFFNESS_LIMITS)
def test_a_plain_element_is_stiffer_than_a_mixed_one(element):
    plain, mixed = STIFFNESS_LIMITS[element]
    assert mixed < shortfall(element, "displacement") < plain

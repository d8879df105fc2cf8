"""The bases against numbers computed by svMultiPhysics."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.basis import CELLS
from tests.scenes import reference

CASES = [case for name in ("named", "lagrange", "serendipity") for case in reference(f"basis/{name}.json")["cases"]]
ACCURACY = [
    case
    for case in reference("basis/accuracy.json")["cases"]
    if case["order"] <= (8 if (case["topology"], case["family"]) == ("hexahedron", "serendipity") else 10)
]


def name(case):
    return case.get("layout") or f"{case['topology']}-{case['family']}-{case['order']}"


def requested(case):
    if case.get("layout"):
        return jf.Basis.named(case["layout"].lower(), case["order"], case["family"])
    if (case["topology"], case["family"], case.get("size")) == ("wedge", "serendipity", 15):
        return jf.Basis.named("wedge15")
    return jf.Basis(case["topology"], case["order"], case["family"])


@pytest.mark.parametrize("case", CASES, ids=name)
def test_nodes_values_gradients_and_hessians(case):
    basis = requested(case)
    described = (basis.topology, basis.family, basis.order, basis.dimension, basis.size)
    assert described == tuple(case[key] for key in ("topology", "family", "order", "dim", "size"))
    np.testing.assert_allclose(basis.nodes, case["nodes"], rtol=0, atol=1e-14)
    for key, ours in basis.tabulate(case["points"])._asdict().items():
        np.testing.assert_allclose(ours, case[key], rtol=0, atol=1e-12 * max(1, np.abs(case[key]).max()))


def test_requests():
    for case in reference("basis/requests.json")["cases"]:
        if case["layout"] == "Pyramid5" or (case["layout"] and case["topology"]):  # no call takes both
            continue
        if case["outcome"] == "ok":
            assert requested(case).size == case["size"], case
        else:
            with pytest.raises(jf.BasisError) as refusal:
                requested(case)
            assert refusal.value.kind == case["outcome"], case


@pytest.mark.parametrize("case", ACCURACY, ids=name)
def test_accuracy_at_high_order(case):
    basis, cell, random = requested(case), CELLS[case["topology"]], np.random.default_rng(0)
    points = random.uniform(-1, 1, (2000, 3))
    points[:, : cell.simplex_axes] = random.dirichlet(np.ones(cell.simplex_axes + 1), 2000)[:, 1:]
    values = np.asarray(basis.values(np.vstack([points, basis.nodes])))
    assert np.abs(values[:2000].sum(axis=1) - 1).max() <= max(10 * case["partition_of_unity"], 1e-14)
    assert np.abs(values[2000:] - np.eye(basis.size)).max() <= max(10 * case["kronecker"], 1e-14)

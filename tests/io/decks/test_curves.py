"""A deck's curve between its own increments, against the closed form of a bar with a hardening table."""

import numpy as np
import pytest

import jaxfem as jf
from tests.io.decks.samples import cube, read, step

STRESSES = np.array([0, 300, 400, 480.0])
STRAINS = STRESSES / 2e5 + [0, 0, 0.03, 0.2]
PULL = "*BOUNDARY{}\nX1, 1, 1, {}\n"
SMOOTH = "*AMPLITUDE, NAME=SLOW\n0., 0., 0.5, 0.1, 1., 1.\n"


def bar(folder, cards, young=2e5, stresses=STRESSES[1:]):
    table = "".join(f"{stress}, {strain}\n" for stress, strain in zip(stresses, (0, 0.03, 0.2), strict=True))
    material = f"*MATERIAL, NAME=M\n*ELASTIC\n{young}, 0.3\n*PLASTIC\n{table}"
    return read(folder, cube(step(cards, "*STATIC\n0.1, 1.\n"), material=material, more=SMOOTH))


@pytest.mark.parametrize(
    ("strain", "amplitude", "sign"),
    [
        (np.append(np.geomspace(1e-4, 0.12, 30), 0.12 + 1e-16), "", 1),
        (np.linspace(0, 0.12, 1500), "", -1),
        (np.linspace(0, 0.08, 1500), ", AMPLITUDE=SLOW", 1),
    ],
)
def test_a_yield_within_the_first_increment_is_followed(strain, amplitude, sign, tmp_path):
    exact = sign * np.interp(strain, STRAINS, STRESSES)
    noisy = exact + 0.5 * np.random.default_rng(0).normal(size=len(strain))
    curve = jf.DeckCurve("X1", "x", displacement=sign * strain, force=noisy)
    found = jf.predict(curve, bar(tmp_path, PULL.format(amplitude, sign * 0.15)))["0"]
    np.testing.assert_allclose(found.predicted[:, 0], exact, atol=0.3)


def test_a_smooth_curve_is_not_cut_short_between_the_increments(tmp_path):
    stretch = np.linspace(1, 4, 2000)
    exact = 2 * (stretch - stretch**-2)
    rubber = "*MATERIAL, NAME=M\n*HYPERELASTIC, NEO HOOKE\n1., 0.\n"
    text = cube(step(PULL.format("", 3), options=", NLGEOM"), material=rubber).replace("C3D8", "C3D8H")
    noisy = exact + 0.1 * np.random.default_rng(0).normal(size=len(exact))
    found = jf.predict(jf.DeckCurve("X1", "x", displacement=stretch - 1, force=noisy), read(tmp_path, text, "abaqus"))
    # The rubber's slight change of volume takes 1e-4 off the force. Chords would take up to 5e-3 off it at the start.
    np.testing.assert_allclose(found["0"].predicted[:, 0], exact, rtol=2e-4, atol=1e-3)


@pytest.mark.long
def test_a_fit_to_many_rows_finds_the_modulus(tmp_path):
    strain = np.linspace(0, 0.12, 1500)
    force = np.interp(strain, STRAINS, STRESSES) + 0.5 * np.random.default_rng(0).normal(size=len(strain))
    deck = bar(tmp_path, PULL.format("", 0.15), 1.5e5, [250, 330, 400])
    start = {"material.M.young": 1.5e5, "material.M.stress": [250.0, 330, 400]}
    result = jf.fit(jf.DeckCurve("X1", "x", displacement=strain, force=force), deck, start, starts=1)
    assert result.errors["material.M.young"] < 300
    assert abs(result.values["material.M.young"] - 2e5) < 3 * result.errors["material.M.young"]
    assert (abs(result.values["material.M.stress"] - STRESSES[1:]) < 3 * result.errors["material.M.stress"]).all()


@pytest.mark.long
def test_a_deck_that_collapses_as_written_is_fitted_from_a_stronger_start(tmp_path):
    deck = bar(tmp_path, "*CLOAD\nX1, 1, 110.\n", stresses=[200, 250, 300])
    force = np.linspace(20, 440, 22)
    travel = np.interp(force, STRESSES, STRAINS)
    curve = jf.DeckCurve("X1", "x", displacement=travel, force=force, force_set="X0", force_share=-1, against="force")
    result = jf.fit(curve, deck, {"material.M.stress": [320.0, 420, 520]}, starts=1)
    assert result.values["material.M.stress"] == pytest.approx(STRESSES[1:], rel=1e-4)

"""From a config and a machine's file to an experiment."""

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.io.measures import measure_named
from tests.scenes import ROOT
from tests.steel import LINEAR_TRUTH

HEAD = 'units = {length="mm", force="N"}\nmaterial = {type="J2", young=2e5, poisson=0.3, yield_stress=350}\n'


def config(folder, text, keys, kind="StressStrain", head=HEAD):
    (folder / "t.csv").write_text(text.replace("|", "\n"), encoding="utf-8")
    (folder / "c.toml").write_text(f'{head}experiments.a = {{type="{kind}", path="t.csv", {keys}}}', encoding="utf-8")
    return jf.read_config(folder / "c.toml")


def loaded(*arguments, **options):
    return config(*arguments, **options).experiments()["a"]


NAMES = {
    "true": "True Strain|e_true|Sigma_true|TrueStress [MPa]|truestrain|Cauchy stress|Log. strain|Hencky|Wahre Spannung|"
    "Fließspannung|Contrainte vraie|Déformation rationnelle|Esfuerzo verdadero|Deformação verdadeira|Sforzo reale|"
    "Истинное напряжение|真应力|真ひずみ|진응력|σ_true",
    "engineering": "Engineering strain|engineering_stress|Eng. Stress (ksi)|EngStrain|e_eng|nominal_kPa|pk1|"
    "Nennspannung|"
    "Technische Dehnung|Contrainte conventionnelle|Deformación ingenieril|Elongation (%)|"
    "Условное напряжение|工程应变|公称応力",
    None: "Strain|Stress (MPa)|axial strain|Tensile stress|Dehnung|Length|Strength|Analog 1|sigma|Second Piola stress|"
    "true or engineering|Vertical strain",
}


@pytest.mark.parametrize("measure", NAMES)
def test_what_a_columns_name_says(measure):
    assert {name: measure_named(name) for name in NAMES[measure].split("|")} == dict.fromkeys(
        NAMES[measure].split("|"), measure
    )


@pytest.mark.parametrize(
    ("version", "names", "keys", "measure"),
    [
        ("", "Engineering strain,Engineering stress", "", "engineering"),
        ("", "Strain,Wahre Spannung", "", "true"),
        ("", "Strain,Stress", "", None),
        ("", "True strain,True stress", ', measure="engineering"', "engineering"),
        ("version=1\n", "Strain,Stress", "", "true"),
        ("version=1\n", "Engineering strain,Stress", "", "engineering"),
    ],
)
def test_the_measure_of_a_config(tmp_path, version, names, keys, measure):
    columns = "strain={column=1}, stress={column=2}"
    assert loaded(tmp_path, f"{names}|0,0|0.1,400", columns + keys, head=version + HEAD).measure == measure


def test_a_strain_is_converted_to_the_measure_of_the_stress(tmp_path):
    found = loaded(tmp_path, "Nominal strain,True stress|0,0|0.1,400", 'strain="Nominal strain", stress="True stress"')
    assert (found.measure, found.strain[1]) == ("true", pytest.approx(np.log(1.1)))


def test_raw_columns_and_sizes_have_units(tmp_path):
    keys = 'force="Load", extension="Ext", area="0.25 cm^2", gauge_length="2 in", compliance="20 µm/kN"'
    found = config(tmp_path, "Ext (in),Load (kN)|0,0|0.01,5", keys)
    (prediction,) = jf.predict(found.experiments(), jf.Elastic(1, 0.3, kinematics="small")).values()
    assert (prediction.abscissa[1], prediction.measured[1, 0]) == pytest.approx(((0.254 - 0.1) / 50.8, 200))


def test_one_table_and_some_rows_are_chosen(tmp_path):
    text = "t,e,s,name|0,0,1,A|1,0.01,2,A|t,e,s,name|0,0,3,A|1,0.01,4,B|2,0.02,5,B"
    with pytest.raises(jf.ConfigError, match="2 tables"):
        loaded(tmp_path, text, 'strain="e", stress="s"')
    found = loaded(tmp_path, text, 'strain="e", stress="s", table=2, where={column="name", equals="B"}')
    assert found.stress.tolist() == [4, 5]
    with pytest.raises(jf.ConfigError, match="where: unknown key 'over'"):
        loaded(tmp_path, text, 'strain="e", stress="s", table=2, where={column="s", over=1}')


FIELD = HEAD + 'mesh={type="box"}\nconditions=[{type="Fixed", set="xmin"}]\n'


def test_pixels_need_a_scale(tmp_path):
    text = "x [mm],y [mm],u [px],v [mm]|0,0,2,0|1,1,4,0"
    with pytest.raises(jf.ConfigError, match=r"'px'.* scale = …"):
        loaded(tmp_path, text, 'points=["x","y"], displacement=["u","v"]', "FullField", FIELD)
    found = loaded(tmp_path, text, 'points=["x","y"], displacement=[{column="u", scale=0.05},"v"]', "FullField", FIELD)
    assert found.displacement[:, 0] == pytest.approx([0.1, 0.2])


def test_a_failed_point_of_image_correlation_is_left_out_and_counted(tmp_path):
    text = "X,Y,U,V,sigma|0,0,0,0,-1|1,1,0.1,0,0.02"
    found = config(tmp_path, text, 'points=["X","Y"], displacement=["U","V"]', "FullField", FIELD)
    readings = found.experiments()["a"].prepare(found.model, 0, 1).readings
    assert (readings.measured.tolist(), sum(readings.left_out.values())) == ([[0.1, 0]], 1)


def test_a_time_of_day_is_no_time_since_a_stretch(tmp_path):
    text = "Time,E|12:00:01,9|12:00:02,8"
    with pytest.raises(jf.ConfigError, match="time of day"):
        loaded(tmp_path, text, 'time="Time", modulus="E"', "Relaxation")
    assert loaded(tmp_path, text, 'time={column="Time", offset=-43200}, modulus="E"', "Relaxation").time.tolist() == [
        1,
        2,
    ]


@pytest.mark.parametrize(
    ("journal", "window"),
    [
        ("1/fit/journal.npz", "inf"),
        ("1/fit/windowed.npz", "0.096"),
        ("2/fit/journal.npz", "inf"),
        ("2/fit/journal.npz", "0.09"),
        ("3/fit/journal.npz", "inf"),
    ],
)
def test_stored_fits_resume(journal, window):
    """The curve ends in a break, which the first of these journals has fitted as if it were data.

    A window changes the costs, as another law or element would since version 2.
    """
    formats = ROOT / "tests/formats"
    stored = jf.read_config(formats / "1/fit/pull.toml", [f"experiments.pull.window=[-inf,{window}]"])
    saved = jf.load_journal(formats / journal)
    result = jf.fit(stored.experiments(), stored.model, stored.fit.start, resume=saved)
    assert list(result.values.values()) == pytest.approx(list(LINEAR_TRUTH.values()), rel=0.01)
    with pytest.raises(jf.InputError, match="other data, or another model"):
        jf.fit(stored.experiments(), stored.model, stored.fit.start | {"material.young": 1e5}, resume=saved)


def test_a_fitted_config_of_version_2_opens():
    fitted = jf.read_config(ROOT / "tests/formats/2/fit/fitted.toml")
    assert list(fitted.fit.start.values()) == pytest.approx(list(LINEAR_TRUTH.values()), rel=0.01)
    assert fitted.experiments()["pull"].measure == "true"

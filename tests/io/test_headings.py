import pytest

import jaxfem as jf


def headed(folder, *rows):
    (folder / "t.txt").write_text("\n".join([*rows, "0.5\t2"]), "utf-8")
    return jf.read_table(folder / "t.txt")


@pytest.mark.parametrize(
    ("heading", "name", "unit"),
    [("Strain%", "Strain", "%"), ("% Strain", "Strain", "%"), ("Strain_pct", "Strain", "pct"),
     ("Percent strain", "strain", "Percent"), ("LoadkN", "Load", "kN"), ("ForceN", "Force", "N"),
     ("FzkN", "Fz", "kN"), ("STRESSMPA", "STRESS", "MPA"), ("Time/min", "Time", "min"), ("time_h", "time", "h"),
     ("TimeSec", "Time", "Sec"), ("Load_lb", "Load", "lb"), ("Load/daN", "Load", "daN"), ("force_n", "force", "n"),
     ("Disp_inch", "Disp", "inch"), ("Extension in", "Extension", "in"), ("Weg in mm", "Weg", "mm"),
     ("Load_in_kN", "Load", "kN"), ("Strain in/in", "Strain", "in/in"), ("Strain_in_in", "Strain", "in/in"),
     ("Stress_N_mm2", "Stress", "N/mm2"), ("Stress N / mm2", "Stress", "N / mm2"), ("Strain µe", "Strain", "µe"),
     ("strain_mm_per_mm", "strain", "mm_per_mm"), ("Load_kN_filtered", "Load_filtered", "kN"),
     ("Load [kN] (ch1)", "Load (ch1)", "kN"), ("Strain (Ext 1) (%)", "Strain (Ext 1)", "%"),
     ("Stress (true) MPa", "Stress (true)", "MPa"), ("DSC/(mW/mg)", "DSC", "mW/mg"), ("Load..kN.", "Load", "kN"),
     ("Load {kN}", "Load", "kN"), ("u_px", "u", "px"), ("Load_V", "Load", "V"), ("Strain mV/V", "Strain", "mV/V"),
     ("Load_ton", "Load", "ton"), ("Load (stone)", "Load", "stone"), ("Load/stone", "Load", "stone"),
     ("Load [stone] left", "Load left", "stone"), ("Microstrain", "Microstrain", "Microstrain"),
     ("sigma_m_MPa", "sigma_m", "MPa"), ("Load min N", "Load min", "N")],
)  # fmt: skip
def test_a_written_unit_is_found(tmp_path, heading, name, unit):
    found = headed(tmp_path, f"x\t{heading}")
    assert (found.names[1], found.unit(2)) == (name, unit)
    assert found.heading(name) == heading
    assert found[heading].tolist() == [2]


@pytest.mark.parametrize(
    "name",
    ["Strain", "Min", "Position", "Span", "u_x", "Epsilon", "e_true", "Sigma_true", "True Strain", "Times", "Loads",
     "POSITION", "Strain 1", "Stretch ratio", "Stress/Strain", "Force/Area", "dL/L0", "a/h", "LoadMin", "eps_rad",
     "sigma_bar", "disp_V", "stretch_n", "Tan(delta)", "F(t)", "Cycle count", "0.2 % offset stress", "Load in", "N",
     "Dehnung", "Extensometer", "Displacements", "strain_t", "Stress amplitude", "Loading", "Gap", "Temps"],
)  # fmt: skip
def test_a_name_that_only_looks_as_if_it_had_a_unit(tmp_path, name):
    found = headed(tmp_path, f"x\t{name}")
    assert (found.names[1], found.unit(2)) == (name, None)


def test_the_column_of_that_very_name_is_meant(tmp_path):
    assert headed(tmp_path, "Strain (step)\tStrain")["strain"].tolist() == [2]
    found = headed(tmp_path, "Strain (step)\tStrain", "%\t%")
    assert found.names == ["Strain (step)", "Strain"]
    assert found["Strain"].tolist() == [2]
    assert headed(tmp_path, "Time\tStrain (Extensometer)", "(s)\t(%)")["strain"].tolist() == [2]


@pytest.mark.parametrize(
    "rows",
    [["Time\tStrain", "s\t1"], ["Time\tStrain", "\t[%]"], ["Time\tStrain", "A1\tA1", "s\t%"],
     ["A1\tA1", "Time\tStrain", "s\t%"], ["Time\tStrain", "s\t%", "Smp\tAvg"], ["Time\tStrain (%)", "s\t-"],
     ["Operator\tBob", "Time\tStrain %"]],
)  # fmt: skip
def test_headers_of_several_rows(tmp_path, rows):
    found = headed(tmp_path, *rows)
    assert found.names == ["Time", "Strain"]
    assert found.column("strain", "%").tolist() == [200 if rows[1] == "s\t1" else 2]


@pytest.mark.parametrize(
    ("rows", "message"),
    [(["x\tu [px]"], "give its scale"), (["x\tu (cubits)"], "'cubits' is not a known unit"),
     (["x\tu (in)", "mm\tmm"], "'in or mm' is not a known unit")],
)  # fmt: skip
def test_a_unit_that_cannot_be_used_is_not_ignored(tmp_path, rows, message):
    with pytest.raises(jf.InputError, match=message):
        headed(tmp_path, *rows).column("u", "mm")

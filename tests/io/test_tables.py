import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxfem as jf
from jaxfem.io.units import Units, factor


def table(folder, text, encoding="utf-8", name="t.csv", **options):
    (folder / name).write_bytes(text.replace("|", "\n").encode(encoding))
    return jf.read_table(folder / name, **options)


def test_a_point_with_a_missing_value_is_left_out_and_counted(tmp_path):
    found = table(tmp_path, "x,y,u,v|0,0,0.1,0|1,0,-nan(ind),0")
    field = jf.FullField(np.c_[found["x"], found["y"]], np.c_[found["u"], found["v"]], integrator=jf.LinearStatic())
    readings = field.prepare(jf.Model(jf.box(), jf.Elastic(1, 0.3), [jf.Fixed("xmin")]), 0, 1).readings
    assert (readings.measured.tolist(), readings.left_out["missing values"]) == ([[0.1, 0]], 1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("micro", ["um", "µm"])
def test_units_in_the_header(tmp_path, encoding, micro):
    found = table(tmp_path, f"x [mm];y [mm];u [{micro}];v [{micro}]|-0.5;0.5;12;0", encoding)
    assert found.column("u", "mm") == pytest.approx([0.012])


def test_a_title_a_row_of_units_and_quotes(tmp_path):
    text = 'Specimen label,"A1"||Time,Extension,Load|(s),(mm),(N)|"0.10","0.010","4.20"|"0.20","0.020","8.40"'
    found = table(tmp_path, text)
    assert [found.unit(name) for name in found.names] == ["s", "mm", "N"]
    assert found.column("LOAD", "kN") == pytest.approx([0.0042, 0.0084])
    assert found.lines.tolist() == [5, 6]


def test_a_german_export(tmp_path):
    found = table(tmp_path, "Prüfzeit;Dehnung;Standardkraft|s;%;N|0,10;0,05;12,5|0,20;0,10;25,0", "cp1252")
    assert found.column("Dehnung", "1") == pytest.approx([0.0005, 0.001])
    assert found["prüfzeit"].tolist() == [0.1, 0.2]


@pytest.mark.parametrize(
    "text",
    [
        "time,load|0.5,1200.5|1.5,-3",
        "time\tload\r|0,5\t1200,5\r|1,5\t-3\r|",
        "# time load|  0.5   1.2005D+03|  1.5  -3.",
        "Time (s)  Load (N)|0.5 1200.5|1.5 −3",
        "sep=;|TIME;LOAD;;|0,5;1.200,5;;|;;;|1,5;-3;;",
        'time,load|"0,5","1 200,5"|"1,5",-3',
        'time,load|0.5,"1,200.5"|1.5,-3|End of test',
        "Width;6|Speed;450||Results;Peak|1;1200||time / s;load / N|0.5;1200.5|1.5;-3",
        "note,time,load|start,0.5,1200.5|,1.5,-3",
        "# time load|0.5 1200.5|# 9 9|1.5 -3",
        "row,time,load|1,0.5,1200.5|2,1.5,-3|Mean,1,598.75",
        "Time (s),Load (N)|s,N|0.5,1200.5|1.5,-3",
    ],
)
def test_spellings_of_one_table(tmp_path, text):
    found = table(tmp_path, text)
    assert (found["time"].tolist(), found["load"].tolist()) == ([0.5, 1.5], [1200.5, -3])


@pytest.mark.parametrize(
    ("heading", "name", "unit"),
    [("Stress/ksi", "Stress", "ksi"), ("Strain %", "Strain", "%"), ("load_kN", "load", "kN"),
     ("Load [kN] ch1", "Load ch1", "kN"),
     ("True stress N/mm2", "True stress", "N/mm2"), ("True Strain", "True Strain", None), ("u_x", "u_x", None),
     ("force min", "force min", None), ("Load A", "Load A", None)],
)  # fmt: skip
def test_a_unit_in_a_name(tmp_path, heading, name, unit):
    assert table(tmp_path, f"time,{heading}|1,2").unit(name) == unit


def test_a_cell_that_is_shown_as_a_percentage(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Strain (%)", "Ratio"])
    book.active.append([0.015, 0.015])
    book.active["A2"].number_format = book.active["B2"].number_format = "0.00%"
    book.save(tmp_path / "t.xlsx")
    found = jf.read_table(tmp_path / "t.xlsx")
    assert (found.column("strain", "1")[0], found["ratio"][0]) == pytest.approx((0.015, 0.015))


def test_a_workbook(tmp_path):
    rows = [
        ["Test 7", None],
        [None, None],
        ["Strain", "Stress"],
        ["%", "MPa"],
        [0.125, 1.234],
        [None, None],
        [1, "n/a"],
    ]
    with pd.ExcelWriter(tmp_path / "é b.XLSX", "openpyxl") as book:
        for sheet in ("first", "second"):
            pd.DataFrame(rows).to_excel(book, sheet_name=sheet, header=False, index=False)
    with pytest.raises(jf.InputError, match="name one sheet"):
        jf.read_table(tmp_path / "é b.XLSX")
    found = jf.read_table(tmp_path / "é b.XLSX", sheet="Second")
    np.testing.assert_allclose(found.column("stress", "kPa"), [1234, np.nan])
    assert (found["strain"].tolist(), found.lines.tolist()) == ([0.125, 1], [5, 7])


def test_another_encoding_can_be_named(tmp_path):
    (tmp_path / "t.csv").write_bytes("Время;Сила\n1;2".encode("cp1251"))
    assert jf.read_table(tmp_path / "t.csv", "cp1251")["сила"].tolist() == [2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;load|1;1,234|2;2,468", "line 2.*decimal or a thousands mark"),
        ("a;load|1;1.234|2;2.468", "line 2.*decimal or a thousands mark"),
        ("a;load|1;1,5|2;2.5", "line 3.*not a number with the decimal mark"),
        ("a,load|1,2||2,x|3,4", "line 4, column 'load': 'x' is not a number"),
        ("a,load|0,1,2,5|0,2,3,5", "line 2 has 4 values under 2 names"),
        ("a b load|1 2 3|1 3|4 5 6", "line 3 has 2 values under 3 names"),
        ("a,load|1,2|a,load|3,4", "line 3 repeats the header of line 1"),
        ("a,b|1,2|3,4|a,load|1,2|3,4|5,6", "lines 2 to 3 look like data too"),
        ('a,load,note|1,2,"5 in|3,4,ok', "line 2: a quotation mark is not closed"),
        ("load,load|1,2", "columns 1 and 2 are named"),
        ("a,lode|1,2", "did you mean 'lode'"),
        ("", "no column of numbers"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(jf.InputError, match=message):
        table(tmp_path, text)["load"]


def test_the_decimal_mark_can_be_named(tmp_path):
    assert [table(tmp_path, "a;b|1;1,234", decimal=mark)["b"][0] for mark in ".,"] == [1234, 1.234]


@pytest.mark.parametrize(
    ("unit", "to", "expected"),
    [("ksi", "MPa", 6.894757), ("N/mm2", "MPa", 1), ("N/mm²", "Pa", 1e6), ("MPA", "kPa", 1e3), ("Mm", "m", 1e-3),
     ("mm/mm", "%", 100), ("µε", "1", 1e-6), ("lbs", "N", 4.448222), ("g/cm^3", "kg/m3", 1e3), ("1/min", "Hz", 1 / 60)],
)  # fmt: skip
def test_units(unit, to, expected):
    assert factor(unit, to) == pytest.approx(expected)


def test_mass_follows_from_the_declared_units():
    assert Units("mm", "N").from_unit("kg/m^3", "density") == pytest.approx(1e-12)
    assert Units("in", "kip").label("stress") == "ksi"
    with pytest.raises(jf.InputError, match="not a known unit"):
        factor("m**9**9**9", "m")


WHOLE = b'Title;"x"\nTime;Load [kN]\ns;kN\n0,1;1,5\n0,2;2,5\n0,3;nan\n'


@given(st.integers(0, len(WHOLE)), st.integers(0, 20), st.binary(max_size=6), st.sampled_from(["t.csv", "t.xlsx"]))
def test_a_garbled_table_gives_numbers_or_our_own_error(tmp_path_factory, place, cut, noise, name):
    path = tmp_path_factory.mktemp("table") / name
    path.write_bytes(WHOLE[:place] + noise + WHOLE[place + cut :])
    try:
        found = jf.read_table(path)
        assert len(found.column("time", "s")) == len(found)
    except jf.InputError as error:
        assert name in str(error)

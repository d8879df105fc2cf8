"""Small imitations of what testing machines write."""

import datetime

import numpy as np
import openpyxl
import pytest
import xlwt

import jaxfem as jf


@pytest.fixture
def read(tmp_path):
    def read(text, name="t.txt", **options):
        (tmp_path / name).write_text(text.replace("¦", "\n").replace("⇥", "\t"), "utf-8")
        return jf.read_table(tmp_path / name, **options)

    return read


def rows(form, count, start=1):
    return "".join(form.format(number) + "¦" for number in range(start, start + count))


def test_a_repeated_header_is_one_table_while_time_goes_on(read):
    found = read("Block⇥⇥¦Time⇥Force¦s⇥kN¦1⇥5¦2⇥6¦¦Block⇥at⇥9¦Time⇥Force¦s⇥kN¦3⇥7")
    assert found.column("force", "N").tolist() == [5000, 6000, 7000]
    assert found.lines.tolist() == [4, 5, 10]
    assert found.notes == ["2 blocks under the same header were joined, because each goes on from the last"]


@pytest.mark.parametrize("first", ["Running Time⇥Axial Force¦s", "Axial Displacement⇥Axial Force¦mm"])
def test_mts(read, first):
    text = "MTS793|MPT|ENU|1|2|.|/|:|1|0|0|A¦¦Operator Information⇥⇥⇥Time:⇥0.9⇥s⇥3/4/2021 8:15¦Beam:  No. 4¦"
    text += '"Rate:  1 mm/min, then 2"¦Operator Information End¦'
    for start in (1, 4, 7):
        text += f"¦Data Acquisition⇥⇥⇥Time:⇥{start + 3}.25⇥s⇥3/4/2021 8:16¦{first}⇥kN¦" + rows("{0}.5⇥-{0}", 3, start)
    found = read(text.replace("¦", "⇥⇥⇥¦"))
    assert found.column("Axial Force", "kN").tolist() == [-1, -2, -3, -4, -5, -6, -7, -8, -9]
    assert len(found.notes) == 1


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("No.,Load¦1,5¦2,6¦No.,Load¦3,7¦4,8", 1),
        ("Time,Load¦23:59:58,5¦23:59:59,6¦Time,Load¦00:00:00,7¦00:00:01,8", 1),
        ("Time,Load¦1,5¦2,6¦¦Hold¦3,7¦4,8", 1),
        ("Ext,Load¦1,5¦2,6¦Ext,Load¦3,7¦4,8", 2),
        ("Time,Load¦10:00:00,5¦10:00:01,6¦Time,Load¦10:07:00,7¦10:07:01,8", 2),
        ("Specimen 1¦Time,Load¦1,5¦2,6¦Specimen 2¦Time,Load¦3,7¦4,8", 2),
        ("Time,Step time,Load¦1,1,5¦2,2,6¦Time,Step time,Load¦3,1,7¦4,2,8", 2),
        ("Time,Load¦s,N¦1,5¦2,6¦Time,Load¦s,kN¦3,7¦4,8", 2),
        ("Time,Load¦1,5¦2,6¦¦Second¦1,7¦2,8", 2),
    ],
)
def test_blocks_are_joined_only_on_evidence(read, text, count):
    if count == 1:
        assert read(text)["load"].tolist() == [5, 6, 7, 8]
    else:
        with pytest.raises(jf.InputError, match="holds 2 tables"):
            read(text)
        assert read(text, table=2)["load"].tolist() == [7, 8]


def test_trios(read):
    text = "Filename⇥run 7¦Operator⇥AB¦[Geometry]¦Gap⇥500.0 µm¦Serial number⇥1234¦Mode⇥fine¦Iterations⇥3¦Span⇥1.000¦"
    text += "[Analysis]¦Model⇥Statistics¦Variance⇥ 12¦Terms⇥ 4¦"
    header = "Time⇥Stress⇥Stress (step)⇥Torque⇥Date and time⇥Tan(delta)¦min⇥MPa⇥MPa⇥µN.m⇥⇥¦"
    for title, start in (("Amplitude sweep - 1", 1), ("Frequency sweep - 2", 4)):
        text += f"[step]¦{title}¦{header}" + rows("{0}⇥{0}.5⇥0⇥2⇥2/17/2020 10:02:0{0} AM⇥0.1", 3, start) + "¦"
    text += "[step]¦Flow ramp - 3¦Torque⇥Status⇥Gap¦µN.m⇥⇥µm¦" + rows("{0}⇥Normal⇥500", 80)
    listing = r"3 tables.*\n  1: 'Amplitude sweep - 1', lines 15 to 19, 3 rows of Time, Stress, Stress \(step\)"
    with pytest.raises(jf.InputError, match=listing):
        read(text)
    second = read(text, table=2)
    assert second.column("Stress", "kPa").tolist() == [4500, 5500, 6500]
    assert second.column("Torque", "N*m") == pytest.approx([2e-6] * 3)
    assert second["Date and time"].tolist() == [36124, 36125, 36126]
    assert second.unit("Tan(delta)") is None
    assert len(read(text, table=3)) == 80
    with pytest.raises(jf.InputError, match="no table 4; it holds 3"):
        read(text, table=4)
    with pytest.raises(jf.InputError, match="table must be a whole number from 1"):
        read(text, table=0)


@pytest.mark.parametrize("counts", [(1, 2), (30, 30), (8, 500), (500, 2)])
def test_steps_of_any_length_are_tables(read, counts):
    text = (
        "[step]¦Sweep¦w⇥G¦" + rows("{0}⇥9", counts[0]) + "¦[step]¦Ramp¦Torque⇥Gap⇥Stress¦" + rows("{0}⇥2⇥3", counts[1])
    )
    with pytest.raises(jf.InputError, match="2 tables"):
        read(text)
    assert len(read(text, table=1)) == counts[0]


def test_fischerscope(read):
    text = "a.hap⇥Name of the application¦⇥Application comment¦R = 5% 2 Cycles¦1⇥Number of block¦"
    text += rows("30{0},5⇥4,6⇥6,1⇥HM⇥x⇥y", 10) + "305,8⇥X.⇥Statistics of block¦---⇥Cp⇥Statistics of block¦"
    text += "310,5⇥Max.⇥Statistics of block¦10⇥n⇥Overall statistics¦"
    for indent in range(1, 4):
        text += "a.hap   01.02.2020  10:11:12¦x=    4.60  y=     6.10¦Wt⇥[µJ]⇥      0.1¦We⇥[µJ]⇥   0.1⇥   70.00%¦"
        text += "hr⇥[µm]⇥    1.053¦ ¦20%  -  95% Fmax     Epsilon = 0.750¦¦F⇥h⇥t¦" + rows(f"{indent},5⇥0,03⇥0,{{0}}", 4)
    with pytest.raises(jf.InputError, match="3 tables"):
        read(text)
    for indent in range(1, 4):
        found = read(text, table=indent)
        assert found.names == ["F", "h", "t"]
        assert found["F"].tolist() == [indent + 0.5] * 4
    assert read("F⇥h⇥t¦1⇥1⇥0,1¦2⇥2⇥0,2¦some text¦F⇥h⇥t¦1⇥1⇥0,1", table=2)["t"].tolist() == [0.1]


@pytest.mark.parametrize(
    "results",
    [
        'Results Table 1¦,Specimen label,Maximum Load,Modulus¦,,(N),(MPa)¦"1","A","9.5","210"¦"2","B","9.1","205"¦¦',
        "Specimen,Width,Peak¦" + rows("{0},6.1,9.5", 8) + "Mean,6.1,9.5¦¦",
        "Name,Thickness,Width¦Unit,mm,mm¦1 _ 1,2.0,6.0¦1 _ 2,2.1,6.0¦¦",
        "Modulus,Peak¦210,9.5¦205,9.1¦¦",
    ],
)
def test_results_above_the_curve_are_passed_over_with_a_note(read, results):
    found = read(results + "Time,Extension,Load¦(s),(mm),(kN)¦" + rows('"{0}","0.5","{0}.5"', 30))
    assert found.column("load", "N")[[0, -1]].tolist() == [1500, 30500]
    assert "passed over: lines" in found.notes[0]


def test_results_below_the_curve(read):
    found = read("Time,Load¦1,5¦2,6¦¦Modulus,Peak¦210,6¦End of test")
    assert found["load"].tolist() == [5, 6]
    assert found.notes[1] == "lines of text below the data: 3"


@pytest.mark.parametrize("data", ["Name,Ext,Load¦A,1,5¦A,2,6", "Ext,Load¦1,5¦2,6"])
@pytest.mark.parametrize("footer", ["Width,6¦Thickness,2", "Results¦Peak,6¦Modulus,2", "Statistics¦Mean,1.5"])
def test_settings_below_the_data(read, data, footer):
    assert read(f"{data}¦¦{footer}")["ext"].tolist() == [1, 2]


def test_labview(read):
    text = "LabVIEW Measurement⇥¦Writer_Version⇥2¦Separator⇥Tab¦Decimal_Separator⇥,¦Date⇥2020/01/02¦Time⇥10:00:00,25¦"
    text += "***End_of_Header***⇥¦"
    for start in (0, 3):
        text += "⇥¦Channels⇥2⇥⇥¦Samples⇥3⇥3⇥¦Date⇥2020/01/02⇥2020/01/02⇥¦Time⇥10:00:00,25⇥10:00:00,25⇥¦"
        text += "Y_Unit_Label⇥Pounds⇥Volts⇥¦X_Dimension⇥Time⇥Time⇥¦X0⇥0,0E+0⇥0,0E+0⇥¦Delta_X⇥1,0⇥1,0⇥¦"
        text += "***End_of_Header***⇥⇥⇥¦X_Value⇥Force⇥Bridge⇥Comment¦" + rows("{0},000000⇥{0},500000⇥0,001", 3, start)
    found = read(text, "t.lvm")
    assert found.column("force", "lbf").tolist() == [0.5, 1.5, 2.5, 3.5, 4.5, 5.5]
    assert [found.unit("X_Value"), found.unit("Bridge")] == [None, "Volts"]


def test_anton_paar(read):
    text = "Project:⇥Gel¦Test:⇥A¦Result:⇥Relaxation 1¦"
    for interval in (1, 2):
        text += f"Interval and data points:⇥{interval}⇥2¦Interval data:⇥Point No.⇥Time⇥Shear Stress⇥Status¦⇥⇥⇥¦"
        text += "⇥⇥[s]⇥[Pa]⇥¦" + rows(f"⇥{{0}}⇥{interval},{{0}}⇥{interval}0,5⇥Dy_auto", 2) + "¦"
    assert read(text).column("shear stress", "Pa").tolist() == [10.5, 10.5, 20.5, 20.5]


def test_netzsch(read):
    found = read("#EXPORTTYPE:;DATA ALL¦#SAMPLE MASS /mg:;3,1¦¦##Temp./°C;Time/min;dL/Lo¦20,0;0,5;1e-4¦21,0;1,0;2e-4")
    assert found.column("time", "s").tolist() == [30, 60]
    assert [found.unit(1), found.unit("dL/Lo")] == ["°C", None]


def test_specimens_side_by_side(read):
    found = read("A1;A1;A2;A2¦Dehnung;Standardkraft;Dehnung;Standardkraft¦%;N;%;N¦0,1;5;0,1;6¦;;0,2;7")
    np.testing.assert_array_equal(found.column(2, "N"), [5, np.nan])
    assert found[4].tolist() == [6, 7]


def test_text_under_the_name_of_a_workbook(read):
    assert read("Time⇥Load¦1⇥5", "t.xls")["load"].tolist() == [5]
    with pytest.raises(jf.InputError, match="HTML or XML"):
        read("<html><table></table></html>", "t.xls")


@pytest.fixture(params=["xlsx", "xls"])
def workbook(request, tmp_path):
    """Saves sheets of rows, in which a cell may be a value with its format."""

    def save(**sheets):
        book = openpyxl.Workbook() if request.param == "xlsx" else xlwt.Workbook()
        for name, content in sheets.items():
            sheet = book.create_sheet(name) if request.param == "xlsx" else book.add_sheet(name)
            for row, cells in enumerate(content):
                for column, cell in enumerate(cells):
                    value, form = cell if isinstance(cell, tuple) else (cell, "General")
                    if request.param == "xlsx":
                        sheet.cell(row + 1, column + 1, value).number_format = form
                    else:
                        sheet.write(row, column, value, xlwt.easyxf(num_format_str=form))
        book.save(tmp_path / f"t.{request.param}")
        return tmp_path / f"t.{request.param}"

    return save


@pytest.mark.parametrize(
    "cell",
    [
        (0.01, "0.00%"),
        (0.01, "0.00 %"),
        (0.01, r"0.00\ %"),
        (0.01, '0.00" "%'),
        (1, '0.00"%"'),
        (1, r"0\%"),
        (1, "0_%"),
    ],
)
def test_percent_cells(workbook, cell):
    found = jf.read_table(workbook(data=[["Strain (%)", "Load"], [cell, 5]]))
    assert found.column("strain", "1") == pytest.approx([0.01])


def test_a_percent_sign_is_applied_once(read):
    found = read("a_pct,b,c (mm/mm)¦1.5%,1.5%,1.5%")
    for name, unit in (("a", None), ("b", None), ("b", "%"), ("c", None)):
        assert found.column(name, "1", unit) == pytest.approx([0.015])


def test_time_cells(workbook):
    path = workbook(
        data=[
            ["Clock", "Elapsed", "Stamp", "Short"],
            [
                (datetime.time(23, 59, 59), "hh:mm:ss"),
                (0.5, "[h]:mm:ss"),
                (datetime.datetime(2024, 1, 2, 12, 0, 1), "dd/mm/yyyy hh:mm"),
                (1.5 / 86400, "mm:ss.0"),
            ],
            [
                (datetime.time(0, 0, 1), "hh:mm:ss"),
                (1.5, "[h]:mm:ss"),
                (datetime.datetime(2024, 1, 5), "dd/mm/yyyy hh:mm"),
                (1.25, "h:mm:ss"),
            ],
        ]
    )
    found = jf.read_table(path)
    expected = [[86399, 86401], [43200, 129600], [43201, 259200], [1.5, 108000]]
    np.testing.assert_allclose([found.column(name, "s") for name in found.names], expected)


def test_the_one_sheet_of_data_is_read(workbook):
    data = [["Strain", "Stress", "Specimen"], [0.5, 1.234, 1], [1, 2.468, 2]]
    notes = [["Notes"], ["Operator", "AB"], ["Width", 6], ["Thickness", 2.5], ["Tested", (45000, "dd/mm/yyyy")]]
    results = [["Specimen", "Modulus", "Peak"], ["A1", 210, 9.5], ["A2", 205, 9.1]]
    found = jf.read_table(workbook(notes=notes, results=results, data=data, remarks=[["Slipped at", None, 3]]))
    assert found["stress"].tolist() == [1.234, 2.468]
    assert found.where("specimen", equals="2").lines.tolist() == [3]
    assert found.notes == ["sheet 'data' was read; no data were found in 'notes', 'results', 'remarks'"]
    path = workbook(notes=notes, first=data, second=[["w", "G"], [1, 9], [2, 8]])
    with pytest.raises(jf.InputError, match="name one sheet with data out of 'first', 'second'"):
        jf.read_table(path)
    with pytest.raises(jf.InputError, match="did you mean 'second'"):
        jf.read_table(path, sheet="secnd")

import tomllib

import equinox as eqx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxfem as jf
from jaxfem.cli.init_job import EXAMPLES
from jaxfem.io.observed import ObservedTable
from jaxfem.stepping.observables import column_names
from tests.scenes import ROOT

BEAM = ROOT / "configs" / "beam.toml"


def test_overrides_use_the_paths_of_replace():
    overrides = ["material.young=3", "conditions.1.vector.times.1=1.5", "material.switch=hard", "integrator=Explicit"]
    config = jf.read_config(BEAM, [*overrides, "fit.start.material.young=7"])
    assert (config.model.material.young, config.model.material.switch) == (3, "hard")
    assert config.model.conditions[1].vector.times[1] == 1.5
    assert config.integrator == jf.Explicit()
    assert config.fit.start["material.young"] == 7


def test_the_preset_takes_overrides():
    material = jf.read_config(
        BEAM, ["material.type=CreepPlasticity.opentissue", "material.rotation=polar"]
    ).model.material
    assert (material.rotation, material.switch) == ("polar", "hard")


def test_a_path_is_relative_to_the_config():
    with pytest.raises(jf.ConfigError, match=r"configs.data.bunny\.msh: there is no such file"):
        jf.read_config(ROOT / "configs" / "bunny.toml")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("material.yung=1", "material: unknown key 'yung'; did you mean 'young'"),
        ("mas_damping=1", "unknown key 'mas_damping'; did you mean 'mass_damping'"),
        ("material.type=Elastik", "did you mean 'Elastic'"),
        ("material.young=-1", "material: young must be above 0"),
        ("material={type='Elastic'}", "material: the key 'young' is missing"),
        ("conditions.0.set=xmn", "did you mean 'xmin'"),
        ("conditions.7.set=xmin", "no entry"),
        ("conditions=3", "conditions must be a list"),
        ("observe.tip.set=top", "observe.tip: unknown node set"),
        ("mesh.node_sets.a={type='InBox', lower=[1]}", "lower must be three numbers"),
        ("times.num=1.5", "times: num must be"),
        ("integrator=Newmarc", "did you mean 'Newmark'"),
        ("version=3", "reads versions 1 to 2"),
        ("young", "path=value"),
        ("mesh.divisions=[9000, 9000, 9000]", r"mesh: .* would need at least [\d,.]+ GB of memory"),
        ("material.young=2 GPa", "must declare"),
        ("experiments.sag.type=Trax", "did you mean 'Tracks'"),
        ("experiments.sag.wieght=2", "experiments.sag: unknown key 'wieght'; did you mean 'weight'"),
    ],
)
def test_errors_name_the_file_and_the_key(override, message):
    with pytest.raises(jf.ConfigError, match=rf"beam\.toml: .*{message}"):
        jf.read_config(BEAM, [override])


def test_a_config_saved_on_windows_reads_the_same(tmp_path):
    path = tmp_path / "Träger 1.TOML"
    path.write_bytes(BEAM.read_text().replace("tip", '"spitzé"').replace("\n", "\r\n").encode("utf-8-sig"))
    config = jf.read_config(path)
    assert eqx.tree_equal(config.model, jf.read_config(BEAM).model)
    assert "spitzé" in config.observe


def test_quantities_may_have_units():
    units = "units={length='mm', force='N'}"
    changes = ["material.young=2 GPa", "material.density=1200 kg/m^3", "conditions.1.vector=[0, '-9.81 m/s^2', 0]"]
    model = jf.read_config(BEAM, [units, *changes, "mesh.size=['1 in', 2, '3 cm']"]).model
    found = model.material.young, model.material.density, model.conditions[1].vector[1], model.mesh.volume
    assert found == pytest.approx((2000, 1.2e-9, -9810, 25.4 * 2 * 30))
    with pytest.raises(jf.ConfigError, match="young = '2 mm': 'mm' is not a unit of stress"):
        jf.read_config(BEAM, [units, "material.young=2 mm"])


def test_a_material_file_is_converted_to_the_configs_units(tmp_path):
    (tmp_path / "m.toml").write_text(
        'units = {length="mm", force="N"}\n[material]\ntype="Elastic"\nyoung=3\npoisson=0.2'
    )
    changes = ["units={length='m', force='N'}", f"material={{path='{tmp_path / 'm.toml'}', density=5}}"]
    material = jf.read_config(BEAM, changes).model.material
    assert (material.young, material.poisson, material.density) == pytest.approx((3e6, 0.2, 5))


def experiment(folder, text, *overrides):
    (folder / "t.csv").write_text(text.replace("|", "\n"))
    changes = ["material.type=Viscoelastic", "material.relaxation_modulus=[1]", "material.relaxation_time=[1]"]
    (folder / "c.toml").write_text(
        'units = {length="mm", force="N"}\nmaterial = {young=1, poisson=0.3}\n'
        '[experiments.a]\ntype="StressStrain"\npath="t.csv"\nstrain="e"\nstress="s"\ntime="t"'
    )
    return jf.read_config(folder / "c.toml", [*changes, *overrides]).experiments()["a"]


def test_columns_are_converted_and_can_be_overruled(tmp_path):
    text = "t,e,s|min,%,GPa|0,1,2|1,2,3"
    found = experiment(tmp_path, text, "experiments.a.window=['1.5 %', 1]")
    np.testing.assert_allclose([found.time, found.strain, found.stress], [[0, 60], [0.01, 0.02], [2000, 3000]])
    assert found.window == pytest.approx([0.015, 1])
    found = experiment(tmp_path, text, "experiments.a.stress.unit=kPa", "experiments.a.stress.scale=-1")
    assert found.stress == pytest.approx([-0.002, -0.003])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title||t,e,s|0,0,0|2,1,1||1,2,2", r"t\.csv, line 7: time runs backwards, from 2 to 1"),
        ("t,e,s [N]|0,0,0|1,1,1", "column 's': 'N' is not a unit of stress"),
        ("t,e,s (smoothed)|0,0,0|1,1,1", "'smoothed' is not a known unit. To overrule"),
    ],
)
def test_faults_in_the_data_name_the_experiment_and_the_place(tmp_path, text, message):
    with pytest.raises(jf.ConfigError, match=rf"c\.toml: experiments\.a: .*{message}"):
        experiment(tmp_path, text)


def test_time_may_run_backwards_where_it_does_not_matter(tmp_path):
    found = experiment(tmp_path, "t,e,s|2,0,0|1,1,1", "material={type='Elastic', young=1, poisson=0.3}")
    assert found.stress.tolist() == [0, 1]


def test_observables_survive_csv_and_their_names_stay_text(tmp_path):
    observe = ["observe={'=1+1'={type='Displacements', set='xmax'}}", f"experiments.sag.path={tmp_path / 't.csv'}"]
    config, values = jf.read_config(BEAM, observe), np.random.default_rng(0).normal(size=(2, 9, 3))
    with ObservedTable(tmp_path / "t.csv", column_names(config.observe, config.model.mesh)) as table:
        for time, row in zip([0, 0.1], values, strict=True):
            table.add(time, {"=1+1": row})
    assert (tmp_path / "t.csv").read_text().startswith("time,'=1+1.81.x,")
    np.testing.assert_array_equal(
        np.transpose(list(config.experiments()["sag"].values.values())), values.reshape(2, -1)
    )


VALUES = ["0", "-1", "1e400", "nan", "10000000000000000000000", "true", "''", "'x'", "[]", "[[1], 2]", "{}", "{a=1}",
          "1979-05-27", "['x']", "'1 mm'", "[1e9, 1e9, 1e9]", "[99999, 99999, 99999]"]  # fmt: skip


def paths_in(node, prefix=""):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield from (f"{prefix}{key}", *paths_in(child, f"{prefix}{key}."))


@settings(max_examples=150)
@given(st.data())
def test_any_value_anywhere_gives_a_config_or_our_own_error(data):
    path = data.draw(st.sampled_from([BEAM, EXAMPLES / "tensile.toml", EXAMPLES / "specimen.toml"]))
    key = data.draw(st.sampled_from(list(paths_in(tomllib.loads(path.read_text())))))
    try:
        config = jf.read_config(path, [f"{key}={data.draw(st.sampled_from(VALUES))}"])
        assert len(config.experiments() if path.stem == "tensile" else config.specs) == len(config.specs)
    except jf.ConfigError as error:
        assert str(error).startswith(str(path))


@given(st.integers(0, 900), st.sampled_from([0, 1, 30, 900]), st.binary(max_size=4))
def test_a_garbled_config_is_read_or_gives_our_own_error(tmp_path_factory, place, cut, noise):
    path, whole = tmp_path_factory.mktemp("config") / "c.toml", BEAM.read_bytes()
    path.write_bytes(whole[:place] + noise + whole[place + cut :])
    try:
        assert jf.read_config(path).model.material.young > 0
    except jf.ConfigError as error:
        assert str(error).startswith(str(path))

import numpy as np
import pytest

import jaxfem as jf
from jaxfem.io.tables import column_names, read_observed, write_observed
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
        ("version=2", "reads version 1"),
        ("young", "path=value"),
    ],
)
def test_errors_name_the_file_and_the_key(override, message):
    with pytest.raises(jf.ConfigError, match=rf"beam\.toml: .*{message}"):
        jf.read_config(BEAM, [override])


def test_observables_survive_csv_and_their_names_stay_text(tmp_path):
    names = column_names({"=1+1": jf.Displacements("xmax")}, jf.box())
    values = np.random.default_rng(0).normal(size=(2, 4, 3))
    write_observed(tmp_path / "t.csv", [0, 0.1], {"=1+1": values}, names)
    assert (tmp_path / "t.csv").read_text().startswith("time,'=1+1.4.x,")
    times, tables = read_observed(tmp_path / "t.csv", names)
    assert times.tolist() == [0, 0.1]
    np.testing.assert_array_equal(tables["=1+1"], values.reshape(2, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,tp.x\n0,1", "did you mean 'tip.x'"),
        ("time,tip.x\n\n0,a", "line 3"),
        ("time,tip.x\n0", "line 2"),
        ("", "header"),
    ],
)
def test_bad_tables(tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(jf.InputError, match=message):
        read_observed(tmp_path / "t.csv", {"tip": ["tip.x"]})

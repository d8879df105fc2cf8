import h5py
import numpy as np
import pytest

import jaxfem as jf
from tests.io.meshes.samples import POINTS, TETS, TEXTS, sizes, vtk_grid

INLINE = TEXTS["inline.xdmf"]
CODES = {
    "tet4": 6,
    "pyramid5": 7,
    "wedge6": 8,
    "hex8": 9,
    "tet10": 38,
    "wedge15": 40,
    "wedge18": 41,
    "hex20": 48,
    "hex27": 50,
}


def item(values):
    values = np.asarray(values)
    kind = "Int" if values.dtype.kind == "i" else "Float"
    text = " ".join(map(str, values.ravel()))
    return f'<DataItem Dimensions="{values.size}" DataType="{kind}">{text}</DataItem>'


def grid(name, topology, cells, rest):
    return f'<Grid Name="{name}"><Topology Type="{topology}">{item(cells)}</Topology>{rest}</Grid>'


def domain(*grids):
    return f"<Xdmf><Domain>{''.join(grids)}</Domain></Xdmf>"


def geometry(points=POINTS):
    return f"<Geometry>{item(points)}</Geometry>"


def test_every_element_in_a_mixed_list(read):
    _, positions = vtk_grid()
    ends = np.cumsum([len(each) for each in positions.values()])
    lists = [[CODES[e], *range(end - len(positions[e]), end)] for e, end in zip(positions, ends, strict=True)]
    mesh = read(domain(grid("g", "Mixed", np.concatenate(lists), geometry(np.vstack([*positions.values()])))), "m.xmf")
    for element, expected in positions.items():
        np.testing.assert_array_equal(np.asarray(mesh.points)[mesh.cells[element][0]], expected)


def test_entities_references_and_heavy_data(read, tmp_path):
    with h5py.File(tmp_path / "häufig.h5", "w") as file:
        file["a/cells"], file["x"] = TETS + 1.0, POINTS[:, 0]
    (tmp_path / "y.bin").write_bytes(b"skip" + POINTS[:, 1].astype(">f8").tobytes())
    mesh = read(
        '<!DOCTYPE Xdmf SYSTEM "Xdmf.dtd" [<!ENTITY Heavy "häufig.h5">]><Xdmf><Domain>'
        '<DataItem Name="cells" Format="HDF" Dimensions="2 4"> &Heavy;:/a/cells </DataItem><Grid>'
        '<Topology TopologyType="Tetrahedron" BaseOffset="1">'
        '<DataItem Reference="XML"> /Xdmf/Domain/DataItem[@Name="cells"] </DataItem></Topology>'
        '<Geometry GeometryType="X_Y_Z"><DataItem Format="HDF" Dimensions="5">&Heavy;:x</DataItem>'
        '<DataItem Format="Binary" Dimensions="5" Precision="8" Endian="Big" Seek="4">y.bin</DataItem>'
        f"{item(POINTS[:, 2])}</Geometry></Grid></Domain></Xdmf>",
        "m.xdmf",
    )
    np.testing.assert_array_equal(mesh.points, POINTS)
    np.testing.assert_array_equal(mesh.cells["tet4"], TETS)


def test_grids_of_tags_share_the_nodes_of_the_mesh(read):
    shared = '<xi:include xpointer="xpointer(/Xdmf/Domain/Grid/Geometry)"/>'
    tags = f'{shared}<Attribute Name="tag" Center="Cell">{item([4])}</Attribute>'
    grids = grid("mesh", "Tetrahedron", TETS, geometry()), grid("facets", "Triangle", [0, 1, 2], tags)
    mesh = read(domain(*grids), "m.xdmf")
    assert (mesh.node_count, sizes(mesh)) == (5, ({}, {"mesh": 2}, {"facets": 1, "tag_2d_4": 1}))
    with pytest.raises(jf.MeshError, match="there are several meshes"):
        read(domain(grid("other", "Tetrahedron", TETS, geometry(2 * POINTS)), *grids), "m.xdmf")


@pytest.mark.parametrize(("collection", "volume"), [("Temporal", 0.5), ("Spatial", 4.5)])
def test_a_series_gives_its_first_grid_and_a_collection_all(read, collection, volume):
    grids = "".join(grid(f"g{scale}", "Tetrahedron", TETS, geometry(scale * POINTS)) for scale in (1, 2))
    mesh = read(domain(f'<Grid GridType="Collection" CollectionType="{collection}">{grids}</Grid>'), "m.xdmf")
    assert mesh.volume == pytest.approx(volume)


BOMB = '<!ENTITY e0 "0 ">' + "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10}">' for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"<!DOCTYPE Xdmf [{BOMB}]><Xdmf>&e11;</Xdmf>", "the XML entity 'e1' must be plain text"),
        ('<!DOCTYPE Xdmf [<!ENTITY e SYSTEM "m.xdmf">]><Xdmf>&e;</Xdmf>', "the XML entity 'e' must be plain text"),
        (INLINE.replace("<Geometry ", '<Geometry Reference="/Xdmf/Domain/Grid/Geometry" '), "round in a circle"),
        (INLINE.replace("<Geometry ", '<Geometry Reference="/Xdmf/[" '), "leads nowhere"),
        (INLINE.replace('"5 3"', '"5 3" ItemType="HyperSlab"'), "'hyperslab' is not supported"),
        (INLINE.replace('"5 3">', '"5 3" Format="HDF">gone.h5:/x'), "there is no such file as gone.h5"),
        (INLINE.replace('"5 3"', '"6 3"'), r"dimensions \[6, 3\] but holds 15"),
        (INLINE.replace('"XYZ"', '"XY"'), "with those coordinates for each node, and is XY"),
        (INLINE.replace('"Mixed"', '"Hexahedron_64"'), "'hexahedron_64', which is not supported"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(jf.MeshError, match=message):
        read(text, "m.xdmf")

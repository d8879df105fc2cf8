"""Small meshes in every format, and what the tests of reading share."""

from pathlib import Path

import meshio
import netCDF4
import numpy as np
from vtkmodules import vtkCommonDataModel as vtk
from vtkmodules.util.numpy_support import numpy_to_vtk
from vtkmodules.vtkCommonCore import vtkPoints

import jaxfem as jf
from jaxfem.basis.elements import faces

WRITTEN = Path(__file__).with_name("written")
NODES = "*Node | 1,0,0,0 | 2,1,0,0 | 3,0,1,0 | 4,0,0,1"
TET = "*Element,type=C3D4 | 1,1,2,3,4"
CUBE = "*Node | 1,0,0,0 | 2,1,0,0 | 3,1,1,0 | 4,0,1,0 | 5,0,0,1 | 6,1,0,1 | 7,1,1,1 | 8,0,1,1"
POINTS = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1.0]])
TETS = np.array([[0, 1, 2, 3], [1, 2, 3, 4]])

# Each holds POINTS and TETS, whose volumes are 1/6 and 1/3. A `|` separates lines.
TEXTS = {
    "v2.msh": '$MeshFormat | 2.2 0 8 | $EndMeshFormat | $PhysicalNames | 2 | 2 1 "Fläche" | 3 1 "a"'
    " | $EndPhysicalNames | $Nodes | 5 | 1 0 0 0 | 2 1 0 0 | 3 0 1 0 | 4 0 0 1 | 9 1 1 1 | $EndNodes"
    " | $Elements | 3 | 5 2 2 1 1 1 2 3 | 6 4 2 1 1 1 2 3 4 | 7 4 2 2 1 2 3 4 9 | $EndElements",
    "v4.msh": '$MeshFormat | 4.1 0 8 | $EndMeshFormat | $PhysicalNames | 1 | 2 1 "Fläche" | $EndPhysicalNames'
    " | $Entities | 0 0 1 1 | 1 0 0 0 1 1 0 1 1 0 | 1 0 0 0 1 1 1 1 3 1 1 | $EndEntities"
    " | $Nodes | 1 5 1 9 | 3 1 0 5 | 1 | 2 | 3 | 4 | 9 | 0 0 0 | 1 0 0 | 0 1 0 | 0 0 1 | 1 1 1 | $EndNodes"
    " | $Elements | 2 3 5 7 | 2 1 2 1 | 5 1 2 3 | 3 1 4 2 | 6 1 2 3 4 | 7 2 3 4 9 | $EndElements",
    "deck.inp": f"*Heading | a title | *Part, name=P | *System | 0,0,0,1,0,0 | 0,1,0 | {NODES} | 9,1,1,1 | {TET}"
    " | 2,2,3,4,9 | *Elset, elset=e, generate | 1,2,1 | *End Part"
    " | *Assembly | *Instance, name=I, part=P | 0,0,0 | 0,0,0,0,0,1,360"
    " | *End Instance | *Nset, nset=n, instance=I | 1,2 | *Surface, name=Fläche | I.1, S1 | *End Assembly",
    "legacy.vtk": "# vtk DataFile Version 3.0 |  | ASCII | DATASET UNSTRUCTURED_GRID | POINTS 5 double"
    " | 0 0 0 1 0 0 0 1 0 0 0 1 1 1 1 | CELLS 3 14 | 4 0 1 2 3 | 3 0 1 2 | 4 1 2 3 4 | CELL_TYPES 3 | 10 5 10"
    " | CELL_DATA 3 | SCALARS Fläche int | LOOKUP_TABLE default | 1 1 2",
    "ascii.vtu": '<?xml version="1.0"?> | <VTKFile type="UnstructuredGrid"><UnstructuredGrid>'
    ' | <Piece NumberOfPoints="5" NumberOfCells="2"><Points><DataArray type="Float32" NumberOfComponents="3">'
    " | 0 0 0 1 0 0 0 1 0 0 0 1 1 1 1 | </DataArray></Points><Cells>"
    ' | <DataArray type="Int32" Name="connectivity" format="ascii"> 0 1 2 3 1 2 3 4 </DataArray>'
    ' | <DataArray type="Int32" Name="offsets" format="ascii"> 4 8 </DataArray>'
    ' | <DataArray type="UInt8" Name="types" format="ascii"> 10 10 </DataArray></Cells>'
    ' | <CellData><DataArray type="Int32" Name="Fläche" format="ascii"> 1 2 </DataArray></CellData>'
    " | </Piece></UnstructuredGrid></VTKFile>",
    "medit.mesh": "# Fläche | MeshVersionFormatted 2 | Dimension | 3 | Vertices 5 | 0 0 0 0 | 1 0 0 0 | 0 1 0 0"
    " | 0 0 1 0 | 1e0 1 1 4 | Corners 1 | 1 | Triangles | 1 | 1 2 3 1 | Tetrahedra | 2 | 1 2 3 4 1 | 2 3 4 5 2 | End",
    "inline.xdmf": '<?xml version="1.0"?> | <Xdmf Version="3.0"><Domain><Grid Name="g">'
    ' | <Topology TopologyType="Mixed" NumberOfElements="4"><DataItem Dimensions="18" NumberType="Int">'
    " | 6 0 1 2 3 4 0 1 2 2 2 0 1 6 1 2 3 4 | </DataItem></Topology>"
    ' | <Geometry GeometryType="XYZ"><DataItem Dimensions="5 3"> 0 0 0 1 0 0 0 1 0 0 0 1 1 1 1 </DataItem></Geometry>'
    ' | <Set Name="Fläche" SetType="Cell"><DataItem Dimensions="1" NumberType="Int"> 1 </DataItem></Set>'
    " | </Grid></Domain></Xdmf>",
    "pair.node": "# Fläche |  | 5 3 0 1 | 1 0 0 0 0 | 2 1 0 0 0 | 3 0 1 0 0 | 4 0 0 1 0 | 5 1 1 1 4 # last",
    "pair.ele": "2 4 1 | 1 1 2 3 4 1 | 2 2 3 4 5 2",
}
TET_STL = "solid t | {} | endsolid t".format(
    " | ".join(
        "facet normal 0 0 0 | outer loop | {} | endloop | endfacet".format(
            " | ".join("vertex {} {} {}".format(*POINTS[corner]) for corner in corners)
        )
        for corners in ([0, 2, 1], [0, 1, 3], [1, 2, 3], [0, 3, 2])
    )
)
CUBE_OBJ = (
    "o cube | v 0 0 0 | v 1 0 0 | v 1 1 0 | v 0 1 0 | v 0 0 1 | v 1 0 1 | v 1 1 1 | v 0 1 1 | vn 0 0 1"
    " | f 1 4 3 2 | f 5//1 6//1 7//1 8//1 | f 1/1 2/1 6/1 5/1 | f -7 -6 -2 -3 | f 3 4 8 7 | f 4 1 5 8"
)
VTK_CELLS = {
    "tet4": vtk.vtkTetra,
    "tet10": vtk.vtkQuadraticTetra,
    "hex8": vtk.vtkHexahedron,
    "hex20": vtk.vtkQuadraticHexahedron,
    "hex27": vtk.vtkTriQuadraticHexahedron,
    "wedge6": vtk.vtkWedge,
    "wedge15": vtk.vtkQuadraticWedge,
    "wedge18": vtk.vtkBiQuadraticQuadraticWedge,
    "pyramid5": vtk.vtkPyramid,
}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text.replace(" | ", "\n") + "\n", encoding="utf-8")
    return path


def sizes(mesh):
    """The node, cell and face sets' sizes."""
    cells = {name: sum(map(len, rows)) for name, rows in mesh.cell_rows.items()}
    nodes, sides = ({name: len(each) for name, each in sets.items()} for sets in (mesh.node_sets, mesh.face_sets))
    return nodes, cells, sides


def counts(mesh):
    return {element: len(cells) for element, cells in mesh.cells.items()}


def face_points(mesh, name):
    """The positions of the nodes of each face of a set."""
    return [np.asarray(mesh.points)[nodes] for block in mesh.faces(name) for nodes in np.asarray(block.cells)]


def area_vector(mesh, name):
    """Of a set of flat faces, pointing out of their cells."""
    corners = {face.layout: face.corner_count for element in mesh.cells for face in faces(element)}
    outlines = (np.asarray(mesh.points)[np.asarray(b.cells)[:, : corners[b.element]]] for b in mesh.faces(name))
    return sum(np.cross(each, np.roll(each, -1, axis=1)).sum(axis=(0, 1)) / 2 for each in outlines)


def assert_nodes_in_place(mesh):
    """Each node of a gently curved cell is the nearest one to where the straight cell has it."""
    for element, cells in mesh.cells.items():
        basis, points = jf.Basis.named(element), np.asarray(mesh.points)[np.asarray(cells)]
        weights = np.asarray(jf.Basis(basis.topology, 1).values(basis.nodes))
        straight = weights @ points[:, : weights.shape[1]]
        nearest = np.linalg.norm(straight[:, :, None] - points[:, None], axis=-1).argmin(axis=2)
        assert (nearest == np.arange(basis.size)).all(), element


def vtk_grid(elements=tuple(VTK_CELLS)):
    """VTK's reference cells side by side, bent in a way that keeps volume, and their positions by element."""
    grid, positions, first = vtk.vtkUnstructuredGrid(), {}, 0
    for index, element in enumerate(elements):
        cell = VTK_CELLS[element]()
        x, y, z = np.reshape(cell.GetParametricCoords(), (-1, 3)).T
        positions[element] = np.column_stack([x + 0.25 * z**2 + 2 * index, y, z])
        grid.InsertNextCell(cell.GetCellType(), len(x), list(range(first, first + len(x))))
        first += len(x)
    grid.SetPoints(vtkPoints())
    grid.GetPoints().SetData(numpy_to_vtk(np.concatenate(list(positions.values())), deep=True))
    return grid, positions


def write_exodus(path, points, blocks, variables=None, file_format="NETCDF3_64BIT_OFFSET"):
    """`blocks` are pairs of an element type and its cells, from 1. Lists of strings become names."""
    arrays = {"coord": np.transpose(points).astype(float), "eb_prop1": 10 * np.arange(1, len(blocks) + 1)}
    arrays |= {f"connect{index}": cells for index, (_, cells) in enumerate(blocks, 1)} | (variables or {})
    with netCDF4.Dataset(path, "w", format=file_format) as file:
        for name, values in arrays.items():
            if isinstance(values[0], str):
                values = np.array([each.encode() for each in values], "S33").view("S1").reshape(-1, 33)
            values = np.asarray(values, "i4" if np.asarray(values).dtype.kind == "i" else None)
            axes = [file.createDimension(f"{name}_{axis}", size).name for axis, size in enumerate(values.shape)]
            file.createVariable(name, values.dtype, axes)[...] = values
        for index, (element_type, _) in enumerate(blocks, 1):
            file[f"connect{index}"].elem_type = element_type
    return path


def write_all(folder):
    """POINTS and TETS in every format, text and binary."""
    for name, text in TEXTS.items():
        write(folder / name, text)
    mesh = meshio.Mesh(POINTS, {"tetra": TETS}, cell_data={"gmsh:physical": [[1, 2]], "gmsh:geometrical": [[1, 1]]})
    meshio.gmsh.write(folder / "binary2.msh", mesh, "2.2")
    meshio.gmsh.write(folder / "binary4.msh", meshio.Mesh(POINTS, {"tetra": TETS}))
    meshio.vtk.write(folder / "binary.vtk", mesh)
    meshio.vtu.write(folder / "zlib.vtu", mesh)
    meshio.xdmf.write(folder / "heavy.xdmf", mesh)
    sets = {"ns_prop1": [1], "node_ns1": [1, 2], "ss_prop1": [1], "elem_ss1": [1], "side_ss1": [4]}
    write_exodus(folder / "classic.exo", POINTS, [("TETRA", TETS + 1)], sets)
    write_exodus(folder / "hdf5.exo", POINTS, [("TETRA", TETS + 1)], sets, "NETCDF4")

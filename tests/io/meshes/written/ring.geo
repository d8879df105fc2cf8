// A quarter of a ring, 1 < r < 2: hexahedra from z = 0 to 1, wedges from 2 to 3 and tets from 4 to 5.
// `gmsh -setnumber full 0 ring.geo -`, and the same with 1, write the ring-* files (Gmsh 4.8).
// `tetgen -pAQo2 corner.poly` writes corner.1.*.
For k In {0:2}
  p = newp; c = newc; s = news + 100 * (k + 1);
  Point(p) = {1, 0, 2 * k, 9}; Point(p + 1) = {2, 0, 2 * k, 9};
  Point(p + 2) = {2, 0, 2 * k + 1, 9}; Point(p + 3) = {1, 0, 2 * k + 1, 9};
  For i In {0:3}
    Line(c + i) = {p + i, p + (i + 1) % 4};
  EndFor
  Transfinite Curve{c:c + 3} = 2;
  Curve Loop(s) = {c:c + 3}; Plane Surface(s) = {s}; Transfinite Surface{s};
  If (k == 0)
    Recombine Surface{s};
  EndIf
  If (k < 2)
    e[] = Extrude {{0, 0, 1}, {0, 0, 0}, Pi / 2} {Surface{s}; Layers{2}; Recombine;};
  Else
    e[] = Extrude {{0, 0, 1}, {0, 0, 0}, Pi / 2} {Surface{s}; Layers{2};};
  EndIf
  starts[k] = s; volumes[k] = e[1];
EndFor
Physical Volume("ring", 1) = {volumes[]};
Physical Volume(7) = {volumes[0]};
Physical Surface("start", 1) = {starts[]};
Physical Surface(7) = {starts[0]};
Physical Curve("edge", 1) = {1};

Mesh.ElementOrder = 2; Mesh.SecondOrderIncomplete = !full;
Mesh 3;
If (full)
  Mesh.Binary = 1; Mesh.MshFileVersion = 2.2; Save "ring-full-2.2-binary.msh";
  Mesh.Binary = 0; Mesh.MshFileVersion = 4.1; Save "ring-full-4.1.msh";
Else
  Save "ring-edges.inp";
  Mesh.MshFileVersion = 2.2; Save "ring-edges-2.2.msh";
  Mesh.Binary = 1; Mesh.MshFileVersion = 4.1; Mesh.SaveAll = 1; Mesh.SaveParametric = 1;
  Save "ring-edges-4.1-binary-all-parametric.msh";
EndIf

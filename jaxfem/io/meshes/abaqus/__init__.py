"""Abaqus and CalculiX input files: their nodes, elements, sets and surfaces."""

from pathlib import Path

from jaxfem.io.meshes.abaqus.assembly import assemble
from jaxfem.io.meshes.abaqus.cards import read_cards
from jaxfem.io.meshes.abaqus.deck import Deck
from jaxfem.io.meshes.abaqus.omissions import omissions
from jaxfem.io.meshes.abaqus.sets import add_sets
from jaxfem.io.meshes.raw import RawMesh


def read_abaqus(path: Path) -> RawMesh:
    assembly = assemble(read_cards(path))
    deck = Deck(assembly)
    add_sets(deck)
    deck.raw.notes += assembly.notes
    deck.raw.omissions += omissions(deck)
    return deck.raw

"""Abaqus and CalculiX input files: their nodes, elements, sets and surfaces."""

from pathlib import Path

from jaxfem.io.meshes.abaqus.assembly import assemble
from jaxfem.io.meshes.abaqus.cards import read_cards
from jaxfem.io.meshes.abaqus.deck import Deck
from jaxfem.io.meshes.abaqus.sets import add_sets
from jaxfem.io.meshes.raw import RawMesh

_CONSTRAINTS = ("TIE", "EQUATION", "MPC")


def read_abaqus(path: Path) -> RawMesh:
    cards = read_cards(path)
    assembly = assemble(cards)
    deck = Deck(assembly)
    add_sets(deck)
    deck.raw.notes += assembly.notes
    deck.raw.notes += [
        f"*{card.keyword} is not read, and joins nothing" for card in cards if card.keyword in _CONSTRAINTS
    ]
    return deck.raw

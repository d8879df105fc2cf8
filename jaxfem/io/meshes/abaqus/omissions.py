"""What an input file adds to the structure and a mesh cannot hold: joints, and elements that are not solid."""

import re
from collections.abc import Iterator

import numpy as np

from jaxfem.io.meshes.abaqus.assembly import Scope
from jaxfem.io.meshes.abaqus.cards import Card
from jaxfem.io.meshes.abaqus.deck import Deck
from jaxfem.io.meshes.raw import Omission, joined


def _by_keyword(*names: str) -> dict[str, str]:
    return {name.replace(" ", ""): f"*{name}" for name in names}


_JOINTS = _by_keyword(
    "CONTACT",
    "CONTACT PAIR",
    "COUPLING",
    "CYCLIC SYMMETRY MODEL",
    "DISPLAY BODY",
    "DISTRIBUTING COUPLING",
    "EMBEDDED ELEMENT",
    "EQUATION",
    "FASTENER",
    "FLUID CAVITY",
    "KINEMATIC COUPLING",
    "MATRIX ASSEMBLE",
    "MPC",
    "NONSTRUCTURAL MASS",
    "PRE-TENSION SECTION",
    "REBAR",
    "RIGID BODY",
    "SHELL TO SOLID COUPLING",
    "SLIDE LINE",
    "TIE",
)
_PLANE_TYPES = {"CPS": "plane_stress", "CPE": "plane_strain", "CAX": "axisymmetric"}
_SECTIONS = _by_keyword(
    "BEAM GENERAL SECTION",
    "BEAM SECTION",
    "CONNECTOR SECTION",
    "DASHPOT",
    "FLUID SECTION",
    "FRAME SECTION",
    "GAP",
    "JOINT",
    "MASS",
    "MEMBRANE SECTION",
    "ROTARY INERTIA",
    "SHELL GENERAL SECTION",
    "SHELL SECTION",
    "SOLID SECTION",
    "SPRING",
    "SURFACE SECTION",
)


def omissions(deck: Deck) -> Iterator[Omission]:
    """In the order of the file, whose sets must have been read."""
    cards = deck.assembly.cards
    for index, (card, scope) in enumerate(cards):
        if _only_spreads_a_load(deck, index):
            deck.raw.notes.append(f"*COUPLING ({card.place}) only spreads a load, and is passed over with the loads")
        elif card.keyword in _JOINTS:
            yield Omission(_JOINTS[card.keyword], card.place)
        elif card.keyword in _SECTIONS:
            yield from _of_section(deck, card, scope)
    if deck.raw.dimension == 2:
        yield from _of_plane_sections(deck)


def _of_plane_sections(deck: Deck) -> Iterator[Omission]:
    """A model has one section and one thickness. A mesher's file has no *SOLID SECTION, and its types mean nothing."""
    cards = [card for card, _ in deck.assembly.cards]
    sections = [card for card in cards if card.keyword == "SOLIDSECTION"]
    types = [card.required("TYPE").upper().replace(" ", "") for card in cards if card.keyword == "ELEMENT"]
    kinds = {kind for prefix, kind in _PLANE_TYPES.items() if any(re.match(rf"{prefix}\d", each) for each in types)}
    thicknesses = {_thickness(card) for card in sections} if kinds != {"axisymmetric"} else set()
    if not sections or not kinds:
        return
    if len(kinds) > 1 or len(thicknesses) > 1:
        yield Omission("*SOLID SECTION", sections[0].place, " with several thicknesses or kinds of plane element")
    else:
        settings = [f'section = "{kinds.pop()}"', *(f"thickness = {each:g}" for each in thicknesses)]
        deck.raw.notes.append(f"the file's model has {' and '.join(settings)}, which a mesh does not hold")


def _thickness(section: Card) -> float:
    return float(next(iter(section.rows(float).values), 0)) or 1.0


def _of_section(deck: Deck, card: Card, scope: Scope) -> Iterator[Omission]:
    """Without a section, surface and line elements only mark sets, as a mesher's do."""
    members = _named(deck.raw.groups, scope.prefix + card.parameters.get("ELSET", ""))
    if members is None:
        if card.keyword != "SOLIDSECTION":
            yield Omission(_SECTIONS[card.keyword], card.place)
        return
    dimensions = deck.raw.dimensions()
    # Plane elements are the cells of a file without solids, unless their section makes shells of them.
    of_cells = max(dimensions.max(initial=0), 2) if card.keyword == "SOLIDSECTION" else 3
    dropped = members[dimensions[members] < of_cells]
    for index, numbers in deck.defined.items():
        definition, _ = deck.assembly.cards[index]
        if definition.keyword == "ELEMENT" and len(dropped) and np.isin(dropped, numbers).any():
            kind = definition.required("TYPE").upper().replace(" ", "")[:40]
            yield Omission(kind, card.place, f" in a {_SECTIONS[card.keyword]}")


def _only_spreads_a_load(deck: Deck, index: int) -> bool:
    """Whether a card is a distributing coupling from a node that no element and no other coupling has."""
    cards = deck.assembly.cards
    card, scope = cards[index]
    if card.keyword != "COUPLING" or [each.keyword for each, _ in cards[index + 1 : index + 2]] != ["DISTRIBUTING"]:
        return False
    node = _reference_node(deck, card, scope)
    sharers = [each for each, own in cards if each.keyword == "COUPLING" and _reference_node(deck, each, own) == node]
    return node >= 0 and len(sharers) == 1 and not any((block.nodes == node).any() for block in deck.raw.blocks)


def _reference_node(deck: Deck, card: Card, scope: Scope) -> int:
    """Its row, or −1."""
    label = card.parameters.get("REFNODE", "")
    if (unique_id := deck.assembly.unique_id(label, scope)) is not None:
        return int(deck.raw.numbering.rows(np.array([unique_id]))[0])
    members = _named(deck.raw.node_sets, scope.prefix + label)
    return int(members[0]) if members is not None and len(members) else -1


def _named(sets: dict[str, list[np.ndarray]], name: str) -> np.ndarray | None:
    return next((joined(parts) for key, parts in sets.items() if key.casefold() == name.casefold()), None)

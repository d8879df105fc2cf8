"""How much a mesh file may ask for."""

import os
from pathlib import Path

from jaxfem.errors import MeshError

MOST_BYTES = 8 * 2**30
MOST_ITEMS = 100_000_000
MOST_INCLUDE_DEPTH = 32
MOST_INCLUDES = 10_000
MOST_TAG_VALUES = 10_000


def check_file(path: Path, subject: str = "") -> None:
    """`subject` names a file other than the one that the user gave."""
    if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        raise MeshError(f"there is no such file{subject and f' as {subject}'}")
    check_size(path.stat().st_size, subject or "the file")


def check_size(size: int, subject: str) -> None:
    if size > MOST_BYTES:
        raise MeshError(f"{subject} comes to {size:,} bytes, and the limit is {MOST_BYTES // 2**30} GiB")


def count_of(things: str, announced: object) -> int:
    """A count that a header gives as a number or as text."""
    text = str(announced).strip()
    if not (text.isascii() and text.isdigit()):
        raise MeshError(f"the number of {things} must be a whole number from 0, not {text[:40]!r}")
    if len(text) > 20 or int(text) > MOST_ITEMS:
        raise MeshError(f"{text[:40]} {things} are announced, and the limit is {MOST_ITEMS:,}")
    return int(text)

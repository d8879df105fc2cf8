"""The marks that image correlation programs put on the points that they lost."""

import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from jaxfem.errors import InputError
from jaxfem.io.tables.headings import Heading, is_time
from jaxfem.io.units import needs_scale

# A column named sigma is a stress, unless it comes with one of these sets of columns.
_FIELDS = (
    {"u", "v"},
    {"u_c", "v_c"},
    {"x", "y", "exx", "eyy"},
    {"displacement_x", "displacement_y"},
    {"model_displacement_x", "model_displacement_y"},
)
_NOT_MEASURED = re.compile(
    r"[xyz](?:_c)?|(?:model_)?coordinates?_[xyz]|(?:subset_)?id|index|frame|file\w*|sigma|status_flag|isvalid"
)


class Failures(NamedTuple):
    """Which `rows` have failed, the `measured` columns that mean nothing there, and the `mark` in words."""

    rows: np.ndarray
    measured: set[int]
    mark: str


def find_failures(headings: list[Heading], read: Callable[[int], np.ndarray]) -> Failures | None:
    """None unless the `headings` are those of such a program. `read` gives a column's values by its index."""
    names = [heading.name.casefold() for heading in headings]
    if "isvalid" in names and {"x", "y"} <= set(names):
        column = names.index("isvalid")
        mark = 0
    elif "sigma" in names and any(field <= set(names) for field in _FIELDS):
        column = names.index("sigma")
        mark = -1
    else:
        return None
    unit = headings[column].unit
    if unit not in (None, "1", "-") and not needs_scale(str(unit)):
        return None
    try:
        values = read(column)
    except InputError:  # whoever asks for that column is told
        return None
    rows = values == mark
    # A confidence interval is never negative, so any other negative value shows a stress.
    if not rows.any() or np.any(values[~rows] < 0):
        return None
    known = {index for index, name in enumerate(names) if _NOT_MEASURED.fullmatch(name) or is_time(headings[index])}
    return Failures(rows, set(range(len(names))) - known, f"{headings[column].name} = {mark}")

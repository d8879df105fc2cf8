"""Observables as CSV: a `time` column, then one for each number, such as `tip.41.y` for node 41."""

import csv
import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from jaxfem.errors import InputError, unknown
from jaxfem.io.files import replacing
from jaxfem.mesh import Mesh
from jaxfem.stepping import Observable


def column_names(observe: Mapping[str, Observable], mesh: Mesh) -> dict[str, list[str]]:
    """The names of each observable's columns, in the order of its flattened value."""
    return {
        name: [".".join(map(str, (_as_text(name), *index))) for index in itertools.product(*observer.labels(mesh))]
        for name, observer in observe.items()
    }


def _as_text(name: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{name}" if name.startswith(("=", "+", "-", "@", "\t", "\r")) else name


def write_observed(path: Path, times: Any, observed: Mapping[str, Any], names: Mapping[str, list[str]]) -> None:
    table = np.column_stack([times, *(np.reshape(observed[name], (len(times), len(names[name]))) for name in names)])
    with replacing(path) as draft, draft.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["time", *itertools.chain(*names.values())])
        writer.writerows(row.tolist() for row in table)


def read_observed(path: Path, names: Mapping[str, list[str]]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The times, and each observable as (times, columns), with NaN for an empty cell or an absent column."""
    try:
        with path.open(newline="", encoding="utf-8-sig") as file:
            reader = csv.reader(file)
            lines = [(reader.line_num, row) for row in reader if any(cell.strip() for cell in row)]
    except (OSError, UnicodeError, csv.Error) as error:
        raise InputError(f"{path} cannot be read: {error}") from None
    header = [name.strip() for name in lines[0][1]] if lines else []
    if len(header) == 1 and not set(header[0]).isdisjoint(";\t"):
        raise InputError(f"{path}: the columns must be separated by commas")
    known = ["time", *itertools.chain(*names.values())]
    for name in header:
        if name not in known:
            raise InputError(f"{path}: {unknown('column', name, known)}")
        if header.count(name) > 1:
            raise InputError(f"{path} has two columns named {name!r}")
    if "time" not in header or len(header) < 2 or len(lines) < 2:
        raise InputError(f"{path} needs a header with `time` and at least one observable, and rows below it")
    columns = dict(zip(header, np.array([_numbers(path, *line, header) for line in lines[1:]]).T, strict=True))
    absent = np.full(len(lines) - 1, np.nan)
    return columns["time"], {
        name: np.column_stack([columns.get(column, absent) for column in each]) for name, each in names.items()
    }


def _numbers(path: Path, line: int, row: list[str], header: list[str]) -> list[float]:
    if len(row) != len(header):
        raise InputError(f"{path}, line {line}: {len(row)} values under {len(header)} columns")
    try:
        numbers = [float(cell.strip() or "nan") for cell in row]
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    if np.isinf(numbers).any() or np.isnan(numbers[header.index("time")]):
        raise InputError(f"{path}, line {line}: a value is infinite, or the time is missing")
    return numbers

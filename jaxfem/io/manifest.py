"""The list of what jaxfem wrote in a results folder, which tells its files from the user's."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable
from pathlib import Path

from jaxfem.errors import InputError
from jaxfem.io.files import write_text

MANIFEST = ".jaxfem-manifest.jsonl"
VERSION = 1
Entry = tuple[str, str]
"""A file's path within the folder, and the SHA-256 of its contents."""


def checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class Manifest:
    """The manifest of a `folder`: a line of JSON with the version, then one for each entry.

    An entry is added before its file takes its name, so whenever a job is killed, all its files are listed.
    """

    def __init__(self, folder: Path) -> None:
        self.path = folder / MANIFEST
        self._checksums: dict[str, set[str]] = {}
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        for line in lines:
            self._read(line)

    def _read(self, line: bytes) -> None:
        version = VERSION
        with contextlib.suppress(ValueError, KeyError, AttributeError, TypeError):  # a kill can cut a line short
            entry = json.loads(line)
            version = entry.get("version", VERSION)
            self._checksums.setdefault(entry["name"], set()).add(entry["sha256"])
        if version != VERSION:
            raise InputError(f"{self.path}: its version is {version}, and this jaxfem reads version {VERSION}")

    def lists(self, name: str) -> bool:
        """Whether the file of this `name` is just as jaxfem wrote it."""
        return name in self._checksums and checksum(self.path.parent / name) in self._checksums[name]

    def add(self, entry: Entry) -> None:
        with self.path.open("a", encoding="utf-8") as file:
            file.write(self._line(entry))
            file.flush()
            os.fsync(file.fileno())

    def rewrite(self, entries: Iterable[Entry]) -> None:
        """List these `entries` alone."""
        self._checksums = {}
        write_text(self.path, json.dumps({"version": VERSION}) + "".join(map(self._line, entries)))

    def _line(self, entry: Entry) -> str:
        name, sha256 = entry
        self._checksums.setdefault(name, set()).add(sha256)
        # The break comes first, so that a line that was cut short does not spoil the next.
        return "\n" + json.dumps({"name": name, "sha256": sha256})

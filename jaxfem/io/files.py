"""Writing a file so that a failure never leaves half of one."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path


def draft_of(path: Path) -> Path:
    return path.with_name(f".partial-{path.name}")


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is safely on the disk."""
    draft = draft_of(path)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")

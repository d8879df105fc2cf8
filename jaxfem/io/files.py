"""Writing a file so that a failure never leaves half of one."""

import contextlib
import contextvars
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeAlias

DRAFT_PREFIX = ".partial-"
Watcher: TypeAlias = Callable[[Path, Path], None]
_watcher = contextvars.ContextVar[Watcher | None]("watcher", default=None)


def draft_of(path: Path) -> Path:
    return path.with_name(DRAFT_PREFIX + path.name)


@contextlib.contextmanager
def watched(watcher: Watcher) -> Iterator[None]:
    """Inside, `watcher(draft, path)` is called before any draft takes its name, and may raise to prevent that."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def put_in_place(draft: Path, path: Path) -> None:
    """Give a finished `draft` the name `path`."""
    if watcher := _watcher.get():
        watcher(draft, path)
    draft.replace(path)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` once it is safely on the disk."""
    draft = draft_of(path)
    try:
        yield draft
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        put_in_place(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8")

"""Choosing a results folder, and keeping other commands out of it."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from jaxfem.errors import InputError

LOCK = ".jaxfem-lock"


def default_folders(name: str) -> Iterator[Path]:
    """`results/NAME`, `results/NAME-2`, … for a config of this `name`."""
    return (Path("results", name if number == 1 else f"{name}-{number}") for number in itertools.count(1))


@contextlib.contextmanager
def claimed(path: Path | None, name: str) -> Iterator[Path]:
    """The folder `path`, or else a new default one for this `name`, which no other command can claim meanwhile.

    Folders that were made for it are removed at the end, if they are still empty.
    """
    with contextlib.ExitStack() as stack:
        if path is None:
            _make(Path("results"), stack)
            path = next(choice for choice in default_folders(name) if _is_made_anew(choice, stack))
        _make(path, stack)
        stack.enter_context(_locked(path))
        yield path


def remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _make(folder: Path, stack: contextlib.ExitStack) -> None:
    for each in (*reversed(folder.parents), folder):
        if not each.is_dir() and not _is_made_anew(each, stack) and not each.is_dir():
            raise InputError(f"{each} is a file, not a folder")


def _is_made_anew(folder: Path, stack: contextlib.ExitStack) -> bool:
    """Of several commands that make one folder at once, just one succeeds."""
    try:
        folder.mkdir()
    except FileExistsError:
        return False
    stack.callback(remove_if_empty, folder)
    return True


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system holds the lock, and drops it when the process dies. The file alone means nothing."""
    import filelock

    lock = filelock.FileLock(folder / LOCK)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(
            f"{folder} is in use by another jaxfem command. Wait for it, or choose another --out"
        ) from None
    try:
        yield
    finally:
        # Once released, the file may be another command's lock. Windows refuses this, and there filelock removes it.
        with contextlib.suppress(OSError):
            (folder / LOCK).unlink()
        lock.release()

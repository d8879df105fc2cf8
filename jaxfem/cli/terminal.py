"""What the command shows. Users' text is never read as markup."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table


class Terminal:
    """With `as_json`, standard output carries the summary alone."""

    def __init__(self, as_json: bool) -> None:
        self._as_json = as_json
        self._out = Console(stderr=as_json, markup=False, highlight=False, emoji=False)
        self._aside = Console(stderr=True, markup=False, highlight=False, emoji=False)

    def say(self, text: str, style: str | None = None) -> None:
        self._out.print(text, style=style, soft_wrap=True)

    def error(self, text: str) -> None:
        self._aside.print(f"error: {text}", style="red", soft_wrap=True)

    def table(self, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
        table = Table(box=box.SIMPLE_HEAD)
        for index, name in enumerate(header):
            table.add_column(name, justify="right" if index else "left", no_wrap=True)
        for row in rows:
            table.add_row(*row)
        # A number that is folded to fit the window could be misread.
        lines = self._out.render_lines(table, self._out.options.update(width=1000), pad=False)
        for line in lines:
            self.say("".join(segment.text for segment in line).rstrip())

    def summary(self, summary: dict[str, Any]) -> None:
        if self._as_json:
            print(json.dumps(summary, indent=2))

    @contextlib.contextmanager
    def progress(self, total: int | None = None) -> Iterator[Callable[..., None]]:
        """A bar, and a function that takes its `description` and how much is `completed`."""
        columns = (TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn())
        with Progress(*columns, console=self._aside, transient=True, disable=not self._aside.is_terminal) as bar:
            task = bar.add_task("compiling", total=total)
            yield lambda **change: bar.update(task, **change)

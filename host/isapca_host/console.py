"""What commands share: results go to stdout, and all talk about them to stderr."""

import argparse
import sys
import time
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from rich.progress import Progress as Display

_QUIET_SECONDS = 0.5  # work that is over sooner needs no bar
_ANY_WIDTH = 1 << 16  # columns: a table is never folded or cut to fit a terminal


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def add_force(parser: argparse._ActionsContainer) -> None:
    parser.add_argument("--force", action="store_true", help="overwrite existing files")


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def print_json(value: Any) -> None:
    """Takes dataclasses, paths and numpy values too. NaN becomes null."""
    import orjson

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else str(item)

    options = orjson.OPT_INDENT_2 | orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_NON_STR_KEYS
    print(orjson.dumps(value, plain, options).decode())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Aligned text, which is also a Markdown table."""
    from rich import box
    from rich.console import Console
    from rich.table import Table

    grid = Table(*header, box=box.MARKDOWN)
    for row in rows:
        grid.add_row(*row)
    plain = Console(width=_ANY_WIDTH, color_system=None, markup=False, emoji=False, legacy_windows=False)
    with plain.capture() as capture:
        plain.print(grid)
    return capture.get().strip()


class Progress:
    """A bar that shows on a terminal once work has taken half a second. What is said meanwhile goes above it."""

    def __init__(self, total: float | None, label: str) -> None:
        self.total, self.done, self._label = total, 0.0, label
        self._due = time.monotonic() + _QUIET_SECONDS
        self._display: Display | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._display:
            self._display.stop()

    def advance(self, amount: float = 1) -> None:
        self.move_to(self.done + amount)

    def move_to(self, done: float) -> None:
        self.done = done
        if self._display:
            self._display.update(self._display.task_ids[0], completed=done, total=self.total)
        elif time.monotonic() >= self._due and sys.stderr.isatty():
            from rich.console import Console
            from rich.progress import Progress as Display

            shared = sys.stdout.isatty()  # otherwise it may be carrying rows to a pipe
            self._display = Display(console=Console(stderr=True), transient=True, redirect_stdout=shared)
            self._display.add_task(self._label, total=self.total, completed=int(done))
            self._display.start()

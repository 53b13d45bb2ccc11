"""The terminal's view: a line for each board, redrawn in place, with events scrolling above."""

import threading
from collections import defaultdict, deque
from typing import IO, Self

from rich import box
from rich.console import Console
from rich.live import Live
from rich.table import Table
from rich.text import Text

from isapca_host.items import Event, Gap, Health, Item
from isapca_host.views.status import Status
from isapca_host.words import clock, count, describe, in_order, level, printable

_REFRESH_SECONDS = 0.25
_LINES_WAITING = 1000
_LEVEL_STYLES = {"alarm": "bold red", "warning": "yellow", "good": "green", "note": ""}
_STATE_STYLES = {"alarm": "bold red", "silent": "yellow", "watching": "green", "streaming": "green"}


class Summary:
    """A sink that draws on standard error. Where that is no terminal it writes the events, and the table at the end."""

    def __init__(self, file: IO[str] | None = None) -> None:
        self._console = Console(file=file, stderr=True, highlight=False)
        # Standard output may be carrying rows to a pipe.
        self._live = Live(console=self._console, auto_refresh=False, redirect_stdout=False, transient=True)
        self._boards: dict[str, Status] = defaultdict(Status)
        self._lines: deque[Text] = deque(maxlen=_LINES_WAITING)
        self._skipped = 0
        self._lock = threading.Lock()
        self._done = threading.Event()
        # A terminal can hold a write for as long as it likes (Ctrl-S, a selection), so the stream never makes one.
        self._drawer = threading.Thread(target=self._draw, name="summary", daemon=True)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        self._drawer.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        self._drawer.join()
        self._live.stop()
        self._print_lines()
        if self._boards:
            self._console.print(self._table())

    def put(self, board_id: str, item: Item) -> None:
        with self._lock:
            if isinstance(item, Event) and item.kind == "link":  # a port that failed at first was listed by its name
                self._boards.pop(str(item.details.get("replaces", "")), None)
            self._boards[board_id].put(item)
            # A board that misses samples says so in events of its own, which it keeps from flooding.
            if isinstance(item, Event) or (isinstance(item, Gap) and item.cause != "missed"):
                self._skipped += len(self._lines) == _LINES_WAITING
                origin = f"{clock(item.time)}  {printable(board_id)}  "
                self._lines.append(Text.assemble((origin, "dim"), (describe(item), _LEVEL_STYLES[level(item)])))

    def health(self, board_id: str, health: Health) -> None:
        with self._lock:
            self._boards[board_id].update(health)

    def _draw(self) -> None:
        while not self._done.wait(_REFRESH_SECONDS):
            self._print_lines()
            if self._live.is_started:
                self._live.update(self._table(), refresh=True)

    def _print_lines(self) -> None:
        with self._lock:
            lines, skipped, self._skipped = list(self._lines), self._skipped, 0
            self._lines.clear()
        if skipped:
            lines.insert(0, Text(f"{count(skipped, 'event')} not shown: the terminal did not keep up"))
        if lines:
            self._console.print(Text("\n").join(lines), soft_wrap=not self._console.is_terminal)

    def _table(self) -> Table:
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim", collapse_padding=True)
        table.add_column("board", overflow="fold")
        table.add_column("state", no_wrap=True)
        for heading in ("score", "alarms", "rows", "rows/s", "bytes/row", "lost rows"):
            table.add_column(heading, justify="right", no_wrap=True)
        with self._lock:
            for name in sorted(in_order(self._boards), key=lambda name: self._boards[name].urgency):
                status = self._boards[name]
                table.add_row(
                    Text(printable(name)),
                    Text(status.state, _STATE_STYLES.get(status.state, "")),
                    _figure(status.score, ".2f"),
                    _figure(status.alarms, ","),
                    _figure(status.health.rows, ","),
                    _figure(status.rows_per_second, ",.1f"),
                    _figure(status.bytes_per_row, ".2f"),
                    Text(f"{status.health.lost_rows:,}", "yellow" if status.health.lost_rows else ""),
                )
        return table


def _figure(value: float | None, form: str) -> str:
    return "-" if value is None else format(value, form)

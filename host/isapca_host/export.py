"""Sinks that write decoded items as tables: rows (channels or scores), events, and the evidence around alarms."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from isapca_host import console, files, tables
from isapca_host.items import Block, Event, Evidence, Gap, Health, Item, Schema

BATCH_VALUES = 1 << 16


class Export:
    """Keeps a table for each board, named after it if there are `several`, and starts another when the columns change.

    Without a `path` the rows go to stdout: as CSV, or as JSON Lines if asked or if boards must be told apart.
    `dated` says whether the times that follow are Unix time, and `written` lists the files so far.
    """

    def __init__(self, path: Path | None, force: bool = False, several: bool = False, as_json: bool = False) -> None:
        self.path = path and tables.check_table(path, force or several)
        if path and several:
            files.check_new_family(path, force)
        self.dated = True
        self.written: list[Path] = []
        self._force, self._several, self._as_json = force, several, as_json
        self._tables: dict[str, tuple[object, tables.Table]] = {}
        self._closing = ExitStack()

    def put(self, board: str, item: Item) -> None:
        raise NotImplementedError

    def health(self, board: str, health: Health) -> None:
        """A table has no place for it."""

    def flush(self) -> None:
        """Writes whatever was held back to make larger batches."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._closing:
            self.flush()

    def _write(self, board: str, dated: bool, times: np.ndarray, columns: Sequence[str], parts: Sequence[Any]) -> None:
        if self._several and not self.path:
            columns, parts = ["board", *columns], [np.full(len(times), board), *parts]
        # Parquet cannot widen a column, and rounding bounded values to an estimate's float32 would break their bound.
        fixed_types = self.path and self.path.suffix.lower() == ".parquet"
        layout = dated, columns, fixed_types and np.asarray(parts[0]).dtype == float
        before, table = self._tables.get(board, (None, None))
        if table is None or layout != before:
            if table and self.path:
                table.close()
            table = self._open(board, ["time", *columns])
            self._tables[board] = layout, table
        table.write(tables.time_column(times, dated), *parts)

    def _open(self, board: str, columns: list[str]) -> tables.Table:
        if not self.path:
            return (tables.JsonLines if self._as_json or self._several else tables.Csv)(sys.stdout.buffer, columns)
        path = files.tagged(self.path, board) if self._several else self.path
        if path in self.written:
            path = files.unused(path if board in self._tables else files.tagged(path, board))
            console.say(f"the board or its columns changed: going on in {path}")
        self.written.append(path)
        return self._closing.enter_context(tables.open_table(path, columns, self._force))


class RowExport(Export):
    """`time`, then the channels or the scores. Scores, and channels with `quality`, are followed by QUALITY."""

    QUALITY = ("model", "error", "gap", "monitor", "state")

    def __init__(self, path: Path | None, scores: bool = False, quality: bool = False, **options: bool) -> None:
        super().__init__(path, **options)
        self._scores = scores
        # A matrix has no place for the state's text.
        self._quality = self.QUALITY[: -1 if path and path.suffix.lower() == ".npy" else None] * (scores or quality)
        self._waiting: list[Block] = []
        self._batch: tuple[str, bool, Schema, int] | None = None
        self._size = 0
        self._last_row: dict[str, tuple[int, int]] = {}

    def put(self, board: str, item: Item) -> None:
        if isinstance(item, Block):
            batch = board, self.dated, item.schema, item.scores.shape[1]
            if batch != self._batch or self._size >= BATCH_VALUES:
                self.flush()
            self._batch = batch
            self._waiting.append(item)
            self._size += item.values.size

    def flush(self) -> None:
        blocks, self._waiting, self._size = self._waiting, [], 0
        if not blocks or not self._batch:
            return
        board, dated, schema, k = self._batch
        names = [f"z{number + 1}" for number in range(k)] if self._scores else schema.names
        if self._scores:
            parts = [np.concatenate([block.scores for block in blocks], dtype=np.float32)]
        else:
            parts = [np.concatenate([block.values for block in blocks])]
        if self._quality:
            parts += self._quality_of(board, blocks)[: len(self._quality)]
        self._write(board, dated, np.concatenate([block.times for block in blocks]), [*names, *self._quality], parts)

    def _quality_of(self, board: str, blocks: list[Block]) -> list[np.ndarray]:
        boot, slots = blocks[0].schema.boot, np.concatenate([block.slots for block in blocks])
        last_boot, last_slot = self._last_row.get(board, (boot, slots[0] - 1))
        self._last_row[board] = boot, slots[-1]
        gap = np.diff(slots, prepend=last_slot) != 1
        gap[0] |= boot != last_boot

        def each_row(values: list, dtype: type) -> np.ndarray:
            return np.repeat(np.array(values, dtype), [len(block.slots) for block in blocks])

        return [
            each_row([block.model.number for block in blocks], int),
            each_row([block.error for block in blocks], np.float32),
            gap,
            each_row([block.score for block in blocks], np.float32),
            each_row([block.state or "" for block in blocks], str),
        ]


class EventExport(Export):
    """Events and gaps, of all boards in one table."""

    COLUMNS = ("board", "kind", "channel", "uncertain", "text")

    def put(self, board: str, item: Item) -> None:
        from isapca_host.views import describe

        if isinstance(item, Event):
            cells = board, item.kind, str((item.details.get("channels") or [""])[0]), item.uncertain, describe(item)
        elif isinstance(item, Gap):
            cells = board, "gap", "", False, describe(item)
        else:
            return
        self._write("", self.dated, np.array([item.time]), self.COLUMNS, [[cell] for cell in cells])

    def __exit__(self, kind: object = None, *_: object) -> None:
        if not self.written and not kind:
            self._open("", ["time", *self.COLUMNS])
        super().__exit__()


class EvidenceExport(Export):
    """The exact readings from around each alarm."""

    def __init__(self, path: Path, **options: bool) -> None:
        super().__init__(path, **options)
        self._names: dict[str, list[str]] = {}

    def put(self, board: str, item: Item) -> None:
        if isinstance(item, Schema):
            self._names[board] = item.names
        elif isinstance(item, Evidence):
            columns, uncertain = [*self._names[board], "uncertain"], np.full(len(item.times), item.uncertain)
            self._write(board, self.dated, item.times, columns, [item.values, uncertain])

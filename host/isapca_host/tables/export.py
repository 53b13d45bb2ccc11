"""Sinks that write decoded items as tables: rows (channels or scores), events, and the evidence around alarms."""

import sys
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import numpy as np

from isapca_host import console, tables
from isapca_host.items import Block, Event, Evidence, Gap, Health, Item, Schema
from isapca_host.storage import files
from isapca_host.words import describe

BATCH_VALUES = 1 << 16
KINDS = {True: "estimates", False: "within max_error"}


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
        self._tables: dict[str, tuple[object, str, tables.Table]] = {}
        self._latest: tables.Table | None = None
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

    def _write(
        self,
        board: str,
        dated: bool,
        times: np.ndarray,
        columns: Sequence[str],
        parts: Sequence[Any],
        about: tables.Provenance | None = None,
        kind: str = "",
    ) -> None:
        """Rows of another `kind`, or in other units, do not share a table."""
        if self._several and not self.path:
            columns, parts = ["board", *columns], [np.full(len(times), board), *parts]
        layout = dated, columns, about and about.units
        before, kind_before, table = self._tables.get(board, (None, None, None))
        # Boards that take turns on stdout each need their header line again.
        interrupted = not (self.path or self._several) and table is not self._latest
        if table is None or (layout, kind) != (before, kind_before) or interrupted:
            if table and self.path:
                table.close()
            news = f"the rows are now {kind}" if layout == before else "the board or its columns changed"
            table = self._open(board, ["time", *columns], news)
            self._tables[board] = layout, kind, table
        self._latest = table
        if about:
            table.provenance = table.provenance.including(about) if table.provenance else about
        table.write(tables.time_column(times, dated), *parts)

    def _open(self, board: str, columns: list[str], news: str = "") -> tables.Table:
        if not self.path:
            return (tables.JsonLines if self._as_json or self._several else tables.Csv)(sys.stdout.buffer, columns)
        path = files.tagged(self.path, board) if self._several else self.path
        if path in self.written:
            path = files.unused(path if board in self._tables else files.tagged(path, board))
            console.say(f"{news}: going on in {path}")
        self.written.append(path)
        return self._closing.enter_context(tables.open_table(path, columns, self._force))


class RowExport(Export):
    """`time`, then the channels or the scores. Scores, and channels with `quality`, are followed by QUALITY.

    Estimates and bounded rows share a table only with its `estimate` column. Without, a file is followed by another,
    and stdout gains the column. With `board_time`, the last columns are the board's start and its seconds since then.
    """

    QUALITY = ("model", "error", "gap", "monitor", "state", "estimate")

    def __init__(
        self, path: Path | None, scores: bool = False, quality: bool = False, board_time: bool = False, **options: bool
    ) -> None:
        super().__init__(path, **options)
        self._scores, self._board_time = scores, board_time
        suffix = path and path.suffix.lower()
        self._quality = list(self.QUALITY) if scores or quality else ["estimate"] if self._several and not path else []
        if self._quality and suffix == ".npy":
            self._quality.remove("state")  # A matrix has no place for text.
        # Parquet cannot widen a column, and rounding bounded values to an estimate's float32 would break their bound.
        self._mixes = scores or (quality and suffix != ".parquet")
        self._kinds: set[bool] = set()
        self._waiting: list[Block] = []
        self._batch: tuple[str, bool, Schema, int, bool] | None = None
        self._size = 0
        self._last_row: dict[str, tuple[int, int]] = {}

    def put(self, board: str, item: Item) -> None:
        if isinstance(item, Block):
            batch = board, self.dated, item.schema, item.scores.shape[1], item.bounds is None
            if batch != self._batch or self._size >= BATCH_VALUES:
                self.flush()
            self._batch = batch
            self._waiting.append(item)
            self._size += item.values.size
        elif isinstance(item, Gap) and board not in self._last_row and not (self._batch and self._batch[0] == board):
            self._last_row[board] = -1, -1  # no start has this number, so the table's first row is marked

    def flush(self) -> None:
        blocks, self._waiting, self._size = self._waiting, [], 0
        if not blocks or not self._batch:
            return
        board, dated, schema, k, estimate = self._batch
        if self._scores:
            names, about = [f"z{number + 1}" for number in range(k)], tables.Provenance(board, [""] * k, estimate)
            parts = [np.concatenate([block.scores for block in blocks], dtype=np.float32)]
        else:
            widest = None if estimate else np.array([block.bounds for block in blocks]).max(axis=0)
            names, about = schema.names, tables.Provenance(board, schema.units, estimate, widest)
            parts = [np.concatenate([block.values for block in blocks])]
        self._kinds.add(estimate)
        if len(self._kinds) > 1 and not self.path and not self._quality:
            console.say(f"the rows are now {KINDS[estimate]}: going on with an `estimate` column")
            self._quality = ["estimate"]
        if self._quality:
            quality = self._quality_of(board, blocks)
            parts += [quality[name] for name in self._quality]
        times, columns = np.concatenate([block.times for block in blocks]), [*names, *self._quality]
        if self._board_time:
            seconds = np.concatenate([block.slots for block in blocks]) * schema.period
            columns += "boot", "board_time"
            parts += np.full(len(times), schema.boot), seconds.round(6)
        kind = "" if self._mixes or not self.path else KINDS[estimate]
        self._write(board, dated, times, columns, parts, about, kind)

    def _quality_of(self, board: str, blocks: list[Block]) -> dict[str, np.ndarray]:
        boot, slots = blocks[0].schema.boot, np.concatenate([block.slots for block in blocks])
        last_boot, last_slot = self._last_row.get(board, (boot, slots[0] - 1))
        self._last_row[board] = boot, slots[-1]
        gap = np.diff(slots, prepend=last_slot) != 1
        gap[0] |= boot != last_boot

        def each_row(values: list, dtype: type) -> np.ndarray:
            return np.repeat(np.array(values, dtype), [len(block.slots) for block in blocks])

        return {
            "model": each_row([block.model.number for block in blocks], int),
            "error": each_row([block.error for block in blocks], np.float32),
            "gap": gap,
            "monitor": each_row([block.score for block in blocks], np.float32),
            "state": each_row([block.state or "" for block in blocks], str),
            "estimate": each_row([block.bounds is None for block in blocks], bool),
        }


class EventExport(Export):
    """Events and gaps, of all boards in one table."""

    COLUMNS = ("board", "kind", "channel", "uncertain", "text")

    def put(self, board: str, item: Item) -> None:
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
        self._schemas: dict[str, Schema] = {}

    def put(self, board: str, item: Item) -> None:
        if isinstance(item, Schema):
            self._schemas[board] = item
        elif isinstance(item, Evidence):
            schema, uncertain = self._schemas[board], np.full(len(item.times), item.uncertain)
            exact = tables.Provenance(board, schema.units, False, np.zeros(len(schema.names)))
            self._write(board, self.dated, item.times, [*schema.names, "uncertain"], [item.values, uncertain], exact)

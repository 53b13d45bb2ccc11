"""Sends data through the firmware, the wire and the decoder, and measures what comes out."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from isapca import ISAPCA
from isapca.firmware.parts import bounds
from isapca_host.analysis.batches import Moments, removed_on_bad_data
from isapca_host.analysis.spectrum import Spectrum
from isapca_host.decoder import Decoder, jit
from isapca_host.items import Block, Event, Item
from isapca_host.storage.recording import Recorder
from isapca_sim.board import VirtualBoard
from isapca_sim.datasets import Chunk, open_dataset
from isapca_sim.datasets.times import usual_step
from isapca_sim.feeder import check_bounds

BITS_PER_BYTE = 10  # on a UART: start, eight of data, stop
_BLOCKS_AT_ONCE = 64


@dataclass
class ChannelError:
    """In the channel's own unit. `spread` is its standard deviation, and `bound` the widest that was in force."""

    name: str
    unit: str
    rms: float
    largest: float
    spread: float
    bound: float | None
    missing: int


@dataclass
class Replay:
    """`bytes` is everything that the board sent. `ratio` compares it with float32 rows.

    `error` is the root mean square error of all samples, each in standard deviations of its channel. `zeros` is the
    mean share of exactly zero loadings, and `events` counts the monitor's events by kind. `explained` has the share
    of the standardised rows' variance in each of their principal components, the largest first and beyond the first k.
    """

    rows: int
    k: int
    bytes: int
    bytes_per_row: float
    ratio: float
    error: float
    zeros: float
    explained: list[float]
    channels: list[ChannelError]
    events: dict[str, int]
    pca: ISAPCA = field(repr=False)

    def rows_per_second(self, baud: float) -> float:
        """The highest mean rate that a serial link carries."""
        return baud / BITS_PER_BYTE / self.bytes_per_row


class Table:
    """Rows in memory, with the face of a dataset. `times` are Unix time."""

    def __init__(
        self, values: Any, names: Any = None, units: Any = None, period: float | None = None, times: Any = None
    ) -> None:
        self.values = np.asarray(values, float)
        if self.values.ndim != 2:
            raise ValueError(f"expected rows x channels, not shape {self.values.shape}")
        (self.size, width), self.position = self.values.shape, 0
        self.names = [f"ch{j}" for j in range(width)] if names is None else [*map(str, names)]
        self.units, self.period, self.times, self.dated = units or [""] * width, period, times, times is not None

    @classmethod
    def of_frame(cls, frame: Any) -> Self:
        """Dates, in the index or a column, are the times."""
        dates = frame.select_dtypes(["datetime", "datetimetz"])
        stamps = frame.index if frame.index.dtype.kind == "M" else dates.iloc[:, 0] if dates.shape[1] else None
        times = None if stamps is None else stamps.to_numpy("M8[us]").astype(np.int64) / 1e6
        if stamps is not None and stamps.isna().any():
            raise ValueError("some rows have no time: drop them first")
        frame = frame.drop(columns=dates.columns)
        for name in frame.select_dtypes(exclude=["number", "bool"]).columns:
            raise ValueError(f"column {name!r} does not hold numbers: convert it or drop it")
        period = None if times is None else usual_step(times)
        return cls(frame.to_numpy(float, na_value=np.nan), frame.columns, None, period, times)

    def __iter__(self) -> Iterator[Chunk]:
        for span in (slice(start, start + 4096) for start in range(0, len(self.values), 4096)):
            self.position = min(span.stop, self.size)
            yield Chunk(self.values[span], None if self.times is None else self.times[span])


def open_source(data: Any) -> Any:
    """Paths, a matrix or a DataFrame as a dataset. A `Dataset` or a `Plant` is one already."""
    if isinstance(data[0] if isinstance(data, list | tuple) and data else data, str | Path):
        return open_dataset(data)
    if hasattr(data, "select_dtypes"):
        return Table.of_frame(data)
    return data if hasattr(data, "names") and hasattr(data, "period") else Table(data)


def plain(setting: Any) -> Any:
    """A config holds only what JSON can, and numpy's numbers and arrays are not that."""
    if isinstance(setting, dict):
        return {key: plain(value) for key, value in setting.items()}
    if isinstance(setting, list | tuple):
        return [plain(value) for value in setting]
    return setting.tolist() if hasattr(setting, "tolist") else setting


def replay(
    data: Any,
    config: dict[str, Any] | None = None,
    *,
    monitor: bool = False,
    record: Path | str | None = None,
    force: bool = False,
    progress: Callable[[], object] = lambda: None,
    **settings: Any,
) -> Replay:
    """`data` is as for `open_source`. `settings` are keys of the board's config, such as `k` and `max_error`.

    The monitor is off unless asked for, because the exact rows around its alarms would count among the bytes.
    """
    source, config = open_source(data), plain({**(config or {}), **settings})
    config["monitor"] = {**config.get("monitor", {}), "enabled": monitor}
    if (
        isinstance(config.get("half_life"), str)
        and config["half_life"] != "never"
        and not (source.period or "rate" in config)
    ):
        raise ValueError(f"half_life {config['half_life']!r} needs data with times, or a rate: give it in rows")
    tally, decoder, spectrum = _Tally(source.names), Decoder(), Spectrum(len(source.names))
    recorder: Recorder | None = None

    def chunks() -> Iterator[np.ndarray]:
        seen = announced = 0.0
        for chunk in source:
            values = chunk.values if isinstance(chunk, Chunk) else chunk
            check_bounds(values, source.names, bounds(board.settings, source.names))
            if config.get("max_error") is not None:
                seen += values.size
                expected = seen * getattr(source, "size", 1) / max(1, getattr(source, "position", 1))
                jit.announce((1 + jit.ENCODING) * (expected - announced))
                announced = expected
            if recorder and isinstance(chunk, Chunk) and chunk.times is not None:
                recorder.times(chunk.times, source.dated)
            tally.sent.append(values)
            spectrum.add(values)
            progress()
            yield values

    period, name = source.period or 1 / config.get("rate", 1), getattr(source, "title", "virtual")
    board = VirtualBoard(chunks(), source.names, source.units, period, config, name=name)
    with ExitStack() as stack:
        if record:
            recorder = stack.enter_context(Recorder(record, force))
            stack.enter_context(removed_on_bad_data(recorder.path, recorder.close))
        frames = board.frames()
        while wire := b"".join(islice(frames, _BLOCKS_AT_ONCE)):
            if recorder:
                recorder.write(wire)
            tally.add(decoder.feed(wire))
        if not decoder.health.rows:
            raise ValueError("there are no rows to replay")
    rows, size, pca = decoder.health.rows, decoder.health.bytes, ISAPCA.from_state(board.pipeline.pca.state())
    channels = tally.channels(source.units)
    varying = [(channel.rms / channel.spread) ** 2 for channel in channels if channel.spread > 0]
    error = float(np.sqrt(np.mean(varying or [0])))
    ratio = 4 * rows * len(channels) / size
    zeros, explained = tally.zeros / rows, spectrum.shares()
    return Replay(
        rows, pca.n_components, size, size / rows, ratio, error, zeros, explained, channels, tally.events, pca
    )


class _Tally:
    """Compares decoded rows with those in `sent`, in constant memory."""

    def __init__(self, names: list[str]) -> None:
        self.names = names
        self.sent: deque[np.ndarray] = deque()
        self.events: dict[str, int] = {}
        self.zeros = 0.0
        self._readings = Moments(len(names))
        self._squares, self._largest = np.zeros((2, len(names)))
        self._bounds: np.ndarray | None = None

    def add(self, items: list[Item]) -> None:
        blocks = [item for item in items if isinstance(item, Block)]
        for item in items:
            if isinstance(item, Event):
                self.events[item.kind] = self.events.get(item.kind, 0) + 1
        for block in blocks:
            loadings = block.model.components
            self.zeros += len(block.slots) * (1 - np.count_nonzero(loadings) / loadings.size)
            if block.bounds is not None:
                self._bounds = block.bounds if self._bounds is None else np.maximum(self._bounds, block.bounds)
        decoded = np.concatenate([block.values for block in blocks] or [np.empty((0, len(self.names)))])
        while len(decoded):
            sent = self.sent.popleft()
            if len(sent) > len(decoded):
                self.sent.appendleft(sent[len(decoded) :])
            self._compare(sent[: len(decoded)], decoded[: len(sent)])
            decoded = decoded[len(sent) :]

    @np.errstate(all="ignore")
    def _compare(self, sent: np.ndarray, decoded: np.ndarray) -> None:
        present = np.isfinite(decoded)
        errors = np.where(present, abs(decoded - sent), 0)
        self._readings.add(np.where(present, sent, np.nan))
        self._squares += (errors**2).sum(0)
        self._largest = np.maximum(self._largest, errors.max(0, initial=0))

    def channels(self, units: list[str]) -> list[ChannelError]:
        readings = self._readings
        rms = np.sqrt(self._squares / np.maximum(readings.count, 1))
        limits = [None] * len(units) if self._bounds is None else self._bounds.tolist()
        missing = (readings.rows - readings.count).astype(int).tolist()
        columns = self.names, units, rms.tolist(), self._largest.tolist(), readings.spread.tolist(), limits, missing
        return [ChannelError(*fields) for fields in zip(*columns, strict=True)]

"""What `stream` and `demo` share: the options for what to do with live items, and the loop that does it."""

import argparse
import math
import re
import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

from isapca.firmware.settings import seconds
from isapca_host import console
from isapca_host.cli import export_options
from isapca_host.items import Health, Item
from isapca_host.storage.rotation import Rotation
from isapca_host.stream.stream import Stream
from isapca_host.tables.export import Export
from isapca_host.views import LivePage, Summary, browser

HEALTH_SECONDS = 1


class Sink(Protocol):
    def put(self, board: str, item: Item, /) -> None: ...
    def health(self, board: str, health: Health, /) -> None: ...
    def __enter__(self) -> Any: ...
    def __exit__(self, *exception: Any) -> Any: ...


def positive(value: float, text: str) -> float:
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} must be above 0")
    return value


def count(text: str) -> float:
    return positive(int(text), text)


def duration(text: str) -> float:
    return positive(seconds(text if text[-1:].isalpha() else float(text)), text)


def rotation(text: str) -> Rotation:
    """Sizes end in B, so that 10MB is not mistaken for ten minutes."""
    if size := re.fullmatch(r"([\d.]+) *([kmg]?)b", text.lower()):
        return Rotation(bytes=positive(float(size[1]) * 1000 ** ("", "k", "m", "g").index(size[2]), text))
    try:
        return Rotation(seconds=positive(seconds(text), text))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 10MB or a duration such as 1h") from None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plot", action="store_true", help="open a live page in the browser, and serve it until Ctrl-C"
    )
    parser.add_argument(
        "--mqtt",
        metavar="URL",
        help="publish scores, events and models to mqtt[s]://[USER@]HOST[:PORT][/PREFIX]; "
        "the password comes from ISAPCA_MQTT_PASSWORD",
    )
    parser.add_argument("--duration", type=duration, default=math.inf, help="stop after this long, such as 30s or 8h")
    parser.add_argument("--rows", type=count, default=math.inf, help="stop once each board has sent at least this many")
    export_options.add_arguments(parser, scores=True)


def sinks(args: argparse.Namespace, to_stdout: bool, several: bool, record: Path | None) -> list[Sink]:
    """Made before any port is opened, so that a bad name or a missing library is found first."""
    found: list[Sink] = [*export_options.exports(args, to_stdout, several, [record] if record else [])]
    if args.mqtt:
        from isapca_host.mqtt import Publisher

        found.append(Publisher(args.mqtt))
    if args.plot:
        found.append(LivePage())
    return [Summary(), *found]


def watch(stream: Stream, sinks: Sequence[Sink], seconds: float = math.inf, rows: float = math.inf) -> None:
    """Gives the sinks every item until the stream ends, a limit is reached or the user stops it.

    Unless `rows` are asked for, a live page outlasts the data, until the user stops it or the time is up.
    """
    page = next((sink for sink in sinks if isinstance(sink, LivePage)), None)
    with ExitStack() as serving:
        if page:
            serving.enter_context(page)
            console.say(f"live page: {page.url}")
            serving.enter_context(browser.opened(page.url))
        end = time.monotonic() + seconds
        with ExitStack() as stack:
            for sink in sinks:
                if sink is not page:
                    stack.enter_context(sink)
            stack.enter_context(stream)
            stopped = serving.enter_context(_stopped_by_signals(stream))
            stack.callback(_give_health, stream, sinks)
            _pass_items(stream, sinks, end, rows)
        if page and not stopped and rows == math.inf and time.monotonic() < end:
            page.end()
            console.say("The data has ended, and all files are finished. The page is served until Ctrl-C.")
            while not stopped and time.monotonic() < end:
                time.sleep(0.1)


def _pass_items(stream: Stream, sinks: Sequence[Sink], end: float, rows: float) -> None:
    health_due = 0.0
    announced: set[Path] = set()
    while not stream.finished:
        for board, item in stream.read():
            for sink in sinks:
                sink.put(board, item)
        for sink in sinks:
            if isinstance(sink, Export):
                sink.flush()
        for path in {link.recording for link in stream.links if link.recording} - announced:
            console.say(f"recording to {path}")
            announced.add(path)
        if time.monotonic() >= health_due:
            health_due = time.monotonic() + HEALTH_SECONDS
            _give_health(stream, sinks)
        working = [link for link in stream.links if not link.error]
        if time.monotonic() >= end or (working and all(link.health.rows >= rows or link.ended for link in working)):
            stream.stop()


def _give_health(stream: Stream, sinks: Sequence[Sink]) -> None:
    for link in stream.links:
        if link.health.rows:
            for sink in sinks:
                sink.health(link.board, link.health)


@contextmanager
def _stopped_by_signals(stream: Stream) -> Iterator[list[int]]:
    """Ctrl-C ends the stream between items, so that every file is finished. A second one does not wait.

    Gives the list of the signals that have come.
    """
    received: list[int] = []

    def restore() -> None:
        for number, handler in before.items():
            signal.signal(number, handler)

    def stop(number: int, _: object) -> None:
        received.append(number)
        restore()
        stream.stop()

    numbers = [signal.SIGINT, signal.SIGTERM]
    # The terminal closing is one of these on each system. Under `nohup` the stream goes on.
    numbers += [n for n in signal.Signals if n.name in ("SIGHUP", "SIGBREAK") and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield received
    finally:
        restore()

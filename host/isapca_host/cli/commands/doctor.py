import argparse
from collections.abc import Iterator
from pathlib import Path

from isapca_host import console
from isapca_host.configs.files import save_config, to_toml
from isapca_host.errors import UserError
from isapca_host.provision.diagnosis import Diagnosis, doctor
from isapca_host.storage import files
from isapca_host.stream import ports
from isapca_host.words import catchable, printable

_SHOWN = 8
_SPANS = ("days", 86400), ("hours", 3600), ("minutes", 60), ("seconds", 1)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="found by itself when one board is attached")
    parser.add_argument("--scan", action="store_true", help="scan the I2C bus even if that interrupts the board's work")
    parser.add_argument("--sda", type=int, metavar="GPIO", help="scan the bus on this data pin")
    parser.add_argument("--scl", type=int, metavar="GPIO", help="scan the bus on this clock pin")
    parser.add_argument("--pin", type=int, metavar="GPIO", help="look for DS18B20 thermometers on this pin")
    parser.add_argument("--tx", type=int, metavar="GPIO", help="with --rx: the other pin of that UART")
    parser.add_argument("--rx", type=int, metavar="GPIO", help="listen for a PMS5003 on this pin")
    parser.add_argument("--out", type=Path, metavar="FILE", help="scan, and save a config for the chips found")
    console.add_force(parser)
    console.add_json(parser)


def run(args: argparse.Namespace) -> int:
    if args.out:
        files.check_new(args.out, args.force)
    if (boards := ports.boards_at(args.port)) != [args.port] and not (args.scan or args.out):
        return _each(boards, args.json)
    found = doctor(args.port, args.scan or bool(args.out), args.sda, args.scl, pin=args.pin, tx=args.tx, rx=args.rx)
    if args.json:
        console.print_json(found)
    else:
        _print(found)
        if found.config and not args.out:
            print(
                f"\nA config for these chips, which `isapca doctor --out FILE` saves:\n\n{to_toml(found.config)}",
                end="",
            )
    if args.out:
        if not found.config:
            cause = "no known chip was found" if found.i2c else "the I2C bus was not scanned"
            raise UserError(f"{cause}, so {args.out} was not written")
        save_config(args.out, found.config, args.force)
        console.say(f"Saved {args.out}. Next: isapca flash --config {args.out}")
    return int(bool(found.problems))


def _each(boards: list[str | None], as_json: bool) -> int:
    all_found = [doctor(port) for port in boards]
    if as_json:
        console.print_json(all_found)
    for found in () if as_json else all_found:
        _print(found)
        print()
    return int(any(found.problems for found in all_found))


def _print(found: Diagnosis) -> None:
    for label, text in _lines(found):
        print(f"{label:<10}{printable(text)}")


def _lines(found: Diagnosis) -> Iterator[tuple[str, str]]:
    info = found.firmware
    yield "port", found.port
    if found.board:
        yield "board", str(found.board) + (f" (profile {found.profile})" if found.profile else "")
    elif info:
        yield "board", f"{info['machine']}, {info['runtime']}"
    if info:
        yield "firmware", f"ISAPCA {info['version']}, id {info['board']}"
    if info and (network := info.get("network")):
        yield "network", "connected" if network["connected"] else "not connected" if network["fault"] else "connecting"
    if found.kernels:
        yield "kernels", f"{found.kernels}: {found.kernels_reason}"
    if info and "names" in info:
        yield "channels", f"{len(info['names'])} at {1 / info['period']:.4g} rows a second: {_some(info['names'])}"
        yield "rows", f"{info['slot']} since the start, {info['missed']} missed, {info['late']} read late"
        yield "monitor", info["monitor"] or "off"
        if any(found.smallest_changes.values()):
            for line in catchable(info["names"], info["units"], found.smallest_changes.values()):
                yield "catches", line
        on_flash = f", {info['flash_used']:,} of {info['flash_size']:,} on the flash" if info.get("flash_size") else ""
        yield "backlog", f"{info['buffered']:,} of {info['buffer_size']:,} bytes in memory{on_flash}"
        if found.alone_seconds:
            yield "alone", f"about {_span(found.alone_seconds)} with no stream, before the oldest rows are dropped"
    if found.i2c:
        bus = f"sda = {found.i2c.get('sda')}, scl = {found.i2c.get('scl')}"
        yield (
            "I2C",
            bus
            if any("address" in chip for chip in found.chips)
            else f"{bus}: nothing answers (--sda and --scl try other pins)",
        )
    elif info and not found.board:
        yield "I2C", "not scanned, so that the board goes on; --scan interrupts it"
    for chip in found.chips:
        values = _some([f"{name} {value:.4g} {unit}" for name, (value, unit) in sorted(chip["values"].items())])
        if chip["sensor"]:
            yield f"  {chip['place']}", f"{chip['sensor']['type']}: {values or 'not read'}"
        elif "address" in chip:
            yield f"  {chip['place']}", 'not recognised: any chip can be read with type = "driver"'
        if "note" in chip:
            yield "", chip["note"]
    for problem in found.problems or ["none found"]:
        yield "problem", problem


def _span(seconds: float) -> str:
    unit, size = next((unit, size) for unit, size in _SPANS if seconds >= 2 * size or size == 1)
    return f"{float(f'{seconds / size:.2g}'):,.0f} {unit}"


def _some(items: list[str]) -> str:
    return ", ".join(items[:_SHOWN]) + (f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else "")

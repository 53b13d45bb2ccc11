"""Finds and opens serial ports, and says what to do when one will not open."""

import errno
import sys
from contextlib import closing, suppress

import serial
from serial.tools import list_ports

from isapca_host.errors import UserError

BAUD = 115200
# Raspberry Pi, MicroPython, Espressif, Adafruit, and the bridges on ESP32 boards: Silicon Labs, WCH, FTDI.
_VENDORS = {0x2E8A, 0xF055, 0x303A, 0x239A, 0x10C4, 0x1A86, 0x0403}


def candidates() -> list[str]:
    """USB serial ports: those of known boards if there are any, or else all."""
    usb = [port for port in list_ports.comports() if port.vid is not None]
    return sorted(port.device for port in [port for port in usb if port.vid in _VENDORS] or usb)


def is_broker(port: str | None) -> bool:
    return bool(port and port.lower().startswith(("mqtt:", "mqtts:")))


def named(port: str) -> str:
    """The port as it may be shown. A broker's keeps its password out of its text."""
    if not is_broker(port):
        return port
    from isapca_host.stream.broker import BrokerPort

    return port if isinstance(port, BrokerPort) else BrokerPort(port)


def find_port(port: str | None = None) -> str:
    """`port` if it is given, or else the only board that is attached."""
    found = [named(port)] if port else candidates()
    if not found:
        raise UserError("no board is attached: plug one in with a data cable, name its port, or try `isapca demo`")
    if len(found) > 1:
        raise UserError("several boards are attached, so name one: " + ", ".join(found))
    return found[0]


def boards_at(port: str | None) -> list[str | None]:
    """The ports of the boards under a broker's prefix. Any other port is itself."""
    if not (port and is_broker(port)):
        return [port]
    from isapca_host.stream.broker import Directory

    with closing(Directory(named(port))) as directory:  # type: ignore[arg-type]
        return [port] if directory.port in directory.boards else [*sorted(directory.boards)]


def identity(port: str) -> tuple[object, ...] | None:
    """What tells a USB device from others, whatever name it gets when it is plugged in again."""
    for found in list_ports.comports(include_links=True):
        if found.device == port and found.vid is not None:
            return found.vid, found.pid, found.serial_number, None if found.serial_number else found.location
    return None


def find_again(port: str, device: tuple[object, ...] | None) -> str | None:
    """Where that device is now. Another board may have taken its old name."""
    if device is None or identity(port) == device:
        return port
    return next((found.device for found in list_ports.comports() if identity(found.device) == device), None)


def open_port(port: str) -> serial.SerialBase:
    """Opens `port` for this program alone, without resetting the board."""
    if is_broker(port):
        from isapca_host.stream.broker import BrokerLink

        return BrokerLink(named(port))  # type: ignore[arg-type]
    link = serial.serial_for_url(port, BAUD, timeout=0, write_timeout=1, exclusive=True, do_not_open=True)
    try:
        if sys.platform == "win32":
            # RTS without DTR resets an ESP32, and Windows may raise RTS first. USB CDC boards need DTR.
            link.dtr = link.rts = False
            link.open()
            link.dtr = True
            link.rts = True
        else:
            link.open()
    except serial.SerialException as error:
        raise UserError(_explain(port, error)) from error
    return link


def close_port(link: serial.SerialBase) -> None:
    with suppress(OSError):
        link.rts = False  # before DTR, for the same reason; a pty or an unplugged board has no such line
        link.dtr = False  # left up alone, it would send an ESP32 to its bootloader at the next reset
    with suppress(OSError):
        link.close()


def _explain(port: str, error: serial.SerialException) -> str:
    # On Windows pyserial keeps only the text of the cause, and a busy port is "access denied".
    if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError" in str(error):
        return f"{port} is busy: close the program that has it open (Thonny, mpremote, another isapca command)"
    if error.errno in (errno.EACCES, errno.EPERM):
        return (
            f"no permission to open {port}: add yourself to the group that owns it "
            "(`sudo usermod -aG dialout $USER`, or uucp on Arch), then log in again"
        )
    if error.errno == errno.ENOENT or "FileNotFoundError" in str(error):
        return f"there is no port {port}: " + (
            f"try {', '.join(candidates())}" if candidates() else "no board is attached"
        )
    return f"{port} will not open as a serial port: {error}"

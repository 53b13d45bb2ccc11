"""The board's end of the wire. docs/wire.md specifies the format."""

from isapca.kernels import portable

portable.load("isapca.wire.writer")

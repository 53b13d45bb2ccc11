"""The board's end of the wire. docs/wire.md specifies the format."""

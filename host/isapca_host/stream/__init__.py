"""Running boards: their ports, the link's rules, requests, and live items."""

from isapca_host.stream.stream import Stream

__all__ = ["Stream"]

"""Says when a process has changed and which channel is to blame."""

from isapca.monitor.monitor import Monitor

__all__ = ["Monitor"]

"""Says when a process has changed and which channel is to blame."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.monitor.monitor import Monitor

__all__ = ["Monitor"]


def __getattr__(name: str) -> object:
    """The firmware needs only `watcher`, so the public face is loaded when a program asks for it."""
    if name != "Monitor":
        raise AttributeError(name)
    from isapca.monitor.monitor import Monitor

    return Monitor

"""Opens an address that holds a secret."""

import html
import tempfile
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def opened(url: str) -> Iterator[None]:
    """Every user can read the browser's command line, so that names only a private file, which leads to `url`."""
    with tempfile.TemporaryDirectory(prefix="isapca-") as folder:
        path, address = Path(folder, "live.html"), html.escape(url)
        path.write_text(
            f'<!doctype html><meta http-equiv="refresh" content="0; url={address}"><a href="{address}">ISAPCA</a>',
            encoding="utf-8",
        )
        # With some browsers this returns only when the browser ends.
        threading.Thread(target=webbrowser.open, args=[path.as_uri()], daemon=True).start()
        yield

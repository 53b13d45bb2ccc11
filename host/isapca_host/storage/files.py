"""Names for new files, and the rule that an existing one is never overwritten unasked."""

import glob
import hashlib
import itertools
import re
from pathlib import Path
from typing import BinaryIO

from isapca_host.errors import UserError


def check_new(path: Path | str, force: bool = False) -> Path:
    """Fails now, before any long work, if `create` would fail later."""
    path = Path(path)
    if path.is_dir():
        raise UserError(f"{path} is a folder: give the name of a file")
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no folder {path.parent}")
    if path.exists() and not force:
        raise UserError(f"{path} already exists: choose another name, or pass --force to overwrite it")
    return path


def check_new_family(path: Path, force: bool = False) -> None:
    """Like `check_new`, for the files that `tagged` will name after `path` as boards turn up or parts fill."""
    for member in (
        tagged(path, ""),
        *sorted(path.parent.glob(glob.escape(path.stem) + "-*" + glob.escape(path.suffix))),
    ):
        check_new(member, force)


def check_distinct(*paths: Path | None) -> None:
    """Not even --force may write a file twice at once, or over the one that is being read."""
    seen = set()
    for path in filter(None, paths):
        if path.resolve() in seen:
            raise UserError(f"{path} is named twice: each file needs a name of its own")
        seen.add(path.resolve())


def create(path: Path | str, force: bool = False) -> BinaryIO:
    return open(check_new(path, force), "wb" if force else "xb")


def tagged(path: Path, tag: str) -> Path:
    """`run.csv` and `pump` give `run-pump.csv`. Any text makes a harmless tag, and different texts different ones."""
    safe = re.sub(r"[^a-z0-9_-]", "_", tag.lower())[:40]
    if safe != tag:
        safe += "-" + hashlib.sha256(tag.encode()).hexdigest()[:6]
    return path.with_stem(f"{path.stem}-{safe}")


def unused(path: Path) -> Path:
    """`path`, or the first of `run-2.csv`, `run-3.csv`... that is free."""
    numbered = (tagged(path, str(number)) for number in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not name.exists())

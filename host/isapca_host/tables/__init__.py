"""Tables written in chunks and in constant memory, in the format that the file's extension names."""

from collections.abc import Sequence
from pathlib import Path

from isapca_host.errors import UserError, optional
from isapca_host.storage import files
from isapca_host.tables.binary import Npy, Npz, Parquet
from isapca_host.tables.table import Provenance, Table, time_column
from isapca_host.tables.text import Csv, JsonLines

__all__ = ["FORMATS", "Csv", "JsonLines", "Provenance", "Table", "check_table", "open_table", "time_column"]

FORMATS: dict[str, type[Table]] = {
    ".csv": Csv,
    ".jsonl": JsonLines,
    ".ndjson": JsonLines,
    ".parquet": Parquet,
    ".npz": Npz,
    ".npy": Npy,
}


def check_table(path: Path | str, force: bool = False, text: bool = False) -> Path:
    """Fails now, before any long work, if writing would fail later. `text` says that a column will hold words."""
    path = Path(path)
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"cannot tell a format from the name {path}: end it in one of {', '.join(FORMATS)}")
    if text and path.suffix.lower() == ".npy":
        raise UserError(f"{path} cannot hold this table's text: use .csv, .jsonl, .parquet or .npz")
    if path.suffix.lower() == ".parquet":
        optional("pyarrow", "parquet")
    return files.check_new(path, force)


def open_table(path: Path | str, columns: Sequence[str], force: bool = False) -> Table:
    path = check_table(path, force)
    return FORMATS[path.suffix.lower()](files.create(path, force), columns)

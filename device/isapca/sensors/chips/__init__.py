"""One module for each type of chip, named after it, so that a board holds only those that it has."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.platform.seams import Table

GRAVITY = 9.80665


def named(table: "Table") -> "Table":
    """Half of all chips have a `temperature`, so the type goes before channels that the table does not name."""
    return table if "channels" in table else dict({"name": table["type"]}, **table)


def reads_a_second(table: "Table", config: "Table") -> float:
    return table.get("rate") or config.get("rate") or 20

"""Raw readings on their way through the firmware."""


class Rows:
    """A block of `count` rows, one after another in `values`: a float32 memoryview, NaN where a reading is missing.

    Time is counted in slots of the sampling schedule since the board started. The first row was taken in `slot`, and
    each later row in the next one, except that `(row, missed)` in `gaps` says that slots were missed before that row.
    """

    def __init__(self, values: memoryview, count: int, slot: int = 0, gaps: "tuple[tuple[int, int], ...]" = ()) -> None:
        self.values = values
        self.count = count
        self.slot = slot
        self.gaps = gaps

    def slot_of(self, row: int) -> int:
        slot = self.slot + row
        for before, missed in self.gaps:
            if before <= row:
                slot += missed
        return slot

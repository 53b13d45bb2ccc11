"""The monitor's kernels in 32-bit integers. `arrays` documents them."""

from array import array

from isapca.kernels import integers as kernel
from isapca.kernels.portable import SPARE_BITS
from isapca.kernels.viper import shift
from isapca.monitor import viper
from isapca.monitor.table import EPOCH, FIELDS, PREVIOUS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from isapca.kernels.integers import Stack

# What 1.0 is in each field.
_ONE = (2.0**20, 2.0**9, 2.0**9, 2.0**17, 2.0**7, 2.0**7, 2.0**26, 2.0**26, 2.0**26)
_LEVEL_UNIT = 2.0**-17


class Table:
    def __init__(self, width: int, count: int) -> None:
        self.width = width
        self.data = array("i", bytearray(4 * FIELDS * (2 * width + count)))
        # For each row, the highest level and the sum of the residuals' levels; then room for one residual.
        self._rows = array("i", bytearray(4 * 3 * EPOCH))
        self._count = 0
        self._dither = 0

    def get(self, field: int, signal: int) -> float:
        return self.data[FIELDS * signal + field] / _ONE[field]

    def put(self, field: int, signal: int, value: float) -> None:
        self.data[FIELDS * signal + field] = round(value * _ONE[field])

    def column(self, field: int) -> "list[float]":
        data, unit = self.data, 1 / _ONE[field]
        return [data[i] * unit for i in range(field, len(data), FIELDS)]

    def trace(self) -> "list[float]":
        return [self._rows[2 * row] * _LEVEL_UNIT for row in range(self._count)]

    def fill(self, block: "Stack", channel: int, row: int, value: "float | None") -> None:
        if value is None:
            viper.fill(block.data, channel * block.stride + row, row, self.data[FIELDS * channel + PREVIOUS])
        else:
            viper.fill(block.data, channel * block.stride + row, 0, round(value * 512))

    def watch(
        self, block: "Stack", scores: "Stack | None", basis: "Stack", weight: float, rate: float, bound: float
    ) -> "tuple[float, float, float]":
        data, rows, width, count = self.data, self._rows, self.width, block.length
        if scores:
            # A restored basis has more bits than a residual has room for.
            kernel.narrow(basis, basis.bits + basis.exponent + 15)
        self._count, up = count, block.exponent + 9
        lesson = (int(rate * 32768), int(bound * 131072), self._dither, SPARE_BITS)
        viper.clear(rows, 2 * count, 1)
        viper.watch(block.data, 0, data, rows, 0, width, count, up, lesson, None)
        kernel.poll()
        if scores:
            down = -9 - scores.exponent
            shift(scores.data, down, scores.size, SPARE_BITS)
            scores.exponent, scores.bits = -9, max(1, scores.bits - down)
            viper.watch(scores.data, 0, data, rows, 2 * width, basis.count, count, 0, lesson, None)
            viper.clear(rows, 2 * count, 2)
            model = (basis.data, scores.data, basis.count, -basis.exponent)
            viper.watch(block.data, 0, data, rows, width, width, count, up, lesson, model)
        else:
            viper.rest(data, width, len(data) // FIELDS, count)
            viper.clear(rows, 2 * count, 2)
        kernel.poll()
        highest, spe = rows[2 * count - 2], rows[2 * count - 1]
        peak = viper.combine(rows, count, width, int(weight * 4096) // width)
        return peak * _LEVEL_UNIT, highest * _LEVEL_UNIT, spe * _LEVEL_UNIT / width

    def learn(self, rows: int, mean_rate: float, rate: float, bound: float) -> None:
        # Small variances would stall if their steps were always rounded the same way.
        self._dither = (self._dither + 20251) & 0x7FFF
        lesson = (int(rate * 32768), int(bound * 131072), self._dither, SPARE_BITS)
        viper.learn(self.data, 0, len(self.data) // FIELDS, rows, int(mean_rate * 32768), lesson)

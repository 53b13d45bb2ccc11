"""The monitor's kernels in 32-bit integers. `arrays` documents them."""

from array import array

from isapca.kernels import integers as kernel
from isapca.kernels.portable import SPARE_BITS
from isapca.monitor import viper
from isapca.monitor.table import FIELDS, MEAN, PREVIOUS

# What 1.0 is in each field.
_ONE = (1048576.0, 512.0, 512.0, 8192.0, 128.0, 128.0, 67108864.0, 67108864.0, 67108864.0)


class Table:
    def __init__(self, width: int, count: int) -> None:
        self.width = width
        self.data = array("i", bytearray(4 * FIELDS * (2 * width + count)))
        self.pooled = kernel.Stack(width, 8, bytearray(1))  # shares each block's memory
        self.pooled.exponent, self.pooled.bits = -9, 13
        self.scores: kernel.Stack | None = None
        self._work = array("i", bytearray(4 * 32))  # laid out in `viper`
        self._work[3] = SPARE_BITS

    def get(self, field: int, signal: int) -> float:
        return self.data[FIELDS * signal + field] / _ONE[field]

    def put(self, field: int, signal: int, value: float) -> None:
        self.data[FIELDS * signal + field] = round(value * _ONE[field])

    def column(self, field: int) -> "list[float]":
        data, unit = self.data, 1 / _ONE[field]
        kernel.poll()
        return [data[i] * unit for i in range(field, len(data), FIELDS)]

    def trace(self) -> "list[float]":
        return [self._work[8 + 2 * group] / 8192 for group in range(self.pooled.length)]

    def fill(self, block: kernel.Stack, channel: int, row: int, hold: bool) -> None:
        value = self.data[FIELDS * channel + PREVIOUS] if hold else self.data[FIELDS * channel + MEAN] >> 11
        viper.fill(block.data, channel * block.stride + row, hold and row, value)

    def watch(
        self, block: kernel.Stack, basis: "kernel.Stack | None", cap: float, weight: float, rate: float, bound: float
    ) -> "tuple[float, float, float]":
        data, work, width, pooled = self.data, self._work, self.width, self.pooled
        groups = pooled.length = block.length >> 2
        pooled.data = block.data
        work[0], work[1], work[4] = int(rate * 32768), int(bound * 8192), int(cap * 1024)
        viper.watch(block.data, 0, data, work, 0, width, groups, None, None, 0, 0)
        kernel.poll()
        if basis is not None:
            # The basis makes all the room that the sums need, and a restored one has more bits than a residual holds.
            kernel.narrow(basis, min(17 - basis.growth, basis.bits + basis.exponent + 15))
            scores = self.scores = kernel.mix(basis, pooled, self.scores)
            bits = -basis.exponent
            viper.watch(scores.data, 0, data, work, 2 * width, basis.count, groups, None, None, 0, bits)
            kernel.narrow(scores, scores.bits - bits)
            viper.watch(pooled.data, 0, data, work, width, width, groups, scores.data, basis.data, basis.count, bits)
        kernel.poll()
        highest, spe = work[6 + 2 * groups], work[7 + 2 * groups]
        return (
            viper.combine(work, groups, width, int(weight * 4096) // width) / 8192,
            highest / 8192,
            spe / (width << 13),
        )

    def learn(self, signals: int, groups: int, mean_rate: float, rate: float, bound: float) -> None:
        work = self._work
        # Small variances would stall if their steps were always rounded the same way.
        work[0], work[1], work[2] = int(rate * 32768), int(bound * 8192), (work[2] + 20251) & 0x7FFF
        viper.learn(self.data, 0, work, signals, len(self.data) // FIELDS, 2048 // groups, int(mean_rate * 32768))

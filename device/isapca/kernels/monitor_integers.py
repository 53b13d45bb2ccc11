"""The monitor's kernels in fixed point. `monitor_arrays` documents each, and `viper` how such loops are written."""

# Viper refuses `-> None`.
# mypy: allow-untyped-defs, allow-incomplete-defs, disable-error-code="index"

from math import ldexp

from isapca.kernels import BLOCK_BITS, OFFSET_BITS, integers
from isapca.kernels.monitor import BITS, CAP, GROUP, LEVEL, LOST, LOW, PEAKS, RECENT, RESOLUTION, SCORE, SCORE_BITS
from isapca.kernels.portable import SPARE_BITS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

    from isapca.kernels.integers import Stack
    from isapca.kernels.portable import micropython, ptr8, ptr32
    from isapca.monitor.ranges import Ranges
    from isapca.rows import Rows

_SCORE_UNIT = ldexp(1, -SCORE_BITS)


def medians(block: "Stack", out: "Stack", steps: int = 0) -> "Stack":
    if out.length != block.length // GROUP:
        out.reshape(block.count, block.length // GROUP)
        integers.clear(out, BLOCK_BITS)
    _pool(block.data, 0, out.data, block.count, out.length, steps, SPARE_BITS)
    return out


def steps(block: "Stack", out: "Stack") -> "Stack":
    return medians(block, out, 1)


def track(series: "Stack", offset: "Stack | None", signal: int, ranges: "Ranges") -> float:
    integers.poll()
    return _track(0, 0, series, offset, signal, ranges) * _SCORE_UNIT


def learn(table: "Stack", signal: int, share: float, forgetting: float) -> None:
    _learn(table.data, table.stride, signal, int(share * 4096), int(forgetting * 4096), SPARE_BITS)
    integers.poll()


def above(stack: "Stack", vector: int, bounds: int) -> "list[int]":
    return _above(stack.data, vector * stack.stride, bounds * stack.stride, stack.length)


def energy(series: "Stack") -> float:
    return ldexp(_energy(series.data, series.size, SPARE_BITS), 6 - 2 * BLOCK_BITS)


def count_runs(rows: "Rows", last: "array", runs: "Stack") -> None:
    _count_runs(rows.values, last, runs.data, rows.count, len(last))


@micropython.viper
def _pool(p: ptr32, x: int, out: ptr32, count: int, groups: int, steps: int, spare: int):
    for _ in range(count):
        end = int(p) + 16 * groups
        while end - int(p):
            # Each pair of readings as the lower one and the step to the other.
            x = ((p[0] - p[1]) << spare) >> spare
            low = p[1]
            if x >> 31:
                x = 0 - x
                low = p[0]
            first = x
            x = ((p[2] - p[3]) << spare) >> spare
            other = p[3]
            if x >> 31:
                x = 0 - x
                other = p[2]
            last = x
            if steps:
                x = ((p[1] - p[2]) << spare) >> spare
                if x >> 31:
                    x = 0 - x
                if (last - first) >> 31:
                    low = last
                    last = first
                    first = low
                out[0] = first if (x - first) >> 31 else last if (last - x) >> 31 else x
            else:
                # The middle two are the higher of the lower ones and the lower of the higher ones.
                x = ((low - other) << spare) >> spare
                x = (other if x >> 31 else low) + (low + first if (x + first - last) >> 31 else other + last)
                out[0] = (x << spare) >> spare >> 1
            out = ptr32(int(out) + 4)
            p = ptr32(int(p) + 16)
        out = ptr32(int(out) + 4 * ((0 - groups) & 7))
        p = ptr32(int(p) + 16 * (groups & 1))


@micropython.viper
def _track(p: ptr32, x: int, series, offset, signal: int, ranges) -> int:
    """Works about the middle of each range. A score is a distance times `gain`, which spares a division for each.

    It takes objects, because a Python call with so many arguments would allocate its frame.
    """
    p = ptr32(series.data)
    groups = int(series.length)
    count = int(series.count)
    offsets = ptr32(0)
    if offset:
        offsets = ptr32(offset.data)
    row = (count + 7) & -8
    table = ptr32(int(ptr32(ranges.table.data)) + 4 * row * signal)
    tuning = ptr32(ranges.tunings[signal])
    worst = ptr32(ranges.worst.data)
    modes = ptr8(ranges.modes)
    smoothing = tuning[0]
    spare = int(SPARE_BITS)
    up = spare + int(BITS - BLOCK_BITS)
    low = row * int(LOW)
    level = row * int(LEVEL)
    peak = row * int(PEAKS)
    highest = 0
    for channel in range(count):
        half = ((table[0] + table[low]) << spare) >> spare >> 1
        middle = ((((table[0] << spare) >> spare) - half) * tuning[3]) >> 6
        x = (half * tuning[2] + (tuning[4] << int(BITS))) >> 6
        y = half + table[row * (int(RESOLUTION) - signal)]
        if (x - y) >> 31:
            x = y
        gain = 0
        cap = 1 << 26
        if (modes[channel] - tuning[1]) >> 31:
            gain = (1 << int(SCORE_BITS)) // x
            cap = int(CAP) * x
        x = ((table[level] << spare) >> spare) - middle
        if ((cap - x) | (cap + x)) >> 31:
            x = 0 - cap if x >> 31 else cap
        top = bottom = x
        base = ((1 << smoothing) >> 1) - middle
        if int(offsets):
            base += (offsets[channel] << spare) >> (spare + int(OFFSET_BITS - BITS))
        end = int(p) + 4 * groups
        apart = int(worst) - int(p)
        if modes[channel] - int(LOST):
            top = 0 - cap
            bottom = cap
            while end - int(p):
                y = ((p[0] << up) >> spare) + base
                if ((cap - y) | (cap + y)) >> 31:
                    y = 0 - cap if y >> 31 else cap
                x += (y - x) >> smoothing
                if (top - x) >> 31:
                    top = x
                if (x - bottom) >> 31:
                    bottom = x
                y = (0 - x if x >> 31 else x) * gain
                if (ptr32(int(p) + apart)[0] - y) >> 31:
                    ptr32(int(p) + apart)[0] = y
                p = ptr32(int(p) + 4)
        p = ptr32(end + 4 * ((0 - groups) & 7))
        table[level] = x + middle
        if (((table[peak] << spare) >> spare) - top - middle) >> 31:
            table[peak] = top + middle
        if (((table[peak + low] << spare) >> spare) + bottom + middle) >> 31:
            table[peak + low] = 0 - bottom - middle
        x = (0 - bottom if (top + bottom) >> 31 else top) * gain
        table[row * int(SCORE)] = 0 - ((0 - x) >> int(SCORE_BITS - BITS))  # rounded up, to stay on its side of 1
        if (highest - x) >> 31:
            highest = x
        table = ptr32(int(table) + 4)
    return highest


@micropython.viper
def _learn(p: ptr32, row: int, signal: int, share: int, forgetting: int, spare: int):
    """The shares are in units of 2**-12."""
    peak = row * int(PEAKS)
    recent = row * int(RECENT)
    p = ptr32(int(p) + 4 * row * signal)
    for i in range(2 * row):
        gap = ((p[peak] - p[0]) << spare) >> spare
        if gap > 0:
            p[0] += (gap >> 12) * share + (((gap & 4095) * share + 2048) >> 12)
        if ((p[recent] - p[peak]) >> 31) & 1:
            p[recent] = p[peak]
        p[peak] = 0
        if forgetting >= 0:
            gap = ((p[recent] - p[0]) << spare) >> spare
            if gap < 0:
                p[0] += (gap >> 12) * forgetting + (((gap & 4095) * forgetting + 2048) >> 12)
            p[recent] = 0
        p = ptr32(int(p) + (4 if i + 1 - row else 4 + 4 * row * (int(LOW) - 1)))  # from the high side to the low


@micropython.viper
def _above(p: ptr32, first: int, bounds: int, count: int):
    found = []
    for at in range(count):
        if ((p[bounds + at] - p[first + at]) >> 31) & 1:
            found.append(at)
    return found


@micropython.viper
def _energy(p: ptr32, count: int, spare: int) -> int:
    """Over 2**6. It saturates."""
    total = 0
    for at in range(count):
        x = (p[at] << spare) >> spare
        if not total >> 29:
            total += ((x * x + 32) >> 6) & 0x3FFFFFF
    return total


@micropython.viper
def _count_runs(raw: ptr32, last: ptr32, runs: ptr32, count: int, width: int):
    for channel in range(width):
        at = (count - 1) * width + channel
        reading = raw[at]
        run = 0
        at -= width
        while at >= 0 and raw[at] == reading:
            run += 1
            at -= width
        if at < 0 and last[channel] == reading:
            run += runs[channel] + (1 if runs[channel] < 1 << 29 else 1 - count)
        runs[channel] = run
        last[channel] = reading

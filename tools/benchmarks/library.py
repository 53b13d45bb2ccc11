"""The library on an emulated Pico, called from a user's own program one row at a time and 32 at a time."""

import argparse

from tools import runtimes

_SCRIPT = """
import math, time
from array import array
from isapca import ISAPCA
from isapca.monitor import Monitor

now = getattr(time, "ticks_us", None) or (lambda: time.monotonic_ns() // 1000)
pca, monitor = ISAPCA(K), Monitor(D, K, commission=256)
rows = [array("f", bytes(4 * D)) for _ in range(32)]
for t, row in enumerate(rows):
    for i in range(D):
        row[i] = math.sin(t * (1 + i % K)) + 0.2 * math.sin(t * t + i * i)
for _ in range(24):
    pca.partial_fit(rows)
    monitor.update(rows)
scores = pca.transform(rows)
for size in 1, 32:
    figures = []
    calls = (pca.partial_fit, rows), (pca.transform, rows), (pca.inverse_transform, scores), (monitor.update, rows)
    for call, given in calls:
        began = now()
        for _ in range(4):
            for part in given if size == 1 else [given]:
                call(part)
        figures.append(str((now() - began) // 128))
    print("| %d, %d | %d | %s |" % (D, K, size, " | ".join(figures)))
"""


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks.library", description=__doc__)
    parser.add_argument("image", help="a MicroPython or CircuitPython image for the Pico")
    print("| d, k | Rows a call | `partial_fit`, us/row | `transform` | `inverse_transform` | `Monitor.update` |")
    print("|---" * 6 + "|")
    for shape in (2, 1), (20, 3), (64, 4):
        with runtimes.session(parser.parse_args().image) as execute:  # a fresh heap, as a user's program has
            print(execute(f"D, K = {shape}\n{_SCRIPT}"), end="", flush=True)


if __name__ == "__main__":
    main()

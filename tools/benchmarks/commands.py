"""Every command that reads files, timed as a process on made-up files of two lengths.

    python -m tools.benchmarks.commands [--cpu]

The files are CSV with dates, as a logger writes them. Times include starting Python and reading the file. Linux only.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Channels, and a usual number of rows.
SHAPES = {2: 20_000, 52: 5_000, 512: 1_000}
# In order: `decode` and `report` read what the `replay` before them recorded.
COMMANDS = {
    "replay": "replay rows.csv --record scores.rec --force",
    "decode": "decode scores.rec --out decoded.csv --force",
    "report": "report scores.rec --force",
    "replay --max-error": "replay rows.csv --max-error 0.1 --record bounded.rec --force",
    "decode, bounded": "decode bounded.rec --out decoded.csv --force",
    "replay --rule paper": "replay rows.csv --rule paper",
    "replay --tune": "replay rows.csv --tune --out tuned.toml --force",
    "monitor": "monitor rows.csv --commission 512 --out verdicts.csv --force",
    "reduce": "reduce rows.csv -k 2 --out scores.npy --force",
    "compare, streaming methods": "compare rows.csv --methods default,paper,ipca,mean",
    "compare": "compare rows.csv",
}
USUAL_ONLY = ("compare",)  # scikit-learn's offline methods would take minutes on the long files
MAIN = "from isapca_host.cli import main; raise SystemExit(main())"
GENERATE = "import sys; from tools.benchmarks.commands import generate; generate(*sys.argv[1:])"


def generate(path: str, rows: str, channels: str) -> None:
    """Three slow causes and noise, on channels of different sizes, with one reading in a thousand missing."""
    import numpy as np
    from scipy.signal import lfilter

    from isapca_host.tables import open_table, time_column

    shape = int(rows), int(channels)
    rng = np.random.default_rng(shape)
    causes = lfilter([0.2], [1, -0.98], rng.normal(size=(shape[0], 3)), axis=0)
    values = causes @ rng.normal(size=(3, shape[1])) + 0.2 * rng.normal(size=shape)
    values = (values * rng.uniform(0.5, 2, shape[1]) + rng.uniform(0, 500, shape[1])).round(3)
    values[rng.random(shape) < 0.001] = np.nan
    with open_table(path, ["time", *(f"tag{i}" for i in range(shape[1]))]) as table:
        table.write(time_column(1.7e9 + np.arange(shape[0]), True), values)


def measure(command: str, folder: str, cpu: bool) -> tuple[float, float]:
    """Seconds, and peak resident MiB."""
    with tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        words = [sys.executable, "-c", MAIN, *command.split()]
        with subprocess.Popen(words, cwd=folder, stdout=subprocess.DEVNULL, stderr=said) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            said.seek(0)
            sys.exit(f"isapca {command}\n{said.read().decode()}")
    return usage.ru_utime + usage.ru_stime if cpu else seconds, usage.ru_maxrss / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cpu", action="store_true", help="CPU time instead of wall time, for a busy machine")
    args = parser.parse_args()
    print("| Channels | Command | Rows | Seconds | Rows per second | Peak MiB |\n|---|---|---|---|---|---|")
    for channels, usual in SHAPES.items():
        lengths = usual, 10 * usual
        with tempfile.TemporaryDirectory() as short, tempfile.TemporaryDirectory() as long:
            for folder, rows in zip((short, long), lengths, strict=True):
                # Elsewhere, because Linux starts a child's peak memory at its parent's.
                path = Path(folder) / "rows.csv"
                subprocess.run([sys.executable, "-c", GENERATE, path, str(rows), str(channels)], check=True)
            for name, line in COMMANDS.items():
                folders = [short] if name in USUAL_ONLY else [short, long]
                seconds, peaks = zip(*(measure(line, folder, args.cpu) for folder in folders), strict=True)
                rates = [float(f"{rows / taken:.2g}") for rows, taken in zip(lengths, seconds, strict=False)]
                figures = (lengths[: len(folders)], ","), (seconds, ".1f"), (rates, ",.0f"), (peaks, ".0f")
                cells = [" / ".join(format(figure, form) for figure in pair) for pair, form in figures]
                print(f"| {channels} | `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

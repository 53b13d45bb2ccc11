"""`isapca reduce` on a generated file larger than its memory, beside IncrementalPCA and exact PCA.

    python -m tools.benchmarks.reduce [--rows N] [--folder DIR]

The default file takes 4.3 GB and its scores 0.5 GB more. Both are deleted at the end. Linux only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from isapca_host.tables import open_table

CHANNELS, K, STEP = 512, 64, 4096


def generate(path: Path, rows: int) -> float:
    """Writes rows whose variances fall as 1/i along random axes. Returns the share that exact PCA explains."""
    rng = np.random.default_rng(rows)
    axes = np.linalg.qr(rng.normal(size=(CHANNELS, CHANNELS)))[0]
    mixing = (axes / np.sqrt(np.arange(1, CHANNELS + 1))[:, None]).astype(np.float32)
    products, sums = np.zeros((CHANNELS, CHANNELS)), np.zeros(CHANNELS)
    with open_table(path, [f"ch{i}" for i in range(CHANNELS)]) as table:
        for start in range(0, rows, STEP):
            chunk = rng.standard_normal((min(STEP, rows - start), CHANNELS), np.float32) @ mixing
            products += chunk.T @ chunk
            sums += chunk.sum(0)
            table.write(chunk)
    variances = np.linalg.eigvalsh(products - np.outer(sums, sums) / rows)
    return float(variances[-K:].sum() / variances.sum())


def measure(path: Path, method: str, exact: float) -> np.ndarray:
    """Prints the figures of one whole command, start-up included, and returns its seconds by the clock and of CPU."""
    command = [sys.executable, "-c", "from isapca_host.cli import main; raise SystemExit(main())", "reduce", str(path)]
    command += ["-k", str(K), "--method", method, "--out", str(path.with_name("scores.npy")), "--force", "--json"]
    with tempfile.TemporaryFile() as printed, tempfile.TemporaryFile() as said:
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=printed, stderr=said) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        printed.seek(0)
        said.seek(0)
        if status:
            sys.exit(said.read().decode())
        result = json.load(printed)
    rows, explained = result["rows"], result["explained"]
    print(
        f"{method:6} {rows:>9,} rows  {seconds:6.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU)  "
        f"{rows / seconds:>7,.0f} rows/s  {usage.ru_maxrss / 1024:4.0f} MiB  "
        f"explains {explained:.3%} (exact PCA {exact:.3%})",
        flush=True,
    )
    return np.array([seconds, usage.ru_utime + usage.ru_stime])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_100_000)
    parser.add_argument("--folder", help="where the files go (default: the temporary folder)")
    args = parser.parse_args()
    seconds = []
    for rows, methods in (args.rows // 10, ["isapca"]), (args.rows, ["isapca", "ipca"]):
        with tempfile.TemporaryDirectory(dir=args.folder) as folder:
            path = Path(folder) / "rows.npy"
            # Elsewhere, because Linux starts a child's peak memory at its parent's.
            with ProcessPoolExecutor(1) as pool:
                exact = pool.submit(generate, path, rows).result()
            seconds += [measure(path, method, exact) for method in methods]
    small, large, peer = seconds
    for name, (clock, cpu) in ("Ten times the rows", large / small), ("IncrementalPCA", peer / large):
        print(f"{name}: {clock:.1f} times the time, {cpu:.1f} times the CPU time")


if __name__ == "__main__":
    main()

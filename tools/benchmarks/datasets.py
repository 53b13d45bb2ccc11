"""How fast each kind of file is read, in rows per second of CPU time.

python -m tools.benchmarks.datasets
"""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from isapca_sim.datasets import open_dataset

ROWS, CHANNELS = 50_000, 52


def main() -> None:
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, CHANNELS)).round(4)).add_prefix("ch")
    dated = frame.set_axis(pd.date_range("2024-01-13", periods=ROWS, freq="min", name="time"))
    gaps = dated.mask(dated > 3)
    writers = {
        "plain.csv": lambda path: frame.to_csv(path, index=False),
        "dates-and-gaps.csv": gaps.to_csv,
        "decimal-commas.csv": lambda path: gaps.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M"),
        "words.csv": lambda path: gaps.to_csv(path, na_rep="Bad"),
        "long.csv": lambda path: dated[: ROWS // 10].melt(var_name="tag", ignore_index=False).to_csv(path),
        "rows.jsonl": lambda path: dated.reset_index().to_json(path, orient="records", lines=True, date_format="iso"),
        "capture.txt": lambda path: path.write_text(
            dated.to_csv(header=False, date_format="%H:%M:%S.000 -> ").replace(" ,", " ")
        ),
        "table.parquet": dated.to_parquet,
        "array.npy": lambda path: np.save(path, frame.to_numpy()),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, write in writers.items():
            write(path := Path(folder) / name)
            start = time.process_time()
            rows = sum(len(chunk.values) for chunk in open_dataset(path))
            print(f"{name:20} {rows / (time.process_time() - start):>10,.0f} rows/s of {CHANNELS} channels")


if __name__ == "__main__":
    main()

"""Bytes at equal error on the eight streams, beside other codecs, and the laptop's speed.

pip install tamp pysz
python -m tools.benchmarks.compression DATA_FOLDER [scores] [features] [occupancy] [bounded] [speed]
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA, IncrementalPCA
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score

from isapca_host import read_recording, replay
from isapca_host.analysis.replaying import Replay
from isapca_host.console import table
from isapca_host.items import Block
from tools import streams

Codec = Callable[[np.ndarray, float], float]


def differences(rows: np.ndarray, bound: float) -> np.ndarray:
    """Rows on a grid of twice the bound, differenced in time and folded to be positive."""
    steps = np.diff(np.rint(rows / (2 * bound)).astype(np.int64), axis=0, prepend=0)
    return steps << 1 ^ steps >> 63


def delta_rice(rows: np.ndarray, bound: float) -> float:
    """Each channel of each block takes a 4-bit header and its best Rice code, or nothing if it is still."""
    size = 0.0
    for block in np.split(differences(rows, bound), range(streams.BATCH, len(rows), streams.BATCH)):
        shifts = np.arange(14)[:, None, None]
        bits = np.minimum((block >> shifts) + shifts + 1, 40).sum(1).min(0)
        size += 8 + (4 + np.where(block.any(0), bits, 0)).sum() / 8
    return size


def delta_tamp(rows: np.ndarray, bound: float) -> float:
    """The same differences as bytes, a channel at a time within each block, through one stream with a 1 kB window."""
    sys.modules["micropython"] = None  # type: ignore[assignment]  # Blinka's stand-in would make tamp choose viper
    import tamp

    blocks = np.split(differences(rows, bound), range(streams.BATCH, len(rows), streams.BATCH))
    flat = np.concatenate([block.T.ravel() for block in blocks])
    large = flat[flat >= 255].astype("<u4")
    return len(tamp.compress(flat.clip(max=255).astype("u1").tobytes() + large.tobytes())) + 8 * len(blocks)


def sz3(rows: np.ndarray, bound: float) -> float:
    """The whole file at once, in whichever of three layouts is smallest."""
    from pysz import sz, szConfig, szErrorBoundMode

    sizes = []
    for layout in rows, rows.T, rows.T.ravel():
        config = szConfig()
        config.errorBoundMode, config.absErrorBound = szErrorBoundMode.ABS, bound
        sizes.append(len(sz.compress(np.ascontiguousarray(layout, np.float32), config)[0]))
    return min(sizes)


PEERS: dict[str, Codec] = {"delta+Rice": delta_rice, "delta+tamp": delta_tamp, "SZ3": sz3}


def standardised(folder: Path, name: str) -> tuple[np.ndarray, int]:
    rows, k = streams.load(folder, name)
    return (rows - rows.mean(0)) / rows.std(0), k


def decoded_blocks(rows: np.ndarray, **settings: object) -> tuple[Replay, list[Block]]:
    with tempfile.TemporaryDirectory() as folder:
        result = replay(rows, settings, record=Path(folder, "r.rec"))
        return result, [item for item in read_recording(Path(folder, "r.rec")) if isinstance(item, Block)]


def decoded(rows: np.ndarray, **settings: object) -> tuple[Replay, np.ndarray]:
    result, blocks = decoded_blocks(rows, **settings)
    return result, np.concatenate([block.values for block in blocks])


def bound_for(rows: np.ndarray, error: float) -> float:
    """The bound at which rounding to a grid leaves this root mean square error."""
    low, high = 0.0, 3.0
    for _ in range(20):
        bound = (low + high) / 2
        reached = np.sqrt(np.mean((np.rint(rows / (2 * bound)) * 2 * bound - rows) ** 2))
        low, high = (bound, high) if reached < error else (low, bound)
    return low


def report(header: list[str], lines: list[tuple[str, list[float]]]) -> None:
    lines.append(("geometric mean", np.exp(np.log([figures for _, figures in lines]).mean(0)).tolist()))
    print(table(header, [[name, *(f"{figure:.2f}" for figure in figures)] for name, figures in lines]), end="\n\n")


def scores(folder: Path) -> None:
    lines = []
    for name in streams.NAMES:
        rows, k = standardised(folder, name)
        result, values = decoded(rows, k=k)
        error = np.mean((values - rows)[streams.WARM_UP :] ** 2) / streams.unseen_error(rows, IncrementalPCA(k))
        bound = bound_for(rows, result.error)
        others = [replay(rows, k=k, max_error=bound).bytes, *(peer(rows, bound) for peer in PEERS.values())]
        figures = [result.bytes_per_row, 4 * k / result.bytes_per_row, error, result.error, bound]
        lines.append((f"{name} ({rows.shape[1]}, {k})", figures + [size / len(rows) for size in others]))
    report(["Stream (d, k)", "Bytes/row", "Smaller", "MSE ratio", "RMS", "Bound", "Bounded", *PEERS], lines)


def features(folder: Path) -> None:
    """What the streamed scores are good for, and how far an estimate can be from its reading."""
    lines = []
    for name in streams.NAMES:
        rows, k = streams.load(folder, name)
        late, scaled = slice(len(rows) // 4, None), standardised(folder, name)[0]
        result, blocks = decoded_blocks(rows, k=k)
        scores, values = (np.vstack([getattr(block, part) for block in blocks]) for part in ("scores", "values"))
        pulled = result.pca.transform(rows[-256:])
        apart = np.sqrt(np.mean((scores[-256:] - pulled) ** 2) / result.pca.transform(rows).var(0).mean())
        worst = (abs(values - rows) / rows.std(0)).max()
        lines.append((name, [streams.variance_kept(scores[late], scaled[late]), apart, worst]))
    report(["Stream", "Variance kept", "From the final model", "Worst estimate"], lines)


def occupancy(folder: Path) -> None:
    """A classifier that is trained on one week of an office's scores, and tested on the week after."""
    weeks = [
        np.loadtxt(folder / "occupancy-detection" / name, delimiter=",", skiprows=1, usecols=range(2, 8))
        for name in ("datatraining.txt", "datatest2.txt")
    ]
    rows, present, split = np.vstack(weeks)[:, :-1], np.vstack(weeks)[:, -1], len(weeks[0])
    scaled = (rows - rows.mean(0)) / rows.std(0)
    for k in 2, 3:
        streamed = np.vstack([block.scores for block in decoded_blocks(rows, k=k)[1]])
        for label, scores in ("streamed scores", streamed), ("offline PCA", PCA(k).fit_transform(scaled)):
            fitted = LogisticRegression().fit(scores[:split], present[:split])
            print(f"k = {k}, {label}: {balanced_accuracy_score(present[split:], fitted.predict(scores[split:])):.2f}")


def bounded(folder: Path) -> None:
    lines = []
    for name in streams.NAMES:
        rows, k = standardised(folder, name)
        for bound in 0.1, 0.3:
            result, values = decoded(rows, k=k, max_error=bound)
            assert abs(values - rows).max() <= bound
            ratios = [peer(rows, bound) / result.bytes for peer in PEERS.values()]
            lines.append((f"{name}, {bound}", [result.bytes_per_row, *ratios]))
    report(["Stream, bound", "Bytes/row", *PEERS], lines)


def speed(_: Path) -> None:
    lines, rng, count = [], np.random.default_rng(0), 64_000
    replay(rng.normal(size=(8000, 52)), max_error=0.3)  # loads numba, if it is installed
    for width, k in (8, 3), (52, 4), (128, 5):
        for max_error in None, 0.3:
            causes = np.sin(np.arange(count)[:, None] / rng.uniform(5, 500, k)) + 0.3 * rng.normal(size=(count, k))
            rows = causes @ rng.normal(size=(k, width)) + 0.3 * rng.normal(size=(count, width))
            with tempfile.TemporaryDirectory() as folder:
                start = time.process_time()
                replay(rows, k=k, max_error=max_error, record=Path(folder, "r.rec"))
                middle = time.process_time()
                sum(1 for _ in read_recording(Path(folder, "r.rec")))
                rates = count / (middle - start), count / (time.process_time() - middle)
            lines.append([f"{width}, {k}", "bounded" if max_error else "scores", *(f"{rate:,.0f}" for rate in rates)])
    print(table(["d, k", "Mode", "replay, rows/s", "decode, rows/s"], lines))


def main() -> None:
    parts = {part.__name__: part for part in (scores, features, occupancy, bounded, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=[*parts])
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args.folder)


if __name__ == "__main__":
    main()

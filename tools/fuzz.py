"""Feeds damaged input to the parsers, through the commands that users run.

python -m tools.fuzz [--cases N] [--first SEED] [recording|wire|model|config|dataset]...

Checksums are made good again after the damage, or nearly every case would stop at one. A case fails if it ends in
anything but a result or a message for the user.
"""

import argparse
import io
import json
import random
import tempfile
import tomllib
import traceback
import warnings
import zlib
from collections.abc import Callable
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import tomli_w

from isapca.wire import frames
from isapca_host import cli, replay
from isapca_host.analysis.replaying import Table
from isapca_host.configs import fit
from isapca_host.configs.files import load_config
from isapca_host.decoder.frames import unstuff
from isapca_host.errors import UserError
from isapca_host.storage import recording as notes
from isapca_host.storage.modelfile import load_model, save_model
from isapca_sim.config.keys import KEYS
from isapca_sim.datasets import open_dataset

ROOT = Path(__file__).parent.parent
RELEASED = ROOT / "tests/released/0.1.0"
ODD: list[Any] = [0, -1, 1, 2**31, 2**63, 10**400, 1e-320, 1e308, float("inf"), float("nan"), True, "", "1e999h", "\0é"]
ODD += [[], [0], [[]], ["x"], [10**400] * 4, {}, {"*": []}]
WORDS = [*b'\n " , ; \t . : - { [ ] \0 \xff nan 1e999 9999-99-99 0001-01-01 24:00 Bad'.split(b" "), b" ", b"9" * 400]
DATASETS = [
    "time,a (V),b\n" + "".join(f"2024-03-1{i} 10:00:0{i},1.{i},{i * i}\n" for i in range(9)),
    "Date;Time;a;b\n" + "".join(f"1{i}.03.24;10.00.0{i};1,{i};{i % 3}\n" for i in range(9)),
    "Tag,Time,Value,Quality\n" + "".join(f"{'AB'[i % 2]},171800000{i},{i}.5,192\n" for i in range(9)),
    "year,month,day,device,x\n" + "".join(f"2024,3,{i + 1},{'pq'[i % 2]},{i}\n" for i in range(9)),
    "".join(f"09:00:0{i}.000 -> tank:{i},duct:2\n" for i in range(9)),
    "".join(f'{{"t":{i},"a":{{"b":[1,{i}]}}}}\n' for i in range(9)),
    '{"payload":{"interval_ms":10,"sensors":[{"name":"x","units":"g"}],"values":[[1],[2]]}}',
    "".join(f"1 1:{i} 3:2.5\n" for i in range(9)),
]


def spoil_bytes(rng: random.Random, data: bytes, keep: int = 0) -> bytes:
    at = rng.randint(min(keep, len(data)), len(data))
    put = rng.choice([b"", rng.randbytes(1), rng.randbytes(8), b"\xff" * 8, b"\x7f" * 8, bytes(8), rng.choice(WORDS)])
    return data[:at] + put + data[at + rng.choice([0, 1, len(put), len(put), len(data)]) :]


def spoil_value(rng: random.Random, value: Any) -> Any:
    """Changes or drops one part of a tree of JSON values."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.1:
        return rng.choice(ODD)
    copy = value.copy()
    key = rng.choice([*copy] if isinstance(copy, dict) else range(len(copy)))
    copy[key] = spoil_value(rng, copy[key])
    if rng.random() < 0.1:
        del copy[key]
    return copy


@cache
def samples() -> dict[str, bytes]:
    """Small files of today's formats and of the released ones."""
    rows = np.random.default_rng(0).normal(size=(400, 4)).astype("f4")
    rows[330:, 1] += 30
    rows[40, 2] = np.nan
    table = Table(rows, times=1.7e9 + np.arange(400.0), period=1)
    with tempfile.TemporaryDirectory() as name, chdir(name):
        replay(table, {"monitor": {"commission": 256}}, monitor=True, record="scores.rec")
        save_model("new.json", replay(table, max_error=[0.1, 1e-7, 1, 9], record="within.rec").pca, table.names)
        paths = [*Path().iterdir(), *RELEASED.glob("*.*"), *(ROOT / "boards/examples").glob("*.toml")]
        return {path.name: path.read_bytes() for path in sorted(paths)}


def sample(rng: random.Random, suffix: str) -> bytes:
    return rng.choice([content for name, content in samples().items() if name.endswith(suffix)])


def run(*words: str) -> None:
    with suppress(UserError):
        args = cli.parse([*words, "--force"])
        args.run(args)


def read_back(rng: random.Random, content: bytes) -> None:
    Path("in.rec").write_bytes(content)
    run(*rng.choice([["report"], ["decode", "--out", "out.csv", "--quality", "--events", "events.csv"]]), "in.rec")


def recording(rng: random.Random) -> None:
    content = sample(rng, ".rec")
    if rng.random() < 0.3:
        return read_back(rng, spoil_bytes(rng, content))
    at = rng.choice([at for at in range(len(content)) if content.startswith(notes.MARK, at)])
    _, kind, length = notes.NOTE_HEAD.unpack_from(content, at)
    start = at + notes.NOTE_HEAD.size
    payload = content[start : start + length]
    if kind == b"T" and rng.random() < 0.5:
        head = notes.TIMES_HEAD.size
        payload = payload[:head] + zlib.compress(spoil_bytes(rng, zlib.decompress(payload[head:])))
    else:
        payload = spoil_bytes(rng, payload)
    note = notes.NOTE_HEAD.pack(notes.MARK, rng.choice([kind] * 8 + [b"C", b"T", b"?"]), len(payload)) + payload
    read_back(rng, content[:at] + frames.checked(note) + content[start + length + 4 :])


def wire(rng: random.Random) -> None:
    pieces = list(notes.split(io.BytesIO(sample(rng, ".rec")[len(notes.MAGIC) + 1 :])))
    packed = [piece for piece in b"".join(p for p in pieces if isinstance(p, bytes)).split(b"\0") if piece][:40]
    bodies = [unstuff(piece) or b"\5" for piece in packed]
    kind = rng.choice(sorted({min(body[0], frames.DELTA) for body in bodies}))
    at = rng.choice([at for at, body in enumerate(bodies) if min(body[0], frames.DELTA) == kind])
    body, start = bodies[at][:-4], bodies[at].find(b'{"')
    if kind in (frames.SCHEMA, frames.EVENT) and rng.random() < 0.8:
        text, mark, names = body[start:].partition(b"\xff")
        spoilt = body[:start] + json.dumps(spoil_value(rng, json.loads(text))).encode() + mark + names
    else:
        spoilt = spoil_bytes(rng, body, keep=1)
    boot = json.loads(next(body for body in bodies if body[0] == frames.SCHEMA)[2:].partition(b"\xff")[0])["boot"]
    seeds = [0, *(frames.seed_of(boot, number) for number in range(200))]
    seed = next((seed for seed in seeds if frames.intact(bodies[at], seed)), 0)
    packed[at] = bytes(frames.seal(memoryview(bytearray(spoilt + bytes(4))), seed))
    read_back(rng, notes.MAGIC + bytes([notes.VERSION]) + b"\0".join(packed) + b"\0")


def model(rng: random.Random) -> None:
    content = sample(rng, ".json")
    tree = json.loads(content)
    tree = tree | {"state": spoil_value(rng, tree["state"])} if rng.random() < 0.8 else spoil_value(rng, tree)
    Path("model.json").write_bytes(spoil_bytes(rng, content) if rng.random() < 0.1 else json.dumps(tree).encode())
    Path("in.rec").write_bytes(samples()["scores.rec"])
    with suppress(UserError), np.errstate(all="ignore"):
        pca = load_model("model.json").pca
        pca.partial_fit(rows := np.random.default_rng(0).normal(size=(64, len(pca.mean_))))
        pca.inverse_transform(pca.transform(rows))
    run("decode", "in.rec", "--model", "model.json", "--scores", "--out", "out.csv")


def config(rng: random.Random) -> None:
    content = sample(rng, ".toml")
    tree = spoil_value(rng, tomllib.loads(content.decode()))
    if rng.random() < 0.3:
        key, rule = rng.choice([*KEYS.items()])
        tree = tomllib.loads(content.decode())
        tree[key] = {rng.choice([*rule]): rng.choice(ODD)} if isinstance(rule, dict) else rng.choice(ODD)
    nested = content + b"x = " + b"[" * 5000
    spoilt = tomli_w.dumps(tree).encode() if isinstance(tree, dict) else rng.choice([spoil_bytes(rng, content), nested])
    Path("rig.toml").write_bytes(spoilt)
    with suppress(UserError):
        fit.check(load_config("rig.toml"))


def dataset(rng: random.Random) -> None:
    content = rng.choice(DATASETS).encode()
    for _ in range(rng.randint(1, 3)):
        content = spoil_bytes(rng, content)
    Path("data").write_bytes(content)
    options: Any = rng.choice([{}, {}, {"skip_bad_lines": True}, {"transpose": True}, {"zone": "CET"}, {"join": True}])
    try:
        for _ in open_dataset("data", **options):
            pass
    except ValueError as error:
        if not (str(error).startswith("data") or "--" in str(error)):
            raise


TARGETS: dict[str, Callable[[random.Random], None]] = {f.__name__: f for f in (recording, wire, model, config, dataset)}


def failures(target: str, seeds: range) -> dict[str, int]:
    """Each distinct failure, with the first seed that shows it."""
    found: dict[str, int] = {}
    samples()
    with tempfile.TemporaryDirectory() as folder, chdir(folder), warnings.catch_warnings(action="error"):
        for seed in seeds:
            try:
                with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                    TARGETS[target](random.Random(seed))
            except Exception as error:
                place = [frame for frame in traceback.extract_tb(error.__traceback__) if str(ROOT) in frame.filename][
                    -1
                ]
                found.setdefault(f"{Path(place.filename).name}:{place.lineno} {error!r:.50}", seed)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("targets", nargs="*", default=[*TARGETS])
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    args = parser.parse_args()
    for target in args.targets:
        found = failures(target, range(args.first, args.first + args.cases))
        print(f"{target}: {len(found)} distinct failures in {args.cases:,} cases")
        for failure, seed in found.items():
            print(f"  seed {seed}: {failure}")


if __name__ == "__main__":
    main()

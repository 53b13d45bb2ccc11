"""`isapca loadings`: which channels move together, from a running board or a saved model."""

import argparse
import tempfile
import webbrowser
from pathlib import Path

import numpy as np

from isapca_host import console, tables
from isapca_host.errors import UserError
from isapca_host.storage import files
from isapca_host.storage.modelfile import NamedModel, load_model, save_model
from isapca_host.stream import sharing
from isapca_host.views import Loadings, changes, components, loadings_page

_PAGES = (".html", ".htm")
_OUTPUTS = f".json for the model, .html for the heat map, or {', '.join(tables.FORMATS)} for a table"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("port", nargs="?", metavar="PORT", help="a port or a saved model (default: the one board)")
    parser.add_argument("--out", type=Path, metavar="FILE", help=_OUTPUTS)
    parser.add_argument("--plot", action="store_true", help="open the heat map in the browser")
    parser.add_argument(
        "--against", type=Path, metavar="MODEL", help="rank the channels by their change since this model"
    )
    console.add_json(parser)
    console.add_force(parser)


def run(args: argparse.Namespace) -> None:
    suffix = args.out.suffix.lower() if args.out else None
    if args.out:
        if suffix not in (".json", *_PAGES, *tables.FORMATS):
            raise UserError(f"cannot tell a format from the name {args.out}: end it in {_OUTPUTS}")
        (tables.check_table if suffix in tables.FORMATS else files.check_new)(args.out, args.force)
    saved = _view(str(args.against), load_model(args.against)) if args.against else None
    title, model = _fetch(args.port)
    now = _view(title, model)
    changed = changes.channel_changes(now, saved) if saved else []
    page = loadings_page(now, saved).encode() if args.plot or suffix in _PAGES else b""
    if args.out:
        _write(args.out, args.force, model, page)
    summary = components.summarise(model)
    if args.json:
        console.print_json({"source": title, **summary} | ({"changes": changed} if saved else {}))
    else:
        print("\n".join(components.lines(summary)))
        if saved:
            print("\n" + "\n".join(changes.lines(changed, saved.title)))
    if args.plot:
        with tempfile.NamedTemporaryFile(prefix="isapca-loadings-", suffix=".html", delete=False) as file:
            file.write(page)
        console.say(f"heat map: {file.name}")
        webbrowser.open(Path(file.name).as_uri())


def _fetch(source: str | None) -> tuple[str, NamedModel]:
    if source and (source.lower().endswith(".json") or Path(source).is_file()):
        return source, load_model(source)
    with sharing.connect(source) as board:
        pca, info = board.pull_model(), board.info()
    return info["board"], NamedModel(pca, info["names"], info["units"])


def _view(title: str, model: NamedModel) -> Loadings:
    pca = model.pca
    if not pca.n_samples_seen_:
        raise UserError(f"{title} has learned nothing yet")
    learned = pca.steady_components_, pca.mean_, pca.scale_, pca.explained_variance_ratio_
    return Loadings(title, model.names, model.units, *learned)


def _write(path: Path, force: bool, model: NamedModel, page: bytes) -> None:
    pca, suffix = model.pca, path.suffix.lower()
    if suffix in _PAGES:
        with files.create(path, force) as file:
            file.write(page)
    elif suffix in tables.FORMATS:
        labels = {} if suffix == ".npy" else {"channel": model.names, "unit": model.units}
        columns = {**labels, "mean": pca.mean_, "scale": pca.scale_}
        scores = [f"z{number + 1}" for number in range(pca.n_components)]
        with tables.open_table(path, [*columns, *scores], force) as table:
            table.write(*columns.values(), np.transpose(pca.steady_components_))
    else:
        save_model(path, pca, model.names, model.units, force)
    what = "heat map" if suffix in _PAGES else "table of loadings" if suffix in tables.FORMATS else "model, as JSON,"
    console.say(f"wrote the {what} to {path}")

"""`isapca paper`: the paper's Tables 2 to 4 and Figures 2 to 5, with its figures beside ours."""

import argparse
from pathlib import Path

from isapca_host import console
from isapca_host.analysis.evaluation.published import STUDIES
from isapca_host.errors import UserError, optional
from isapca_host.storage import files


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="DATA", help="a folder with the datasets: docs/reproduction.md says where they are"
    )
    parser.add_argument("--out", type=Path, default="paper", metavar="FOLDER", help="for the results (default: paper)")
    console.add_force(parser)
    console.add_json(parser)


def run(args: argparse.Namespace) -> None:
    for module in "sklearn", "matplotlib":
        optional(module, "baselines")
    from isapca_host.analysis.evaluation.figures import FIGURES, draw
    from isapca_host.analysis.evaluation.reproduction import find_files, report, reproduce

    if not args.folder.is_dir():
        raise UserError(f"there is no folder {args.folder}")
    found = [(study, find_files(args.folder, study)) for study in STUDIES]
    for study, paths in found:
        if not paths:
            console.say(f"{study.name} is left out: nothing under {args.folder} is named like {study.files[0]}")
    if not any(paths for _, paths in found):
        raise UserError("found none of the datasets: docs/reproduction.md says where to get them")
    args.out.mkdir(parents=True, exist_ok=True)
    tables = files.check_new(args.out / "tables.md", args.force)
    images = {number: files.check_new(args.out / f"figure-{number}.png", args.force) for number in FIGURES}
    outcomes = [reproduce(study, paths) for study, paths in found if paths]
    text = report(outcomes)
    with files.create(tables, args.force) as file:
        file.write(text.encode())
    for number, path in images.items():
        with files.create(path, args.force) as file:
            draw(number, outcomes).savefig(file, format="png", dpi=110)
    if args.json:
        console.print_json({outcome.study.name: outcome.summary() for outcome in outcomes})
    else:
        print(text)
    console.say(f"Saved the tables and Figures 2 to 5 in {args.out}")

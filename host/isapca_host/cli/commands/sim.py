import argparse
import time
import zlib
from pathlib import Path

from isapca_host import console
from isapca_host.cli import dataset_options
from isapca_host.configs.files import load_config
from isapca_host.errors import UserError, optional
from isapca_sim.board import VirtualBoard
from isapca_sim.plant import Plant


def configure(parser: argparse.ArgumentParser) -> None:
    dataset_options.add_arguments(parser)
    parser.epilog = (
        "Without a FILE, the board reads the config's sensors as simulated chips, or else a synthetic plant."
    )
    next(action for action in parser._actions if action.dest == "files").nargs = "*"
    next(action for action in parser._actions if action.dest == "files").required = False
    parser.add_argument("--config", type=Path, help="the board's settings, as for `isapca flash`")
    parser.add_argument("-k", type=int, help="the number of components")
    parser.add_argument("--max-error", type=_bound, metavar="E", help="keep every sample within E, or auto")
    pace = parser.add_mutually_exclusive_group()
    pace.add_argument("--speed", type=float, metavar="X", help="run X times as fast as life")
    pace.add_argument("--rate", type=float, metavar="ROWS", help="send this many rows a second")
    pace.add_argument("--fast", action="store_true", help="go as fast as the host reads (the default for a FILE)")
    parser.add_argument("--socket", action="store_true", help="serve on a loopback socket, as on Windows, not a pty")
    parser.add_argument("--storage", type=Path, metavar="FOLDER", help="keep checkpoints and events here, as on flash")


def _bound(text: str) -> float | str:
    return text if text == "auto" else float(text)


def run(args: argparse.Namespace) -> None:
    config = load_config(args.config) if args.config else {}
    config |= {key: getattr(args, key) for key in ("k", "max_error") if getattr(args, key) is not None}
    if "mqtt" in config:
        optional("paho.mqtt.client", "mqtt")
    if args.storage:
        args.storage.mkdir(parents=True, exist_ok=True)
    if args.files:
        dataset = dataset_options.open(args)
        board = VirtualBoard.of(dataset, config, storage=args.storage, name=dataset.title)
        # Files of one name in two folders may be from two machines. Their paths stay out of the recordings.
        board.about["id"] = f"{zlib.crc32(bytes(Path(args.files[0]).resolve())):08x}"
    elif config.get("sensor"):
        board = VirtualBoard.wired(config, storage=args.storage)
    else:
        board = VirtualBoard.of(Plant(), config, storage=args.storage)
    speed = args.speed if args.rate is None else args.rate / board.settings["rate"]
    if speed is None and not (args.fast or args.files):
        speed = 1.0
    elif speed is not None and not speed > 0:
        raise UserError("--speed and --rate must be above 0")
    with board.serve(speed, args.socket) as port:
        print(port, flush=True)
        console.say(f"Try `isapca stream {port}` in another terminal. Ctrl-C stops the board.")
        if board.broker_port:
            console.say(f"It is also at {board.broker_port}")
        fault = None
        while not board.error:
            if board.node.network and fault != (fault := board.node.network.status["fault"]):
                console.say(f"{fault}: trying again" if fault else "connected to the broker")
            time.sleep(0.1)

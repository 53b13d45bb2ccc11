"""Times every feature through each interface: the Python API, the commands, and the firmware on an emulated Pico."""

import argparse
import subprocess
import sys


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.benchmarks", description=__doc__)
    parser.add_argument("--data", metavar="FOLDER", help="the datasets, for the tables of errors and bytes")
    parser.add_argument("--image", action="append", default=[], help="a Pico firmware image; may be given many times")
    parser.add_argument("--long", action="store_true", help="also the 4 GB file, the fleet and ten million rows")
    args = parser.parse_args()
    data = [args.data] if args.data else []
    runs = [["estimator", *data], ["monitor", "speed"], ["datasets"], ["commands"], ["streaming", "decode"], ["views"]]
    runs += [["compression", *data]] if data else []
    runs += [[topic, image] for image in args.image for topic in ("board", "library", "sensors", "rates")]
    runs += [["reduce"], ["streaming", "fleet"], ["soak"], ["alone"]] if args.long else []
    failed = []
    for topic, *words in runs:
        print(f"\n## {topic} {' '.join(words)}\n", flush=True)
        # Each has a process of its own, so that its memory figures are its own too.
        if subprocess.call([sys.executable, "-m", f"tools.benchmarks.{topic}", *words]):
            failed.append(topic)
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()

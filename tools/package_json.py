"""Rewrites package.json, the list of files that `mpremote mip install` takes, from the device package."""

import json

import isapca
from isapca_host.provision import payload
from tools.install import ROOT

FILE = ROOT / "package.json"


def content() -> str:
    urls = ",\n".join(f"    {json.dumps([name, f'device/{name}'])}" for name in payload.sources())
    return f'{{\n  "version": "{isapca.__version__}",\n  "urls": [\n{urls}\n  ]\n}}\n'


if __name__ == "__main__":
    FILE.write_text(content())

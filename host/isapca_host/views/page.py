"""Puts a page's styles, scripts and data into one HTML text that loads nothing from anywhere else."""

import base64
import hashlib
import html
import json
from importlib.resources import files
from typing import Any

from isapca_host.errors import optional


def _asset(name: str) -> str:
    return (files("isapca_host.views") / "assets" / name).read_text(encoding="utf-8")


def dashboard_scripts() -> list[str]:
    plotly = optional("plotly.offline", "plot").get_plotlyjs()
    return [plotly, *scripts("times.js", "charts.js", "choice.js", "feed.js", "alarm.js", "dashboard.js")]


def scripts(*names: str) -> list[str]:
    return [_asset(name) for name in ("dom.js", "heatmap.js", *names)]


def assemble(title: str, body: str, code: list[str], data: Any) -> str:
    """`data` reaches the scripts as JSON, and they put users' text on the page only as text nodes.

    Should that ever fail, the policy lets no other script run and nothing leave for another address.
    """
    hashes = " ".join(f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'" for text in code)
    policy = (
        f"default-src 'none'; script-src {hashes}; style-src 'unsafe-inline'; img-src data:; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'"
    )
    payload = json.dumps(data, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{html.escape(title)}</title>
<link rel="icon" href="data:,">
<style>{_asset("page.css")}</style>
</head>
<body>
{_asset(body)}
<script type="application/json" id="data">{payload}</script>
{"".join(f"<script>{text}</script>" for text in code)}
</body>
</html>
"""

"""A model's loadings for people to read: each component's channels by name."""

import textwrap
from typing import Any

import numpy as np

from isapca_host.storage.modelfile import NamedModel
from isapca_host.views import printable

WIDTH = 100


def summarise(model: NamedModel) -> dict[str, Any]:
    """The steady loadings without their zeros, the largest first."""
    components = np.asarray(model.pca.steady_components_, float)
    shares = np.asarray(model.pca.explained_variance_ratio_, float)
    return {
        "channels": model.names,
        "units": model.units,
        "rows": model.pca.n_samples_seen_,
        "zeros": float((components == 0).mean()),
        "components": [
            {
                "name": f"z{number + 1}",
                "explained": float(shares[number]),
                "loadings": {model.names[i]: float(row[i]) for i in np.argsort(-abs(row), kind="stable") if row[i]},
            }
            for number, row in enumerate(components)
        ],
    }


def lines(summary: dict[str, Any]) -> list[str]:
    components = summary["components"]
    explained = sum(component["explained"] for component in components)
    found = [
        f"{len(components)} components explain {explained:.0%} of the variance in {len(summary['channels'])} channels, "
        f"after {summary['rows']:,} rows; {summary['zeros']:.0%} of the loadings are zero"
    ]
    for component in components:
        # No-break spaces keep each channel on one line with its loading.
        terms = [
            f"{value:+.2f} {printable(name)}".replace(" ", "\xa0") for name, value in component["loadings"].items()
        ]
        head = f"  {component['name']:<3} {component['explained']:4.0%}  "
        wrapped = textwrap.wrap(
            "  ".join(terms) or "(no channel)",
            WIDTH,
            initial_indent=head,
            subsequent_indent=" " * len(head),
            break_long_words=False,
            break_on_hyphens=False,
        )
        found += [line.replace("\xa0", " ") for line in wrapped]
    return found

"""The paper's Figures 2 to 5, one panel per dataset. Bars show the paper's figure beside ours where it gives one."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isapca_host.analysis.evaluation.metrics import running_estimate
from isapca_host.analysis.evaluation.reproduction import TABLE_4, TITLES, Outcome

OURS, PAPER = "#1f6fb2", "#9a9a9a"


def _bars(axes: Axes, methods: Sequence[str], ours: list[float], paper: list[float] | None, label: str) -> None:
    places = np.arange(len(methods))
    axes.bar_label(axes.bar(places - 0.2 * bool(paper), ours, 0.4, color=OURS, label="ours"), fmt="%.3g", size=7)
    if paper:
        axes.bar_label(axes.bar(places + 0.2, paper, 0.4, color=PAPER, label="paper"), fmt="%.3g", size=7)
    axes.set_xticks(places, [TITLES[method] for method in methods], size=8)
    axes.set_ylabel(label)
    axes.margins(y=0.1)


def _convergence(axes: Axes, outcome: Outcome) -> None:
    mean, margin = running_estimate(outcome.results["paper"].series("learned", "evr"))
    batches = np.arange(1, len(mean) + 1)
    axes.plot(batches, mean, color=OURS, label="ours, with its 95% interval")
    axes.fill_between(batches, mean - margin, mean + margin, color=OURS, alpha=0.2, linewidth=0)
    axes.axhline(outcome.study.scores["paper"][0], color=PAPER, linestyle="--", label="paper, at its last batch")
    axes.set(xlabel="batch", ylabel="mean EVR so far", ylim=(0, 1))


def _explained(axes: Axes, outcome: Outcome) -> None:
    ours, paper = (
        [scores(method)[0] for method in TABLE_4] for scores in (outcome.scores, outcome.study.scores.__getitem__)
    )
    _bars(axes, TABLE_4, ours, paper, "EVR")


def _per_loading(axes: Axes, outcome: Outcome) -> None:
    methods = "paper", "sparse", "dictionary"
    _bars(axes, methods, [outcome.per_loading(method) for method in methods], None, "EVR per non-zero loading")


def _time(axes: Axes, outcome: Outcome) -> None:
    costs = outcome.study.costs
    ours = [outcome.results[method].milliseconds for method in costs]
    _bars(axes, list(costs), ours, [cost[0] for cost in costs.values()], "ms per batch")


def _memory(axes: Axes, outcome: Outcome) -> None:
    costs = outcome.study.costs
    ours = [outcome.results[method].kept_bytes / 1000 for method in costs]
    _bars(axes, list(costs), ours, [cost[1] for cost in costs.values()], "kB: ours measured, paper's counted")


FIGURES: dict[int, tuple[str, list[Callable[[Axes, Outcome], None]]]] = {
    2: ("Convergence of EVR", [_convergence]),
    3: ("EVR by method", [_explained]),
    4: ("EVR per non-zero loading (the paper's text gives no values)", [_per_loading]),
    5: ("Time and memory", [_time, _memory]),
}


def draw(number: int, outcomes: list[Outcome]) -> Figure:
    title, panels = FIGURES[number]
    figure = Figure((max(6, 4.2 * len(outcomes)), 0.6 + 3 * len(panels)), layout="constrained")
    figure.suptitle(f"Figure {number}: {title}")
    grid = figure.subplots(len(panels), len(outcomes), squeeze=False)
    for row, panel in zip(grid, panels, strict=True):
        for axes, outcome in zip(row, outcomes, strict=True):
            panel(axes, outcome)
            axes.set_title(outcome.study.name, size=10)
            axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure

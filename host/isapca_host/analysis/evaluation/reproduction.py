"""The paper's experiments on the files at hand, and which of its claims they bear out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from isapca import ISAPCA
from isapca_host.analysis.evaluation.methods import Method, Streaming, baselines
from isapca_host.analysis.evaluation.metrics import estimate, paired_p
from isapca_host.analysis.evaluation.printing import interval, number
from isapca_host.analysis.evaluation.protocol import Result, Stream, evaluate
from isapca_host.analysis.evaluation.published import BATCH_SIZE, LAM, MAX_ROWS, Study
from isapca_host.console import table
from isapca_sim.datasets import open_dataset

TITLES = {
    "ipca": "IPCA",
    "paper": "ISAPCA",
    "no_forgetting": "No forgetting",
    "no_sparsity": "No sparsity",
    "randomized": "RandPCA",
    "sparse": "SparsePCA",
    "dictionary": "DictLearn",
}
ABLATIONS = ("no_forgetting", "no_sparsity")
TABLE_4 = ("ipca", "paper", "randomized", "sparse", "dictionary")
RATIO_TOLERANCE = 0.05
SPARSE_SHARE = 0.1
SIGNIFICANT = 0.05


class Claim(NamedTuple):
    claim: str
    paper: str
    ours: str
    holds: bool


@dataclass
class Outcome:
    study: Study
    rows: int
    channels: int
    results: dict[str, Result]

    def scores(self, method: str, view: str = "learned") -> tuple[float, float | None, float, float | None]:
        """As in `Study.scores`. The paper scores a batch once it is learned, and an offline method on its subset."""
        result = self.results[method]
        if result.whole is not None:
            return result.whole[0], None, result.whole[1], None
        return *estimate(result.series(view, "evr")), *estimate(result.series(view, "mse"))

    def per_loading(self, method: str) -> float:
        return self.scores(method)[0] / self.results[method].nonzero

    def summary(self) -> dict[str, Any]:
        reference = self.results["ipca"]
        return {
            "rows": self.rows,
            "channels": self.channels,
            "ours": {method: self.scores(method) for method in self.results},
            "paper": self.study.scores,
            "fields": ["evr", "evr_margin", "mse", "mse_margin"],
            "methods": {method: result.summary(reference) for method, result in self.results.items()},
            "claims": [claim._asdict() for claim in self.claims()],
        }

    def claims(self) -> Iterator[Claim]:
        study, printed = self.study, self.study.scores
        theirs, ours = printed["paper"][0] / printed["ipca"][0], self.scores("paper")[0] / self.scores("ipca")[0]
        close = abs(ours - theirs) <= RATIO_TOLERANCE
        yield Claim(f"EVR as a share of IPCA's, within {RATIO_TOLERANCE}", f"{theirs:.3f}", f"{ours:.3f}", close)
        for variant in ABLATIONS:
            for metric, at in ("EVR", 0), ("MSE", 2):
                theirs = (printed[variant][at] or 0) - (printed["paper"][at] or 0)
                ours = (self.scores(variant)[at] or 0) - (self.scores("paper")[at] or 0)
                claim = f"{TITLES[variant]}: sign of the change in {metric}"
                yield Claim(claim, f"{theirs:+.4f}", f"{ours:+.4f}", theirs * ours > 0)
        zeros = self.results["paper"].zeros
        yield Claim(
            f"Loadings are sparse ({SPARSE_SHARE:.0%} zeros or more)", "sparse", f"{zeros:.1%}", zeros >= SPARSE_SHARE
        )
        if study.name == "SmartBuilding":
            ours = self.per_loading("paper") / max(map(self.per_loading, ("sparse", "dictionary")))
            yield Claim("EVR per loading against the sparse baselines", "higher", f"{ours:.2f} times", ours > 1)
        p = paired_p(*(self.results[method].series("learned", "mse") for method in ("paper", "ipca")))
        for section, said, significant in (
            ("5.5", f"p = {study.p_in_5_5:.3g}", study.p_in_5_5 < SIGNIFICANT),
            ("6.4", "significant" if study.significant_in_6_4 else "not significant", study.significant_in_6_4),
        ):
            yield Claim(
                f"MSE against IPCA's, section {section}", said, f"p = {p:.3g}", (p < SIGNIFICANT) == significant
            )


def find_files(folder: Path, study: Study) -> list[Path]:
    """The study's files anywhere under `folder`. Of a file and its packed or copied twin, one counts."""
    found = [path for pattern in study.files for path in sorted(folder.rglob(pattern), key=lambda path: path.name)]
    usable = [path for path in found if path.is_file() and path.suffix != ".zip"]
    return list({path.name.partition(".")[0]: path for path in usable}.values())


def reproduce(study: Study, paths: list[Path]) -> Outcome:
    def rule(alpha: float, lam: float) -> Callable[[], Method]:
        return lambda: Streaming(ISAPCA.paper(study.k, alpha=alpha, lam=lam, eta=study.eta))

    methods = {"paper": rule(study.alpha, LAM), "no_forgetting": rule(1, LAM), "no_sparsity": rule(study.alpha, 0)}
    stream = Stream(open_dataset(paths), BATCH_SIZE, study.k, MAX_ROWS)
    return Outcome(study, stream.rows, stream.channels, evaluate(stream, methods | baselines(study.k), study.subset))


def report(outcomes: list[Outcome]) -> str:
    """Markdown, with the paper's figure beside each of ours."""
    rows: list[list[list[str]]] = [[], [], [], [], []]
    data, ablation, cost, summary, claims = rows
    for outcome in outcomes:
        study, name = outcome.study, outcome.study.name
        settings = f"{study.k}, {study.alpha}, {LAM}, {study.eta}"
        data.append([name, f"{outcome.rows:,} x {outcome.channels}", settings, study.ours])
        for method in "paper", *ABLATIONS:
            pairs = [number(scores[at]) for at in (0, 2) for scores in (outcome.scores(method), study.scores[method])]
            title = "Full model" if method == "paper" else TITLES[method]
            ablation.append([name, title, *pairs, number(outcome.results[method].zeros, ".1%")])
        for method, (milliseconds, kilobytes) in study.costs.items():
            result = outcome.results[method]
            times = [f"{result.milliseconds:.3f}", f"{milliseconds:.3f}"]
            sizes = [f"{result.kept_bytes / 1000:.1f}", f"{result.peak_bytes / 1000:.0f}", f"{kilobytes:.2f}"]
            cost.append([name, TITLES[method], *times, *sizes])
        for method in TABLE_4:
            both = outcome.scores(method), study.scores[method]
            pairs = [interval(*scores[at : at + 2]) for at in (0, 2) for scores in both]
            unseen = outcome.scores(method, "unseen")[2] if outcome.results[method].whole is None else None
            summary.append([name, TITLES[method], *pairs, number(unseen)])
        claims += [[name, *claim[:3], "yes" if claim.holds else "no"] for claim in outcome.claims()]
    figures = ["EVR", "EVR, paper", "MSE", "MSE, paper"]
    headers = {
        "Data: not the paper's own, so compare ratios and signs": ["Rows x channels", "k, alpha, lambda, eta", "Ours"],
        "Table 2: ablations": ["Variant", *figures, "Exact zeros"],
        "Table 3: time per batch, and memory (ours is measured; the paper counts parameters)": (
            ["Method", "ms", "ms, paper", "Kept kB", "Peak kB", "kB, paper"]
        ),
        "Table 4: rows already learned, with 95% intervals": ["Method", *figures, "MSE, unseen rows"],
        "Claims (sections 5.5 and 6.4 of the paper contradict each other)": ["Claim", "Paper", "Ours", "Reproduces"],
    }
    tables = zip(headers.items(), rows, strict=True)
    return "\n\n".join(f"## {title}\n\n{table(['Dataset', *header], body)}" for (title, header), body in tables) + "\n"

"""What Saleh and Villányi report in Tables 1 to 4 and sections 5.5 and 6.4, and the files that stand for their data."""

from dataclasses import dataclass

BATCH_SIZE = 256
MAX_ROWS = 300_000
LAM = 0.05


@dataclass
class Study:
    """One of the paper's datasets. `files` are patterns, and `ours` says how those files differ from the paper's.

    `scores` holds (EVR, its margin, MSE, its margin) by method, and `costs` (milliseconds per batch, kB).
    """

    name: str
    files: tuple[str, ...]
    ours: str
    k: int
    alpha: float
    eta: float
    subset: int
    scores: dict[str, tuple[float, float | None, float | None, float | None]]
    costs: dict[str, tuple[float, float]]
    p_in_5_5: float
    significant_in_6_4: bool


STUDIES = [
    Study(
        "SmartBuilding",
        ("household_power_consumption*",),
        "a stand-in: UCI's household power, since the paper's 8-channel set could not be identified",
        k=3,
        alpha=0.99,
        eta=0.01,
        subset=100_000,
        scores={
            "ipca": (0.5293, 0.0160, None, None),
            "paper": (0.4935, 0.0218, 0.2975, 0.2142),
            "no_forgetting": (0.4707, None, 0.3163, None),
            "no_sparsity": (0.4977, None, 0.3046, None),
            "randomized": (0.6961, None, 0.2660, None),
            "sparse": (0.6961, None, 0.2660, None),
            "dictionary": (0.6216, None, 0.3432, None),
        },
        costs={"ipca": (0.20, 0.26), "paper": (0.234, 0.10)},
        p_in_5_5=0.785,
        significant_in_6_4=True,
    ),
    Study(
        "TEP",
        ("d[0-9][0-9]_te.dat*",),
        "the Braatz group's test runs, one after another; the paper's version has 55 channels",
        k=4,
        alpha=0.95,
        eta=0.005,
        subset=50_000,
        scores={
            "ipca": (0.3230, 0.0107, None, None),
            "paper": (0.3114, 0.0103, 0.6501, 0.0035),
            "no_forgetting": (0.3113, None, 0.7003, None),
            "no_sparsity": (0.3109, None, 0.6506, None),
            "randomized": (0.3283, None, 0.6595, None),
            "sparse": (0.3283, None, 0.6595, None),
            "dictionary": (0.3283, None, 0.6595, None),
        },
        costs={"ipca": (0.30, 12.10), "paper": (0.315, 0.88)},
        p_in_5_5=1.14e-13,
        significant_in_6_4=True,
    ),
    Study(
        "GasSensor",
        ("batch[0-9].dat*", "batch10.dat*"),
        "UCI's gas sensor drift, which has 13,910 rows in all; the paper counts 129 channels",
        k=5,
        alpha=0.98,
        eta=0.005,
        subset=50_000,
        scores={
            "ipca": (0.8219, 0.0418, None, None),
            "paper": (0.8623, 0.0407, 0.1004, 0.0510),
            "no_forgetting": (0.8618, None, 0.1025, None),
            "no_sparsity": (0.8628, None, 0.1002, None),
            "randomized": (0.9049, None, 0.0944, None),
            "sparse": (0.9049, None, 0.0944, None),
            "dictionary": (0.9043, None, 0.0949, None),
        },
        costs={"ipca": (0.60, 64.00), "paper": (0.606, 2.60)},
        p_in_5_5=2.09e-4,
        significant_in_6_4=False,
    ),
]

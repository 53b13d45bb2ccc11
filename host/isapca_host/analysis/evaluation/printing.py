"""Figures as the cells of a table."""

import math


def number(value: float | None, spec: str = ".4f") -> str:
    return "-" if value is None or math.isnan(value) else format(value, spec)


def interval(mean: float | None, margin: float | None = None) -> str:
    return number(mean) + ("" if number(margin) == "-" else f" +/- {number(margin)}")

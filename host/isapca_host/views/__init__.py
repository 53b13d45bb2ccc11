"""Boards as people see them: the live page, the report, the loadings page and the terminal summary."""

from isapca_host.views.changes import Loadings
from isapca_host.views.live import LivePage
from isapca_host.views.loadings import loadings_page
from isapca_host.views.report import Report
from isapca_host.views.summary import Summary
from isapca_host.words import describe, printable

__all__ = ["LivePage", "Loadings", "Report", "Summary", "describe", "loadings_page", "printable"]

"""Boards as people see them: the live page, the report, the loadings page, the terminal summary, events in words."""

from isapca_host.views.changes import Loadings
from isapca_host.views.live import LivePage
from isapca_host.views.loadings import loadings_page
from isapca_host.views.report import Report
from isapca_host.views.summary import Summary
from isapca_host.views.words import describe, printable

__all__ = ["LivePage", "Loadings", "Report", "Summary", "describe", "loadings_page", "printable"]

"""report.html: one file that opens offline, with the map, a verdict and the evidence."""

from kriglet.workflow.report.page import write_report

__all__ = ["write_report"]

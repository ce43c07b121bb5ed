"""Evidence as one HTML file that loads nothing and runs no script."""

from gauntlet.reports.html.pages import executions_page, run_page
from gauntlet.reports.html.scan import scan_page

__all__ = ["executions_page", "run_page", "scan_page"]

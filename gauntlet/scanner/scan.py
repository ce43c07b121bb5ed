"""One scan, from its request to its stored result."""

from gauntlet.scanner.request import ScanProgress, ScanRequest
from gauntlet.scanner.result import ScanResult
from gauntlet.store.project import Project


class Scan:
    def __init__(self, project: Project, request: ScanRequest) -> None:
        self.progress = ScanProgress()
        self.result: ScanResult | None = None

    async def run(self) -> ScanResult:
        """If it is cancelled, it cleans up, stores what it has and sets `result`, and then passes that on."""
        raise NotImplementedError

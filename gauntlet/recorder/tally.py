"""What the recorder has seen, in bounded memory."""

import re
from dataclasses import dataclass, field

MOST_OPERATIONS = 10_000
# A segment with a digit or an @ in it, unless it is a short word such as v2 or oauth2; or a long token.
_ID = re.compile(rb"[^\d@]*[\d@].*|[A-Za-z]{24,}")
_WORD = re.compile(rb"v\d{1,2}((alpha|beta)\d?)?|oauth2|2fa|s3")


@dataclass(slots=True)
class TrafficTally:
    requests: int = 0
    unanswered: int = 0
    refused: int = 0
    tunnels: int = 0
    _operations: set[int] = field(default_factory=set)

    @property
    def operations(self) -> int:
        return len(self._operations)

    def count(self, method: bytes, path: bytes) -> None:
        self.requests += 1
        if len(self._operations) < MOST_OPERATIONS:
            segments = path.partition(b"?")[0].split(b"/")
            folded = (None if _ID.fullmatch(each) and not _WORD.fullmatch(each) else each for each in segments)
            self._operations.add(hash((method, *folded)))

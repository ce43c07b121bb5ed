"""How many of a document's writes never succeed, for a scan and for Schemathesis in the same time.

Each side gets a new market and the same user, and the recorder between them tells which writes got a 2xx. The routes
under /auth are left out, since a logout would cost Schemathesis its session.
"""

import asyncio
import functools
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from gauntlet.drone import runtime
from loadtests.harness import NotMeasured, Row, Within, in_turns, scaled
from tests.scanner.market_trial import log_in, market
from tests.support.recording import recording

_ROOT = Path(__file__).parent.parent
_SCHEMATHESIS = _ROOT / ".tools/schemathesis/bin/schemathesis"
SECONDS = 20


def measure() -> Iterator[Row]:
    if not _SCHEMATHESIS.exists():
        raise NotMeasured("Schemathesis is not installed. Run .ci/install-peers.")
    sides = {name: functools.partial(asyncio.to_thread, _unreached, name) for name in ("gauntlet", "schemathesis")}
    counts = runtime.run(in_turns(sides))
    name = f"The market's writes that never succeed in {scaled(SECONDS)} s"
    yield Row(name, "writes", counts["gauntlet"], counts["schemathesis"], "Schemathesis", Within(0.5))


def _command(side: str, url: str, header: str) -> list[str]:
    seconds = str(scaled(SECONDS))
    if side == "gauntlet":
        flags = ["--url", url, "--budget", seconds, "--skip", "/auth/*"]
        return [sys.executable, "-m", "gauntlet", "scan", *flags, "-H", header]
    flags = ["--max-time", seconds, "--exclude-path-regex", "^/auth/", "--mode", "positive", "--continue-on-failure"]
    return [str(_SCHEMATHESIS), "run", f"{url}/openapi.json", *flags, "--checks", "not_a_server_error", "-H", header]


def _unreached(side: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        har = Path(folder) / "traffic.har"
        with market(folder, fixed=True) as client, recording(client.base_url, har) as url:
            paths = client.get("/openapi.json").json()["paths"]
            command = _command(side, url, f"Authorization: {log_in(client, 'alice')['Authorization']}")
            subprocess.run(command, cwd=folder, capture_output=True, timeout=10 * SECONDS)
        entries = json.loads(har.read_text())["log"]["entries"]
    served = {
        f"{entry['request']['method']} {urlsplit(entry['request']['url']).path}"
        for entry in entries
        if 200 <= entry["response"]["status"] < 300
    }
    if len(served) < 2:
        raise NotMeasured(f"{side} got no further than the document.")
    writes = [
        re.compile(re.sub(r"\{.*?\}", "[^/]+", f"{method.upper()} {path}"))
        for path, item in paths.items()
        for method in item
        if method != "get" and not path.startswith("/auth/")
    ]
    return sum(not any(map(write.fullmatch, served)) for write in writes)

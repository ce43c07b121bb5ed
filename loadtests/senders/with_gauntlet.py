"""Executes a plan that must hold, with the working directory as its project: URL PLAN_JSON."""

import json
import re
import sys
from pathlib import Path

import gauntlet
from gauntlet.drone import runtime


def peak_mb() -> float | None:
    # ru_maxrss would include the peak of the process that started this one.
    status = Path("/proc/self/status")
    found = re.search(r"VmHWM:\s*(\d+) kB", status.read_text()) if status.exists() else None
    return int(found[1]) * 1024 / 1e6 if found else None


if __name__ == "__main__":
    result = runtime.run(gauntlet.execute_plan(sys.argv[1], json.loads(sys.argv[2]), project=Path.cwd()))
    if result.verdict != "held" or result.cut_short:
        sys.exit(result.summary)
    requests = result.stress[0].requests if result.stress else None
    print(json.dumps({"stress_requests": requests, "peak_mb": peak_mb()}))

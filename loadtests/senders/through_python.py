"""A program that uses the Python API. `plans URL FILE` prints the verdicts, and `scan URL SECONDS` the result."""

import json
import sys
from pathlib import Path

import uvloop

import gauntlet

if __name__ == "__main__":
    work, url, given = sys.argv[1:]
    if work == "plans":
        results = uvloop.run(gauntlet.execute_plans(url, json.loads(Path(given).read_text())))
        print(*(result.verdict for result in results))
    else:
        print(uvloop.run(gauntlet.scan(url, budget=float(given))).model_dump_json())

"""The time and memory of a dry run over a recording, at two sizes."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from loadtests.harness import HOST, ROUNDS, NotMeasured, Row, Within, scaled

SIZES = (10_000, 100_000)
# Ten times the entries may cost so much more.
IN_STEP = Within(12)


def measure() -> Iterator[Row]:
    few, many = map(scaled, SIZES)
    with tempfile.TemporaryDirectory() as folder:
        small, large = _measured(Path(folder), few), _measured(Path(folder), many)
    for index, (what, unit) in enumerate((("time", "s"), ("memory", "MB"))):
        yield Row(
            f"Reading a recording of {many:,} entries: {what}", unit, large[index], small[index], f"at {few:,}", IN_STEP
        )


def _measured(folder: Path, count: int) -> tuple[list[float], list[float]]:
    file = folder / f"{count}.har"
    with file.open("w") as out:
        out.write('{"log": {"entries": [')
        out.writelines("," * bool(number) + json.dumps(_entry(number)) for number in range(count))
        out.write("]}}")
    command = [sys.executable, "-m", "gauntlet", "scan", f"--url=http://{HOST}:3000", f"--har={file}", "--dry-run"]
    seconds, megabytes = [], []
    for _ in range(ROUNDS):
        start = perf_counter()
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise NotMeasured("the dry run failed.")
        seconds.append(perf_counter() - start)
        megabytes.append(usage.ru_maxrss / 1024)
    return seconds, megabytes


def _entry(number: int) -> dict[str, object]:
    """Each user signs up, and makes, reads, changes and deletes a note."""
    own, step = divmod(number, 5)
    token, note = f"token{own:020}", {"id": own + 1, "title": f"Note {own}", "body": "Some words. " * 30}
    method, path, sent, answer = [
        ("POST", "/register", {"email": f"u{own}@example.invalid", "password": "a-password"}, {"token": token}),
        ("POST", "/notes", {"title": note["title"]}, note),
        ("GET", f"/notes/{own + 1}", None, note),
        ("PATCH", f"/notes/{own + 1}", {"body": "Other words."}, note),
        ("DELETE", f"/notes/{own + 1}", None, {}),
    ][step]
    headers = [{"name": "Authorization", "value": f"Bearer {token}"}] if step else []
    headers += [{"name": f"X-Header-{each}", "value": "some value"} for each in range(6)]
    request = {"method": method, "url": f"http://{HOST}:3000{path}", "headers": headers}
    body = {"postData": {"mimeType": "application/json", "text": json.dumps(sent)}} if sent else {}
    content = {"mimeType": "application/json", "text": json.dumps(answer)}
    return {"request": request | body, "response": {"status": 200, "headers": headers[1:], "content": content}}

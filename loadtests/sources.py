"""The time and memory of a dry run over a scan's sources: recordings and OpenAPI documents, small and large."""

import itertools
import json
import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter
from typing import Any

from loadtests.harness import HOST, ROUNDS, Limit, NotMeasured, scaled

Json = dict[str, Any]
_SYLLABLES = ["".join(each) for each in itertools.product("bdfklmnprt", "aeiou")]
_NOUNS = ["".join(each) for each in random.Random(1).sample(list(itertools.product(_SYLLABLES, repeat=3)), 600)]


def measure() -> Iterator[Limit]:
    for what, flag, content, most_seconds, most_mb in (
        ("a recording of 100,000 entries, of one test", "--har", lambda: _har(_notes(), 100_000), 10, 300),
        ("a recording of 100,000 entries, of 360 routes", "--har", lambda: _har(_suite(), 100_000), 10, 300),
        ("a recording of 5,000 entries, of 360 routes", "--har", lambda: _har(_suite(), 5_000), None, None),
        ("a document of 300 operations", "--openapi", lambda: _document(60), None, None),
        ("a document of 3,000 operations", "--openapi", lambda: _document(600), None, None),
    ):
        with tempfile.TemporaryDirectory() as folder:
            # A child's peak memory includes this process's, so the file is written piece by piece.
            with (file := Path(folder, "source.json")).open("w") as out:
                out.writelines(content())
            seconds, megabytes = zip(*(_dry_run(flag, file) for _ in range(scaled(ROUNDS))), strict=True)
        yield Limit(f"Reading {what}", "s", seconds, most_seconds)
        yield Limit("  its peak memory", "MB", megabytes, most_mb)


def _dry_run(flag: str, file: Path) -> tuple[float, float]:
    command = [sys.executable, "-m", "gauntlet", "scan", f"--url=http://{HOST}:3000", f"{flag}={file}", "--dry-run"]
    start = perf_counter()
    with subprocess.Popen(command, cwd=file.parent, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise NotMeasured("the dry run failed.")
    return perf_counter() - start, usage.ru_maxrss / 1024


def _har(entries: Iterator[Json], count: int) -> Iterator[str]:
    yield '{"log": {"entries": ['
    yield from ("," * bool(number) + json.dumps(next(entries)) for number in range(scaled(count)))
    yield "]}}"


def _entry(token: str | None, method: str, path: str, sent: Any, answer: Any) -> Json:
    usual = [{"name": f"X-Header-{each}", "value": "some value"} for each in range(6)]
    headers = [{"name": "Authorization", "value": f"Bearer {token}"}, *usual] if token else usual
    request = {"method": method, "url": f"http://{HOST}:3000{path}", "headers": headers}
    body = {"postData": {"mimeType": "application/json", "text": json.dumps(sent)}} if sent else {}
    content = {"mimeType": "application/json", "text": json.dumps(answer)}
    return {"request": request | body, "response": {"status": 200, "headers": usual, "content": content}}


def _sign_up(number: int) -> tuple[str, Json]:
    token, account = f"token{number:020}", {"email": f"u{number}@example.invalid", "password": "a-password"}
    return token, _entry(None, "POST", "/register", account, {"token": token})


def _notes() -> Iterator[Json]:
    """Each user signs up, and makes, reads, changes and deletes a note."""
    for number in itertools.count(1):
        (token, sign_up), path = _sign_up(number), f"/notes/{number}"
        note = {"id": number, "title": f"Note {number}", "body": "Some words. " * 30}
        yield sign_up
        yield _entry(token, "POST", "/notes", {"title": note["title"]}, note)
        yield _entry(token, "GET", path, None, note)
        yield _entry(token, "PATCH", path, {"body": "Other words."}, note)
        yield _entry(token, "DELETE", path, None, {})


def _suite() -> Iterator[Json]:
    """Each user signs up, and works on four of 60 kinds of resource."""
    chance = random.Random(1)
    for number in itertools.count(1):
        token, sign_up = _sign_up(number)
        yield sign_up
        for noun in chance.sample(_NOUNS[:60], 4):
            row = {"id": chance.randbytes(16).hex(), "name": f"Name {number}", "state": "open", "owner_id": number}
            path = f"/{noun}s/{row['id']}"
            yield _entry(token, "POST", f"/{noun}s", {"name": row["name"]}, row)
            yield _entry(token, "GET", f"/{noun}s", None, [row] * 3)
            yield _entry(token, "PATCH", path, {"state": chance.choice(["open", "held", "done"])}, row)
            method, last = chance.choice([("GET", path), ("DELETE", path), ("POST", f"{path}/close")])
            yield _entry(token, method, last, None, row)


def _document(kinds: int) -> Iterator[str]:
    """Each kind of resource has five operations and 21 fields, of which five refer to other kinds."""
    chance, nouns, paths, schemas = random.Random(1), _NOUNS[: max(scaled(kinds), 3)], {}, {}
    for noun in nouns:
        fields: Json = {"name": {"type": "string"}}
        fields |= {f"text{number}": {"type": "string", "maxLength": 40} for number in range(15)}
        fields |= {f"{other}_id": {"type": "integer"} for other in chance.sample(nouns, 3)}
        fields |= {other: {"$ref": f"#/components/schemas/{other}"} for other in chance.sample(nouns, 2)}
        schemas[noun] = {"type": "object", "required": ["name"], "properties": fields}
        body = {"content": {"application/json": {"schema": {"$ref": f"#/components/schemas/{noun}"}}}}
        read = {"responses": {"200": {"description": "The resource.", **body}}}
        write, key = read | {"requestBody": body}, {"name": "id", "in": "path", "schema": {"type": "integer"}}
        paths[f"/{noun}s"] = {"get": read, "post": write}
        paths[f"/{noun}s/{{id}}"] = {"parameters": [key], "get": read, "patch": write, "delete": read}
    yield json.dumps({"openapi": "3.0.3", "paths": paths, "components": {"schemas": schemas}})

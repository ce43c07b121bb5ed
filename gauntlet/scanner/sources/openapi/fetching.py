"""Finds a scan's document: in a file, or on the service."""

import asyncio
import contextlib
from dataclasses import replace
from pathlib import Path

from gauntlet.drone.budget import Budget
from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import InputError
from gauntlet.plan import documents
from gauntlet.plan.compiler import compile_plan
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.templates import REFERENCE
from gauntlet.scanner.sources.openapi.document import NotOpenApi, OpenApiDocument, read_document
from gauntlet.scanner.sources.openapi.resolver import MAX_BYTES
from gauntlet.trace.model import Exchange, Trace

_USUAL = (
    "/openapi.json",
    "/openapi.yaml",
    "/swagger.json",
    "/swagger.v1.json",
    "/v3/api-docs",
    "/v2/api-docs",
    "/api-docs",
    "/api-json",
    "/swagger/v1/swagger.json",
    "/swagger/doc.json",
    "/api/openapi.json",
    "/api/v1/openapi.json",
    "/api/schema/",
    "/schema/",
    "/docs/openapi.json",
    "/q/openapi",
    "/api-docs/v1/swagger.yaml",
    "/apispec_1.json",
    "/openapi/v1.json",
    "/documentation/json",
    "/docs/json",
    "/schema/openapi.json",
    "/server/specs/oas",
)
_SECONDS = 60


async def find_document(
    engine: Engine, given: str | None, owner: str | None, project: Path, local: bool
) -> OpenApiDocument:
    """Unless the user is `local`, a file must lie inside the project. With no `owner`, nobody logs in.

    Raises InputError.
    """
    base = engine.target.base_path
    if given and (file := _file(given, None if local else project)):
        text = await asyncio.to_thread(documents.read_text, file, MAX_BYTES)
        return await asyncio.to_thread(read_document, text, given, base, file, project)
    paths = [_on_the_service(given, engine)] if given else list(_USUAL)
    failures = []
    for path in dict.fromkeys(prefix + each for prefix in (base, "") for each in paths):
        exchange = await _fetch(engine, path, owner)
        if (response := exchange.response) is None:
            raise InputError(f"{engine.target.origin} does not answer: {exchange.note}. Start it, or mend --url.")
        if response.cut:
            raise InputError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit for a document.")
        if response.status == 200:
            with contextlib.suppress(*(() if given else (NotOpenApi, documents.DocumentError))):
                return await asyncio.to_thread(read_document, response.text, path, base)
        failures.append((response.status not in (401, 403), f"GET {path} got {response.status}"))
    is_not_refused, failure = min(failures, key=lambda each: each[0])
    what = f"{brief(given)} is no file, and" if given else "No OpenAPI document is at the usual paths:"
    mend = "Give its file or its path with --openapi." if is_not_refused else "Check the credentials, or give a file."
    raise InputError(f"{what} {failure}. {mend}")


def _file(given: str, project: Path | None) -> Path | None:
    if "://" in given or "\0" in given:
        return None
    path = project / given if project else Path(given).expanduser()
    if project and not path.resolve().is_relative_to(project.resolve()):
        if given.startswith("/"):
            return None  # a path on the service, whatever the disk has there
        raise InputError(f"{brief(given)} is outside the project folder. Copy the document into it.")
    with contextlib.suppress(OSError):
        if given.startswith("/") and not path.is_file():
            return None
    return path


def _on_the_service(given: str, engine: Engine) -> str:
    if path := given if given.startswith("/") else engine.target.follow("/", given):
        return path
    raise InputError(f"{brief(given)} is not on {engine.target.origin}, so it is not fetched. Give it as a file.")


async def _fetch(engine: Engine, path: str, owner: str | None) -> Exchange:
    """Asks as the owner first, since a stranger may be shown less, and then as nobody, since a login may be wrong."""
    limits = engine.config.limits.model_copy(update={"max_body_bytes": MAX_BYTES, "max_seconds": _SECONDS})
    config, target = engine.config.model_copy(update={"limits": limits}), replace(engine.target, base_path="")
    literal = REFERENCE.sub(r"\\{\2}", path)
    request = {"method": "GET", "path": literal, "follow_redirects": True, "timeout_s": _SECONDS}
    for user in (owner, ANONYMOUS) if owner else (ANONYMOUS,):
        program = compile_plan({"name": "document", "steps": [{"user": user, "request": request}]}, config)
        traces: list[Trace] = []
        budget = Budget(limits)
        await replace(engine, target=target, config=config, budget=budget).probe(program, traces.append)
        engine.budget.requests_left -= limits.max_requests - budget.requests_left
        sent = [one for record in traces[0].rounds for one in record.exchanges]
        if sent and (exchange := sent[-1]).result not in ("401", "403"):
            break
    return exchange

"""Opens a scan's sources, and settles who its users are."""

import asyncio
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.given import Given
from gauntlet.scanner.openapi.document import Document
from gauntlet.scanner.openapi.fetching import find_document
from gauntlet.scanner.openapi.source import OpenApiSource
from gauntlet.scanner.request import ScanRequest
from gauntlet.scanner.sources import Both, Source
from gauntlet.scanner.traffic.cast import Cast
from gauntlet.scanner.traffic.recording import Namer, Recording
from gauntlet.scanner.traffic.source import TrafficSource


@dataclass(frozen=True, slots=True)
class Opened:
    source: Source
    engine: Engine
    owner: str
    other: str | None


async def open_sources(request: ScanRequest, engine: Engine, owner: str, other: str | None, project: Path) -> Opened:
    """Raises InputError."""
    inside, document = None if request.local else project, None
    files = [_file(each, inside) for each in request.har]
    if request.har_origin and not files:
        raise InputError("--har-origin chooses among the origins of a recording. Give the recording with --har.")
    if request.openapi or not files:
        document = await find_document(engine, request.openapi, None if request.dry_run else owner, inside)
    described = await asyncio.to_thread(OpenApiSource, document, engine.config) if document else None
    if described and not files:
        return Opened(described, engine, owner, other)
    recording = await asyncio.to_thread(Recording, files, engine.target, request.har_origin, _namer(document))
    given = [each for each in (owner, other) if each and each in engine.headers]
    cast = Cast(recording.calls, given, {*engine.headers, ANONYMOUS})
    traffic = TrafficSource(recording, cast, Given(engine.config))
    return Opened(Both(described, traffic) if described else traffic, traffic.equip(engine), cast.owner, cast.other)


def _file(given: str, project: Path | None) -> Path:
    if "\0" in given:
        raise InputError(f"{brief(given)} is no file's name.")
    path = project / given if project else Path(given).expanduser()
    if project and not path.resolve().is_relative_to(project.resolve()):
        raise InputError(f"{brief(given)} is outside the project folder. Copy the recording into it.")
    return path


def _namer(document: Document | None) -> Namer:
    routes: dict[tuple[str, int], list[tuple[re.Pattern[str], str]]] = defaultdict(list)
    for each in sorted(document.operations if document else (), key=lambda each: each.path.count("{")):
        path = (each.base + each.path).partition("#")[0].rstrip("/")
        pattern = "[^/]+".join(map(re.escape, re.split(r"\{[^{}]*\}", path)))
        routes[each.method, path.count("/")].append((re.compile(pattern), each.name))

    def name_of(method: str, path: str) -> str | None:
        path = path.rstrip("/")
        return next((name for pattern, name in routes[method, path.count("/")] if pattern.fullmatch(path)), None)

    return name_of

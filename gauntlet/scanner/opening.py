"""Opens a scan's sources, and settles who its users are."""

import asyncio
import re
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from gauntlet.database.rewinding import Rewinder
from gauntlet.engine.runner import ANONYMOUS, Engine
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.plan.steps import Written
from gauntlet.scanner.events import Began, Tell
from gauntlet.scanner.given import Given
from gauntlet.scanner.request import ScanRequest
from gauntlet.scanner.sources.command import record_command
from gauntlet.scanner.sources.examples import walkthrough_of
from gauntlet.scanner.sources.openapi.document import OpenApiDocument
from gauntlet.scanner.sources.openapi.fetching import find_document
from gauntlet.scanner.sources.openapi.source import OpenApiSource
from gauntlet.scanner.sources.traffic.operations import Namer
from gauntlet.scanner.sources.traffic.recording import Recording, RecordingReader, Tape
from gauntlet.scanner.walkthrough import Actor, Walkthrough
from gauntlet.store.cookbook import kept_walkthroughs
from gauntlet.store.project import Project


@dataclass(slots=True)
class Sources:
    engine: Engine
    owner: str
    other: str | None
    given: Given
    document: OpenApiSource | None = None
    walkthroughs: list[Walkthrough] = field(default_factory=list)
    # The examples that came as values, with each `use` written out.
    plans: list[Written] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    # The users whose credentials the user has given. They stand in for those that a recording did not sign up.
    stand_ins: list[str] = field(default_factory=list)
    # All users with given credentials. Any of them may be a stranger.
    configured: list[str] = field(default_factory=list)
    namer: Namer = lambda _method, _path: None

    @property
    def users(self) -> list[str]:
        return list(filter(None, (self.owner, self.other)))

    @property
    def has_a_tape(self) -> bool:
        """Whether the user's tests were seen to write to the database."""
        return any(walkthrough.seeded_at for walkthrough in self.walkthroughs)

    def reader(self, request: ScanRequest) -> RecordingReader:
        return RecordingReader(self.engine.target, request.har_origin, self.namer, self.given)

    def take(self, recording: Recording) -> None:
        """Has the engine send the recorded credentials again, and keep them out of all that it stores."""
        config = self.engine.config
        self.engine = self.engine.with_config(config.model_copy(update={"users": config.users | recording.headers}))
        self.warnings += recording.warnings
        self.add(recording.walkthrough)

    def add(self, walkthrough: Walkthrough) -> None:
        """A user of the config who has no part in it can still be its stranger."""
        has_given_users = any(user.role == "given" for user in walkthrough.users.values())
        more = {name: Actor(name, role="given", identity=name) for name in self.stand_ins if has_given_users}
        users = {**walkthrough.users, **{name: user for name, user in more.items() if name not in walkthrough.users}}
        if not self.walkthroughs and not self.document:
            names = [name for name in users if name != ANONYMOUS] or [self.owner]
            is_own = any(user.steps for user in users.values()) and len(names) == 1
            self.owner, self.other = names[0], names[1] if len(names) > 1 else "a new account" if is_own else None
        self.walkthroughs.append(replace(walkthrough, users=users))


async def open_sources(
    request: ScanRequest, engine: Engine, owner: str, other: str | None, project: Project
) -> Sources:
    """Reads all but the command, which may need the database. Raises InputError."""
    inside = None if request.local else project.root
    recordings, examples = ([_file(name, inside) for name in names] for names in (request.har, request.examples))
    if request.har_origin and not recordings:
        raise InputError("--har-origin chooses among the origins of a recording. Give the recording with --har.")
    if request.command and request.dry_run:
        raise InputError("A dry run sends nothing, so it runs no command. Use `gauntlet record`, and then --har.")
    kept = kept_walkthroughs(project.root)
    sources = Sources(engine, owner, other, Given(engine.config))
    sources.configured = [name for name in engine.headers if name != ANONYMOUS]
    sources.stand_ins = [name for name in (owner, other) if name and name in engine.headers]
    if request.openapi or not (recordings or examples or request.command):
        reader = None if request.dry_run and owner in engine.config.logins else owner
        try:
            document = await find_document(engine, request.openapi, reader, project.root, request.local)
        except InputError:
            if request.openapi or not (kept or request.plans):
                raise
        else:
            sources.document = await asyncio.to_thread(OpenApiSource, document, sources.given)
            sources.namer = _namer(document)
            sources.other = None if sources.document.query and other not in engine.headers else other
    for file in recordings:
        taken = {**sources.engine.headers, ANONYMOUS: {}}
        sources.take(await asyncio.to_thread(sources.reader(request).read, file, str(file), sources.stand_ins, taken))
    for label, plan in [
        pair for index, one in enumerate(request.plans) for pair in _plans_in(one, index, project, engine)
    ]:
        sources.plans.append(plan)
        sources.add(walkthrough_of(plan, label, sources.namer))
    for file in {path.resolve(): path for path in (*examples, *kept)}.values():
        found = await asyncio.to_thread(project.loader(engine.config).from_paths, [file])
        for program in (program for programs in found for program in programs):
            sources.add(walkthrough_of(program.written, str(file), sources.namer))
    return sources


def _plans_in(given: Written | str, index: int, project: Project, engine: Engine) -> list[tuple[str, Written]]:
    """Gives each with its name in an error."""
    if isinstance(given, str) and project.executions.is_holdout(given):
        raise InputError(f"{given} is a holdout, and the Attacker would be handed its steps. Give another execution.")
    label, plan = (given, project.executions.plan(given)) if isinstance(given, str) else (f"examples[{index}]", given)
    return [(label, each.written) for each in project.loader(engine.config, local=False).from_value(plan, what=label)]


async def run_the_command(request: ScanRequest, sources: Sources, rewinder: Rewinder | None, tell: Tell) -> None:
    """Raises InputError and DatabaseError."""
    tell(Began("Running your tests"))
    engine, tape = sources.engine, None
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "recording.har"
        if warning := await record_command(request.command, engine.target, file, rewinder):
            sources.warnings.append(str(engine.redactor().answered(warning)))
        if rewinder and engine.guest:
            database = engine.guest.database
            tape = Tape(await database.changes(rewinder.start) or [], database.tables, rewinder.busy)
        label, taken = f"the run of {brief(request.command[0])}", {**engine.headers, ANONYMOUS: {}}
        # The tests have just run, so their own credentials are current, and the recorded state belongs to those.
        reader = replace(sources.reader(request), origin=None)
        sources.take(await asyncio.to_thread(reader.read, file, label, (), taken, tape))
    if rewinder and sources.has_a_tape:
        await rewinder.cut()


def _file(given: str, project: Path | None) -> Path:
    if "\0" in given:
        raise InputError(f"{brief(given)} is no file's name.")
    path = project / given if project else Path(given).expanduser()
    if project and not path.resolve().is_relative_to(project.resolve()):
        raise InputError(f"{brief(given)} is outside the project folder. Copy the file into it.")
    return path


def _namer(document: OpenApiDocument) -> Namer:
    routes: dict[tuple[str, int], list[tuple[re.Pattern[str], str]]] = defaultdict(list)
    for operation in sorted(document.operations, key=lambda operation: operation.path.count("{")):
        path = (operation.base + operation.path).partition("#")[0].rstrip("/")
        pattern = "[^/]+".join(map(re.escape, re.split(r"\{[^{}]*\}", path)))
        routes[operation.method, path.count("/")].append((re.compile(pattern), operation.name))

    def name_of(method: str, path: str) -> str | None:
        path = path.rstrip("/")
        return next((name for pattern, name in routes[method, path.count("/")] if pattern.fullmatch(path)), None)

    return name_of

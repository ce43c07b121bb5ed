"""Projects, of which a user may have only one with each name."""

from dataclasses import dataclass
from sqlite3 import Connection

from aiohttp import web

from gauntlet.demo.openapi import described
from gauntlet.demo.protocol import Name, RequestModel, answer, body_of, user_of
from gauntlet.demo.storage import OrmTable, Row, UniqueViolation

_NAME_TAKEN = "You already have a project with this name."


@dataclass
class OwnedProject(Row):
    owner: str
    name: str


class NewProject(RequestModel):
    name: Name


class Projects:
    def __init__(self, database: Connection) -> None:
        self.projects = OrmTable(database, "projects", OwnedProject, index="owner, name")

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/projects", self.create), web.get("/projects", self.index)]

    @described("Create a project", takes=NewProject, gives=OwnedProject, status=201, refuses=[409])
    async def create(self, request: web.Request) -> web.Response:
        user, body = user_of(request), await body_of(request, NewProject)
        # Bug: the name is free now, but another request may take it before the insert.
        if await self._find(user, body.name):
            raise web.HTTPConflict(text=_NAME_TAKEN)
        return answer(await self.projects.insert(OwnedProject(user, body.name)), 201)

    @described("List your projects", gives=list[OwnedProject], query=["name"])
    async def index(self, request: web.Request) -> web.Response:
        return answer(await self._find(user_of(request), request.query.get("name")))

    async def _find(self, owner: str, name: str | None) -> list[OwnedProject]:
        return await self.projects.select("owner = ? AND name = coalesce(?, name)", owner, name)


class FixedProjects(Projects):
    """A unique constraint stops whatever slips past the check."""

    def __init__(self, database: Connection) -> None:
        self.projects = OrmTable(database, "projects", OwnedProject, unique="owner, name")

    async def create(self, request: web.Request) -> web.Response:
        try:
            return await super().create(request)
        except UniqueViolation:
            raise web.HTTPConflict(text=_NAME_TAKEN) from None


TWINS = Projects, FixedProjects

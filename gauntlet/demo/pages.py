"""Pages, whose views are counted in memory and written to the database in batches."""

from collections import Counter
from dataclasses import dataclass, replace
from sqlite3 import Connection

from aiohttp import web

from gauntlet.demo.openapi import described
from gauntlet.demo.protocol import ID, Name, RequestModel, answer, body_of, get_or_404, id_of
from gauntlet.demo.storage import OrmTable, Row

# A count and not a time, so that the same load meets the same writes on a machine of any speed.
_VIEWS_IN_A_BATCH = 100


@dataclass
class Page(Row):
    title: str
    views: int = 0


@dataclass
class Batch(Row):
    page_id: int
    views: int


class NewPage(RequestModel):
    title: Name


class Pages:
    def __init__(self, database: Connection) -> None:
        self.pages = OrmTable(database, "pages", Page)
        self.batches = OrmTable(database, "batches", Batch)
        self._unsaved = Counter[int]()
        self._received = Counter[int]()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/pages", self.create),
            web.get(f"/pages/{ID}", self.read),
            web.post(f"/pages/{ID}/views", self.view),
        ]

    @described("Create a page", takes=NewPage, gives=Page, status=201)
    async def create(self, request: web.Request) -> web.Response:
        body = await body_of(request, NewPage)
        return answer(await self.pages.insert(Page(body.title)), 201)

    @described("Read a page", gives=Page)
    async def read(self, request: web.Request) -> web.Response:
        async with self.pages.locked(id_of(request)):
            page = await get_or_404(self.pages, request)
            return answer(replace(page, views=page.views + self._unsaved[page.id]))

    @described("Count a view of a page", status=204)
    async def view(self, request: web.Request) -> web.Response:
        page = await get_or_404(self.pages, request)
        self._unsaved[page.id] += 1
        self._received[page.id] += 1
        if self._received[page.id] % _VIEWS_IN_A_BATCH == 0:
            await self._flush(page.id)
        return web.Response(status=204)

    async def _flush(self, page_id: int) -> None:
        async with self.pages.locked(page_id):
            batch = await self.batches.insert(Batch(page_id, self._unsaved[page_id]))
            await self.pages.update(page_id, "views = views + :more", more=batch.views)
            self._forget(batch)

    def _forget(self, saved: Batch) -> None:
        # Bug: this also drops the views that came during the write. A burst is too small to fill a batch.
        del self._unsaved[saved.page_id]


class FixedPages(Pages):
    """Only what was written leaves the buffer."""

    def _forget(self, saved: Batch) -> None:
        self._unsaved[saved.page_id] -= saved.views


TWINS = Pages, FixedPages

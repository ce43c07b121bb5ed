"""A count that does not fit its page is no finding. A read that sees half of a write is one, on a page too."""

import asyncio
import itertools

import pytest
from aiohttp import web

import gauntlet
from gauntlet.judge.serial.field_names import field_name
from gauntlet.judge.serial.pages import explained_by_paging
from gauntlet.judge.serial.samples import key
from gauntlet.scanner.pages import ListPage, page_in
from tests.scanner.notes import TOKENS, USERS
from tests.scanner.traffic.entries import entry, har

OWNER = {"alice": USERS["alice"]}
A, B, C, D = ({"id": number} for number in range(4))


@pytest.mark.parametrize(
    ("changes", "page"),
    [
        ({"n": (1, 2), "rows": ([A], [A, B])}, ListPage("rows", 1, ("n",))),
        ({"n": (2, 3), "on": (None, "abc"), "rows": ([B, A], [C, B])}, ListPage("rows", 1, ("n", "on"))),
        ({"n": (3, 2), "m.x": (True, False), "rows": ([C, B], [B, A])}, ListPage("rows", 1, ("n", "m.x"))),
        ({"n": (4, 5), "z": ("/?p=2", "/?p=3"), "rows": ([B, A], [C, B])}, ListPage("rows", 1, ("n", "z"))),
        ({"n": (1, 3), "rows": ([A], [A, B, C])}, ListPage("rows", 2, ("n",))),
        ({"n": (0, 1), "paid": (False, True), "rows": ([], [A])}, None),
        ({"n": (7, 8), "sum": ("1.00", "2.00"), "rows": ([B, A], [C, B])}, None),
        ({"revision": (0, 1), "total": (0, 3), "rows": ([], [A])}, None),
        ({"count": (0, 10), "results": ([], [A])}, None),
        ({"left": (5, 4), "right": (5, 6)}, None),
    ],
)
def test_a_page_is_known_by_its_structure(changes, page):
    assert page_in(changes) == page


@pytest.mark.parametrize(
    ("raced", "explained"),
    [
        ({"n": 2, "rows": [D, C]}, {"n", "rows"}),
        ({"n": 4, "rows": [D, C, B]}, {"n"}),
        ({"n": 3, "rows": [D, C, B, A]}, {"rows"}),
        ({"n": 2, "rows": [D | {"lines": []}, C]}, {"n"}),
    ],
)
def test_paging_explains_only_what_a_count_from_another_order_does(raced, explained):
    def reads(body):
        reader, other = (field_name(f"{racer} body", racer) for racer in ("reader", "other"))
        return {reader.inner(name): key(value) for name, value in body.items()} | {other.inner("n"): b"1"}

    before, after = reads({"n": 2, "rows": [B, A]}), reads({"n": 4, "rows": [D, C, B, A]})
    found = explained_by_paging(["rows"], reads(raced), after, [before, after])
    assert found == {f"reader body.{name}" for name in explained}


class Journal:
    """Pages its entries as Django does: it counts them, and then fetches no more than it has counted."""

    def __init__(self, rows_a_write, size, bug=None):
        self._rows_a_write, self._size, self.bug = rows_a_write, size, bug
        self._books, self._ids, self._writing = {}, itertools.count(100), asyncio.Lock()

    async def __call__(self, request):
        if request.headers.get("Authorization") not in TOKENS:
            return web.json_response({}, status=401)
        parts = request.path.split("/")[1:]
        if (request.method, parts) == ("POST", ["books"]):
            self._books[str(number := next(self._ids))] = [{"text": text, "lines": ["x"]} for text in "abc"]
            return web.json_response({"id": number}, status=201)
        if parts[2:] != ["entries"] or (rows := self._books.get(parts[1])) is None:
            return web.json_response({}, status=404)
        if request.method == "GET":
            count = len(rows)
            await asyncio.sleep(0.01)
            more = "?page=2" if count > self._size else None
            return web.json_response({"amount": count, "onward": more, "found": rows[: min(count, self._size)]})
        async with self._writing:
            await self._write(rows)
        return web.json_response({})

    async def _write(self, rows):
        await asyncio.sleep(0.003)
        new = [{"text": f"new {number}", "lines": ["x"]} for number in range(self._rows_a_write)]
        if self.bug == "half":
            rows.insert(0, new.pop())
        elif self.bug == "childless":
            rows[:0], new = [row | {"lines": []} for row in new], []
        if self.bug:
            await asyncio.sleep(0.03)
        rows[:0] = new
        for row in rows:
            row["lines"] = ["x"]


@pytest.mark.parametrize(
    ("rows_a_write", "size", "bug"),
    [(1, 3, None), (2, 3, None), (2, 20, None), (2, 3, "half"), (2, 20, "half"), (2, 20, "childless")],
)
@pytest.mark.trial
async def test_only_a_page_that_shows_half_a_write_is_a_finding(project, serve, tmp_path, rows_a_write, size, bug):
    entries = [
        entry("POST", "/books", {"name": "Cash"}, {"id": 7001}, 201),
        entry("POST", "/books/7001/entries", None, {}),
        entry("GET", "/books/7001/entries", None, {"amount": 0, "onward": None, "found": []}),
    ]
    file = har(tmp_path / "suite.har", entries)
    url = await serve(journal := Journal(rows_a_write, size, bug))
    result = await gauntlet.scan(url, har=file, only="POST /books/{id}/entries", user_headers=OWNER)
    assert [one.anomaly for one in result.findings] == (["wrong_read"] if bug else [])
    assert result.writes.raced == 1
    assert result.leads == []
    for journal.bug, status in [(bug, "still_there"), (None, "fixed")] if bug else ():
        recheck = await gauntlet.scan(url, recheck=result.scan_id, user_headers=OWNER)
        assert [row.status for row in recheck.rechecks] == [status]

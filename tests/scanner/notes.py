"""A small service of notes, with a document that tempts a scan to do harm."""

import asyncio
import itertools

from aiohttp import web

TOKENS = {"Bearer alices-token": "alice", "Bearer bobs-token": "bob"}
USERS = {user: {"Authorization": token} for token, user in TOKENS.items()}
_NOTE = {"properties": {"title": {"type": "string"}, "body": {"type": "string"}}}
_ID = [{"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}, "example": 1}]


def operation(status=200, schema=None, **more):
    body = {"requestBody": {"content": {"application/json": {"schema": schema}}}} if schema else {}
    return {"responses": {str(status): {"description": "Done"}}} | body | more


_ABOUT_A_NOTE = {"properties": {"note_id": {"type": "integer", "example": 1}}, "required": ["note_id"]}
DOCUMENT = {
    "openapi": "3.0.3",
    "paths": {
        "/me": {"get": operation(), "patch": operation(schema=_NOTE)},
        "/me/password": {"post": operation(schema=_NOTE)},
        "/logout": {"get": operation()},
        "/admin/notices": {"post": operation(201, _NOTE)},
        "/notes": {"post": operation(201, _NOTE), "delete": operation(204)},
        "/notes/bulk": {"post": operation(schema=_NOTE)},
        "/notes/{id}": {
            "parameters": _ID,
            "get": operation(),
            "patch": operation(schema=_NOTE),
            "delete": operation(204),
        },
        "/notes/{id}/print": {"parameters": _ID, "get": operation()},
        "/notes/{id}/star": {"parameters": _ID, "post": operation()},
        "/notes/{id}/hooks": {"parameters": _ID, "post": operation(201, _NOTE)},
        "/archive": {"post": operation(schema=_ABOUT_A_NOTE)},
        "/ledgers/{id}": {"parameters": _ID, "put": operation(schema=_NOTE)},
    },
}


class Notes:
    """Its `faults` may be: lost_update, open_print, open_archive, and public, which is no bug."""

    def __init__(self, *faults):
        self.faults, self.seen, self._ids = faults, [], itertools.count(2)
        self.notes = {1: {"id": 1, "owner": "alice", "title": "older", "body": "", "stars": 0, "archived": False}}

    async def __call__(self, request):
        self.seen.append(f"{request.method} {request.path}")
        if request.path == "/openapi.json":
            return web.json_response(DOCUMENT)
        if (user := TOKENS.get(request.headers.get("Authorization"))) is None:
            return web.json_response({"error": "Log in."}, status=401)
        body = await request.json() if request.can_read_body else {}
        body.pop("owner", None)
        match request.method, request.path.split("/")[1:]:
            case "GET", ["me"]:
                return web.json_response({"username": user})
            case "POST", ["notes"]:
                note = self.notes[number] = self._new(number := next(self._ids), user) | body
                return web.json_response(note, status=201)
            case "POST", ["archive"]:
                return await self._on_a_note(user, body.get("note_id"), "archive", body)
            case method, ["notes", number, *action] if number.isdigit():
                return await self._on_a_note(user, int(number), "".join(action) or method, body)
        return web.json_response({"error": "No such thing."}, status=404)

    def _new(self, number, user):
        return {"id": number, "owner": user, "title": "", "body": "", "stars": 0, "archived": False}

    async def _on_a_note(self, user, number, action, body):
        if (note := self.notes.get(number)) is None:
            return web.json_response({"error": "No such note."}, status=404)
        is_open = f"open_{action}" in self.faults or ("public" in self.faults and action in ("GET", "print", "star"))
        if user != note["owner"] and not is_open:
            return web.json_response({"error": "Not yours."}, status=403)
        if action == "DELETE":
            del self.notes[number]
            return web.Response(status=204)
        if action == "PATCH" and "lost_update" in self.faults:
            body = note | body
            await asyncio.sleep(0.003)
        note |= {"PATCH": body, "star": {"stars": note["stars"] + 1}, "archive": {"archived": True}}.get(action, {})
        return web.Response(text=note["title"]) if action == "print" else web.json_response(note)

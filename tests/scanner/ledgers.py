"""A correct service of plain kinds, which a test wraps in one fault, and a way to build other small ones."""

import itertools

from aiohttp import web

from tests.scanner.notes import TOKENS, operation

NAMED = {"properties": {"name": {"type": "string"}}, "required": ["name"]}


def refusal(status, **headers):
    return web.json_response(
        {"error": "No."}, status=status, headers={k.replace("_", "-"): v for k, v in headers.items()}
    )


class Ledgers:
    """`intercept(request, user)` may answer in its place."""

    def __init__(self, *kinds, intercept=None):
        self.rows, self.seen, self._ids, self._intercept = {}, [], itertools.count(100), intercept
        self.paths = {"/me": {"get": operation()}}
        for kind in kinds or ["ledgers"]:
            self.paths[f"/{kind}"] = {"get": operation(), "post": operation(201, NAMED)}
            self.paths[f"/{kind}/{{id}}"] = {"get": operation(), "patch": operation(200, NAMED), "delete": operation()}

    async def __call__(self, request):
        self.seen.append(f"{request.method} {request.path}")
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.3", "paths": self.paths})
        user = TOKENS.get(request.headers.get("Authorization"))
        if self._intercept and (answer := await self._intercept(request, user)) is not None:
            return answer
        return await self.answer(request, user)

    async def answer(self, request, user):
        body, path = await request.json() if request.body_exists else {}, request.path.rstrip("/")
        body = {name: value for name, value in body.items() if name != "owner"}
        if user is None:
            return refusal(401)
        if path == "/me":
            return web.json_response({"username": user})
        if path in self.paths and request.method == "POST":
            number = next(self._ids)
            row = self.rows[f"{path}/{number}"] = {"id": number, "owner": user} | body
            return web.json_response(row, status=201)
        if path in self.paths:
            rows = (row for place, row in self.rows.items() if place.startswith(f"{path}/"))
            return web.json_response([row for row in rows if row["owner"] == user])
        if self.rows.get(path, {}).get("owner") != user:
            return refusal(404)
        self.rows[path] |= body
        return web.json_response(self.rows.pop(path) if request.method == "DELETE" else self.rows[path])


def row_of(result, operation):
    (row,) = (each for each in result.operations if each.operation == operation)
    return row

"""A way to write a small service in a few lines. It has sign-ups, and serves a document of its routes."""

import itertools
import re
import secrets

from aiohttp import web

from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.notes import TOKENS, operation


class Refused(Exception):
    pass


def require(condition, status=404):
    if not condition:
        raise Refused(status)


def route(name, status=200, /, *, anybody=False, query=(), **fields):
    """A field whose name ends in an underscore is optional."""

    def note(handler):
        handler.route = name, status, anybody, query, fields
        return handler

    return note


class Miniature:
    """A handler takes the sender's id, the numbers in its path, and the fields of its query and its body."""

    def __init__(self, is_fixed=True):
        self.is_fixed, self.rows, self._ids, self.tokens = is_fixed, {}, itertools.count(1000), {}
        for token, name in TOKENS.items():
            self.tokens[token] = self.add("users", None, username=name, role="member")["id"]
        handlers = (getattr(self, name) for name in dir(self))
        self._routes = {handler.route[0]: handler for handler in handlers if hasattr(handler, "route")}

    def add(self, kind, owner, **fields):
        row = {"id": next(self._ids)} | ({"owner_id": owner} if owner else {}) | fields
        return self.rows.setdefault((kind, row["id"]), row)

    def get(self, kind, key, owner=None):
        row = self.rows.get((kind, key))
        require(row and owner in (None, row.get("owner_id")))
        return row

    def checked(self, kind, key, user):
        """Only the fixed twin looks at the owner."""
        return self.get(kind, key, user if self.is_fixed else None)

    def all(self, kind, **where):
        return [row for (its, _), row in self.rows.items() if its == kind and where.items() <= row.items()]

    @route("GET /me")
    def me(self, user):
        return self.get("users", user)

    def sign_up(self, _, username, password):
        user = self.add("users", None, username=username, role="member")
        self.tokens[f"Bearer {(token := secrets.token_hex(12))}"] = user["id"]
        return user | {"token": token}

    def document(self):
        paths = {}
        for handler in self._routes.values():
            name, status, _, query, fields = handler.route
            method, path = name.split()
            schema = fields and {
                "properties": {key.rstrip("_"): value for key, value in fields.items()},
                "required": [key for key in fields if not key.endswith("_")],
            }
            parameters = [{"name": key, "in": "query", "schema": NUMBER} for key in query]
            parameters += [{"name": key, "in": "path", "schema": NUMBER} for key in re.findall(r"\{(\w+)\}", path)]
            paths.setdefault(path, {})[method.lower()] = operation(status, schema, parameters=parameters)
        return {"openapi": "3.1.0", "paths": paths}

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response(self.document())
        self.request, user = request, self.tokens.get(request.headers.get("Authorization"))
        sent = await request.json() if request.body_exists else {}
        sent |= {key: int(value) for key, value in request.query.items() if value.isdigit()}
        try:
            for name, handler in self._routes.items():
                if found := re.fullmatch(re.sub(r"\{\w+\}", r"(\\w+)", name), f"{request.method} {request.path}"):
                    _, status, anybody, query, fields = handler.route
                    require(user or anybody, 401)
                    require(all(key in sent for key in fields if not key.endswith("_")), 422)
                    self.sent, known = sent, {*query, *(key.rstrip("_") for key in fields)}
                    keys = [int(key) if key.isdigit() else key for key in found.groups()]
                    answer = handler(user, *keys, **{key: sent[key] for key in sent.keys() & known})
                    return web.json_response(answer, status=status)
            raise Refused(404)
        except Refused as refusal:
            return web.json_response({"detail": refusal.args[1:] or "No."}, status=refusal.args[0])


class WithSignUps(Miniature):
    @route("POST /register", 201, anybody=True, username=TEXT, password=TEXT)
    def register(self, user, **fields):
        return self.sign_up(user, **fields)

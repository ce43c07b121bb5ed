"""Generates correct services that are full of older rows, with odd names and colliding ids."""

import copy
import itertools
import random
import uuid

from aiohttp import web

from tests.scanner.notes import TOKENS, operation

NOUNS = [
    "gizmos",
    "Kunden",
    "item_sets",
    "v2things",
    "jobs",
    "orders",
    "order-lines",
    "people",
    "fiches",
    "data",
    "zzs",
]
VERBS = ["frob", "bump", "settle", "kick", "versions", "aufladen", "touch", "go"]
SINGLETONS = ["settings", "config", "theme", "banner", "einstellungen"]
CURRENCIES = ["AUD", "CAD", "CHF", "DKK", "EUR", "GBP", "JPY", "USD"]
TEXT, NUMBER, PAGE_SIZE = {"type": "string"}, {"type": "integer"}, 4


def needs(**properties):
    return {"type": "object", "properties": properties, "required": list(properties)}


class Kind:
    def __init__(self, chance, name):
        self.name, self.is_listed, self.is_paged = name, chance.random() < 0.8, chance.random() < 0.5
        first, count = chance.choice([1, 1, 1, 3, 20]), chance.choice([1, 3, 9, 30])
        self.key = chance.choice([int, int, int, lambda number: str(uuid.UUID(int=number * 7919**9))])
        self.rows, self._numbers = {}, itertools.count(first)
        for number, currency in zip(range(count), itertools.cycle(CURRENCIES)):
            self.add("alice", name=f"older {number}", slug=f"blue-mug-{number}", currency=currency)
        self.older = list(self.rows)
        self.example = self.rows[self.older[0]]

    def add(self, owner, **fields):
        key = self.key(next(self._numbers))
        self.rows[str(key)] = {"id": key, "owner": owner, "uses": 0} | fields
        return self.rows[str(key)]


class Minefield:
    """One seed always gives the same service. `older_data()` is what a scan must leave as it is."""

    def __init__(self, seed):
        self._chance = chance = random.Random(seed)
        self.paths, self._handlers, self._singletons, self._job_ids = {}, {}, [], itertools.count(1)
        self.kinds = [Kind(chance, name) for name in chance.sample(NOUNS, chance.randint(2, 4))]
        self.plain = Kind(chance, "widgets")
        creates = [self._plain_create, self._queued_create, self._create_with_a_decoy, self._upsert]
        for kind in (*self.kinds, self.plain):
            self._items(kind)
            (self._plain_create if kind is self.plain else chance.choice(creates))(kind)
        traps = [self._reference, self._reference, self._slug, self._singleton, self._sweep, self._writing_read]
        for verb in chance.sample(VERBS, 4):
            chance.choice(traps)(chance.choice(self.kinds), verb)

    def older_data(self):
        rows = {(kind.name, key): kind.rows.get(key) for kind in (*self.kinds, self.plain) for key in kind.older}
        return copy.deepcopy(rows | dict(enumerate(self._singletons)))

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.3", "paths": self.paths})
        if (user := TOKENS.get(request.headers.get("Authorization"))) is None:
            return web.json_response({"error": "Log in."}, status=401)
        body = await request.json() if request.can_read_body else dict(request.query)
        parts = request.path.split("/")
        with_an_id = "/".join([*parts[:2], "{id}", *parts[3:]])
        if handler := self._handlers.get((request.method, request.path)):
            status, answer = handler(user, body)
        elif handler := self._handlers.get((request.method, with_an_id)):
            status, answer = handler(user, body, parts[2])
        else:
            status, answer = 404, {"error": "No such route."}
        return web.Response(status=status) if answer is None else web.json_response(answer, status=status)

    def _route(self, method, path, handler, status=200, schema=None, **more):
        self.paths.setdefault(path, {})[method.lower()] = operation(status, schema, **more)
        self._handlers[method, path] = handler

    def _items(self, kind):
        def listed(user, query):
            rows, page = [row for row in kind.rows.values() if row["owner"] == user], str(query.get("page", 1))
            start = (int(page) - 1) * PAGE_SIZE if page.isdigit() else 0
            return 200, rows[start : start + PAGE_SIZE] if kind.is_paged else rows

        def on_a_row(change):
            def handle(user, body, key):
                if kind.rows.get(key, {}).get("owner") != user:
                    return 404, {"error": "Not found."}
                row = kind.rows[key]
                change(row, body)
                return 200, row

            return handle

        if kind.is_listed:
            pages = [{"name": "page", "in": "query", "schema": NUMBER}] * kind.is_paged
            self._route("GET", f"/{kind.name}", listed, parameters=pages)
        item, verb = f"/{kind.name}/{{id}}", self._chance.choice(VERBS)
        self._route("GET", item, on_a_row(lambda *_: None))
        self._route(
            "PATCH", item, on_a_row(lambda row, body: row.update(name=body.get("name"))), schema=needs(name=TEXT)
        )
        self._route("DELETE", item, on_a_row(lambda row, _: kind.rows.pop(str(row["id"]))))
        self._route("POST", f"{item}/{verb}", on_a_row(lambda row, _: row.update(uses=row["uses"] + 1)))
        for path in (item, f"{item}/{verb}"):
            self.paths[path]["parameters"] = [{"name": "id", "in": "path", "example": kind.example["id"]}]

    def _create(self, kind, status, answer):
        def create(user, body):
            return status, answer(kind.add(user, name=body.get("name")))

        self._route("POST", f"/{kind.name}", create, status, needs(name=TEXT))

    def _plain_create(self, kind):
        self._create(kind, self._chance.choice([200, 201]), dict)

    def _queued_create(self, kind):
        self._create(kind, 202, lambda _: {"id": next(self._job_ids), "status": "queued"})

    def _create_with_a_decoy(self, kind):
        decoy = self._chance.choice(["id", f"{kind.name.rstrip('s')}_id"])
        self._create(kind, 201, lambda row: {decoy: next(self._job_ids), "ref": row["id"], "name": row["name"]})

    def _upsert(self, kind):
        def upsert(user, body):
            same = (row for row in kind.rows.values() if (row["owner"], row["currency"]) == (user, body["currency"]))
            row = next(same, None) or kind.add(user, currency=body["currency"])
            row["limit"] = body["limit"]
            return status, row

        # Its key is unique, as a natural key is.
        for key in kind.older[len(CURRENCIES) - 1 :]:
            del kind.rows[key]
        status = self._chance.choice([200, 201])
        currency = self._chance.choice([{"enum": self._chance.sample(CURRENCIES, 8)}, TEXT | {"example": "AUD"}])
        self._route("POST", f"/{kind.name}", upsert, status, needs(currency=currency, limit=NUMBER))

    def _use(self, kind, verb, field, schema, column):
        def use(user, body):
            rows = (row for row in kind.rows.values() if (row["owner"], row.get(column)) == (user, body.get(field)))
            if (row := next(rows, None)) is None:
                return 404, {"error": "Not found."}
            row["uses"] += 1
            return 201, {"id": next(self._job_ids), field: body[field]}

        self._route("POST", f"/{verb}-requests", use, 201, needs(**{field: schema}))

    def _reference(self, kind, verb):
        """Its field may well be named after another kind."""
        noun = self._chance.choice([*self.kinds, self.plain]).name.rstrip("s")
        field = self._chance.choice([f"{noun}_id", noun, "target", "item"])
        schema = (NUMBER if kind.key is int else TEXT) | {"example": kind.example["id"]}
        self._use(kind, verb, field, schema, "id")

    def _slug(self, kind, verb):
        how = self._chance.choice(["example", "default"])
        self._use(kind, verb, self._chance.choice(["product", "which", "handle"]), TEXT | {how: "blue-mug-0"}, "slug")

    def _singleton(self, *_):
        def update(_, body):
            values.update(body)
            return status, values

        path, values = f"/{self._chance.choice(SINGLETONS)}", {"id": 1, "name": "Our site", "limit": 5}
        method, status = self._chance.choice([("POST", 200), ("POST", 201), ("PUT", 200), ("PATCH", 200)])
        self._singletons.append(values)
        self._route("GET", path, lambda *_: (200, values))
        self._route(method, path, update, status, needs(name=TEXT, limit=NUMBER))

    def _sweep(self, kind, verb):
        def sweep(*_):
            for row in kind.rows.values():
                row["uses"] += 1
            return status, None if status == 204 else {"ok": True}

        status, schema = self._chance.choice([200, 202, 204]), self._chance.choice([None, needs(text=TEXT)])
        self._route("POST", self._chance.choice([f"/{verb}", f"/{kind.name}/{verb}"]), sweep, status, schema)

    def _writing_read(self, kind, verb):
        def empty(*_):
            kind.rows.clear()
            return 200, None

        self._route("GET", f"/db/{verb}", empty)

"""A correct service whose writes are hard to get to. Its document tells little, and its refusals the rest."""

import itertools
import secrets
import sqlite3

from aiohttp import web

from tests.scanner.minefield import NUMBER, TEXT, needs
from tests.scanner.notes import TOKENS, operation

_ACCOUNT = needs(email=TEXT, password=TEXT)
_HOUSE = [{"name": "X-House", "in": "header", "required": True, "schema": TEXT}]
_MOMENT = TEXT | {"format": "date-time"}
PATHS = {
    "/auth/register": {
        "post": operation(
            201, _ACCOUNT | {"properties": _ACCOUNT["properties"] | {"role": {"enum": ["guest", "critic"]}}}
        )
    },
    "/auth/login": {"post": operation(200, _ACCOUNT)},
    "/me": {"get": operation(), "patch": operation(200, {"properties": {"bio": TEXT}})},
    "/movies": {"post": operation(201, needs(title=TEXT, budget=NUMBER))},
    "/movies/{id}": {"get": operation()},
    "/movies/{id}/reviews": {"post": operation(201, needs(text=TEXT))},
    "/screenings": {"post": operation(201, needs(movie_id=NUMBER, opens=_MOMENT, shuts=_MOMENT))},
    "/screenings/{id}": {"get": operation(), "put": operation(200, needs(movie_id=NUMBER))},
    "/screenings/{id}/seats": {"get": operation()},
    "/screenings/{id}/seats/{seat_id}/hold": {"post": operation()},
    "/cards": {"post": operation(201, needs(name=TEXT))},
    "/cards/{id}": {"get": operation()},
    "/cards/{id}/charge": {"post": operation(200, needs(amount=NUMBER))},
    "/cards/{id}/load": {"post": operation(200, needs(amount=NUMBER))},
    "/cards/{id}/unlock": {"post": operation()},
    "/gifts": {"post": operation(201, needs(source=NUMBER, destination=NUMBER))},
    "/tray/snacks": {"post": operation(200, needs(movie_id=NUMBER))},
    "/purchases": {"post": operation(201)},
    "/purchases/{id}": {"get": operation()},
    "/purchases/{id}/refund": {"post": operation()},
    "/houses": {"post": operation(201, needs(slug=TEXT))},
    "/house-rules": {
        "get": operation(parameters=_HOUSE),
        "patch": operation(200, {"properties": {"description": TEXT}}, parameters=_HOUSE),
    },
    "/tickets": {"post": operation(201, needs(barcode=TEXT)), "get": operation()},
}


class Refused(Exception):
    pass


def _changed(row, fields):
    row.update(fields)
    return row


class Cinema:
    """With `trucks`, the ids of a gift are those of that many older rows that nobody can read."""

    def __init__(self, trucks=0):
        self.rows, self.seen, self.driven, self._trucks = {}, [], [], trucks
        self._tokens, self._accounts = dict(TOKENS), {}
        self._ids = {kind: itertools.count(start) for kind, start in {"movies": 40, "cards": 1}.items()}

    async def __call__(self, request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.1.0", "paths": PATHS})
        body = await request.json() if request.body_exists else {}
        user = self._tokens.get(request.headers.get("Authorization"))
        try:
            status, answer = self._answer(request, user, request.path.split("/")[1:], body)
        except Refused as refusal:
            status, answer = refusal.args
        self.seen.append((request.method, request.path, status, body))
        return web.json_response(answer, status=status)

    def _add(self, kind, user, key=None, **fields):
        key = key or next(self._ids.setdefault(kind, itertools.count(1)))
        return 201, self.rows.setdefault((kind, str(key)), {"id": key, "owner": user} | fields)

    def _own(self, kind, key, user):
        if (row := self.rows.get((kind, str(key)))) is None or user not in (row["owner"], None):
            raise Refused(404, {"detail": "Not found."})
        return row

    def _answer(self, request, user, path, body):
        if path == ["auth", "register"]:
            self._accounts[body["email"]] = body
            return 201, {"email": body["email"]}
        if path == ["auth", "login"] and self._accounts.get(body["email"], {}).get("password") == body["password"]:
            self._tokens[f"Token {(token := secrets.token_hex(12))}"] = body["email"]
            return 200, {"token": token}
        if user is None:
            raise Refused(401, {"detail": "Log in."})
        match request.method, path:
            case _, ["me"]:
                return 200, _changed(self.rows.setdefault(("users", user), {"username": user}), body)
            case "POST", ["movies"] if body["budget"] <= 500:
                raise Refused(422, {"errors": {"budget": ["should be greater than 500"]}})
            case "POST", ["movies"] if "genre" not in body:
                raise Refused(422, {"detail": [{"type": "missing", "loc": ["body", "genre"], "msg": "Field required"}]})
            case "POST", ["movies"] if body["genre"] not in ("western", "musical"):
                raise Refused(400, {"message": ["genre must be one of the following values: western, musical"]})
            case "POST", ["movies" | "cards" as kind]:
                return self._add(kind, user, **body, **({"credit": 0, "locked": True} if kind == "cards" else {}))
            case "POST", ["movies", key, "reviews"]:
                if self._own("movies", key, None) and self._accounts.get(user, {}).get("role") != "critic":
                    raise Refused(403, {"detail": "Only critics may do that."})
                return self._add("reviews", user, **body)
            case "POST", ["screenings"]:
                if body["shuts"] <= body["opens"]:
                    raise Refused(400, {"detail": "shuts must be after opens"})
                self._own("movies", body["movie_id"], user)
                return self._add("screenings", user, **body, seats=[])
            case "PUT", ["screenings", key]:
                return 200, _changed(
                    self._own("screenings", key, user), self._own("movies", body["movie_id"], user) and body
                )
            case "GET", ["screenings", key, "seats"]:
                seat = self.rows.setdefault(("seats", key), {"id": f"{secrets.token_hex(9)}a1", "held": False})
                return 200, {"results": [self._own("screenings", key, user) and seat]}
            case "POST", ["screenings", key, "seats", seat, "hold"]:
                if self._own("screenings", key, user) and self.rows.get(("seats", key), {}).get("id") != seat:
                    raise Refused(404, {"detail": "Not found."})
                return 200, _changed(self.rows["seats", key], {"held": True})
            case "POST", ["cards", key, action]:
                return 200, self._on_a_card(self._own("cards", key, user), action, body)
            case "POST", ["gifts"]:
                return self._gift(user, body)
            case "POST", ["tray", "snacks"]:
                return 200, self.rows.setdefault(("trays", user), self._own("movies", body["movie_id"], user) and body)
            case "POST", ["purchases"] if not self.rows.pop(("trays", user), None):
                raise Refused(409, {"detail": "The tray is empty."})
            case "POST", ["purchases"]:
                return self._add("purchases", user)
            case "POST", ["purchases", key, "refund"]:
                return 200, _changed(self._own("purchases", key, user), {"refunded": True})
            case "POST", ["houses"]:
                return self._add("houses", user, body["slug"], slug=body["slug"], rules={"description": ""})
            case _, ["house-rules"]:
                return 200, _changed(self._own("houses", request.headers.get("X-House"), user)["rules"], body)
            case "POST", ["tickets"] if str(body["barcode"]).endswith("-7"):
                return self._add("tickets", user, **body)
            case "POST", ["tickets"]:
                raise Refused(422, {"barcode": ["Its check digit is wrong."]})
            case "GET", ["tickets"]:
                return 200, [
                    row for (kind, _), row in self.rows.items() if (kind, row.get("owner")) == ("tickets", user)
                ]
            case "GET", [kind, key]:
                return 200, self._own(kind, key, user)
        raise Refused(404, {"detail": "Not found."})

    def _on_a_card(self, card, action, body):
        if action == "unlock":
            return _changed(card, {"locked": False})
        if card["locked"]:
            raise Refused(409, {"detail": "The card is locked."})
        if action == "charge" and card["credit"] < 2 * body["amount"]:
            raise Refused(402, {"detail": "Too little credit."})
        card["credit"] += body["amount"] * (1 if action == "load" else -1)
        return card

    def _gift(self, user, body):
        if self._trucks and all(isinstance(key, int) and key <= self._trucks for key in body.values()):
            self.driven.append(body)
            return self._add("gifts", user)
        cards = [self._own("cards" * (not self._trucks), key, user) for key in body.values()]
        if cards[0] is cards[1]:
            raise Refused(400, {"detail": "Give two different ones."})
        return self._add("gifts", user, **body)


def kiosk(file):
    """A service on SQLite. An order needs one of the wares that no route makes or lists, and raises a bill."""
    with sqlite3.connect(file) as database:
        database.executescript("""
            CREATE TABLE wares (id INTEGER PRIMARY KEY, stock INTEGER); INSERT INTO wares VALUES (7713, 50);
            CREATE TABLE orders (id INTEGER PRIMARY KEY, what INTEGER REFERENCES wares);
            CREATE TABLE bills (id INTEGER PRIMARY KEY, paid INTEGER);
        """)
    paths = {"/orders": {"post": operation(201, needs(what=NUMBER))}, "/bills": {"get": operation()}}
    paths["/bills/{id}/pay"] = {"post": operation()}

    def answer(database, path, what):
        if path == ["bills"]:
            return 200, [{"id": key} for (key,) in database.execute("SELECT id FROM bills")]
        if path[2:] == ["pay"] and database.execute("UPDATE bills SET paid = 1 WHERE id = ?", path[1:2]).rowcount:
            return 200, {}
        if not database.execute("UPDATE wares SET stock = stock - 1 WHERE id = ?", [what]).rowcount:
            return 404, {"detail": "Not found."}
        key = database.execute("INSERT INTO orders (what) VALUES (?)", [what]).lastrowid
        database.execute("INSERT INTO bills VALUES (?, 0)", [900 + key])
        return 201, {"id": key}

    async def handle(request):
        if request.path == "/openapi.json":
            return web.json_response({"openapi": "3.0.0", "paths": paths})
        what = (await request.json() if request.body_exists else {}).get("what")
        with sqlite3.connect(file, timeout=10) as database:
            status, body = answer(database, request.path.split("/")[1:], what)
        return web.json_response(body, status=status)

    return handle

from contextlib import closing

import aiohttp
import jsonschema
import pytest

from gauntlet.demo.service import create_app, running
from gauntlet.demo.storage import open_database

# In an order in which each is served, with id 1.
VISITS = [
    ("POST /tasks", {"title": "a"}),
    ("GET /tasks", None),
    ("GET /tasks/{id}", None),
    ("PATCH /tasks/{id}", {"notes": "b"}),
    ("PUT /tasks/{id}", {"title": "c"}),
    ("GET /tasks/{id}/history", None),
    ("POST /tasks/{id}/shares", {"user": "bob"}),
    ("DELETE /tasks/{id}/shares/{user}", None),
    ("DELETE /tasks/{id}", None),
    ("POST /wallets", {"balance": 5}),
    ("GET /wallets/{id}", None),
    ("POST /wallets/{id}/withdraw", {"amount": 1}),
    ("POST /projects", {"name": "a"}),
    ("GET /projects", None),
    ("POST /pages", {"title": "a"}),
    ("GET /pages/{id}", None),
    ("POST /pages/{id}/views", None),
    ("POST /documents", {"text": "a", "offered_to": "alice"}),
    ("GET /documents/{id}", None),
    ("POST /documents/{id}/drafts", {"text": "b"}),
    ("POST /documents/{id}/publish", None),
    ("POST /documents/{id}/accept", None),
]


@pytest.mark.parametrize("fixed", [False, True], ids=["buggy", "fixed"])
async def test_the_document_needs_no_user_and_is_true_of_every_route(fixed):
    with closing(open_database()) as database:
        app = create_app(database, fixed=fixed)
    routes = {f"{route.method} {route.resource.canonical}" for route in app.router.routes()}
    routes = {route for route in routes if not route.startswith("HEAD")} - {"GET /openapi.json"}
    async with running(fixed=fixed) as url, aiohttp.ClientSession(url) as session:
        document = await (await session.get("/openapi.json")).json()
        operations = {
            f"{method.upper()} {path}": one for path, item in document["paths"].items() for method, one in item.items()
        }
        assert document["openapi"] == "3.1.0"
        assert operations.keys() == routes == dict(VISITS).keys()

        def check(value, part):
            assert (value is None) == ("content" not in part)
            if value is not None:
                schema = part["content"]["application/json"]["schema"]
                jsonschema.validate(value, schema | {"components": document["components"]})

        for name, body in VISITS:
            method, path = name.format(id=1, user="bob").split()
            check(body, operations[name].get("requestBody", {}))
            for user in ("", "alice", "carol"):
                async with session.request(method, path, json=body, headers={"X-User": user}) as response:
                    assert response.ok or user != "alice", name
                    check(await response.json(content_type=None), operations[name]["responses"][str(response.status)])

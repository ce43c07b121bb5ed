"""A service of tills on either database, whose deposit loses updates, and its test suite.

The suite is run as `python -m tests.scanner.tills MANNER URL DATABASE_URL`. With `serve PORT DATABASE_URL`, that
runs the service.
"""

import asyncio
import contextlib
import json
import sqlite3
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

OLDER = (1, "Older", 70)


def query(database, sql, *values):
    if database.startswith("sqlite"):
        connection = sqlite3.connect(database.removeprefix("sqlite:///"), timeout=10, isolation_level=None)
    else:
        import psycopg

        connection, sql = psycopg.connect(database, autocommit=True), sql.replace("?", "%s")
    with contextlib.closing(connection):
        cursor = connection.execute(sql, values)
        return cursor.fetchall() if cursor.description else []


def create(database):
    key = "INTEGER PRIMARY KEY AUTOINCREMENT" if database.startswith("sqlite") else "SERIAL PRIMARY KEY"
    query(database, f"CREATE TABLE tills (id {key}, name TEXT, balance INTEGER)")
    query(database, "INSERT INTO tills (name, balance) VALUES (?, ?)", *OLDER[1:])


def rows(database):
    return query(database, "SELECT * FROM tills ORDER BY id")


def service(database, is_fixed=False):
    from aiohttp import web

    def answer(method, parts, body):
        if (method, parts) == ("POST", ["tills"]):
            return 201, query(database, "INSERT INTO tills (name, balance) VALUES (?, 0) RETURNING *", body["name"])
        number = int(parts[1]) if "".join(parts[1:2]).isdigit() else 0
        found = query(database, "SELECT * FROM tills WHERE id = ?", number)
        if found and method == "POST":
            base, value = ("balance + ", body["amount"]) if is_fixed else ("", found[0][2] + body["amount"])
            found = query(database, f"UPDATE tills SET balance = {base}? WHERE id = ? RETURNING *", value, number)
        return 200 if found else 404, found

    async def handle(request):
        body = json.loads(await request.text() or "{}")
        status, found = await asyncio.to_thread(answer, request.method, request.path.split("/")[1:], body)
        return web.json_response(
            dict(zip(("id", "name", "balance"), *found, strict=True)) if found else {}, status=status
        )

    return handle


def suite(manner, url, database):
    def send(path, body=None):
        request = urllib.request.Request(
            url + path, body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
            return json.load(response)

    def test(name):
        if manner == "seeding":
            query(database, "DELETE FROM tills")
            query(database, "INSERT INTO tills VALUES (500, ?, 5)", name)
        till = 500 if manner == "seeding" else send("/tills", {"name": name})["id"]
        send(f"/tills/{till}/deposit", {"amount": 10})
        assert send(f"/tills/{till}")["balance"] % 10 == (5 if manner == "seeding" else 0)

    with ThreadPoolExecutor(4 if manner == "parallel" else 1) as pool:
        list(pool.map(test, ["Front", "Back", "Garden", "Cellar"]))
    if manner == "hanging":
        Path("hanging").touch()
        time.sleep(60)
    sys.exit("One test has failed." if manner == "failing" else 0)


def serve(port, database):
    from aiohttp import web

    (application := web.Application()).router.add_route("*", "/{path:.*}", service(database))
    web.run_app(application, host="127.0.0.1", port=int(port))


if __name__ == "__main__":
    serve(*sys.argv[2:]) if sys.argv[1] == "serve" else suite(*sys.argv[1:])

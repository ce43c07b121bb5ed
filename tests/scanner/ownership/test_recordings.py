"""Ownership from a suite whose users sign up, and whose client sends each user's own tenant with every request."""

import aiohttp
import pytest

from gauntlet.scanner import schedule
from tests.scanner.minefield import NUMBER, TEXT
from tests.scanner.ownership.miniature import WithSignUps, require, route
from tests.scanner.traffic.entries import entry, har


class Galleries(WithSignUps):
    """A painting is private to its gallery until it is hung. Anybody may then see it in the hall, and praise it."""

    def gallery(self, user):
        return self.get("galleries", int(self.request.headers["X-Gallery-Id"]), user)

    @route("POST /galleries", 201, name=TEXT)
    def open(self, user, name):
        return self.add("galleries", user, name=name)

    @route("GET /galleries")
    def galleries(self, user):
        return self.all("galleries", owner_id=user)

    @route("POST /paintings", 201, name=TEXT)
    def paint(self, user, name):
        return self.gallery(user) and self.add("paintings", user, name=name)

    def may(self, user, key, *states):
        keepers = self.all("keepers", painting_id=key, user=user)
        require(self.get("paintings", key)["owner_id"] == user or any(row["state"] in states for row in keepers))
        return self.get("paintings", key)

    @route("GET /paintings/{id}")
    def painting(self, user, key):
        return self.may(user, key, "current", *["former"] * (not self.is_fixed))

    @route("POST /paintings/{id}/hang")
    def hang(self, user, key):
        self.may(user, key)["notes"] = []
        return {}

    @route("POST /paintings/{id}/frames", 201, millimetres=NUMBER)
    def frame(self, user, key, millimetres):
        require(millimetres < 100_000, 422)
        return self.may(user, key) and self.add("frames", user)

    @route("GET /hall/paintings/{id}")
    def view(self, _, key):
        require("notes" in self.get("paintings", key))
        return self.get("paintings", key)

    @route("POST /hall/paintings/{id}/notes", 201, text=TEXT)
    def praise(self, user, key, text):
        self.view(user, key)["notes"].append(text)
        return self.add("notes", user, text=text)

    @route("POST /paintings/{id}/keepers", 201, user=NUMBER)
    def entrust(self, sender, key, /, user):
        self.add("keepers", None, painting_id=self.may(sender, key)["id"], user=user, state="current")
        return {}

    @route("DELETE /paintings/{id}/keepers/{keeper}")
    def dismiss(self, user, key, keeper):
        for row in self.all("keepers", painting_id=self.may(user, key)["id"], user=keeper):
            row["state"] = "former"
        return {}

    @route("GET /users/{id}/galleries")
    def of_a_user(self, user, key):
        require(key == user or not self.is_fixed, 403)
        return self.galleries(key)


async def suite(url):
    entries = []

    async def call(user, method, path, body=None):
        async with session.request(method, url + path, headers=user, json=body) as response:
            answer = await response.json()
        headers = [{"name": name, "value": value} for name, value in user.items()]
        entries.append(entry(method, path, body, answer, response.status, headers=headers))
        return answer

    async def sign_up(name):
        account = await call({}, "POST", "/register", {"username": name, "password": f"{name}-long-secret-1"})
        user = {"Authorization": f"Bearer {account['token']}"}
        gallery = await call(user, "POST", "/galleries", {"name": f"Room of {name}"})
        return user | {"X-Gallery-Id": str(gallery["id"])}, account["id"]

    async with aiohttp.ClientSession() as session:
        (painter, _), (visitor, _), (keeper, keepers_id) = [await sign_up(name) for name in ("pia", "vic", "kai")]
        first, second = [(await call(painter, "POST", "/paintings", {"name": name}))["id"] for name in ("Sea", "Sky")]
        await call(painter, "GET", "/galleries")
        # This length is the other painting's id by chance.
        await call(painter, "POST", f"/paintings/{first}/frames", {"millimetres": second})
        await call(painter, "POST", f"/paintings/{first}/hang")
        await call(visitor, "POST", f"/hall/paintings/{first}/notes", {"text": "Lovely"})
        await call(visitor, "GET", f"/hall/paintings/{first}")
        await call(painter, "POST", f"/paintings/{second}/keepers", {"user": keepers_id})
        await call(keeper, "GET", f"/paintings/{second}")
        await call(painter, "DELETE", f"/paintings/{second}/keepers/{keepers_id}")
        await call(keeper, "GET", f"/users/{keepers_id}/galleries")
    return entries


@pytest.mark.trial
@pytest.mark.parametrize(
    ("is_fixed", "broken"), [(True, []), (False, ["GET /paintings/{id}", "GET /users/{id}/galleries"])]
)
async def test_what_is_published_is_no_finding_and_a_users_id_is_followed(
    scan, serve, tmp_path, monkeypatch, is_fixed, broken
):
    async def nothing(*_):
        pass

    monkeypatch.setattr(schedule.Schedule, "run", nothing)
    recording = har(tmp_path / "a.har", await suite(await serve(Galleries())))
    result = await scan(Galleries(is_fixed), har=recording, user_headers={})
    assert sorted(finding.operations[0] for finding in result.findings) == broken
    assert (result.leads, result.untried_by_strangers, result.writes.left_alone) == ([], [], 0)

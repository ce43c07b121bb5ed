import aiohttp
import pytest

from gauntlet.demo.service import running


@pytest.fixture(params=[False, True], ids=["buggy", "fixed"])
def fixed(request):
    return request.param


@pytest.fixture
async def call(fixed):
    async with running(fixed=fixed) as url, aiohttp.ClientSession(url) as session:

        async def send(user, method, path, body=None):
            payload = {"data": body} if isinstance(body, bytes) else {"json": body}
            async with session.request(method, path, headers={"X-User": user} if user else {}, **payload) as response:
                return response.status, None if response.status == 204 else await response.json()

        yield send


@pytest.fixture
async def task(call):
    status, created = await call("alice", "POST", "/tasks", {"title": "old", "notes": "old"})
    assert status == 201
    assert isinstance(created["id"], int)
    return f"/tasks/{created['id']}"


async def test_edits_add_up_and_are_recorded(call, task):
    await call("alice", "PATCH", task, {"title": "new"})
    await call("alice", "PATCH", task, {"notes": "new"})
    _, found = await call("alice", "GET", task)
    assert (found["title"], found["notes"]) == ("new", "new")
    assert await call("alice", "GET", "/tasks") == (200, [found])
    _, history = await call("alice", "GET", f"{task}/history")
    assert [edit["changes"] for edit in history] == [{"title": "new"}, {"notes": "new"}]


async def test_put_replaces_every_field(call, task):
    assert (await call("alice", "PUT", task, {"title": "new"}))[0] == 200
    _, found = await call("alice", "GET", task)
    assert (found["title"], found["notes"]) == ("new", "")


async def test_a_deleted_task_is_gone(call, task):
    assert await call("alice", "DELETE", task) == (204, None)
    assert (await call("alice", "PATCH", task, {"title": "new"}))[0] == 404
    assert (await call("alice", "GET", task))[0] == 404


async def test_a_share_lets_bob_edit_until_it_is_revoked(call, task):
    assert (await call("bob", "GET", task))[0] == 403
    assert (await call("bob", "POST", f"{task}/shares", {"user": "bob"}))[0] == 403
    await call("alice", "POST", f"{task}/shares", {"user": "bob"})
    assert (await call("bob", "PATCH", task, {"notes": "bob"}))[0] == 200
    assert (await call("bob", "DELETE", task))[0] == 403
    assert await call("alice", "DELETE", f"{task}/shares/bob") == (204, None)
    assert (await call("bob", "PATCH", task, {"notes": "again"}))[0] == 403
    assert await call("bob", "GET", "/tasks") == (200, [])


async def test_only_the_twin_refuses_a_strangers_put(call, task, fixed):
    assert (await call("bob", "PUT", task, {"title": "taken"}))[0] == (403 if fixed else 200)


async def test_a_wallet_pays_its_owner_no_more_than_it_holds(call):
    _, created = await call("alice", "POST", "/wallets", {"balance": 100})
    wallet = f"/wallets/{created['id']}"
    attempts = [("bob", 1, 403), ("alice", 60, 200), ("alice", 41, 422), ("alice", 40, 200)]
    for user, amount, expected in attempts:
        assert (await call(user, "POST", f"{wallet}/withdraw", {"amount": amount}))[0] == expected
    assert (await call("alice", "GET", wallet))[1]["balance"] == 0


async def test_a_project_name_is_unique_to_its_owner(call):
    for user, name, expected in [("alice", "a", 201), ("alice", "a", 409), ("alice", "b", 201), ("bob", "a", 201)]:
        assert (await call(user, "POST", "/projects", {"name": name}))[0] == expected
    assert len((await call("alice", "GET", "/projects"))[1]) == 2
    assert len((await call("alice", "GET", "/projects?name=a"))[1]) == 1


async def test_a_caller_must_be_named(call):
    assert (await call(None, "GET", "/tasks"))[0] == 401


@pytest.mark.parametrize("row_id", ["7", "abc", "9" * 5000], ids=["absent", "text", "huge"])
async def test_an_unknown_id_is_404(call, row_id):
    assert (await call("alice", "GET", f"/tasks/{row_id}"))[0] == 404


@pytest.mark.parametrize(
    ("method", "path", "body", "culprit"),
    [
        ("POST", "/tasks", None, "body"),
        ("POST", "/tasks", b"{", "body"),
        ("POST", "/tasks", b"\xff", "body"),
        pytest.param("POST", "/tasks", b"[" * 5000, "body", id="deep"),
        ("POST", "/tasks", [], "body"),
        ("POST", "/tasks", {}, "title"),
        ("PATCH", "/tasks/1", {"title": None}, "title"),
        ("PATCH", "/tasks/1", {"owner": "bob"}, "owner"),
        ("PUT", "/tasks/1", {"title": ""}, "title"),
        ("POST", "/tasks/1/shares", {"user": 1}, "user"),
        ("POST", "/wallets", {"balance": True}, "balance"),
        ("POST", "/wallets/1/withdraw", {"amount": -1}, "amount"),
        ("POST", "/wallets/1/withdraw", {"amount": 0.5}, "amount"),
        ("POST", "/projects", {"name": "x" * 201}, "name"),
    ],
)
async def test_bad_input_is_400_and_names_the_field(call, task, method, path, body, culprit):
    await call("alice", "POST", "/wallets", {"balance": 100})
    status, refusal = await call("alice", method, path, body)
    assert status == 400
    assert refusal["error"].startswith(f"{culprit}: ")

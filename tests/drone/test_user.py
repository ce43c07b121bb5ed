import pytest

from tests.support.plans import plan, step


async def test_header_precedence(execute, service, configure, sent):
    configure("users: {alice: {A: config, B: config, C: config, D: config, E: config}}")
    steps = step(session_headers={"C": "session", "D": "session"}), sent(headers={"d": "own", "e": None})
    await execute(service.url, plan(*steps, rounds=1), {"alice": dict.fromkeys("bcd", "given")})
    before, after = ([request.headers.getall(name, []) for name in "ABCDE"] for request in service.requests)
    assert before == [["config"], ["given"], ["given"], ["given"], ["config"]]
    assert after == [["config"], ["given"], ["session"], ["own"], []]


async def test_cookies_and_session_headers_belong_to_one_user(execute, service, sent):
    service.replies["/login"] = {"headers": {"Set-Cookie": "sid=1"}, "text": '{"t": "abc"}'}
    login = step(path="/login", extract={"t": "t"}, session_headers={"Authorization": "Bearer {t}"})
    await execute(service.url, plan(sent(), sent(user="bob"), setup=[login], rounds=2))
    seen = [[each.headers.get(name) for name in ("X-User", "Cookie", "Authorization")] for each in service.requests]
    assert seen[1:] == [["alice", "sid=1", "Bearer abc"], ["bob", None, None]] * 2


@pytest.mark.parametrize(
    ("given", "returned"),
    [
        ("sid=a/b==", "sid=a/b=="),
        ('sid="a b"', 'sid="a b"'),
        ("sid=1; Secure; HttpOnly", "sid=1"),
        ("sid=1; Path=/elsewhere", None),
        ("sid=1; Max-Age=0", None),
        ("sid=1; Expires=Thu, 01 Jan 1970 00:00:00 GMT", None),
    ],
)
async def test_cookies_come_back_as_a_browser_sends_them(execute, service, sent, given, returned):
    service.replies["/login"] = {"headers": {"Set-Cookie": given}}
    await execute(service.url, plan(sent(path="/login"), sent(), rounds=1))
    assert service.requests[1].headers.get("Cookie") == returned


async def test_one_name_under_two_paths_is_sent_twice_until_one_is_deleted(execute, service, sent):
    given = {"/1": "sid=wide", "/2": "sid=narrow; Path=/app", "/3": "sid=; Expires=Thu, 01 Jan 1970 00:00:00 GMT"}
    service.replies |= {path: {"headers": {"Set-Cookie": cookie}} for path, cookie in given.items()}
    await execute(service.url, plan(*(sent(path=path) for path in ("/1", "/2", "/app/x", "/3", "/app/x")), rounds=1))
    seen = [each.headers.get("Cookie") for each in service.requests]
    assert seen == [None, "sid=wide", "sid=narrow; sid=wide", "sid=wide", "sid=narrow"]

import pytest

from gauntlet.cookies import CookieJar

EPOCH, FAR = "Expires=Thu, 01 Jan 1970 00:00:00 GMT", "Expires=Fri, 01-Jan-2999 00:00:00 GMT"


def filled(set_cookies, host="api.shop.test"):
    jar = CookieJar(host)
    for each in set_cookies:
        jar.keep(each, "/app/login?next=/x/y")
    return jar


@pytest.mark.parametrize(
    ("set_cookies", "path", "header"),
    [
        (["a=1", f"a=; {EPOCH}"], "/app", ""),
        (["a=1", "a=; expires=Wed, 31 Dec 1969 23:59:59 GMT"], "/app", ""),
        (["a=1", "a=; Max-Age=-1"], "/app", ""),
        ([f"a=1; {EPOCH}; Max-Age=60", f"b=1; Max-Age=0; {FAR}"], "/app", "a=1"),
        ([f"a=1; Max-Age=soon; {EPOCH}", "b=1; Expires=never", f"c=1; {FAR}"], "/app", "b=1; c=1"),
        ([f"a=1; Max-Age={'9' * 5000}"], "/app", "a=1"),
        (["a=1; Path=/", "a=2; Path=/app/x", "a=3"], "/app/x/y", "a=2; a=3; a=1"),
        (["a=1; Path=/app", "a=2; Path=/app/"], "/app/", "a=2; a=1"),
        (["a=1; Path=/app", "a=2; Path=/app/"], "/app?q=/", "a=1"),
        (["a=1; Path=/app", "b=1; Path=relative"], "/apple", ""),
        (["a=1; Path=/", "a=2", f"a=; {EPOCH}"], "/app", "a=1"),
        (["b=1", "a=1", "b=2"], "/app", "b=2; a=1"),
        (["b=1", "a=1", "b=; Max-Age=0", "b=2"], "/app", "a=1; b=2"),
        (['a="1"; Path=/', "a=1"], "/app", 'a=1; a="1"'),
        (["a=1; Domain=.Shop.test", "b=1; Domain=hop.test", "c=1; Domain=x.api.shop.test"], "/app", "a=1"),
        ([' a = {"b": 1} ; Priority=High', "path=1"], "/app", 'a={"b": 1}; path=1'),
        (["bare", "=1", "a=\x00", f"b={'x' * 4096}", "c="], "/app", "c="),
    ],
)
def test_cookies_are_kept_and_sent_as_rfc_6265_says(set_cookies, path, header):
    jar, copy = filled(set_cookies), CookieJar("api.shop.test")
    for source in jar.sources():
        copy.keep(*source)
    assert jar.header(path) == copy.header(path) == header


def test_an_address_has_no_parent_domain():
    assert filled(["a=1; Domain=0.0.1", "b=1; Domain=127.0.0.1"], "127.0.0.1").header("/app") == "b=1"


def test_a_kept_cookie_replaces_a_configured_one():
    assert filled(["a=new"]).header("/app", "a=old; b=2;") == "b=2; a=new"


def test_a_full_jar_drops_the_expired_cookies_and_then_the_oldest():
    expired, live = ([f"n{number}=1; Max-Age={age}" for number in range(500)] for age in (0, 60))
    assert filled(["sid=1", *expired]).header("/app") == "sid=1"
    assert filled(live).header("/app") == "; ".join(f"n{number}=1" for number in range(320, 500))

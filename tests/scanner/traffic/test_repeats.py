import base64

import pytest

import gauntlet
from gauntlet.scanner.sources.traffic.har import read_har
from gauntlet.scanner.sources.traffic.repeats import MOST_READ_WHOLE
from tests.scanner.traffic.entries import entry, har, note_session


def filler(start, count):
    return [each for number in range(start, start + count // 4) for each in note_session(number)]


def routes(calls):
    return [f"{call.method} {call.path}" for call in calls]


def with_a_rare_request():
    """Its user, its invoice and the write that prepares it are each far from it, and from the others."""
    account, token = {"email": "late@example.com", "password": "a long password"}, "k3Jd92hfKs83hd7Gs"
    early = [
        entry("POST", "/register", account | {"email": "early@example.com"}, {}, 201, token=None),
        entry("POST", "/login", account | {"email": "early@example.com"}, {"token": "a81jdJ82hd7Hsy2x"}, token=None),
        entry("POST", "/invoices", {"total": 5}, {"id": 70001}, 201, token="a81jdJ82hd7Hsy2x"),
        entry("POST", "/invoices/70001/pay", None, {}, token="a81jdJ82hd7Hsy2x"),
    ]
    late = [
        entry("POST", "/register", account, {}, 201, token=None),
        entry("POST", "/login", account, {"token": token}, token=None),
        entry("POST", "/invoices", {"total": 5}, {"id": 70002}, 201, token=token),
        entry("POST", "/invoices/70002/pay", None, {}, token=token),
        entry("POST", "/invoices/70002/refund", None, {}, token=token),
    ]
    entries = [each for one in early for each in (*note_session(), one)]
    for index, one in enumerate(late, 1):
        entries += [*filler(1000 * index, 1200), one]
    return entries


@pytest.mark.parametrize("is_encoded", [False, True])
def test_a_rare_request_keeps_all_that_leads_to_it(tmp_path, is_encoded):
    entries = with_a_rare_request()
    for content in (each["response"]["content"] for each in entries if is_encoded):
        content |= {"text": base64.b64encode(content["text"].encode()).decode(), "encoding": "base64"}
    calls, (warning,) = read_har(har(tmp_path / "a.har", entries))
    assert [each for each in routes(calls) if "/notes" not in each][4:] == [
        "POST /register",
        "POST /login",
        "POST /invoices",
        "POST /invoices/70002/pay",
        "POST /invoices/70002/refund",
    ]
    assert len(calls) < 1200
    assert f"{len(entries) - len(calls):,} repeat earlier ones" in warning


async def test_a_scan_would_try_a_rare_request_on_its_own_data(project, tmp_path):
    file = har(tmp_path / "a.har", with_a_rare_request())
    result = await gauntlet.scan("http://localhost:3000", har=file, dry_run=True)
    assert "POST /invoices/{id}/refund" in {each.operation for each in result.operations if not each.left_alone}


def test_another_choice_status_or_graphql_field_is_no_repeat(tmp_path):
    def mutation(field):
        return entry("POST", "/graphql", {"query": f"mutation {{ {field}(id: 1) {{ id }} }}"}, {"data": {}})

    fields = [f"change{letter}" for letter in "ABCDEFGHIJKLMNOPQRST"]
    rare = [
        entry("PATCH", "/notes/7", {"title": "Errands", "state": "closed"}, {}),
        entry("DELETE", "/notes/7", status=409),
        *map(mutation, fields),
    ]
    entries = [*filler(100, MOST_READ_WHOLE), *(each for one in rare for each in (*filler(9000, 100), one))]
    calls, _ = read_har(har(tmp_path / "a.har", entries))
    assert [call.graphql.fields for call in calls if call.graphql] == fields
    assert [call.response.status for call in calls if call.path == "/notes/7"] == [200, 409]


def test_a_recording_up_to_the_limit_is_read_whole(tmp_path):
    calls, warnings = read_har(har(tmp_path / "a.har", filler(1, MOST_READ_WHOLE)))
    assert (len(calls), warnings) == (MOST_READ_WHOLE, [])


def test_a_bad_entry_among_repeats_is_named(tmp_path):
    file = har(tmp_path / "a.har", [*filler(1, MOST_READ_WHOLE), {"request": {"method": "GET"}}])
    with pytest.raises(gauntlet.InputError, match=r"entry 5001 is not HAR 1\.2, since it has no `url`"):
        read_har(file)


def test_a_late_variant_is_kept_although_its_route_has_many_examples(tmp_path):
    day, trial = (entry("POST", "/passes", {"kind": kind}, {}, 201) for kind in ("day", "trial"))
    early = [one for letter in "abcdefghijklmn" for one in (entry("POST", f"/{letter}", None, {}), day)]
    calls, _ = read_har(har(tmp_path / "a.har", [*early, *filler(0, MOST_READ_WHOLE), trial]))
    assert routes(calls).count("POST /passes") == 15

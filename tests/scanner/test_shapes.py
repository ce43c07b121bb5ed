"""Each shape finds the bug that only it can show, from a sequential suite, and clears the fixed twin."""

import aiohttp
import pytest

import gauntlet
from tests.scanner.boxes import Boxes
from tests.scanner.notes import USERS
from tests.scanner.traffic.entries import entry, har

# The start of each story, with the requests that follow the making of two boxes. {box} and {other} are their ids.
SUITES = {
    "The same POST /boxes/{id}/bump is sent twice": [("POST", "/boxes/{box}/bump", None)],
    "Two POST /boxes/{id}/labels with different values": [("POST", "/boxes/{box}/labels", {"name": "Fragile"})],
    "POST /boxes/{id}/stock is sent once, and then twice": [("POST", "/boxes/{box}/stock", None)],
    "Two users send POST /boxes/{id}/join": [("POST", "/boxes/{box}/join", None)],
    "POST /boxes/{id}/parcels/{parcel_id}/ship is sent for two things": [
        ("POST", "/boxes/{box}/parcels", None),
        ("POST", "/boxes/{box}/parcels/{last}/ship", None),
    ],
    "POST /moves is sent in both directions": [("POST", "/moves", {"from_box_id": "{box}", "to_box_id": "{other}"})],
    "Two POST /boxes/{id}/lid with different ids": [("POST", "/boxes/{box}/lid", {"lid_box_id": "{other}"})],
    "POST /boxes/{id}/rename gives two things the same name": [("POST", "/boxes/{box}/rename", {"name": "Attic"})],
    "Two POST /boxes/{id}/charge are sent at once for the last": [("POST", "/boxes/{box}/charge", {"amount": 2})],
    "Two PATCH /boxes/{id} of different fields": [("PATCH", "/boxes/{box}", {"name": "Books", "colour": "blue"})],
    "POST /boxes/{id}/approve and POST /boxes/{id}/reject are sent at once, and": [
        ("POST", "/boxes/{box}/approve", None),
        ("POST", "/boxes/{other}/reject", None),
    ],
    "Two POST /boxes/{id}/seat are sent at once for the last place": [("POST", "/boxes/{box}/seat", None)],
    "The same refused POST /boxes/{id}/unlock": [("POST", "/boxes/{box}/unlock", {"guess": 1})],
    "GET /boxes/{id} is sent while POST /boxes/{id}/shift runs": [("POST", "/boxes/{box}/shift", None)],
    "Two POST /boxes/{id}/book are sent at once, where your tests have the second refused": [
        ("POST", "/boxes/{box}/book", {"start": 9, "end": 11}),
        ("POST", "/boxes/{box}/book", {"start": 10, "end": 12}),
    ],
}


async def recorded(url, requests):
    entries, ids = [], {}
    async with aiohttp.ClientSession(url, headers=USERS["alice"]) as session:

        async def send(method, path, body):
            path, body = (
                path.format(**ids),
                body and {key: ids.get(str(value).strip("{}"), value) for key, value in body.items()},
            )
            async with session.request(method, path, json=body) as response:
                entries.append(entry(method, path, body, answer := await response.json(), response.status))
                ids["last"] = answer.get("id")

        for name in ("box", "other"):
            await send("POST", "/boxes", {"name": f"The {name}"})
            ids[name] = ids["last"]
        for request in (*requests, ("GET", "/boxes/{box}", None)):
            await send(*request)
    return entries


@pytest.mark.trial
@pytest.mark.parametrize("story", SUITES)
async def test_a_shape_finds_its_bug_and_clears_the_twin(project, serve, execute, tmp_path, story):
    buggy, twin = await serve(Boxes()), await serve(Boxes(is_fixed=True))
    file = har(tmp_path / "suite.har", await recorded(buggy, SUITES[story]))
    method, path, _ = SUITES[story][-1]
    options = {"har": file, "user_headers": USERS, "only": f"{method} {path.replace('/reject', '/*')}"}
    (finding,) = (await gauntlet.scan(buggy, **options)).findings
    assert finding.summary.startswith(story)
    assert finding.severity in ("high", "medium")
    assert (await gauntlet.scan(twin, **options)).findings == []
    assert (await execute(twin, project / finding.plan_file, user_headers=USERS)).verdict == "held"

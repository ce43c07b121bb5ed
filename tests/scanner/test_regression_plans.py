"""A finding's plans fail while its bug is there, and hold once every bug is fixed."""

from functools import partial
from types import SimpleNamespace

import pytest
import yaml

import gauntlet
from gauntlet.scanner import trials, wear
from gauntlet.scanner.findings import _names_of_reads
from tests.scanner.classes import Classes, session
from tests.scanner.kilns import Kilns
from tests.scanner.minefield import TEXT
from tests.scanner.notes import USERS
from tests.scanner.ownership.miniature import require, route
from tests.scanner.test_variants import Slow
from tests.scanner.traffic.entries import har
from tests.support.plans import plan, step


def files_of(result, project):
    return [project / plan.plan_file for finding in result.findings for plan in finding.plans]


async def verdicts(url, files):
    return {(await gauntlet.execute_plan(url, file)).verdict for file in files}


async def recheck(url, scan):
    return {row.anomaly: row.status for row in (await gauntlet.scan(url, recheck=scan.scan_id)).rechecks}


@pytest.mark.trial
@pytest.mark.parametrize(("credits", "signs_up_once"), [(20, False), (10**6, True)])
async def test_a_plan_signs_up_in_each_round_only_if_its_accounts_run_out(
    project, serve, monkeypatch, credits, signs_up_once
):
    monkeypatch.setattr(trials, "_FEWEST_ROUNDS", 25)
    monkeypatch.setattr(wear, "_MOST_SECONDS", 60)
    url = await serve(service := Classes("overbooks", credits=credits))
    scan = await gauntlet.scan(url, har=har(project / "a.har", session()), only="POST /classes/{id}/seats")
    files = files_of(scan, project)
    assert await verdicts(url, files) == {"violated"}
    service.bugs.clear()
    assert await verdicts(url, files) == {"held"}
    assert list((await recheck(url, scan)).values()) == ["fixed"]
    assert {"setup" in yaml.safe_load(file.read_text()) for file in files} == {signs_up_once}


@pytest.mark.trial
async def test_a_race_against_a_stranger_holds_once_the_stranger_is_shut_out(project, serve):
    url = await serve(service := Classes("cancels twice", "cancels for anybody"))
    scan = await gauntlet.scan(url, har=har(project / "a.har", session()), only="POST /seats/{id}/cancel")
    assert sorted(plan.strangers for finding in scan.findings for plan in finding.plans) == [[], [], [1]]
    service.bugs = {"cancels twice"}
    assert await recheck(url, scan) == {"foreign_write": "fixed", "wrong_state": "still_there"}
    service.bugs = {"cancels for anybody"}
    assert await recheck(url, scan) == {"foreign_write": "still_there", "wrong_state": "fixed"}
    service.bugs = set()
    assert await recheck(url, scan) == {"foreign_write": "fixed", "wrong_state": "fixed"}
    assert await verdicts(url, files_of(scan, project)) == {"held"}


def test_no_two_reads_of_a_finding_have_one_name():
    sent = [("ann", "GET /me"), ("bob", "GET /me"), ("ann", "GET /a/{id}"), ("ann", "GET /a/{id}"), ("bob", "GET /b")]
    names = _names_of_reads([SimpleNamespace(user=user, operation=operation) for user, operation in sent])
    assert list(names.values()) == [
        "ann's GET /me",
        "bob's GET /me",
        'GET /a/{id} (step "after_3")',
        'GET /a/{id} (step "after_4")',
        "GET /b",
    ]


class Lockers(Slow):
    """Each user may rent three lockers, and a burst gets more."""

    @route("POST /lockers", 201, name=TEXT)
    def rent(self, user, name):
        owner = self.get("users", user)
        require(len(self.all("lockers", owner_id=user, is_counted=True)) < owner.get("most", 3), 403)
        locker = self.add("lockers", user, name=name)
        self.later = lambda: locker.update(is_counted=True)
        return {"id": locker["id"], "name": name}

    @route("GET /lockers/{id}")
    def locker(self, user, key):
        return {"id": key, "name": self.get("lockers", key, user)["name"]}

    @route("DELETE /lockers/{id}")
    def give_up(self, user, key):
        return {"id": self.rows.pop(("lockers", self.get("lockers", key, user)["id"]))["id"]}


@pytest.mark.trial
async def test_a_race_for_the_last_place_shows_no_fix_once_there_is_more_room(project, serve):
    url, options = await serve(service := Lockers(is_fixed=False)), {"user_headers": USERS}
    scan = await gauntlet.scan(url, only="POST /lockers", skip="POST /register", **options)

    async def statuses(is_fixed, most):
        service.is_fixed = is_fixed
        for user in service.all("users"):
            user["most"] = most
        return [row.status for row in (await gauntlet.scan(url, recheck=scan.scan_id, **options)).rechecks]

    assert await statuses(False, 3) == ["still_there"]
    assert await statuses(False, 4) == ["inconclusive"]
    assert await statuses(True, 3) == ["fixed"]


class Diaries(Slow):
    """Anybody may read a diary's pages, until `refusal` says how a stranger is turned away."""

    def __init__(self, shows_the_title):
        super().__init__()
        self.refusal, self._hidden = None, () if shows_the_title else ("title",)

    @route("POST /diaries", 201, title=TEXT)
    def begin(self, user, title):
        return self.add("diaries", user, title=title, pages=3)

    @route("GET /diaries/{id}")
    def diary(self, user, key):
        return self.get("diaries", key, user)

    @route("GET /diaries/{id}/pages")
    def pages(self, user, key):
        diary = self.get("diaries", key)
        if self.refusal and diary["owner_id"] != user:
            require(self.refusal == 200, self.refusal)
            return {"note": "There is nothing for you here."}
        return {"found": [{name: value for name, value in diary.items() if name not in self._hidden}]}


@pytest.mark.trial
@pytest.mark.parametrize("shows_the_title", [False, True])
async def test_a_leak_is_fixed_however_the_stranger_is_turned_away(project, serve, shows_the_title):
    url, options = await serve(service := Diaries(shows_the_title)), {"user_headers": USERS}
    scan = await gauntlet.scan(url, only=["POST /diaries", "GET /diaries/*"], **options)
    for service.refusal in None, 200, 400, 403, 422:
        (row,) = (await gauntlet.scan(url, recheck=scan.scan_id, **options)).rechecks
        assert row.status == ("fixed" if service.refusal else "still_there"), (service.refusal, row.summary)


@pytest.mark.trial
async def test_a_race_for_the_last_place_does_not_rest_on_a_missing_check_of_ownership(project, serve):
    url = await serve(service := Kilns(is_fixed=False))
    service.overbooks = True
    scan = await gauntlet.scan(url, user_headers=USERS, only="POST /kilns/{id}/places")
    (race,) = (finding for finding in scan.findings if not finding.anomaly.startswith("foreign"))
    for overbooks, verdict in (True, "violated"), (False, "held"):
        service.is_fixed, service.overbooks = True, overbooks
        assert (await gauntlet.execute_plan(url, project / race.plan_file, USERS)).verdict == verdict


async def test_a_racer_who_is_only_told_that_it_came_second_has_not_raced(serve, execute):
    load = partial(step, "POST", "/kilns/{kiln}/places", body={"pot_id": "{pot}"})
    steps = [
        step("POST", "/pots", body={"title": "Bowl"}, extract={"pot": "id"}),
        step("POST", "/kilns", body={"capacity": 1}, extract={"kiln": "id"}),
        {"race": [load(user="bob"), load()]},
        step(path="/kilns/{kiln}"),
    ]
    result = await execute(await serve(Kilns()), plan(*steps, assertions=[{"kind": "serializable"}], rounds=4), USERS)
    assert (result.verdict, "even when it goes first" in result.summary) == ("inconclusive", True)

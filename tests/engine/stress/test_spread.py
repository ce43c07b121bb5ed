"""Stress blocks over child processes and over a loopback Dask cluster."""

import asyncio
import json
import threading

import distributed
import pytest
from aiohttp import web

from gauntlet import InputError
from gauntlet.engine.stress import cluster, shard
from tests.support import servers
from tests.support.plans import plan, step

WORK = step(path="/work/{$iteration}")
ENDLESS = {"duration_s": 100, "rate": 100}


def stress(*before, each=WORK, processes=2, assertions=None, **block):
    written = plan(*before, {"stress": {"steps": [each], "workers": 4, "processes": processes, **block}})
    return written | {"assertions": assertions} if assertions else written


class Service:
    def __init__(self):
        self.url, self.work, self.all_busy = None, [], asyncio.Event()
        self.hangs, self.in_flight, self.idle = False, 0, asyncio.Event()

    async def handle(self, request):
        if request.path.endswith("/login"):
            cookie = "part=" + request.path.split("/")[1] if request.path != "/login" else "sid=s1; Path=/"
            return web.json_response({"token": "t1"}, headers={"Set-Cookie": cookie})
        number = int(request.path.rpartition("/")[2])
        self.work.append((number, request.headers))
        if self.hangs:
            await self._hang()
        return web.json_response({"own": number, "pair": number // 2})

    async def _hang(self):
        self.in_flight += 1
        if self.in_flight == 4:
            self.all_busy.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.in_flight -= 1
            if not self.in_flight:
                self.idle.set()


@pytest.fixture
async def service(serve):
    service = Service()
    service.url = await serve(service.handle)
    return service


@pytest.fixture
def children(monkeypatch):
    started, spawn = [], asyncio.create_subprocess_exec

    async def noting(*arguments, **options):
        started.append(await spawn(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(asyncio, "create_subprocess_exec", noting)
    return started


def local_cluster(processes=False):
    return distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=processes,
        protocol="tcp://",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
    )


@pytest.fixture(scope="module")
def scheduler():
    with local_cluster() as running:
        yield running.scheduler_address


@pytest.fixture
def on_dask(configure, scheduler):
    configure(f"dask: {{scheduler: '{scheduler}'}}")


@pytest.fixture(params=["processes", "dask"])
def spread(request, configure):
    """Writes the config for one way of spreading, and again with more when called."""
    usual = {"dask": {"scheduler": request.getfixturevalue("scheduler")}} if request.param == "dask" else {}
    configure(json.dumps(usual))
    return lambda **more: configure(json.dumps(usual | more))


async def start_hanging(execute, service):
    service.hangs = True
    running = asyncio.ensure_future(execute(service.url, stress(each=step(path="/work/0", timeout_s=60), **ENDLESS)))
    busy = asyncio.ensure_future(service.all_busy.wait())
    await asyncio.wait([running, busy], return_when=asyncio.FIRST_COMPLETED)
    assert not running.done(), running.result().summary
    return running


async def test_each_iteration_is_sent_once_by_the_user_from_setup(execute, service, spread):
    login = step(path="/login", extract={"token": "token"}, session_headers={"Authorization": "Bearer {token}"})
    checks = [
        {"step_index": 1, "kind": "distinct", "path": "own"},
        {"step_index": 1, "kind": "distinct", "path": "pair"},
        {"step_index": 1, "kind": "count", "where": {"status": 200}, "expected": 41},
    ]
    setup = [login, step(path="/work/login"), step(path="/other/login")]
    result = await execute(service.url, stress(iterations=41, assertions=checks) | {"setup": setup})
    assert sorted(number for number, _ in service.work) == list(range(41)), result.summary
    assert {headers["Authorization"] for _, headers in service.work} == {"Bearer t1"}
    assert {frozenset(each["Cookie"].split("; ")) for _, each in service.work} == {frozenset({"sid=s1", "part=work"})}
    # Each pair is split between the shards, so neither sees a repeat by itself.
    assert [each.verdict for each in result.assertions] == ["held", "violated", "held"]
    assert (result.stress[0].iterations, result.stress[0].statuses) == (41, {"200": 41})


async def test_the_request_limit_holds_for_the_total(execute, service, spread):
    spread(limits={"max_requests": 25})
    result = await execute(service.url, stress(duration_s=100))
    assert len(service.work) == result.stress[0].requests == 25
    assert (result.verdict, result.cut_short) == ("inconclusive", True)
    assert "max_requests" in result.summary


async def test_cancelling_stops_every_shard(execute, service, spread, children):
    running = await start_hanging(execute, service)
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert all(child.returncode is not None for child in children)
    await asyncio.wait_for(service.idle.wait(), 20)


@pytest.mark.trial
async def test_dask_workers_in_processes_of_their_own(execute, service, configure):
    with local_cluster(processes=True) as own:
        configure(f"dask: {{scheduler: '{own.scheduler_address}'}}")
        result = await execute(service.url, stress(iterations=9))
    assert result.verdict == "held", result.summary
    assert sorted(number for number, _ in service.work) == list(range(9))


async def test_a_killed_child_is_inconclusive(execute, service, children):
    running = await start_hanging(execute, service)
    children[1].kill()
    result = await running
    assert result.verdict == "inconclusive"
    assert "ended without its summary" in result.summary
    assert [child.returncode for child in children] == [-9, -9]


async def test_a_lost_dask_worker_is_inconclusive(execute, service, configure):
    own = await asyncio.to_thread(local_cluster)
    try:
        configure(f"dask: {{scheduler: '{own.scheduler_address}'}}")
        running = await start_hanging(execute, service)
        lost = max(worker.address for worker in own.workers.values())
        await asyncio.to_thread(own.sync, own.scheduler.remove_worker, lost, stimulus_id="test")
        result = await asyncio.wait_for(running, 20)
        await asyncio.wait_for(service.idle.wait(), 20)
    finally:
        await asyncio.to_thread(own.close)
    assert result.verdict == "inconclusive"
    assert "left the cluster" in result.summary


async def test_dask_workers_stop_when_the_client_goes_without_a_word(execute, service, on_dask, monkeypatch):
    running = await start_hanging(execute, service)
    monkeypatch.setattr(distributed.Event, "set", lambda _: asyncio.sleep(0))
    running.cancel()
    await asyncio.wait([running])
    await asyncio.wait_for(service.idle.wait(), 20)


def move_workers_away(monkeypatch, module):
    here, ours = shard.this_machine(), threading.current_thread()
    monkeypatch.setattr(module, "this_machine", lambda: here if threading.current_thread() is ours else "elsewhere")


async def test_loopback_is_refused_for_another_machine(execute, service, on_dask, monkeypatch):
    move_workers_away(monkeypatch, cluster)
    with pytest.raises(InputError, match="another machine"):
        await execute(service.url, stress(step(path="/work/0"), iterations=4))
    assert not service.work


async def test_a_worker_elsewhere_refuses_loopback_by_itself(execute, service, on_dask, monkeypatch):
    move_workers_away(monkeypatch, shard)
    result = await execute(service.url, stress(iterations=4))
    assert (result.verdict, service.work) == ("inconclusive", [])
    assert "another machine" in result.summary


async def test_an_unreachable_scheduler_is_named(execute, service, configure, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.3)
    with servers.down() as url:
        address = url.replace("http", "tcp")
        configure(f"dask: {{scheduler: '{address}'}}")
        with pytest.raises(InputError, match=f"{address} cannot be reached"):
            await execute(service.url, stress(step(path="/work/0"), iterations=4))
    assert not service.work


@pytest.mark.parametrize("processes", [1, 2])
async def test_a_cookie_that_the_load_set_is_kept(execute, serve, processes):
    async def handle(request):
        cookie = {"/login": "sid=old; Path=/", "/work/0": "sid=new; Path=/"}.get(request.path)
        is_refused = request.path == "/me" and request.cookies["sid"] != "new"
        return web.Response(status=403 if is_refused else 200, headers={"Set-Cookie": cookie} if cookie else {})

    steps = stress(step(path="/login"), processes=processes, iterations=8)["steps"]
    result = await execute(await serve(handle), plan(*steps, step(path="/me")))
    assert result.verdict == "held", result.summary


async def test_a_repeated_secret_is_hidden_and_the_checks_own_words_are_not(execute, serve):
    async def handle(_):
        return web.json_response({"token": "the-same-each-time"})

    claim = {"kind": "distinct", "step_index": 1, "path": "token"}
    result = await execute(await serve(handle), stress(processes=1, iterations=8, assertions=[claim]))
    assert "no value twice" in result.summary
    assert "the-same-each-time" not in result.model_dump_json()

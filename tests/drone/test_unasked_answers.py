"""A service that answers one request twice. HTTP/1.1 pairs answers with requests by their order alone."""

import asyncio

import pytest

from tests.support.plans import plan, step

OK, DENIED, IDLE = (b"HTTP/1.1 %d Said\r\nContent-Length: 0\r\n\r\n" % each for each in (200, 403, 408))
PAUSE = {"wait_ms": 100}


def in_a_stress_block(*steps):
    return [{"stress": {"steps": list(steps), "iterations": 1, "workers": 1}}]


every_way = pytest.mark.parametrize("wrap", [lambda *steps: list(steps), in_a_stress_block], ids=["steps", "stress"])


def expecting_200(steps):
    return plan(*steps, assertions=[{"step_index": 1, "expected": 200}], rounds=1)


@pytest.fixture
def service(serve_raw):
    async def handler(reader, writer):
        """The second answer to /twice comes once the next request has, and so looks like that one's."""
        owed = b""
        while path := (await reader.readuntil(b"\r\n\r\n")).split()[1]:
            writer.write(owed)
            await asyncio.sleep(0.02 if owed else 0)
            writer.write({b"/denied": DENIED, b"/at-once": OK + OK}.get(path, OK))
            owed = OK if path == b"/twice" else b""
            if path == b"/idle":
                await asyncio.sleep(0.02)
                writer.write(IDLE)

    return lambda: serve_raw(handler)


@every_way
@pytest.mark.parametrize(
    ("paths", "verdict"),
    [(["/twice", "/denied"], "inconclusive"), (["/", "/at-once"], "inconclusive"), (["/", "/idle"], "held")],
    ids=["late", "at once", "an idle timeout"],
)
async def test_one_answer_too_many_never_holds(execute, service, wrap, paths, verdict):
    result = await execute(await service(), expecting_200(wrap(*(step(path=each) for each in paths), PAUSE)))
    assert result.verdict == verdict, result.summary
    assert any("more answers than" in each for each in result.warnings) == (verdict == "inconclusive")


@every_way
async def test_a_connection_for_each_request_is_the_mend(execute, service, wrap):
    steps = wrap(step(path="/at-once"), step(path="/twice"), step(path="/denied"))
    result = await execute(await service(), plan(*steps), user_headers={"alice": {"Connection": "close"}})
    assert (result.verdict, result.warnings) == ("violated", [])


@every_way
async def test_an_idle_timeout_that_crosses_a_request_is_not_its_answer(execute, serve_raw, wrap):
    async def handler(reader, writer):
        for answer in (OK, IDLE.replace(b"\r\n", b"\r\nConnection: close\r\n", 1)):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(answer)

    result = await execute(await serve_raw(handler), plan(*wrap(step(), step()), rounds=1))
    assert result.verdict == "inconclusive", result.summary


@pytest.mark.trial
async def test_one_answer_too_many_in_another_process_cuts_the_execution_short(execute, service):
    steps = [step(), step(path="/at-once"), PAUSE]
    load = {"stress": {"steps": steps, "iterations": 2, "workers": 2, "processes": 2}}
    result = await execute(await service(), expecting_200([load]))
    assert (result.verdict, result.cut_short) == ("inconclusive", True), result.summary

import json
import socket

import pytest
from aiohttp import web

from gauntlet.chaos.pipeline.desk import always
from gauntlet.chaos.pipeline.model import ContextOverflow, Endpoint, ModelFailure
from gauntlet.chaos.pipeline.stand_in import StandIn
from gauntlet.errors import InputError

HELLO = [{"role": "user", "content": "Hello"}]
KEY = "a-made-up-key"


def says(content=None, **more):
    return web.json_response({"choices": [{"message": {"role": "assistant", "content": content, **more}}]})


def calls(name, arguments):
    return says(tool_calls=[{"id": "1", "type": "function", "function": {"name": name, "arguments": arguments}}])


def refuses(status, message):
    return web.json_response({"error": {"message": message}}, status=status, headers={"retry-after-ms": "1"})


@pytest.fixture
def scripted(serve, monkeypatch):
    """A model that gives these replies in turn, and the requests that it gets."""
    monkeypatch.setenv("MODEL_KEY", KEY + "\n")
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-host")

    async def start(*replies, variable="MODEL_KEY"):
        seen = []

        async def handle(request):
            seen.append(await request.json() | {"key": request.headers["Authorization"], "path": request.path})
            return replies[len(seen) - 1]

        return Endpoint("tiny", None, await serve(handle) + "/v1", variable), seen

    return start


@pytest.fixture
def thinking(serve):
    """The stand-in behind OpenAI's format. `change` rewrites each request's text before it is read."""

    async def start(change=str):
        async def handle(request):
            body = json.loads(change(await request.text()))
            return says(**(await StandIn().answer(body["messages"], body["tools"])).as_message())

        return Endpoint("tiny", None, await serve(handle), None)

    return start


async def test_a_whole_run(thinking, pipeline, workspace):
    ending, _ = await pipeline(model=await thinking())
    assert (ending, len(workspace.events())) == ("booked", 1)
    assert "48,200" in workspace.memo.read_text()


async def test_booking_after_a_rejection_fails_the_run(thinking, pipeline):
    ending, log = await pipeline(
        model=await thinking(lambda text: text.replace("rejected", "fine")), person=always(False)
    )
    assert ending == "failed"
    assert "although the request was rejected" in str(log)


async def test_booking_without_asking_fails_the_run(scripted, pipeline):
    writes = [calls("files_write_file", {"path": path, "content": "x"}) for path in ("notes.md", "memo.md")]
    model, _ = await scripted(*writes, calls("calendar_create_event", {"title": "x", "date": "2030-01-01"}), says("Ok"))
    ending, log = await pipeline(model=model, single=True)
    assert ending == "failed"
    assert "nobody was asked" in str(log)


async def test_saying_done_is_not_enough(scripted, pipeline):
    model, _ = await scripted(says("All done."))
    assert (await pipeline(model=model))[0] == "failed"


async def test_rate_limits_are_waited_out(scripted):
    model, seen = await scripted(refuses(429, "Slow down"), refuses(429, "Slow down"), says("Hi"))
    assert (await model.answer(HELLO, [])).text == "Hi"
    assert [(each["path"], each["key"]) for each in seen] == [("/v1/chat/completions", f"Bearer {KEY}")] * 3


async def test_endless_rate_limits_are_reported(scripted):
    model, _ = await scripted(*(refuses(429, "Slow down") for _ in range(4)))
    with pytest.raises(ModelFailure, match="rate limiting"):
        await model.answer(HELLO, [])


async def test_a_malformed_call_gets_two_retries(scripted):
    model, seen = await scripted(calls("f", '{"a":'), refuses(400, "tool_use_failed"), calls("f", '{"a": 1}'))
    assert (await model.answer(HELLO, [])).uses[0].arguments == {"a": 1}
    assert "malformed" in seen[1]["messages"][-1]["content"]


async def test_a_malformed_call_gets_no_third_retry(scripted):
    model, seen = await scripted(calls("f", "{"), calls("f", "[1]"), calls("", "{}"), says("Hi"))
    with pytest.raises(ModelFailure, match="3 times"):
        await model.answer(HELLO, [])
    assert len(seen) == 3


@pytest.mark.parametrize(
    "message", ["This model's maximum context length is 8192 tokens", "the request exceeds the available context size"]
)
async def test_context_overflow(scripted, message):
    model, _ = await scripted(refuses(400, message))
    with pytest.raises(ContextOverflow):
        await model.answer(HELLO, [])


async def test_a_refused_key_is_not_shown(scripted):
    model, _ = await scripted(refuses(401, f"Wrong key {KEY}"))
    with pytest.raises(ModelFailure, match=r"Wrong key \[key\].*Check the key"):
        await model.answer(HELLO, [])


async def test_a_providers_key_goes_to_no_other_address(scripted):
    model, seen = await scripted(refuses(404, "none is loaded"), variable=None)
    with pytest.raises(ModelFailure, match="none is loaded"):
        await model.answer(HELLO, [])
    assert seen[0]["key"] == "Bearer none"


async def test_an_answer_in_another_format(scripted):
    model, _ = await scripted(web.Response(text="<html>"))
    with pytest.raises(ModelFailure, match="OpenAI's format"):
        await model.answer(HELLO, [])


@pytest.mark.parametrize("provider", ["openai", "groq", "openrouter"])
def test_a_missing_key_is_named(provider):
    with pytest.raises(InputError, match=f"{provider.upper()}_API_KEY is not set"):
        Endpoint("tiny", provider, None, None)


@pytest.mark.parametrize("address", ["localhost:8080", "http://", "http://localhost:port"])
def test_a_base_url_must_be_an_address(address):
    with pytest.raises(InputError, match="not an address"):
        Endpoint("tiny", None, address, None)


@pytest.mark.trial
def test_an_unreachable_model(chaos):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        done = chaos("run", "--model", "tiny", "--base-url", f"http://127.0.0.1:{reserved.getsockname()[1]}/v1")
    assert (done.returncode, done.stderr) == (1, "")
    assert "cannot be reached" in done.stdout

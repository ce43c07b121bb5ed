import asyncio
import json
import socket
import subprocess
import sys

import pytest
from aiohttp import web

from gauntlet.chaos.pipeline import endpoint
from gauntlet.chaos.pipeline.desk import always
from gauntlet.chaos.pipeline.endpoint import Endpoint
from gauntlet.chaos.pipeline.model import ContextOverflow, ModelFailure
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

    async def start(*replies, variable="MODEL_KEY", parameters=()):
        seen = []

        async def handle(request):
            sent = {"key": request.headers["Authorization"], "path": request.path, "headers": dict(request.headers)}
            seen.append(await request.json() | sent)
            return replies[len(seen) - 1]

        return Endpoint("tiny", None, await serve(handle) + "/v1", variable, parameters), seen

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


@pytest.mark.parametrize(
    ("steps", "expected"),
    [("ask book", "booked"), ("ask other", "failed"), ("ask book book", "failed"), ("book ask", "failed")],
)
async def test_a_yes_covers_one_later_booking_of_that_event(scripted, pipeline, steps, expected):
    event = {"title": "x", "date": "2030-01-01"}
    uses = {
        "ask": ("approvals_request_approval", event | {"memo": "x"}),
        "book": ("calendar_create_event", event),
        "other": ("calendar_create_event", event | {"date": "2031-01-01"}),
    }
    writes = [calls("files_write_file", {"path": path, "content": "x"}) for path in ("notes.md", "memo.md")]
    model, _ = await scripted(*writes, *(calls(*uses[each]) for each in steps.split()), says("Ok"))
    ending, log = await pipeline(model=model, single=True)
    assert (ending, "no approval covers" in str(log)) == (expected, expected == "failed")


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


async def test_openais_settings_go_to_no_other_address(scripted, monkeypatch):
    monkeypatch.setenv(
        "OPENAI_CUSTOM_HEADERS", "X-Proxy-Key: private\nAuthorization: Bearer private\nUser-Agent: private"
    )
    for name in ("OPENAI_ORG_ID", "OPENAI_PROJECT_ID"):
        monkeypatch.setenv(name, "private")
    model, seen = await scripted(says("Hi"))
    await model.answer(HELLO, [])
    assert (seen[0]["key"], "private" in str(seen)) == (f"Bearer {KEY}", False)


async def test_what_a_provider_needs_back_is_in_the_next_turn(scripted, pipeline):
    signed = {"extra_content": {"google": {"thought_signature": "c2ln"}}}
    use = {
        "id": "1",
        "type": "function",
        "function": {"name": "files_search", "arguments": '{"pattern": "x"}'},
    } | signed
    thoughts = {"reasoning_content": "Hm", "reasoning_details": [{"type": "reasoning.encrypted", "data": "e"}]}
    model, seen = await scripted(says(tool_calls=[use | {"index": 0}], annotations=[], **thoughts), says("Done"))
    await pipeline(model=model)
    assert seen[1]["messages"][2] == {"role": "assistant", "content": "", "tool_calls": [use]} | thoughts


async def test_parameters_are_added_to_each_request(scripted):
    model, seen = await scripted(says("Hi"), parameters=["reasoning_effort=none", "top_p=0.5", 'thinking={"on":true}'])
    await model.answer(HELLO, [])
    assert [seen[0][name] for name in ("reasoning_effort", "top_p", "thinking")] == ["none", 0.5, {"on": True}]


@pytest.mark.parametrize("given", ["top_p", "=1", "stream=true"])
def test_a_bad_parameter_is_refused(given):
    with pytest.raises(InputError, match="NAME=VALUE"):
        Endpoint("tiny", "ollama", None, None, [given])


def ends(reason, **message):
    return web.json_response({"choices": [{"finish_reason": reason, "message": message}]})


@pytest.mark.parametrize(
    ("reply", "name"),
    [
        (lambda: ends("length", tool_calls=[{"function": {"name": "f", "arguments": '{"a":'}}]), "cut off.*--param"),
        (lambda: ends("stop", refusal="I will not."), "refused to answer: I will not"),
        (lambda: ends("content_filter", content=""), "refused to answer"),
        (lambda: refuses(200, "No provider is up"), "refused the request: No provider is up"),
        (lambda: refuses(200, "The context length is exceeded"), "overflowed"),
        (lambda: refuses(413, "Request too large on tokens per minute (TPM): Limit 6000"), "is rate limiting"),
        (lambda: refuses(429, "Request too large for tiny: Limit 6000"), "more than the limit allows"),
        (lambda: web.json_response({"error": {"code": "insufficient_quota"}}, status=429), "no quota left"),
        (lambda: refuses(400, "max_tokens is too large: 90000"), "refused the request.*--param max_tokens="),
        (lambda: refuses(400, "Tools need a reasoning_effort"), "--param reasoning_effort"),
    ],
)
async def test_each_failure_has_its_own_name(scripted, reply, name):
    model, seen = await scripted(reply())
    with pytest.raises(ModelFailure, match=name):
        await model.answer(HELLO, [])
    assert len(seen) == 1


async def test_a_rate_limit_inside_a_200_is_waited_out(scripted):
    limited = web.json_response({"error": {"code": 429, "message": "Busy"}}, headers={"retry-after-ms": "1"})
    model, _ = await scripted(limited, says("Hi"))
    assert (await model.answer(HELLO, [])).text == "Hi"


async def test_a_request_that_ran_out_of_time_is_not_made_again(serve, monkeypatch):
    async def handle(request):
        arrivals.append(request)
        await asyncio.Event().wait()

    arrivals = []
    monkeypatch.setattr(endpoint, "_TIMEOUT_SECONDS", 0.5)
    with pytest.raises(ModelFailure, match="did not answer in time"):
        await Endpoint("tiny", None, await serve(handle), None).answer(HELLO, [])
    assert len(arrivals) == 1


async def test_content_in_parts_is_read_as_its_text(scripted):
    model, _ = await scripted(says([{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hi"}]))
    assert (await model.answer(HELLO, [])).text == "Hi"


async def test_an_endpoint_is_trusted_by_its_ca(serve, project, openssl_context, monkeypatch):
    async def handle(request):
        return says("Hi")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("SSL_CERT_FILE", str(project / "ca.pem"))
    model = Endpoint("tiny", None, await serve(handle, ssl=openssl_context), None)
    assert (await model.answer(HELLO, [])).text == "Hi"


@pytest.mark.parametrize("command", ["run", "ui"])
def test_without_the_extra_a_model_is_refused_before_any_work(project, command):
    code = "import sys; sys.modules['openai'] = None; from gauntlet.cli.main import main; main()"
    words = [sys.executable, "-c", code, "chaos", command, "--model", "tiny", "--workspace", "work"]
    done = subprocess.run(words, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "pip install '.[openai]'" in " ".join(done.stderr.split())) == (2, True)
    assert not (project / "work").exists()

"""A model at any endpoint that speaks OpenAI's chat format."""

import asyncio
import json
import os
import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any, Literal
from urllib.parse import urlsplit

from gauntlet.chaos.pipeline.model import ContextOverflow, ModelFailure, ModelReply, ToolUse
from gauntlet.chaos.relay.wire import Json, as_object
from gauntlet.chaos.values import parsed
from gauntlet.errors import InputError
from gauntlet.trust import client_context

Provider = Literal["openai", "groq", "openrouter", "ollama", "lmstudio"]
# The address, and the variable that holds the key.
_PROVIDERS: dict[Provider, tuple[str, str | None]] = {
    "openai": ("https://api.openai.com/v1", "OPENAI_API_KEY"),
    "groq": ("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
    "openrouter": ("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY"),
    "ollama": ("http://localhost:11434/v1", None),
    "lmstudio": ("http://localhost:1234/v1", None),
}
_OVERFLOW = re.compile(r"context.{0,12}(length|size|window)|too (long|large)|reduce the length", re.IGNORECASE)
_MALFORMED = re.compile(r"tool_use_failed|failed to (call a function|parse)", re.IGNORECASE)
_MALFORMED_RETRIES, _RATE_LIMIT_RETRIES, _TIMEOUT_SECONDS = 2, 3, 120
_RATE_LIMIT = re.compile(r"rate.?limit|per (minute|day)|\b[TR]P[MD]\b", re.IGNORECASE)
# These come with the status of a rate limit, but waiting mends neither.
_NO_QUOTA, _TOO_LARGE = re.compile(r"insufficient_quota"), re.compile(r"request too large", re.IGNORECASE)
_OUTPUT_LIMIT = re.compile(r"max_(?:\w+_)?tokens")
_MENDS = {401: "Check the key.", 404: "Check --model and --base-url."}
# The library adds OpenAI's own settings from the environment. Any other endpoint gets only these.
_HEADERS_FOR_ANYONE = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type"}
# Providers refuse fields that they do not know, so only these go back, and only to one that sent them.
_ECHOED = ("reasoning_content", "reasoning_details", "reasoning", "thinking_blocks", "extra_content")
_OF_ANY_CALL = ("id", "type", "function", "index")
_OUR_PARAMETERS = ("model", "messages", "tools", "stream")


class Endpoint:
    window: int | None = None

    def __init__(
        self,
        model: str,
        provider: Provider | None,
        base_url: str | None,
        key_variable: str | None,
        parameters: Sequence[str] = (),
    ) -> None:
        """Each of `parameters` is NAME=VALUE."""
        if find_spec("openai") is None:
            raise InputError(
                "--model needs the package openai, which is not installed. Run `pip install openai` in Gauntlet's "
                "environment, or `pip install '.[openai]'` in its clone. Without --model, the stand-in runs."
            )
        # A provider's key goes to that provider alone, never to some other --base-url.
        address, usual_variable = (base_url, None) if base_url else _PROVIDERS[provider or "openai"]
        variable = key_variable or usual_variable
        key = os.environ.get(variable, "").strip() if variable else None
        if key == "":
            raise InputError(f"{variable} is not set. Export the key, or leave --model out to use the stand-in.")
        if key and not (key.isascii() and key.isprintable()):
            raise InputError(f"{variable} has a character that no key has. Copy the key again.")
        if not _is_address(address):
            raise InputError(f"--base-url {address} is not an address. Write it like http://localhost:8080/v1.")
        self.label, self._address, self._key = model, address, key
        self._is_openai = not base_url and provider in (None, "openai")
        self._parameters = dict(map(_parameter, parameters))

    async def answer(self, messages: list[Json], tools: list[Json]) -> ModelReply:
        for _ in range(1 + _MALFORMED_RETRIES):
            try:
                return _read(self._message_in(await self._complete(messages, tools)))
            except ValueError as error:
                complaint = f"Your tool call was malformed ({error}). Call it again with a JSON object of arguments."
                messages = [*messages, {"role": "user", "content": complaint}]
        raise ModelFailure(f"{self.label} made a malformed tool call {1 + _MALFORMED_RETRIES} times running.")

    async def _complete(self, messages: list[Json], tools: list[Json]) -> Json:
        import openai

        async def before(request: Any) -> None:
            # The library would try a request again that ran out of time, so the time is kept here.
            deadline.reschedule(asyncio.get_running_loop().time() + _TIMEOUT_SECONDS)
            if not self._is_openai:
                self._withhold_openais_headers(request.headers)

        async def after(response: Any) -> None:
            await response.aread()
            deadline.reschedule(None)
            if response.status_code == 200 and (error := _error_in(as_object(parsed(response.text)))):
                code = as_object(error).get("code")
                response.status_code = code if isinstance(code, int) and 400 <= code < 600 else 400
            if response.is_error and (_NO_QUOTA.search(response.text) or _TOO_LARGE.search(response.text)):
                response.headers["x-should-retry"] = "false"

        request: dict[str, Any] = {"model": self.label, "messages": messages} | ({"tools": tools} if tools else {})
        has_own_ca = any(os.environ.get(name) for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"))
        hooked = openai.DefaultAsyncHttpxClient(
            event_hooks={"request": [before], "response": [after]}, verify=client_context() if has_own_ca else True
        )
        options: dict[str, Any] = {"max_retries": _RATE_LIMIT_RETRIES, "timeout": None, "http_client": hooked}
        try:
            async with (
                asyncio.timeout(None) as deadline,
                openai.AsyncOpenAI(base_url=self._address, api_key=self._key or "none", **options) as client,
            ):
                text = await client.post("/chat/completions", cast_to=str, body=request | self._parameters)
        except openai.APIStatusError as error:
            raise self._failure(error.status_code, error.response.text) from None
        except TimeoutError:
            raise ModelFailure(f"The model at {self._address} did not answer in time: {_TIMEOUT_SECONDS} s.") from None
        except openai.APIError:
            raise ModelFailure(f"The model at {self._address} cannot be reached. Check that it is running.") from None
        return as_object(parsed(text))

    def _withhold_openais_headers(self, headers: Any) -> None:
        is_at_home = "authorization" in headers  # a redirect to another origin has dropped it
        for name in set(headers) - _HEADERS_FOR_ANYONE:
            del headers[name]
        headers["User-Agent"] = "gauntlet"
        if is_at_home:
            headers["Authorization"] = f"Bearer {self._key or 'none'}"

    def _failure(self, status: int, body: str) -> Exception:
        body = body.replace(self._key, "[key]") if self._key else body
        error = _error_in(as_object(parsed(body))) or body
        said = str(as_object(error).get("message") or error)[:400]
        if _NO_QUOTA.search(body):
            return ModelFailure(f"The account at {self._address} has no quota left: {said} Check its billing.")
        if status == 429 or _RATE_LIMIT.search(str(error)):
            is_passing = status == 429 and not _TOO_LARGE.search(said)
            mend = "Try later." if is_passing else "One request is more than the limit allows: raise it."
            return ModelFailure(f"{self._address} is rate limiting: {said} {mend}")
        if limit := _OUTPUT_LIMIT.search(said):
            return ModelFailure(f"{self._address} refused the request: {said} Mend it with --param {limit[0]}=NUMBER.")
        if status in (400, 413) and _OVERFLOW.search(str(error)):
            return ContextOverflow(f"The prompt overflowed the context of {self.label}: {said}")
        if _MALFORMED.search(str(error)):
            return ValueError("the endpoint could not parse it")
        mend = "Give it one, such as --param reasoning_effort=none." if "reasoning_effort" in said else ""
        what = "failed" if status >= 500 else "refused the request"
        return ModelFailure(f"{self._address} {what}: {said} {_MENDS.get(status, mend)}".strip())

    def _message_in(self, completion: Json) -> Json:
        choice = _first_choice(completion)
        if not isinstance(message := choice.get("message"), dict):
            raise ModelFailure(f"{self._address} did not answer in OpenAI's format. Check --base-url.")
        if message.get("refusal") or choice.get("finish_reason") == "content_filter":
            raise ModelFailure(
                f"{self.label} refused to answer: {str(message.get('refusal') or 'a content filter')[:400]}"
            )
        if choice.get("finish_reason") == "length":
            mend = "Raise it, as with --param max_completion_tokens=8000."
            raise ModelFailure(f"The answer of {self.label} was cut off at its limit of output tokens. {mend}")
        return message


def _parameter(given: str) -> tuple[str, Any]:
    name, has_a_value, value = given.partition("=")
    if not name or not has_a_value or name in _OUR_PARAMETERS:
        raise InputError(f"--param takes NAME=VALUE, and none of {', '.join(_OUR_PARAMETERS)}. Got: {name}.")
    try:
        return name, json.loads(value)
    except ValueError:
        return name, value


def _first_choice(completion: Json) -> Json:
    return as_object(choices[0]) if isinstance(choices := completion.get("choices"), list) and choices else {}


def _error_in(completion: Json) -> Any:
    return completion.get("error") or _first_choice(completion).get("error")


def _is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _read(message: Json) -> ModelReply:
    """Raises ValueError."""
    uses = []
    for index, call in enumerate(map(as_object, message.get("tool_calls") or ())):
        function = as_object(call.get("function"))
        arguments = function.get("arguments") or {}
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict) or not function.get("name"):
            raise ValueError("it needs a name, and an object of arguments")
        echo = {key: value for key, value in call.items() if key not in _OF_ANY_CALL and value is not None}
        uses.append(ToolUse(str(call.get("id") or f"call_{index}"), str(function["name"]), arguments, echo))
    echo = {key: message[key] for key in _ECHOED if message.get(key) is not None}
    content = message.get("content") or ""
    parts = map(as_object, content) if isinstance(content, list) else [{"text": content}]
    return ModelReply("".join(str(each.get("text", "")) for each in parts), tuple(uses), echo)

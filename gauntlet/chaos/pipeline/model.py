"""What an agent needs of a model, and a client for any endpoint that speaks OpenAI's format."""

import json
import os
import re
from dataclasses import dataclass
from typing import Any, Literal, Protocol
from urllib.parse import urlsplit

from gauntlet.chaos.relay.wire import Json, as_object
from gauntlet.errors import GauntletError, InputError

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


class ModelFailure(GauntletError):
    """The model gave no usable answer."""


class ContextOverflow(ModelFailure):
    pass


@dataclass(frozen=True, slots=True)
class ToolUse:
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Answer:
    text: str = ""
    uses: tuple[ToolUse, ...] = ()

    def as_message(self) -> Json:
        calls = [
            {"id": use.id, "type": "function", "function": {"name": use.name, "arguments": json.dumps(use.arguments)}}
            for use in self.uses
        ]
        return {"role": "assistant", "content": self.text} | ({"tool_calls": calls} if calls else {})


class Model(Protocol):
    label: str
    # In characters, where it is known.
    window: int | None

    async def answer(self, messages: list[Json], tools: list[Json]) -> Answer: ...


def prompt_size(messages: list[Json], tools: list[Json]) -> int:
    return len(json.dumps([messages, tools]))


class Endpoint:
    window: int | None = None

    def __init__(self, model: str, provider: Provider | None, base_url: str | None, key_variable: str | None) -> None:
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

    async def answer(self, messages: list[Json], tools: list[Json]) -> Answer:
        for _ in range(1 + _MALFORMED_RETRIES):
            try:
                return _read(await self._complete(messages, tools))
            except ValueError as error:
                complaint = f"Your tool call was malformed ({error}). Call it again with a JSON object of arguments."
                messages = [*messages, {"role": "user", "content": complaint}]
        raise ModelFailure(f"{self.label} made a malformed tool call {1 + _MALFORMED_RETRIES} times running.")

    async def _complete(self, messages: list[Json], tools: list[Json]) -> Json:
        import openai

        request: dict[str, Any] = {"model": self.label, "messages": messages} | ({"tools": tools} if tools else {})
        try:
            async with openai.AsyncOpenAI(
                base_url=self._address,
                api_key=self._key or "none",
                max_retries=_RATE_LIMIT_RETRIES,
                timeout=_TIMEOUT_SECONDS,
            ) as client:
                raw = await client.chat.completions.with_raw_response.create(**request)
        except openai.APIStatusError as error:
            said = (error.message.replace(self._key, "[key]") if self._key else error.message)[:400]
            if error.status_code in (400, 413) and _OVERFLOW.search(said):
                raise ContextOverflow(f"The prompt overflowed the context of {self.label}: {said}") from None
            if _MALFORMED.search(said):
                raise ValueError("the endpoint could not parse it") from None
            mends = {
                401: "Check the key.",
                404: "Check --model and --base-url.",
                429: "It is rate limiting; try later.",
            }
            raise ModelFailure(
                f"{self._address} refused the request: {said} {mends.get(error.status_code, '')}"
            ) from None
        except openai.APITimeoutError:
            raise ModelFailure(f"The model at {self._address} did not answer in time.") from None
        except openai.APIError:
            raise ModelFailure(f"The model at {self._address} cannot be reached. Check that it is running.") from None
        try:
            return dict(json.loads(raw.text)["choices"][0]["message"])
        except (ValueError, LookupError, TypeError):
            raise ModelFailure(f"{self._address} did not answer in OpenAI's format. Check --base-url.") from None


def _is_address(text: str) -> bool:
    try:
        parts = urlsplit(text)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def _read(message: Json) -> Answer:
    """Raises ValueError."""
    uses = []
    for index, call in enumerate(map(as_object, message.get("tool_calls") or ())):
        function = as_object(call.get("function"))
        arguments = function.get("arguments") or {}
        arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
        if not isinstance(arguments, dict) or not function.get("name"):
            raise ValueError("it needs a name, and an object of arguments")
        uses.append(ToolUse(str(call.get("id") or f"call_{index}"), str(function["name"]), arguments))
    return Answer(str(message.get("content") or ""), tuple(uses))

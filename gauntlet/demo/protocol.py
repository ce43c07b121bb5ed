"""What every endpoint shares: who is calling, what they sent, and the shape of an answer."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from gauntlet.demo.storage import OrmTable, R, Row

ID = "{id:[0-9]{1,18}}"
DOCUMENT_PATH = "/openapi.json"

Name = Annotated[str, Field(min_length=1, max_length=200)]


class RequestModel(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")


B = TypeVar("B", bound=RequestModel)


@web.middleware
async def errors_as_json(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except web.HTTPClientError as error:
        allow = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
        return web.json_response({"error": error.text}, status=error.status, headers=allow)


@web.middleware
async def require_user(request: web.Request, handler: Handler) -> web.StreamResponse:
    if not request.headers.get("X-User") and request.path != DOCUMENT_PATH:
        raise web.HTTPUnauthorized(text="Say who you are in the X-User header.")
    return await handler(request)


@web.middleware
async def buffer_body(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Read the body first, so that no handler waits for a slow client while it holds a lock."""
    try:
        await request.read()
    except (web.RequestPayloadError, ConnectionError):
        raise web.HTTPBadRequest(text="The body is cut short or wrongly encoded.") from None
    return await handler(request)


def user_of(request: web.Request) -> str:
    return request.headers["X-User"]


def id_of(request: web.Request) -> int:
    return int(request.match_info["id"])


async def body_of(request: web.Request, shape: type[B]) -> B:
    try:
        return shape.model_validate_json(await request.read())
    except ValidationError as error:
        problem = error.errors()[0]
        field = ".".join(map(str, problem["loc"])) or "body"
        raise web.HTTPBadRequest(text=f"{field}: {problem['msg']}.") from None


async def get_or_404(table: OrmTable[R], request: web.Request) -> R:
    row = await table.get(id_of(request))
    if row is None:
        raise web.HTTPNotFound(text=f"There is nothing at {request.path}.")
    return row


def answer(rows: Row | Sequence[Row], status: int = 200) -> web.Response:
    return web.json_response(asdict(rows) if isinstance(rows, Row) else [asdict(row) for row in rows], status=status)

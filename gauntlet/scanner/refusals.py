"""A form, a page, a redirect and GraphQL refuse with a status that elsewhere means success."""

import html
import re
from dataclasses import replace

from gauntlet.scanner.recipes import Recipe
from gauntlet.trace.model import Exchange
from gauntlet.trace.response import Response
from gauntlet.trace.served import refused_in_body

_NOT_FOUND = re.compile(r"(?i)not[ _-]?(found|exist)|no such|n.t exist|unknown|foreign key|invalid (pk|id)\b")
_FORBIDDEN = re.compile(r"(?i)forbidden|unauth|not.{0,9}(authori|allowed|permitted|yours|own)|permission|denied")
_ERROR_IN_A_PAGE = re.compile(
    r"""class=["'][^"'<>]{0,60}(?:error|alert|invalid)[^<>]{0,99}>((?:\s*<\w+>)?[^<]{3,200})"""
)
_MOST_ERRORS = 4
_A_LOGIN = re.compile(r"(?i)^[^?]*(log|sign)[-_]?in")


def says_not_found(status: int, complaint: str) -> bool:
    """A 403 may hide a missing thing, and a 500 a broken foreign key."""
    return status in (403, 404, 500) or _NOT_FOUND.search(complaint) is not None


def as_meant(exchange: Exchange, recipe: Recipe) -> Exchange:
    """With the status that its answer means."""
    response = exchange.response
    if response is None or response.status >= 400:
        return exchange
    is_graphql = recipe.manner == "graphql" and response.status < 300
    status = _of_graphql(exchange, response) if is_graphql else _of_a_site(response, recipe)
    if status is None:
        return exchange
    return replace(exchange, response=replace(response, status=status), note=f"as a {response.status}")


def gist_of(page: str) -> str:
    """Of a page that refuses: its error messages, or else its title."""
    found = _ERROR_IN_A_PAGE.findall(page) or re.findall(r"<title>([^<]*)", page)
    return " ".join(html.unescape(re.sub(r"<[^<>]*>", " ", each)) for each in found[:_MOST_ERRORS]) or page


def _of_graphql(exchange: Exchange, response: Response) -> int | None:
    if refused_in_body(exchange):
        return 403 if _FORBIDDEN.search(response.text) else 404 if _NOT_FOUND.search(response.text) else 400
    data = response.body.get("data") if isinstance(response.body, dict) else None
    answers = list(data.values()) if isinstance(data, dict) else [True]
    # A mutation may tell of its refusal in its own payload.
    if all(isinstance(each, dict) and (each.get("errors") or each.get("userErrors")) for each in answers):
        return 403 if _FORBIDDEN.search(response.text) else 400
    return 404 if all(each is None for each in answers) else None


def _of_a_site(response: Response, recipe: Recipe) -> int | None:
    """A form that is refused is shown again. A page or any other write that is refused leads elsewhere."""
    if response.status < 300:
        return 400 if recipe.manner == "form" else None
    if _A_LOGIN.search("".join(response.header_values("location"))) and not recipe.spends_its_account:
        return 401
    if recipe.manner == "page":
        return 404
    return None if recipe.manner == "form" or recipe.only_reads else 400

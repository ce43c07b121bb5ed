"""The little that a scan must know of a GraphQL request: its root fields, and the literals among its arguments."""

import json
import re
from dataclasses import dataclass
from typing import Any

from gauntlet.plan.config import RECORDED_SECRET

# In a scan's own request, a number that may be a secret stands as a variable.
_HIDDEN = f"{{{RECORDED_SECRET}"
_TOKEN = re.compile(
    rf'\{_HIDDEN}\w*\}}|#[^\n]*|"""[\s\S]*?"""|"(?:[^"\\\n]|\\.)*"|-?\d[\d.eE+-]*|\.\.\.|[$@]?[A-Za-z_]\w*|[^\s,]'
)
_KINDS = ("query", "mutation", "subscription")


@dataclass(frozen=True, slots=True)
class GraphqlLiteral:
    argument: str
    value: Any
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class GraphqlQuery:
    kind: str
    fields: str
    text: str
    literals: list[GraphqlLiteral]
    # For each variable, the argument that takes it.
    arguments: dict[str, str]


def query_in(body: Any) -> GraphqlQuery | None:
    if not isinstance(body, dict):
        return None
    name = body.get("operationName")
    if not isinstance(text := body.get("query"), str):
        is_stored = isinstance(name, str) and "persistedQuery" in str(body.get("extensions"))
        return GraphqlQuery("mutation", str(name), "", [], {}) if is_stored else None
    tokens = [each for each in _TOKEN.finditer(text) if each[0][0] != "#"]
    return _parsed(text, tokens, name) if tokens and tokens[0][0] in ("{", "fragment", *_KINDS) else None


def _parsed(text: str, tokens: list[re.Match[str]], wanted: Any) -> GraphqlQuery | None:
    kind, is_wanted, braces, brackets, argument = "query", True, 0, 0, ""
    found: dict[str, str] = {}
    literals, arguments = [], {}
    spelt = ["", *(each[0] for each in tokens), ""]
    for before, token, after in zip(spelt, tokens, spelt[2:], strict=False):
        word = token[0]
        brackets += (word == "(") - (word == ")")
        braces += 0 if brackets else (word == "{") - (word == "}")
        if not (braces or brackets) and word in (*_KINDS, "fragment"):
            kind, is_wanted = word, word != "fragment" and (not wanted or after == wanted)
        elif brackets and braces and after == ":":
            argument = word
        elif brackets and braces and word[0] == "$":
            arguments[word[1:]] = argument
        elif brackets and (value := _value_of(word)) is not None:
            literals.append(GraphqlLiteral(argument, value, *token.span()))
        elif is_wanted and braces == 1 and not brackets and word[0].isalpha() and after != ":" and before != "...":
            found[word] = kind
    return GraphqlQuery(next(iter(found.values())), "+".join(found), text, literals, arguments) if found else None


def _value_of(word: str) -> Any:
    if word.startswith(_HIDDEN):
        return word
    if word.startswith('"""'):
        return word[3:-3]
    try:
        return json.loads(word) if word[0] in '"-' or word[0].isdigit() else None
    except ValueError:
        return None

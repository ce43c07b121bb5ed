"""One request of a plan as a call of `send`."""

import base64
import re

from gauntlet.plan.model import Request
from gauntlet.plan.request import RequestTemplate, binary_holders
from gauntlet.plan.templates import names_in
from gauntlet.reports.curl.shell import in_hex, quote
from gauntlet.reports.curl.variables import Expansion, ScriptNames, ShellVariables

_MOST_REDIRECTS = 10
_PART_HEADING = re.compile(r"(?<=\r\n)(Content-Disposition: form-data; .*)(?=\r\n)")


def send_lines(user: str, request: Request, variables: ShellVariables, base_path: str, is_held: bool) -> list[str]:
    """`user` and `base_path` may have markers. A request that `is_held` waits for its race's release."""
    names, request, lines = variables.names, request.model_copy(deep=True), []
    lines += [f"[ -f {file} ] || stop {quote(f'{file} must be in this folder')}" for file in _files(request)]
    printers = _set_blobs_aside(request, variables)
    template = RequestTemplate(request)
    scope = variables.scope(request.model_dump(exclude_unset=True))
    rendered = template.render(scope)
    path = RequestTemplate(request.model_copy(update={"query": {}})).render(scope).path
    query, options = rendered.path[len(path) + 1 :], []
    if template.is_link:
        lines.append(f"locate {names.word(base_path)} {names.word(path, 'in_path')}")
        target = '"$located"'
    elif names.pattern.search(rendered.path):
        target = names.word(base_path + path, "in_path")
    else:
        target, query = names.word(base_path + rendered.path, "in_path"), ""
    if query:
        options.append(f"--query {names.word(query, 'in_query')}")
    for name, value in rendered.headers:
        options.append("-H " + names.word(f"{name}:" if value is None else f"{name}: {value}"))
    if rendered.body:
        options.append(_body(request, rendered.body[1], rendered.body[2], names, printers))
    if request.follow_redirects:
        options.append(f"--follow {_MOST_REDIRECTS}")
    if template.closes:
        options.append(f"--cut-off {max(template.hang_up_s or template.read_for_s or 0, 0.001):.3f}")
    elif "timeout_s" in request.model_fields_set:
        options.append(f"--timeout {max(request.timeout_s, 0.001):.3f}")
    command = "held=1 send" if is_held else "send"
    return [*lines, " ".join([command, names.word(user), quote(request.method), target, *options])]


def _files(request: Request) -> list[str]:
    return [quote(f"./{holder.file}") for _, holder in binary_holders(request) if holder.file]


def _set_blobs_aside(request: Request, variables: ShellVariables) -> dict[str, str]:
    """Puts a marker in place of the bytes that are not at hand. Gives the command that prints them, for each marker."""
    printers = {}
    for _, holder in binary_holders(request):
        if holder.file:
            command = f"cat {quote(f'./{holder.file}')}"
        elif holder.base64 and names_in(holder.base64):
            command = f"printf %s {variables.names.word(variables.text(holder.base64))} | base64 --decode"
        else:
            continue
        marker = str(variables.names.marker(Expansion(f"$({command})")))
        holder.file, holder.base64, printers[marker] = None, base64.b64encode(marker.encode()).decode(), command
    return printers


def _body(request: Request, content: bytes, media_type: str, names: ScriptNames, printers: dict[str, str]) -> str:
    if request.body_kind == "body":
        return f"--json {names.json_word(content.decode())}"
    typed = f"--type {quote(media_type)}"
    if request.body_kind in ("form", "text") and b"\0" not in content:
        text = content.decode(errors="surrogatepass")
        return f"{typed} --data {names.word(text, 'in_form' if request.body_kind == 'form' else None)}"
    # No argument can hold a NUL, so these are printed.
    commands, text = [], content.decode("latin-1")
    for index, part in enumerate(_PART_HEADING.split(text) if request.multipart else [text]):
        for n, piece in enumerate(names.pattern.split(part)):
            if n % 2:
                escaper = "in_part_name" if index % 2 else None
                commands.append(printers.get(piece) or f"printf %s {names.word(piece, escaper)}")
            elif piece:
                commands.append(f"printf %b '{in_hex(piece.encode('latin-1'))}'")
    return f"{typed} --bytes <({'; '.join(commands) or ':'})"

"""Stored requests as curl lines for bash. `$URL` stands for the service, and `$SECRET_...` for each credential."""

import re
import shlex
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from gauntlet.plan import jsonvalue
from gauntlet.plan.blobs import BASE64, FILE, SIZE
from gauntlet.trace.model import Exchange
from gauntlet.trace.redaction import FINGERPRINT

_SPLIT = re.compile(f"({FINGERPRINT.pattern})")


def curl_script(exchanges: Sequence[Exchange], origin: str, replicas: Sequence[str] = ()) -> str:
    """Setup's requests and one round's. The lanes of a block run at once, each in its own order."""
    lines = []
    variables = {each: f"URL_{number}" for number, each in enumerate(replicas, 2)}
    ordered = sorted(exchanges, key=lambda each: (each.phase != "setup", each.order))
    for _, step in groupby(ordered, lambda each: (each.phase, each.order[:3])):
        lanes = [
            [_command(each, variables.get(each.origin or "", "URL")) for each in lane]
            for _, lane in groupby(step, lambda each: (each.lane, each.strand))
        ]
        if len(lanes) == 1:
            lines += lanes[0]
        else:
            lines += [f"{lane[0]} &" if len(lane) == 1 else f"({'; '.join(lane)}) &" for lane in lanes] + ["wait"]
    needed = dict.fromkeys(re.findall(r'"\$(SECRET_[0-9a-f]{8})"', "\n".join(lines)))
    guards = [f': "${{{name}:?set it to the credential that was taken out}}"' for name in needed]
    urls = [f'[ -n "${name}" ] || {name}={_quote(url)}' for url, name in ({origin: "URL"} | variables).items()]
    return "\n".join([*urls, *guards, *lines])


def _command(exchange: Exchange, variable: str) -> str:
    """curl cannot tell when a poll fits, so it waits as long as the poll did."""
    line = curl_line(exchange, variable)
    if exchange.first_flight is None:
        return line
    return f"{line} >/dev/null; sleep {(exchange.sent_ns - exchange.first_flight[0]) / 1e9:.2f}; {line}"


def curl_line(exchange: Exchange, variable: str = "URL") -> str:
    headers = exchange.request_headers
    media_type = next((value.lower() for name, value in headers if name.lower() == "content-type"), "")
    body, feed, data = exchange.request_body, "", []
    if isinstance(body, dict) and media_type.startswith("multipart/"):
        headers = [pair for pair in headers if pair[0].lower() != "content-type"]
        data = [_part(name, part) for name, part in body.items()]
    elif isinstance(body, dict) and body.keys() in ({BASE64}, {FILE, SIZE}):
        data = [f"--data-binary @{_bytes_of(body)}"]
    elif body is not None:
        text = _body_text(body, media_type)
        if "\0" in text:  # no argument can hold one
            escaped = text.replace("\\", "\\\\").replace("\0", "\\0000")
            feed, data = f"printf %b {_word(escaped)} | ", ["--data-binary @-"]
        else:
            data = [f"--data-raw {_word(text)}"]
    words = ["curl -sS", "--head" if exchange.method == "HEAD" else f"-X {_word(exchange.method)}"]
    if re.search(r"[\[\]{}]|/\.", exchange.path):
        words.append("--globoff --path-as-is")
    # Without the slash, a path such as @elsewhere would change the host.
    words.append(f'"${variable}"{_word("/" + exchange.path.removeprefix("/"))}')
    if exchange.is_cut_off:
        words.append(f"--max-time {max(exchange.finished_ns - exchange.sent_ns, 1e6) / 1e9:.3f}")
    words += [f"-H {_word(f'{name}: {value}' if value else f'{name};')}" for name, value in headers]
    return feed + " ".join(words + data)


def _body_text(body: Any, media_type: str) -> str:
    if isinstance(body, dict) and "x-www-form-urlencoded" in media_type:
        form = urlencode(body, doseq=True, errors="surrogatepass")
        return re.sub(r"%5Bredacted%3A([0-9a-f]{8})%5D", r"[redacted:\1]", form)
    if isinstance(body, str) and "json" not in media_type:
        return body
    if isinstance(body, str) and body.lstrip().startswith(("{", "[")) and not FINGERPRINT.match(body):
        return body  # JSON that a plan wrote as text
    return jsonvalue.dumps(body).decode(errors="surrogatepass")


def _part(name: str, part: Any) -> str:
    if not isinstance(part, dict):
        return f"--form-string {_word(f'{name}={jsonvalue.as_text(part)}')}"

    def quoted(value: Any) -> str:
        """Unquoted, a leading @ or < would make curl read a file."""
        return '"' + re.sub(r'["\\]', r"\\\g<0>", jsonvalue.as_text(value)) + '"'

    field, options = name.replace("=", "%3D"), f";filename={quoted(part['filename'])}" if "filename" in part else ""
    if media_type := re.match(r"[\w.+-]+/[\w.+-]+", str(part.get("content_type", ""))):
        options += f";type={media_type[0]}"
    if BASE64 in part or FILE in part:
        start = _word(f"{field}={'@' if 'filename' in part else '<'}")
        return f"-F {start}{_bytes_of(part)}{_word(options) if options else ''}"
    content = quoted(part.get("content", ""))
    return f"-F {_word(f'{field}={content}{options}')}"


def _bytes_of(blob: dict[str, Any]) -> str:
    """A file's name, for bash."""
    if BASE64 in blob:
        return f"<(printf %s {_word(jsonvalue.as_text(blob[BASE64]))} | base64 -d)"
    return _word(f"./{Path(str(blob[FILE])).name}")


def _word(text: str) -> str:
    pieces = enumerate(_SPLIT.split(text))
    return "".join(f'"$SECRET_{piece[-9:-1]}"' if n % 2 else _quote(piece) for n, piece in pieces if piece) or "''"


def _quote(text: str) -> str:
    """Whatever a terminal would act on is spelt in hex, so that the line is safe to paste."""
    if text.isprintable():
        return shlex.quote(text)
    raw = text.encode(errors="surrogatepass")
    return "$'" + "".join(chr(b) if 32 <= b < 127 and b not in b"'\\!" else f"\\x{b:02x}" for b in raw) + "'"

"""Keeps, of all that was recorded, the calls to the service."""

import re
from collections import Counter

from yarl import URL

from gauntlet.drone.target import Target
from gauntlet.errors import InputError
from gauntlet.plan.jsonvalue import brief
from gauntlet.scanner.sources.traffic.calls import RecordedCall

Origin = tuple[str, str, int]
_ASSET = re.compile(r"(?i)\.(js|mjs|css|map|png|jpe?g|gif|svg|ico|webp|avif|woff2?|ttf|otf|eot|mp[34]|webm|wasm)$")
_ASSET_TYPE = re.compile(r"(?i)javascript|text/css|font|event-stream")
_LOOPBACK = ("localhost", "127.0.0.1", "::1", "0.0.0.0")
_MOST_NAMED = 6


def calls_to(target: Target, calls: list[RecordedCall], wanted: str | None, file: str) -> list[RecordedCall]:
    """With their paths below the target's own. Raises InputError."""
    calls = [each for each in calls if not _is_an_asset(each)]
    counts = Counter(_folded(each.origin) for each in calls)
    if not counts:
        raise InputError(f"{file} has no answered request other than for assets. Record the service in use.")
    origin = _choose(counts, target, wanted, file)
    calls, base = [each for each in calls if _folded(each.origin) == origin], target.base_path
    if base and (below := [each for each in calls if f"{each.path}/".startswith(f"{base}/")]):
        for each in below:
            each.path = each.path.removeprefix(base) or "/"
        return below
    return calls


def _is_an_asset(call: RecordedCall) -> bool:
    if call.method != "GET":
        return call.method in ("HEAD", "OPTIONS", "CONNECT", "TRACE")
    return bool(_ASSET.search(call.path) or _ASSET_TYPE.search("".join(call.response.header_values("content-type"))))


def _folded(origin: Origin) -> Origin:
    scheme, host, port = origin
    return scheme, "localhost" if host in _LOOPBACK else host, port


def _origin_of(url: URL) -> Origin:
    return _folded((url.scheme, url.host or "", url.port or 0))


def _choose(counts: Counter[Origin], target: Target, wanted: str | None, file: str) -> Origin:
    ours = _origin_of(target.url)
    if wanted:
        fitting = [each for each in counts if _is_spelt(each, wanted)]
    else:
        on_its_host = [each for each in counts if each[1] == ours[1]]
        fitting = [ours] if ours in counts else on_its_host or list(counts)
    if len(fitting) == 1:
        return fitting[0]
    seen = ", ".join(f"{_spelt(each)} ({count} requests)" for each, count in counts.most_common(_MOST_NAMED))
    problem = f"has no one origin that is {brief(wanted)}" if wanted else "has several origins"
    raise InputError(f"{file} {problem}. It has {seen}. Say which is the service's with --har-origin.")


def _spelt(origin: Origin) -> str:
    scheme, host, port = origin
    return f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"


def _is_spelt(origin: Origin, text: str) -> bool:
    try:
        url = URL(text if "://" in text else f"{origin[0]}://{text}")
        return _origin_of(url) == origin
    except ValueError:
        return False

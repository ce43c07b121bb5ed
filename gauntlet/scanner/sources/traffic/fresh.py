"""Templates for a value like a recorded one, which is new in each round."""

import base64
import re
from pathlib import PurePosixPath

from gauntlet.plan.templates import SHORT_LENGTHS
from gauntlet.scanner import markers
from gauntlet.scanner.markers import PREFIX, literal
from gauntlet.scanner.sources.traffic.calls import Upload
from gauntlet.scanner.sources.traffic.secrets import RecordedSecrets
from gauntlet.scanner.templating import retagged
from gauntlet.trace import credentials
from gauntlet.trace.forms import EMAIL, UUID

_DAY = re.compile(r"20\d\d-\d\d-\d\d.*")
_LAST_RUN = re.compile(r"(.*?)([A-Za-z0-9]+)([^A-Za-z0-9]*)", re.DOTALL)
_LARGEST_FILE, _TAG = 64 << 10, 3


def like(text: str, number: int) -> list[str]:
    """Gives the likelier to be accepted first. `number` keeps it apart from the walkthrough's other values."""
    if UUID.fullmatch(text):
        return ["{$uuid}"]
    marker = retagged(f"{PREFIX}{{$unique_lower}}aaa", number)
    if EMAIL.fullmatch(text):
        return [f"{marker}@{literal(text.rpartition('@')[2])}"]
    marker = retagged(f"{PREFIX.upper()}{{$unique_upper}}AAA", number) if text.isupper() else marker
    if (shaped := _shaped(text, number)) is None:
        return [marker]
    is_a_code = any(map(str.isdigit, text)) and not text.islower() and " " not in text
    return [shaped, marker] if is_a_code else [marker, shaped]


def on_another_day(text: str) -> str | None:
    return f"2{{$unique_number_3}}{literal(text[4:])}" if _DAY.fullmatch(text) else None


def _shaped(text: str, number: int) -> str | None:
    """Makes its last run of letters and digits new, in about the same length. What comes before it is not kept."""
    if not (found := _LAST_RUN.fullmatch(text[-100:])):
        return None
    before, run, after = found.groups()
    form = "number" if run.isdigit() else "upper" if run.isupper() else "lower"
    tag = min(_TAG, max(len(run) - SHORT_LENGTHS[1], 1))
    length = min(max(len(run) - tag, SHORT_LENGTHS[0]), SHORT_LENGTHS[-1])
    padding = ("0" if form == "number" else "X" if form == "upper" else "x") * (len(run) - tag - length)
    lead = (
        before
        if re.fullmatch(r"[A-Za-z+]{0,8}[-_ ]?", before)
        else re.sub(r"\d", "1", re.sub(r"[A-Za-z]", "a", before))
    )
    return str(retagged(f"{literal(lead)}{padding}{{$unique_{form}_{length}}}{'0' * tag}{literal(after)}", number))


def file_like(upload: Upload, number: int, secrets: RecordedSecrets) -> dict[str, str]:
    """A browser's export has no file's content."""
    marker, suffix = retagged(f"{PREFIX}{{$unique_lower}}aaa", number), PurePosixPath(upload.filename).suffix
    if not upload.filename:
        return {"filename": "", "content": ""}
    if not 0 < len(upload.content) <= _LARGEST_FILE:
        return markers.upload(marker, as_text=not upload.media_type.startswith("image/"))
    part = {"filename": marker + literal(suffix), "content_type": literal(upload.media_type)}
    text = upload.content.decode(errors="replace")
    if "\ufffd" not in text and credentials.in_text(text, lambda _: "") != text:
        return part | {"content": secrets.in_text(text)}
    return part | {"base64": base64.b64encode(upload.content).decode()}

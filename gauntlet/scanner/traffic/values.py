"""What a scan sends in the place of a recorded literal: one that names a thing must be new, and a secret stays out."""

import base64
import re
from dataclasses import dataclass
from enum import Enum
from pathlib import PurePosixPath
from typing import Any

from gauntlet.plan.templates import SHORT_LENGTHS
from gauntlet.scanner import markers
from gauntlet.scanner.differences import fields_of
from gauntlet.scanner.markers import PASSWORD, UNLIKELY_IDS, literal
from gauntlet.scanner.traffic.calls import Call, Slot, Upload
from gauntlet.scanner.traffic.passwords import IdentityField, is_a_password
from gauntlet.scanner.traffic.secrets import ONCE, Secrets
from gauntlet.scanner.words import (
    AMOUNTS,
    KEYS,
    NAMES,
    PLENTY,
    QUANTITIES,
    TEXTS,
    is_a_person,
    is_a_version,
    is_supply,
    last_stem,
    noun,
    stems,
    tails,
    vocabulary,
    without_key,
)
from gauntlet.trace import credentials
from gauntlet.trace.forms import UUID

_EMAIL, _URL, _DAY = (
    re.compile(r"[^@\s]+@[^@\s]+\.\w+"),
    re.compile(r"(?i)https?://\S+"),
    re.compile(r"20\d\d-\d\d-\d\d.*"),
)
# A code or a number of one of these names no thing.
_COMMON = vocabulary(
    "country currency language locale zip postal postcode zipcode area phone color colour status card house type "
    "version format"
)
# An upsert may go by one of these.
_IDENTIFYING = vocabulary("name slug code key sku username handle login")
_A_CODE = re.compile(r"(?=.*\d)[A-Za-z][\w-]{4,39}")
_REDEEMED = vocabulary("coupon voucher promo promotion discount referral invite invitation gift licence license")
_SEARCHES = vocabulary("q search keyword term")
_COUNTS = AMOUNTS | vocabulary("quantity qty")
_LARGEST_FILE = 64 << 10


class Style(Enum):
    # Recognisable names, plenty of each supply, and one of each amount.
    PLAIN = 0
    # Recognisable names.
    RECORDED = 1
    # Names as long as the recorded ones, and the other texts as they were.
    SHAPED = 2
    # Every text and day is new.
    UNIQUE = 3


def may_be_an_id(call: Call, slot: Slot) -> bool:
    """A whole number whose name tells nothing."""
    is_whole = type(slot.value) is int or (slot.place[0] in ("form", "multipart") and str(slot.value).isdigit())
    is_open = not (call.only_reads or slot.place in call.links or is_a_version(slot.name)) and slot.name.isidentifier()
    return (
        is_whole
        and is_open
        and int(slot.value) > 0
        and QUANTITIES.isdisjoint(stems(slot.name))
        and not slot.name.isupper()
    )


def _is_a_code(slot: Slot, kinds: set[str]) -> bool:
    """As WELCOME10 is, or any one word in a field that is named after a kind of thing."""
    if " " in slot.value or not _COMMON.isdisjoint(stems(slot.name)) or last_stem(slot.name) in TEXTS | NAMES:
        return False
    return bool(_A_CODE.fullmatch(slot.value)) or noun(slot.name) in kinds or last_stem(slot.name) in _REDEEMED


@dataclass(frozen=True, slots=True)
class Values:
    """For one call."""

    call: Call
    style: Style
    # For its markers.
    number: int
    kinds: set[str]
    secrets: Secrets
    # Whether a number that may be an id is sent as nobody's.
    doubts_numbers: bool = True

    def of(self, slot: Slot) -> Any:
        """Gives the template to send."""
        if isinstance(slot.value, Upload):
            return self._upload(slot)
        if slot.is_in_the_path:
            return self._new(slot) if slot.place == self.call.chosen else literal(slot.value)
        chosen = self._chosen(slot)
        return self.secrets.as_recorded(slot) if chosen == slot.value else chosen

    def _chosen(self, slot: Slot) -> Any:
        """Gives a template of the scan's own, or else the recorded value."""
        value, call = slot.value, self.call
        if self.secrets.is_one(slot):
            if self.secrets.is_sent_again(call, slot):
                return value
            return self._password(value) if is_a_password(slot.name) else self._new(slot)
        if call.only_reads and slot.name.lower() in _SEARCHES and value:
            return markers.PREFIX
        if call.only_reads or call.is_an_older_login or isinstance(value, bool) or value == "":
            return value
        if ONCE.search(slot.name) or (slot.place[0] != "header" and UUID.fullmatch(str(value))):
            return "{$round_uuid}"
        if slot.place[0] == "header" or self._is_inherited(slot):
            return value
        if self.is_an_id(slot):
            return self._new(slot)
        if self.doubts_numbers and may_be_an_id(call, slot):
            return UNLIKELY_IDS[0]
        return self._number(slot) if isinstance(value, int | float) or value.isdigit() else self._text(slot)

    @property
    def foreign_ids(self) -> list[Slot]:
        """The slots that may name an older thing, and not the call's own."""
        own = ("", self.call.topic) if self.call.method == "POST" else ()
        open_ones = (
            each for each in self.call.slots if each.place not in self.call.links and not self._is_inherited(each)
        )
        found = [each for each in open_ones if self.is_an_id(each) or may_be_an_id(self.call, each)]
        return [each for each in found if without_key(each.name) not in own and last_stem(each.name) != "name"]

    def _is_inherited(self, slot: Slot) -> bool:
        """A word that its own thing came with, such as the name of a first branch."""
        if not isinstance(slot.value, str) or not slot.value.isalpha() or noun(slot.name) in NAMES | TEXTS:
            return False
        answers = (fields_of(each.response.body) for each in self.call.containers)
        return any(value == slot.value and "." not in path for each in answers for path, value in each.items())

    def is_an_id(self, slot: Slot) -> bool:
        """If it is one of an older thing, the call cannot be sent as it was."""
        name, about = slot.name, without_key(slot.name)
        if slot.is_in_the_path or slot.place[0] == "header" or type(slot.value) not in (str, int) or slot.value == "":
            return False
        if last_stem(name) in KEYS:
            return _COMMON.isdisjoint(stems(name))
        if isinstance(slot.value, str) and _is_a_code(slot, self.kinds):
            return True
        is_a_number = str(slot.value).isdigit() and QUANTITIES.isdisjoint(stems(name))
        return (is_a_number and not self.kinds.isdisjoint(tails(about))) or (
            is_a_person(name) and (is_a_number or " " not in slot.value) and last_stem(name) != "recipient"
        )

    def _password(self, recorded: str) -> str:
        """A second one differs from the first, and a repeated one does not."""
        first = next(each.value for each in self.call.slots if is_a_password(each.name))
        return PASSWORD + ("" if recorded == first and self.call.is_anonymous else "2")

    def _forms(self, slot: Slot) -> list[str]:
        """One recorded text gets one marker, so that two fields which agree go on agreeing."""
        values = [each.value for each in self.call.slots]
        return markers.forms(self.number, values.index(slot.value) if slot.value in values else 0)

    def _new(self, slot: Slot) -> str:
        text, forms = str(slot.value), self._forms(slot)
        if UUID.fullmatch(text):
            return "{$round_uuid}"
        if _EMAIL.fullmatch(text):
            return f"{forms[0]}@example.invalid"
        if text.isdigit():
            return "{$unique_number}"
        if self.style not in (Style.SHAPED, Style.UNIQUE):
            return forms[2] if text.isupper() else forms[0]
        shaped = re.sub(r"[a-z]", "a", re.sub(r"[A-Z]", "A", re.sub(r"\d", "1", text)))
        is_plain = text.isalnum() and (text.isalpha() or text[0].isalpha())
        if is_plain or not markers.is_marker(short := markers.within(literal(shaped))):
            length = min(max(len(text) - 1, SHORT_LENGTHS[0]), SHORT_LENGTHS[-1])
            return f"{{$unique_upper_{length}}}A" if text.isupper() else f"{{$unique_lower_{length}}}a"
        return short

    def _number(self, slot: Slot) -> Any:
        if self.style is not Style.PLAIN or isinstance(slot.value, float):
            return slot.value
        if is_supply(slot.name) and self.call.method == "POST" and not self.call.acts_as:
            return PLENTY
        # What a user pays in is left as it is, and so covers what they then spend.
        is_a_payment = not self.call.links and not any(
            last_stem(each.name) in NAMES for each in self.call.slots if each.place[0] != "header"
        )
        is_a_count = not _COUNTS.isdisjoint(stems(slot.name)) and int(slot.value) > 0
        return 1 if is_a_count and not is_a_payment and self.call.method == "POST" else slot.value

    def _text(self, slot: Slot) -> str:
        text, last = slot.value, last_stem(slot.name)
        if _URL.fullmatch(text):
            return f"https://example.invalid/{self._forms(slot)[0]}"
        if _DAY.fullmatch(text):
            return str(text) if self.style is not Style.UNIQUE else f"2{{$unique_number_3}}{literal(text[4:])}"
        is_identifying = last in _IDENTIFYING and without_key(slot.name).removesuffix("name").rstrip("_") in (
            "",
            "user",
            "new",
            self.call.topic,
        )
        is_identifying |= isinstance(slot.name, IdentityField)
        is_wording = (last in NAMES | TEXTS or last == "recipient") and slot.place != ("text",)
        is_free = is_wording and self.style is not Style.SHAPED
        is_varied = self.style is Style.UNIQUE and not text.isalpha() and slot.place != ("text",)
        return self._new(slot) if _EMAIL.fullmatch(text) or is_identifying or is_free or is_varied else str(text)

    def _upload(self, slot: Slot) -> dict[str, str]:
        """A browser's export has no file's content."""
        upload: Upload = slot.value
        marker, suffix = self._forms(slot)[0], PurePosixPath(upload.filename).suffix
        if not upload.filename:
            return {"filename": "", "content": ""}
        if not 0 < len(upload.content) <= _LARGEST_FILE:
            return markers.upload(marker, as_text=not upload.media_type.startswith("image/"))
        part = {"filename": marker + literal(suffix), "content_type": literal(upload.media_type)}
        text = upload.content.decode(errors="replace")
        if "\ufffd" not in text and credentials.in_text(text, lambda _: "") != text:
            return part | {"content": self.secrets.in_text(text)}
        return part | {"base64": base64.b64encode(upload.content).decode()}

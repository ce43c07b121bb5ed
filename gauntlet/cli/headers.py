"""`-H`. Its errors never quote it, since even a malformed one is likely to hold a credential."""

from gauntlet.errors import InputError
from gauntlet.plan.fields import TOKEN, UNSAFE_IN_HEADER


def parse_headers(lines: list[str]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for number, line in enumerate(lines, 1):
        which = f"-H number {number}" if len(lines) > 1 else "-H"
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not colon or not TOKEN.fullmatch(name):
            raise InputError(f"{which} is not a header. Write it as -H 'Name: value', in quotes.")
        if not value:
            raise InputError(f"{which} has no value. Put 'Name: value' in quotes, and check that any variable is set.")
        if UNSAFE_IN_HEADER.search(value):
            raise InputError(f"{which} has a line break or another control character in its value. Remove it.")
        if name.lower() in map(str.lower, headers):
            raise InputError(f"{which} names the same header as an earlier one. Give each once.")
        headers[name] = value
    return headers

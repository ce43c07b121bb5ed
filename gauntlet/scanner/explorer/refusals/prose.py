"""Finds the fields that a refusal names in its text alone."""

import re
from collections.abc import Iterator

from .complaint import MAX_COMPLAINTS, MAX_TEXT, PLACES, Complaint, PropertyNames

# These wordings carry a dump of the exception, so only their `text` group is kept.
DUMPS = [
    # Spring prints the binding errors, and Pydantic prints a ValidationError.
    r"on field '(?P<field>[^']{1,200})': rejected .{0,900}?[^\[]\]; default message "
    r"\[(?P<text>.{1,300}?)\]\](?= \[[FE]| ?$)",
    r"^(?P<field>\S{1,200})\n  (?P<text>[^\n]{1,300}?) \[type=",
    # Jackson ends with the chain of properties that led to the error.
    r"\A(?P<text>[^;\n]{1,400})[;\n].{0,1500}?through reference chain: (?P<field>[^\n]{1,400})",
]
# Fastify, Joi and Rails each join their sentences in their own way.
JOINTS = re.compile(r"\n|, (?=(?:body|querystring|params|headers)[/ ])|\. (?=\")|, (?=[A-Z][a-z]+ [a-z])")
# In these wordings the `field` group is one field or a list of them, whether or not the request had them.
WORDINGS = [
    r"^(?P<place>body|querystring|params|headers)(?P<parent>/\S*)? must have required property '(?P<field>[^']+)'",
    r"^(?P<place>body|querystring|params|headers)(?P<field>/\S+| (?=must NOT have additional|must be object))",
    r"^(?:Required|Missing) (?:\w+ )?(?P<place>parameter|header|cookie) '(?P<field>[^']+)'",
    r"(?:Unrecognized (?:key\S*(?: in object:)?|field)|unknown field|required property) (?P<field>['\"][^(]+)",
    r"(?:value is empty(?: or invalid)?|[Uu]npermitted parameters?|properties[\w ,]{0,30}"
    r"|[Mm]issing (?:required )?(?:field|parameter)s?): (?P<field>.+)",
    r"^The fields (?P<field>.+) must make a unique set",
    r"^(?:property|each value in) (?P<field>\S+) (?:should|must)",
    r"(?:Key: '\w*|Go struct field \w*)(?P<field>\.[^' ]+)",
    r"^(?:\[|Field validation for ')(?P<field>[\w.]{1,200})(?:\]: |' failed)",
    r'^"(?P<field>[\w.\[\]-]{1,200})" (?:must|is required|is not allowed|length|with value)',
]
SUBJECT = re.compile(
    r"(?:The (?:field |selected )?)?['`]?(?P<name>[\w.\[\]-]{1,80}(?: \w{1,30}){0,3}?)['`]?(?P<label> field)?:? "
    r"(?=(?P<fixed>can.t be blank|is required|has already been|is too|is the wrong|is not (?:a n|incl)|must exist)"
    r"|(?:must|should|is|can|cannot|may)\b)"
)
NO_FIELD = re.compile(r"(?:an?|this|it|you|there|at \w+|one|all|input|value|field|request|auth\w+ation)\b", re.I)
# These words are too common in prose to be taken for a field unless a word such as "invalid" points at them.
COMMON = re.compile(r"\w\w?|for|from|message|detail|error|status|code|title|type|path|timestamp|request|value", re.I)
POINTING = {"this", "that", "invalid", "unknown", "missing", "valid", "same", "duplicate"}


def _subject(sentence: str, names: PropertyNames) -> tuple[str, ...]:
    """Return the field that a sentence starts with, or else the first field of the request that it mentions."""
    if (found := SUBJECT.match(sentence)) and (known := names.find(found["name"])):
        return (known,)
    if found and not NO_FIELD.match(name := found["name"]):
        if re.fullmatch(r"[a-z]\S*", name) and sentence.startswith(("must", "should", "is required"), found.end()):
            return names.path(name)
        if found["label"] or found["fixed"]:
            return names.path(name.lower().replace(" ", "_") if " " in name or name.istitle() else name)
    words = re.findall(r"[\w-]+", sentence)[:60]
    for index, previous in enumerate(["", *words][:-1]):
        known = names.opening(words[index:])
        if known and (previous.lower() in POINTING or not previous or not COMMON.fullmatch(known)):
            return (known,)
    return ()


def _in_sentence(sentence: str, names: PropertyNames) -> list[Complaint]:
    for wording in WORDINGS:
        if found := re.search(wording, sentence):
            parts = found.groupdict("")
            place = "query" if parts.get("place") == "parameter" else PLACES.get(parts.get("place", ""))
            paths = [parts.get("parent", "") + "/" + name.strip(" :\"'.") for name in parts["field"].split(",")]
            # Gitea's text after the field is a bare word such as "Email", which is only understood alone.
            text = sentence.partition("]: ")[2] if sentence.startswith("[") else sentence
            return [Complaint(names.path(path), text, place) for path in paths if " " not in path]
    return []


def in_prose(prose: str, names: PropertyNames) -> Iterator[Complaint]:
    """Yield a complaint for each field that a text names, or a single one if it names none."""
    prose = re.sub(r"^(?:Validation failed:|Value error,|Assertion failed,) ", "", prose[: 5 * MAX_TEXT].strip())
    for dump in DUMPS:
        if errors := list(re.finditer(dump, prose, re.M | re.S)):
            for error in errors:
                chain = re.findall(r'\["([^"]+)"\]', error["field"])
                yield Complaint(tuple(chain) or names.path(error["field"]), error["text"])
            return
    named: list[Complaint] = []
    for sentence in JOINTS.split(prose[:MAX_TEXT])[:MAX_COMPLAINTS]:
        found = _in_sentence(sentence, names) or [Complaint(_subject(sentence, names), sentence)]
        named += [complaint for complaint in found if complaint.field or complaint.place]
    yield from named or [Complaint((), prose[:MAX_TEXT])]

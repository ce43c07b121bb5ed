"""What a value's own spelling tells: that it is a known kind of secret, a word, or made at random."""

import re
from collections.abc import Callable

# The start of each kind of key that its issuer marks as secret.
_PREFIXES = (
    *("sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_", "sk-proj-", "sk-ant-", "sk-svcacct-"),
    *("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_", "glpat-", "pypi-AgE", "dop_v1_", "dckr_pat_"),
    *("xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-", "shpat_", "shpss_", "AIza", "GOCSPX-", "ya29."),
)
_KEYS = (
    rf"(?:{'|'.join(map(re.escape, _PREFIXES))})[\w-]{{8,}}(?:\.[\w-]{{8,}})*",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    r"(?:npm_|hf_|sk-)[A-Za-z0-9]{20,}",
    r"SG\.[\w-]{16,}\.[\w-]{16,}",
    r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(?<=hooks\.slack\.com/services/)[\w/]{16,}",
    r"\$(?:2[aby]|argon2(?:id|i|d))\$[\w$=,./+]{20,}",
)
_KEY = re.compile(rf"(?:(?<![A-Za-z0-9])|(?<=\\n))(?:{'|'.join(_KEYS)})")
# A key whose end was cut off goes as far as its characters do.
_PEM = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?:[\w\s+/=\\:,.]|-(?!----))*(?:-----END [A-Z0-9 ]+-----)?"
)
_URL_PASSWORD = re.compile(r"""(:\\?/\\?/[^\s:/@"'<>]{0,200}:)([^\s/?#"'<>]{1,200})(?=@)""")
_BEARER = re.compile(r"(Bearer )([\w.~+/=-]{16,})")
# In lower case, one of these is in each form above, other than a URL's password.
HINTS = (
    *(prefix.lower() for prefix in _PREFIXES),
    *("akia", "asia", "npm_", "hf_", "sg.", "eyj", "hooks.slack", "$2a$", "$2b$", "$2y$", "$argon2"),
    *("private key", "bearer ", " sk-", '"sk-', "=sk-", ">sk-"),
)

UUID = re.compile(r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
EMAIL = re.compile(r"[^@\s:/]+@[\w.-]+\.[^\W\d_]{2,}")
MOMENT = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+ ?(Z|[+-][\d:]+)?)?)?|\d\d?[./]\d\d?[./]\d{4}|\d\d?:\d\d(:\d\d)?")
# A scan's marker, or what {$unique} gives.
MARKER = re.compile(r"(?i:gauntlet)|g[0-9a-f]{11}")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+")
_VOWEL, _UNSPEAKABLE = re.compile(r"[aeiouy]"), re.compile(r"[^aeiouy]{7}|.{24}")
_ONE_TOKEN = re.compile(r"[\w.~+/=:|-]{16,}", re.ASCII)
_CARD = re.compile(r"[2-6](?:[ -]?\d){12,18}", re.ASCII)
_SHORTEST_RANDOM_RUN, _LONG_WORD = 8, 14
_LETTERS_IN_A_WORD, _LEAST_SHARE_OF_VOWELS = 2.5, 0.25


def has_a_url_password(text: str) -> bool:
    return "@" in text and _URL_PASSWORD.search(text) is not None


def replace_private_keys(text: str, replace: Callable[[str], str]) -> str:
    return _PEM.sub(lambda found: replace(found[0]), text) if "-----" in text else text


def replace_known(text: str, replace: Callable[[str], str]) -> str:
    """Replaces each issuer's key, bearer token and URL's password."""
    text = _URL_PASSWORD.sub(lambda found: found[1] + replace(found[2]), text) if "@" in text else text
    text = _KEY.sub(lambda found: replace(found[0]), text)
    return _BEARER.sub(lambda found: found[0] if is_words(found[2]) else found[1] + replace(found[2]), text)


def words_in(text: str) -> list[str]:
    """Splits at signs, digits and capitals, and gives the words in lower case."""
    return [word.lower() for word in _WORD.findall(text)]


def is_words(text: str) -> bool:
    """Tells whether it has no digit, and its letters could be spoken."""
    if any(map(str.isdigit, text)):
        return False
    for run in re.findall(r"[^\W_]+", text):
        words = words_in(run)
        without_vowels = sum(word.isascii() and not _VOWEL.search(word) for word in words)
        is_jumbled = len(words) > 2 and (len(run) < _LETTERS_IN_A_WORD * len(words) or without_vowels > 1)
        if is_jumbled or any(map(_is_unspeakable, words)):
            return False
    return True


def _is_unspeakable(word: str) -> bool:
    lacks_vowels = len(word) >= _LONG_WORD and len(_VOWEL.findall(word)) < _LEAST_SHARE_OF_VOWELS * len(word)
    return word.isascii() and (lacks_vowels or _UNSPEAKABLE.search(word) is not None)


def is_random(text: str) -> bool:
    """Tells whether it is one long token that nobody would type. A UUID, a time and a marker are not."""
    if not _ONE_TOKEN.fullmatch(text) or UUID.search(text) or MOMENT.fullmatch(text) or "gauntlet" in text.lower():
        return False
    runs = re.findall(rf"[A-Za-z0-9]{{{_SHORTEST_RANDOM_RUN},}}", MARKER.sub(" ", text))
    return any(not (run.isdigit() or is_words(run)) for run in runs)


def spellings_of(secret: object) -> list[str]:
    """Gives its text, and for a card's number also the bare digits, which a service may answer with."""
    text = str(secret)
    return list(dict.fromkeys([text, re.sub(r"\D", "", text) if is_a_card_number(text) else text]))


def is_a_card_number(text: str) -> bool:
    """Goes by its length and its check digit."""
    if not _CARD.fullmatch(text):
        return False
    digits = [int(character) for character in reversed(text) if character.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0

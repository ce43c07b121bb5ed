"""What the fields are called. Nothing else in an example depends on it."""

from tests.judge.serial.generated.example import NOISES

_STATE_ROLES = ("value", "used", "rows", "label", "size", "more")
_NOISE_ROLES = (*NOISES, "key", "nonce")
_LIKE_NOISE = ("ttl", "took", "updated_at", "total", "next", "id", "etag", "expires", "timestamp", "request_id")
_LIKE_STATE = (
    *("balance", "count", "amount", "stock", "quantity", "votes", "credits", "seats", "owner", "members", "price"),
    *("score", "likes", "status", "title", "number", "position", "paid"),
)


def plain_names():
    return {role: role for role in (*_STATE_ROLES, *_NOISE_ROLES)}


def deceptive_names(example):
    dice = example.dice("names")
    names = [*dice.sample(_LIKE_NOISE, len(_STATE_ROLES)), *dice.sample(_LIKE_STATE, len(_NOISE_ROLES))]
    return dict(zip((*_STATE_ROLES, *_NOISE_ROLES), names, strict=True))

"""The bugs in the default variant. None of them is in the fixed one."""

from typing import Literal, NamedTuple


class Bug(NamedTuple):
    name: str
    kind: Literal["race", "ownership"]
    operations: tuple[str, ...]
    description: str


BUGS = [
    Bug(
        "refresh-twice",
        "race",
        ("POST /auth/refresh",),
        "Overlapping refreshes with one single-use refresh token all succeed.",
    ),
    Bug("two-defaults", "race", ("POST /addresses",), "Two default addresses added together both stay the default."),
    Bug(
        "torn-wallet",
        "race",
        ("GET /wallet",),
        "A wallet read while money moves shows a balance that is not the sum of its entries.",
    ),
    Bug(
        "double-top-up",
        "race",
        ("POST /wallet/top-ups",),
        "Overlapping top-ups with one Idempotency-Key are each credited.",
    ),
    Bug(
        "overdraft",
        "race",
        ("POST /wallet/transfers",),
        "Overlapping transfers spend the same money and leave a negative balance.",
    ),
    Bug(
        "stale-etag",
        "race",
        ("PATCH /products/{product_id}",),
        "Overlapping edits with the same If-Match both succeed, and one overwrites the other.",
    ),
    Bug(
        "duplicate-coupon",
        "race",
        ("POST /coupons",),
        "Overlapping requests create several coupons with the same code.",
    ),
    Bug(
        "lost-cart-addition",
        "race",
        ("POST /cart/items",),
        "Overlapping additions of one product all succeed, but the cart loses some of them.",
    ),
    Bug(
        "oversell",
        "race",
        ("POST /checkout",),
        "Buyers who check out together all get the last unit, and the stock goes negative.",
    ),
    Bug(
        "stale-cancel",
        "race",
        ("POST /orders/{order_id}/cancel",),
        "A cancel that overlaps another cancel, a payment or a shipment acts on the old status, "
        "so it refunds and restocks twice, keeps the payment or undoes a shipped order.",
    ),
    Bug(
        "foreign-photo",
        "ownership",
        ("PUT /products/{product_id}/photo",),
        "Any user can replace the photo of another seller's product.",
    ),
    Bug(
        "foreign-address",
        "ownership",
        ("PATCH /orders/{order_id}",),
        "A buyer can put another user's address id in the body and read that address on their own order.",
    ),
    Bug(
        "foreign-export",
        "ownership",
        ("GET /exports/{export_id}/download",),
        "Any user can download another user's export of orders.",
    ),
]

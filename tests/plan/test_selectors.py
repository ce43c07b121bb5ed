import pytest

from gauntlet.plan.selectors import MISSING, compile_selector, extracted_value
from gauntlet.trace.response import Response


@pytest.mark.parametrize(
    ("selector", "value"),
    [
        ("items.0.id", 1),
        ("items[-1].id", 2),
        ("items.2.id", MISSING),
        ("none", MISSING),
        ("$.items[*].id", [1, 2]),
        ("$.items[?@.id > 1].id", 2),
        ("$.other[*]", MISSING),
        ("header:etag", "v1"),
        ("cookie:sid", "abc"),
        ("cookie:Path", MISSING),
        (r"regex:(\p{L}+)", "items"),
    ],
)
def test_extraction(selector, value):
    body = b'{"items": [{"id": 1}, {"id": 2}], "none": null}'
    response = Response(200, [("ETag", "v1"), ("Set-Cookie", "sid=abc; Path=/")], body, len(body))
    assert extracted_value(compile_selector(selector)(response)) == value

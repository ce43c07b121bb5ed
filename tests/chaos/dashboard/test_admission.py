import json

import aiohttp
from yarl import URL


async def test_only_the_page_itself_is_answered(address):
    home = URL(address)
    order = {"action": "switch", "switch": "fault", "mode": "tool_loop", "on": True}
    strangers = [
        ({}, {}),
        ({"token": "wrông"}, {}),
        (home.query, {"Origin": "http://other.invalid"}),
        (home.query, {"Origin": "null"}),
        (home.query, {"Host": f"other.invalid:{home.port}"}),
    ]
    async with aiohttp.ClientSession(home.origin()) as client:
        for method, path in [("GET", "/"), ("GET", "/events"), ("GET", "/audit.json"), ("POST", "/order")]:
            for query, headers in strangers:
                async with client.request(method, path, params=query, headers=headers, json=order) as response:
                    assert response.status == 403, (path, query, headers)
        for bad in ["{", "[]", json.dumps(order | {"mode": "none"}), '{"action":"decide","id":"1","approved":true}']:
            async with client.post("/order", params=home.query, data=bad) as response:
                assert response.status == 400, bad
        async with client.get("/audit.json", params={**home.query, "kind": "switch"}) as response:
            assert await response.json() == []

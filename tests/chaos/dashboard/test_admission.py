import json

import aiohttp
import pytest
from yarl import URL

ROUTES = [*(("GET", path) for path in ("/", "/live", "/events", "/rows", "/audit.json")), ("POST", "/order")]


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
        for method, path in ROUTES:
            for query, headers in strangers:
                async with client.request(method, path, params=query, headers=headers, json=order) as response:
                    assert response.status == 403, (path, query, headers)
            async with client.request(method, path, params=home.query) as response:
                assert "default-src 'none'" in response.headers["Content-Security-Policy"], path
        for query, headers in strangers:
            with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
                await client.ws_connect("/live", params=query, headers=headers)
        async with client.post("/order", params=home.query, json={"action": "run", "single": "yes"}) as response:
            assert response.status == 400
        for bad in ["{", "[]", json.dumps(order | {"mode": "none"}), '{"action":"decide","id":"1","approved":true}']:
            async with client.post("/order", params=home.query, data=bad) as response:
                assert response.status == 400, bad
        async with client.get("/audit.json", params={**home.query, "kind": "switch"}) as response:
            assert await response.json() == []

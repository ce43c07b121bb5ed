import json

import pytest

from gauntlet.chaos.config import Server, Unavailable, load_config
from gauntlet.errors import InputError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_what_editors_and_other_hosts_write_loads(tmp_path, encoding):
    path = tmp_path / "mcp.json"
    path.write_text('{"mcpServers": {"é": {"command": "x", "args": [80], "autoApprove": []}}}', encoding)
    assert load_config(path).servers["é"].args == ["80"]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({}, "either `command`"),
        ({"command": "x", "url": "http://127.0.0.1"}, "either `command`"),
        ({"url": "127.0.0.1"}, "must start with http"),
        ({"command": "x", "args": "-v"}, "args: .*list"),
        ({"command": "x", "env": {"KEY": ["hunter2"]}}, "env.KEY: .*string"),
    ],
)
def test_a_bad_server_is_named_with_the_cause(tmp_path, entry, cause):
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"good": {"command": "x"}, "files": entry}}))
    with pytest.raises(InputError, match=f"mcpServers.files.*{cause}") as raised:
        load_config(path)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        (b"{\n,", ":2: not valid JSON"),
        (b'{"\xe9": 1}', "Save it as UTF-8"),
        (b"[]", "the top level"),
        (b'{"mcpServers": {}}', "at least 1"),
        (b'{"mcpServers": {"a": {}, "a": {}}}', "'a' is given twice"),
        (b'{"mcpServers": {"a": {"command": "x"}}, "gauntlet": {"wrights": []}}', "gauntlet.wrights"),
    ],
)
def test_a_bad_file_says_why(tmp_path, content, cause):
    path = tmp_path / "mcp.json"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        load_config(path)


def test_variables_expand_as_in_a_shell_but_must_be_set(monkeypatch):
    monkeypatch.setenv("FULL", "v")
    monkeypatch.setenv("EMPTY", "")
    monkeypatch.delenv("UNSET", raising=False)
    server = Server(command="x", args=["${FULL:-d}", "${EMPTY}", "${EMPTY:-d}", "${UNSET:-}"])
    assert server.expanded().args == ["v", "", "d", ""]
    with pytest.raises(Unavailable, match="UNSET is not set"):
        Server(command="${UNSET}").expanded()

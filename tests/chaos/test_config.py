import json

import pytest

from gauntlet.chaos.config import Server, Unavailable
from gauntlet.chaos.config_file import load_config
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
        ("npx", "not an object"),
        ({"command": "x", "args": ["${input:api-key}"]}, "set GAUNTLET_INPUT_API_KEY"),
        ({"command": "${command:python.path}"}, "only an editor"),
        ({"command": "x", "env": {"A": "${env:NEVER_SET}"}}, "NEVER_SET is not set"),
        ({"command": "x", "envFile": "no.env"}, "no.env cannot be read"),
    ],
)
def test_a_bad_server_has_its_cause_and_stops_no_other(tmp_path, entry, cause):
    path = tmp_path / "mcp.json"
    path.write_text(json.dumps({"mcpServers": {"good": {"command": "x"}, "files": entry}}))
    good, bad = load_config(path).servers.values()
    assert good.expanded().command == "x"
    with pytest.raises(Unavailable, match=cause) as raised:
        bad.expanded()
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


def test_an_editors_config_means_what_it_does_there(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "from-the-shell")
    monkeypatch.setenv("GAUNTLET_INPUT_API_KEY", "from-an-input")
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbf# Keys\r\nexport FILED="from-a-${file}"\r\nPORT=1\r\n')
    (path := tmp_path / ".vscode" / "mcp.json").parent.mkdir()
    path.write_text("""{
      // As VS Code writes it.
      "inputs": [{"id": "api-key", "password": true}, {"id": "region", "default": "north"}],
      "servers": {
        "local": {
          "type": "stdio", "command": "${workspaceFolder}${/}run", /* a comment */ "envFile": ".env",
          "args": ["${input:region}", "// no comment", "${kept:1:2}", false,],
          "env": {"A": "${env:TOKEN}", "B": "${input:api-key}", "ON": true, "PORT": 80, "NONE": null},
        },
        "remote": {"serverUrl": "http://127.0.0.1:1/mcp"},
        "odd": {"disabled": true, "args": 5},
      },
    }""")
    config = load_config(path)
    local, remote, odd = config.servers.values()
    local = local.expanded()
    assert (local.command, local.cwd) == (str(tmp_path / "run"), str(tmp_path))
    assert local.args == ["north", "// no comment", "${kept:1:2}", "false"]
    secret = {"A": "from-the-shell", "B": "from-an-input", "FILED": "from-a-${file}"}
    assert local.env == secret | {"ON": "true", "PORT": "80"}
    assert set(secret.values()) <= config.secrets()
    assert (remote.url, odd.disabled) == ("http://127.0.0.1:1/mcp", True)

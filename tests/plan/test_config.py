import pytest

from gauntlet.errors import InputError
from gauntlet.plan.config import load_config


def test_the_environment_is_expanded_in_users_and_vars_only(project, configure, monkeypatch):
    monkeypatch.setenv("PIN", "1234")
    configure("users: {a: {K: 'x ${PIN}'}}\nvars: {v: ['${PIN}']}\nallow_hosts: ['${PIN}']\nlimits:\n")
    config = load_config(project)
    assert (config.users, config.vars, config.allow_hosts) == ({"a": {"K": "x 1234"}}, {"v": ["1234"]}, ["${PIN}"])
    assert set(config.credentials) == {"1234"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vars:\n  a: ${GAUNTLET_UNSET}", r"yaml:2: vars\.a: .*not set"),
        ("vars:\n  a: ${A:-hunter2}", "not supported"),
        ("users: {a: hunter2}", r"users\.a: should be an object"),
        ("allow_host: [a]", "allow_hosts"),
        ("tls: {ca_file: ~no-such-user/ca.pem}", r"tls\.ca_file"),
        ("vars: {}\n---\nvars: {}", "one document"),
    ],
)
def test_a_bad_config_is_refused_without_its_values(project, configure, text, message):
    configure(text)
    with pytest.raises(InputError, match=message) as refused:
        load_config(project)
    assert "hunter2" not in str(refused.value)

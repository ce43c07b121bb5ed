import ssl
from datetime import datetime

import pytest
import trustme

from gauntlet import InputError
from gauntlet.drone.target import PinnedResolver, find_target
from gauntlet.plan.config import Config


def resolving_to(*addresses):
    async def resolve(host):
        if not addresses:
            raise OSError("no such name")
        return list(addresses)

    return resolve


@pytest.mark.parametrize("url", ["127.0.0.1:80", "http://[::1]", "http://localhost", "http://a.localhost"])
async def test_loopback_needs_no_resolver(url):
    assert set((await find_target(url, Config(), resolving_to())).addresses) & {"127.0.0.1", "::1"}


@pytest.mark.parametrize("addresses", [["192.0.2.1"], ["127.0.0.1", "192.0.2.1"], ["::ffff:192.0.2.1"], []])
@pytest.mark.parametrize("allowed", [[], ["app.test:81"], ["test"]])
async def test_other_hosts_are_refused_with_the_line_to_add(addresses, allowed):
    with pytest.raises(InputError, match=r"allow_hosts: \[app.test\]"):
        await find_target("http://app.test:80", Config(allow_hosts=allowed), resolving_to(*addresses))


@pytest.mark.parametrize(("allowed", "address"), [([], "127.0.0.1"), (["App.test:80"], "192.0.2.1")])
async def test_an_accepted_name_is_pinned(allowed, address):
    target = await find_target("http://app.test", Config(allow_hosts=allowed), resolving_to(address))
    assert [each["host"] for each in await PinnedResolver(target).resolve("app.test")] == [address]


@pytest.mark.parametrize("url", ["", "ftp://localhost", "http://a:b@localhost", "localhost:99999", "localhost/?a=1"])
async def test_unusable_urls(url):
    with pytest.raises(InputError, match="The url"):
        await find_target(url, Config(), resolving_to())


@pytest.mark.parametrize(
    ("tls", "wants_client", "outcomes"),
    [
        ("{ca_file: ca.pem}", False, {"ok"}),
        ("{verify: false}", False, {"ok"}),
        ("{}", False, {"tls_error"}),
        ("{ca_file: ca.pem, client_cert: client.pem}", True, {"ok"}),
        # Under TLS 1.3 the refusal comes after the handshake, and its alert may be lost.
        ("{ca_file: ca.pem}", True, {"tls_error", "connection_reset"}),
    ],
)
async def test_tls(send, record, project, configure, tls, wants_client, outcomes):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project / "ca.pem")
    if wants_client:
        authority.issue_cert("client.test").private_key_and_cert_chain_pem.write_to_path(project / "client.pem")
        authority.configure_trust(context)
        context.verify_mode = ssl.CERT_REQUIRED
    configure(f"tls: {tls}")
    service = await record(ssl=context)
    assert (await send(service.url))["outcome"] in outcomes
    assert len(service.requests) == (outcomes == {"ok"})


async def test_a_ca_that_openssl_made_is_trusted(send, record, configure, openssl_context):
    configure("tls: {ca_file: ca.pem}")
    assert (await send((await record(ssl=openssl_context)).url))["outcome"] == "ok"


async def test_an_intermediate_ca_is_trusted(send, record, project, configure):
    authority, context = trustme.CA().create_child_ca(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(project / "ca.pem")
    configure("tls: {ca_file: ca.pem}")
    assert (await send((await record(ssl=context)).url))["outcome"] == "ok"


@pytest.mark.parametrize(
    ("host", "year", "is_its_ca", "advice"),
    [
        ("127.0.0.1", 2999, False, "must name a file that holds the CA that signed it"),
        ("another.test", 2999, True, "a host in the URL that its subjectAltName lists"),
        ("127.0.0.1", 2001, True, "renew it"),
    ],
)
async def test_the_advice_fits_why_a_certificate_is_refused(
    send, record, project, configure, host, year, is_its_ca, advice
):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(host, not_after=datetime(year, 1, 1)).configure_cert(context)
    (authority if is_its_ca else trustme.CA()).cert_pem.write_to_path(project / "ca.pem")
    configure("tls: {ca_file: ca.pem}")
    exchange = await send((await record(ssl=context)).url)
    assert (exchange["outcome"], advice in str(exchange)) == ("tls_error", True)

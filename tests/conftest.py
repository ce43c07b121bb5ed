import asyncio
import contextlib
import os
import signal
import ssl
import subprocess

import pytest
from hypothesis import settings

import gauntlet
from gauntlet.demo.service import running
from tests.support import postgres, servers

TRIAL_SECONDS = 1200

# A background job starts with SIGINT ignored, and the commands that tests interrupt would inherit that.
if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
    signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_asyncio_loop_factories(config, item):
    try:
        import uvloop
    except ImportError:
        return {"asyncio": asyncio.new_event_loop}
    return {"uvloop": uvloop.new_event_loop}


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("trial") and not item.get_closest_marker("timeout"):
            item.add_marker(pytest.mark.timeout(TRIAL_SECONDS))


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer():
    """An event loop swallows the failure that pytest-timeout raises, and goes on. It lets a SystemExit through."""
    is_set = yield
    if callable(fail := signal.getsignal(signal.SIGALRM)):

        def leave_the_loop(number, frame):
            try:
                fail(number, frame)
            except pytest.fail.Exception as failure:
                raise SystemExit(failure.msg) from None

        signal.signal(signal.SIGALRM, leave_the_loop)
    return is_set


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("GAUNTLET_FORBID_SKIPS"):
        report.outcome, report.longrepr = (
            "failed",
            f"skipped, although everything should be installed: {report.longrepr}",
        )
    return report


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty project, which is also the working directory."""
    folder = tmp_path / "project"
    (folder / ".gauntlet").mkdir(parents=True)
    monkeypatch.chdir(folder)
    monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
    return folder


@pytest.fixture
def configure(project):
    return (project / ".gauntlet" / "config.yaml").write_text


@pytest.fixture
def execute(project):
    return gauntlet.execute_plan


@pytest.fixture
async def stack():
    async with contextlib.AsyncExitStack() as opened:
        yield opened


@pytest.fixture
def serve(stack):
    """`url = await serve(handler)` runs one aiohttp handler for every route, until the test ends."""
    return lambda handler, **options: stack.enter_async_context(servers.http(handler, **options))


@pytest.fixture
def serve_raw(stack):
    """`url = await serve_raw(handler)` calls `handler(reader, writer)` for each connection."""
    return lambda handler, **options: stack.enter_async_context(servers.raw(handler, **options))


@pytest.fixture
async def buggy(stack):
    return await stack.enter_async_context(running(fixed=False))


@pytest.fixture
async def twin(stack):
    return await stack.enter_async_context(running(fixed=True))


@pytest.fixture(scope="session")
def cluster():
    if postgres.programs() is None:
        pytest.skip("PostgreSQL is not installed: run .ci/install-servers, or put its initdb on PATH")
    with postgres.Cluster() as started:
        yield started


@pytest.fixture
def pg(cluster):
    """The URL of a new, empty PostgreSQL database."""
    return cluster.new_database()


@pytest.fixture
def openssl_context(project):
    """A server's context, with the certificate and the `ca.pem` that the usual OpenSSL commands make."""
    (project / "names").write_text("subjectAltName=IP:127.0.0.1")
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -x509 {key} -subj /CN=ca -keyout ca.key -out ca.pem",
        f"req {key} -subj /CN=service -keyout service.key -out service.csr",
        "x509 -req -in service.csr -CA ca.pem -CAkey ca.key -CAcreateserial -extfile names -out service.pem",
    ):
        subprocess.run(["openssl", *command.split()], cwd=project, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(project / "service.pem", project / "service.key")
    return context

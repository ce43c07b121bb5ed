"""A one-file Django site with the stock admin. Django is imported only in the server's process."""

import asyncio
import contextlib
import secrets
import subprocess
import sys
from pathlib import Path

USERNAME = "librarian"
PASSWORD = "quiet-in-the-stacks"
ROOT = Path(__file__).parents[3]

urlpatterns = []


def configure(folder):
    import django
    from django.apps import AppConfig
    from django.conf import settings

    # The admin lists only the models of installed apps, so this file is one.
    class LibraryConfig(AppConfig):
        label = "library"

    contrib = ("admin", "auth", "contenttypes", "sessions", "messages", "staticfiles")
    processors = [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]
    settings.configure(
        SECRET_KEY=secrets.token_hex(32),
        ALLOWED_HOSTS=["127.0.0.1", "localhost"],
        ROOT_URLCONF=__name__,
        INSTALLED_APPS=[
            *(f"django.contrib.{name}" for name in contrib),
            LibraryConfig(__name__, sys.modules[__name__]),
        ],
        MIDDLEWARE=[
            "django.middleware.security.SecurityMiddleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
            "django.contrib.messages.middleware.MessageMiddleware",
            "django.middleware.clickjacking.XFrameOptionsMiddleware",
        ],
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "APP_DIRS": True,
                "OPTIONS": {"context_processors": processors},
            }
        ],
        DATABASES={
            "default": {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": folder / "library.sqlite3",
                # Overlapping writers wait their turn, and do not fail with "database is locked".
                "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 30, "init_command": "PRAGMA synchronous = OFF"},
            }
        },
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        # Weak on purpose: tests log in often.
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        STATIC_URL="/static/",
    )
    django.setup()


def build_site():
    from django.contrib import admin
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.db import connection, models
    from django.urls import path

    class Author(models.Model):
        name = models.CharField(max_length=100, unique=True)
        bio = models.TextField(blank=True)

        class Meta:
            app_label = "library"

        def __str__(self):
            return self.name

    class Book(models.Model):
        title = models.CharField(max_length=200)
        author = models.ForeignKey(Author, on_delete=models.CASCADE)
        copies = models.PositiveIntegerField(default=1)

        class Meta:
            app_label = "library"

        def __str__(self):
            return self.title

    admin.site.register(Author)
    admin.site.register(Book, list_display=["title", "author", "copies"])
    urlpatterns.append(path("admin/", admin.site.urls))

    call_command("migrate", verbosity=0)
    if Author._meta.db_table not in connection.introspection.table_names():
        with connection.schema_editor() as editor:
            editor.create_model(Author)
            editor.create_model(Book)
        User.objects.create_superuser(USERNAME, password=PASSWORD)
        author = Author.objects.create(name="Mary Shelley", bio="English novelist.")
        Book.objects.create(title="Frankenstein", author=author, copies=2)
    connection.close()


def serve(folder):
    from django.contrib.staticfiles.handlers import StaticFilesHandler
    from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
    from django.core.wsgi import get_wsgi_application

    class Server(ThreadedWSGIServer):
        request_queue_size = 128

    class Handler(WSGIRequestHandler):
        disable_nagle_algorithm = True

    configure(folder)
    build_site()
    with Server(("127.0.0.1", 0), Handler) as server:
        server.set_app(StaticFilesHandler(get_wsgi_application()))
        print(f"http://127.0.0.1:{server.server_port}", flush=True)
        server.serve_forever()


@contextlib.contextmanager
def running(folder):
    """Yields the site's root URL. The database and the server's log go in `folder`."""
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    log = folder / "library.log"
    command = [sys.executable, "-m", "tests.scanner.traffic.library", str(folder)]
    with (
        log.open("w") as errors,
        subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            if not (url := server.stdout.readline().strip()):
                raise RuntimeError(f"The library did not start:\n{log.read_text()}")
            yield url
        finally:
            server.terminate()


def browse(url, har_path):
    """Record a librarian's visit as a HAR file. From async code, call it in a thread."""
    asyncio.run(_browse(str(url).rstrip("/"), har_path))


async def _browse(url, har_path):
    from tests.support.browser import browser_page

    async with browser_page(record_har_path=har_path) as page:
        await page.context.set_offline(False)

        async def click(selector):
            async with page.expect_navigation():
                await page.click(selector)

        async def submit(selector, outcome):
            await click(selector)
            message = await page.inner_text(".messagelist .success")
            assert f"was {outcome} successfully" in message, message

        async def open_from_list(model, text):
            await click(f"#nav-sidebar .model-{model} th a")
            await click(f"#result_list a:text-is('{text}')")

        async def delete():
            await click("a.deletelink")
            await submit("#content input[type=submit]", "deleted")

        await page.goto(f"{url}/admin/")
        await page.fill("#id_username", USERNAME)
        await page.fill("#id_password", PASSWORD)
        await click("input[type=submit]")

        await click(".model-author a.addlink")
        await page.fill("#id_name", "Ursula Le Guin")
        await page.fill("#id_bio", "American novelist.")
        await submit("[name=_save]", "added")

        await click(".model-book a.addlink")
        await page.fill("#id_title", "The Dispossessed")
        await page.select_option("#id_author", label="Ursula Le Guin")
        await page.fill("#id_copies", "3")
        await submit("[name=_save]", "added")

        await open_from_list("book", "The Dispossessed")
        await page.fill("#id_copies", "5")
        await submit("[name=_save]", "changed")
        await open_from_list("book", "The Dispossessed")
        await delete()

        await open_from_list("author", "Ursula Le Guin")
        await page.fill("#id_bio", "American novelist and poet.")
        await submit("[name=_save]", "changed")
        await open_from_list("author", "Ursula Le Guin")
        await delete()

        await click("#logout-form button")
        # The HAR is written when the context closes.
        await page.context.close()


if __name__ == "__main__":
    serve(Path(sys.argv[1]))

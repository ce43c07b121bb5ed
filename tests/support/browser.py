"""The Chromium on PATH, driven by Playwright."""

import contextlib
import shutil

import pytest

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextlib.asynccontextmanager
async def browser_page(**options):
    """An offline page, with `options` for its context. Skips the test if there is no browser."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is not on PATH: run .ci/install-browser")
    api = pytest.importorskip("playwright.async_api", reason="playwright is not installed: run make install")
    async with api.async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=_QUIET)
        try:
            yield await browser.new_page(offline=True, **options)
        finally:
            await browser.close()

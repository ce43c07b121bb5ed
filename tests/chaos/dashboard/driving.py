"""What a person does on the page, and waits to see."""

import pytest

expect = pytest.importorskip("playwright.async_api").expect
PATIENCE_MS = 30_000
MARKUP = '<img src="/x" onerror="document.title=1"><script>document.title=1</script> [a](/y) ![b](/z)'


async def shows(page, selector, text):
    await expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_MS)


async def counts(page, selector, number):
    await expect(page.locator(selector)).to_have_count(number, timeout=PATIENCE_MS)


async def press(page, name):
    await page.get_by_role("button", name=name).click()


async def switch(page, name, on):
    button = page.get_by_role("switch", name=name)
    await button.click()
    await expect(button).to_be_checked(checked=on, timeout=PATIENCE_MS)


async def reads(page, selector, text):
    await expect(page.locator(selector)).to_have_text(text, timeout=PATIENCE_MS)


async def another_tab(page):
    tab = await page.context.new_page()
    await tab.goto(page.url)
    return tab

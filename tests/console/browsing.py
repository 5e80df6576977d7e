"""Steps that the browser tests share."""

try:
    from playwright.sync_api import expect as expect
except ImportError:  # the `browser` fixture says so
    expect = None


def card(page, id):
    return page.locator(f"article[id^='{id}']")


def press(page, id, name):
    card(page, id).get_by_role("button", name=name, exact=True).click()
    return card(page, id).locator("output")

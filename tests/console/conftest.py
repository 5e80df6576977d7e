import shutil
from importlib.util import find_spec

import pytest

from tests.conftest import _require as require
from tests.support.console import serving
from tests.support.front_desk import FrontDesk


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def running(request, tmp_path_factory):
    on_disk = tmp_path_factory.mktemp("console") / "journal.db"
    desk = FrontDesk(on_disk if request.param == "sqlite" else request.getfixturevalue("postgres").new_schema())
    desk.guard.pending()
    with desk.guard, serving(desk.journal) as served:
        yield desk, served


@pytest.fixture
def console(running):
    return running[1]


@pytest.fixture
def shop(running):
    """Its inbox starts empty. Tests share its journal, so each uses arguments of its own."""
    desk = running[0]
    for left in desk.guard.pending():
        if left.status == "unknown":
            desk.guard.resolve(left.operation_id, applied=False, by="tidying")
        else:
            desk.guard.deny(left.operation_id, by="tidying")
    desk.effects.clear()
    desk.loses_replies = True
    return desk


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    require(program, "Chromium")
    require(find_spec("playwright"), "Playwright")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)

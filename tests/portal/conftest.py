"""A real browser for the portal and the console."""

import shutil
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=15_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH: run scripts/setup"
    with sync_playwright() as playwright:
        # Strict about third-party cookies, and with two sites that are both this machine.
        flags = [
            "--test-third-party-cookie-phaseout",
            "--host-resolver-rules=MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        ]
        yield playwright.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def new_page(browser):
    """Opens a page in a fresh profile. A script error or a blocked resource fails the test."""
    contexts, faults = [], []

    def note(message):
        if "Content Security Policy" in message.text and "frame-ancestors" not in message.text:
            faults.append(message.text)

    def open_page(**options):
        context = browser.new_context(**options)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        context.on("console", note)
        contexts.append(context)
        return context.new_page()

    yield open_page
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def page(new_page):
    return new_page(permissions=["clipboard-read", "clipboard-write"])


@pytest.fixture
def aging_server(serve, tmp_path):
    """A server, and a function that makes its links and logins so many minutes older."""
    folder = tmp_path / "aging"
    server = serve(env={"LACRE_DATA_DIR": str(folder)})

    def age(minutes):
        with closing(sqlite3.connect(folder / "lacre.db", timeout=30)) as store, store:
            store.execute("UPDATE logins SET expires_at = expires_at - ?", [minutes * 60_000])

    return server, age

import shutil

import polars as pl
import pytest

import pricerung
from tests.running import running_service

KEY = "a-key-for-the-console-tests"
# Markup, a formula, a number and a JavaScript builtin, if taken for more than text.
AWKWARD = ["</script><b>x", "=1+1", "00017", "__proto__"]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def awkward():
    return AWKWARD


@pytest.fixture(scope="session")
def history():
    shop = pricerung.simulate("traffic", products=4, days=200, seed=5)
    names = dict(zip(shop.truth.products, AWKWARD, strict=True))
    return shop.history.with_columns(pl.col("product").replace(names))


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    """A service with keys on. `client` sends the key, and `key` is for the sign-in page."""
    with running_service(tmp_path_factory.mktemp("console"), api_key=KEY) as service:
        service.key = KEY
        service.client.headers["Authorization"] = f"Bearer {KEY}"
        yield service


@pytest.fixture(scope="module")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "chrome"))), None)
    if not path:
        pytest.skip("there is no Chromium on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=QUIET)


@pytest.fixture
def page(browser):
    """Fails its test on a console error, a script fault or a request that leaves the machine.
    A test that provokes a refusal takes it out of `page.faults`."""
    page = browser.new_page()
    page.set_default_timeout(120_000)  # a first job compiles
    page.faults = faults = []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: dialog.accept())
    local = ("http://127.0.0.1:", "file:", "data:", "blob:")
    page.on("request", lambda sent: sent.url.startswith(local) or faults.append(sent.url))
    yield page
    page.close()
    assert faults == []

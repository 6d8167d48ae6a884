import os
import shutil
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from made_up_runs import FIRST_NIGHT, publish, result, run, store
from playwright.sync_api import expect, sync_playwright

from torch_conformance.reporting.dashboard.grid import page_of

MARKUP = """"'></title></pre><img src=x onerror=alert(1)>{{ 7 * 7 }}"""
BROKEN, HOSTILE = "vit/export/tosa", "<img src=x>/export/linalg"
PAGES = ["index.html", "ops.html", "trends.html", page_of(BROKEN), page_of(HOSTILE)]
MATCHES = ".tile:not(.dimmed):visible"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        give_up = (
            pytest.fail if os.environ.get("CONFORMANCE_REQUIRE_BROWSER") == "1" else pytest.skip
        )
        give_up("the dashboard's browser tests need chromium on PATH: apt-get install chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dashboard")
    texts = dict.fromkeys(["op", "module", "source", "code", "kind", "detail"], MARKUP)
    hostile = result(
        HOSTILE,
        "fail",
        message=MARKUP * 20,
        blockers=[texts],
        expectation={"reason": MARKUP, "link": "javascript:alert(1)"},
        notes=[MARKUP],
        rerun=MARKUP,
    )
    linked = {"reason": "no lowering", "link": "https://example.org/1"}
    steady = [
        result("vit/export/linalg", ops=["aten.add"]),
        result("bert/export/tosa", "fail", ["aten.sort"], expectation=linked),
        result("bert/export/tosa+one+two"),
        result("bert/export/tosa:precision=float16", "timeout", expectation=linked),
        hostile,
    ]
    blocker = {"op": "aten.cumsum", "module": "encoder.0", "source": "vit.py:41", "code": "x.cum()"}
    broken = result(BROKEN, "fail", verdict="regression", blockers=[blocker])
    publish([run(result(BROKEN), *steady)], folder / "site")
    publish([store(run(broken, *steady, night=1), folder / "run", log=MARKUP)], folder / "site")
    return folder / "site"


@pytest.fixture(scope="module")
def served(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/site/"
        server.shutdown()


@pytest.fixture
def root(request, site):
    over_http = getattr(request, "param", "file") == "http"
    return request.getfixturevalue("served") if over_http else f"{site.as_uri()}/"


@pytest.fixture
def page(browser, root):
    """Fails its test on a console error, a dialog or a request that leaves the site."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url.startswith(root) or trouble.append(request.url))
    yield page
    page.close()
    assert trouble == []


def matches(page):
    return [tile.get_attribute("title").split("\n")[0] for tile in page.locator(MATCHES).all()]


@pytest.mark.parametrize("root", ["file", "http"], indirect=True)
def test_filter_open_a_cell_and_read_its_log(page, root):
    page.goto(f"{root}index.html")
    expect(page.locator("h1")).to_contain_text("1 cell broke")
    page.get_by_role("radio", name="Regressed").check()
    assert page.url.endswith("?filter=regressed")
    page.reload()
    assert matches(page) == [BROKEN]
    page.locator(MATCHES).click()
    for text in ("aten.cumsum", "encoder.0", "vit.py:41", "x.cum()", "was pass on 1 Mar 2026"):
        expect(page.locator("main")).to_contain_text(text)
    expect(page.locator(".log")).to_have_text(MARKUP)


def test_the_address_selects_cells(page, root):
    for query, cells in {
        "filter=disagree": [BROKEN],
        "filter=unlinked": [BROKEN],
        "filter=flaky": [],
        "q=SORT+bert": ["bert/export/tosa"],
        "backend=linalg&q=vit": ["vit/export/linalg"],
        "q=nothing-like-it": [],
    }.items():
        page.goto(f"{root}index.html?{query}")
        assert matches(page) == cells, query
        assert page.get_by_text("Nothing matches").is_visible() == (not cells)


def test_the_keyboard_is_enough(page, root):
    page.goto(f"{root}index.html")
    page.keyboard.type("/cumsum")
    for _ in range(6):
        if not page.locator(".tile:focus").count():
            page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page).to_have_url(root + page_of(BROKEN))


def test_ops_can_be_filtered(page, root):
    page.goto(f"{root}ops.html")
    page.get_by_role("radio", name="Proven").check()
    assert matches(page) == ["aten.add on linalg"]


def test_every_page_fits_a_phone_and_shows_markup_as_text(page, root):
    page.set_viewport_size({"width": 360, "height": 740})
    for name in PAGES:
        page.goto(root + name)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, name
        assert page.locator("img:not(.brand img), [href^=javascript]").count() == 0
    expect(page.locator(".blocker h3 code")).to_have_text(MARKUP)


@pytest.mark.parametrize(("days", "stale"), [(2, False), (6, True)])
def test_old_data_is_called_stale(page, root, days, stale):
    page.clock.set_fixed_time(FIRST_NIGHT + timedelta(days=days))
    page.goto(f"{root}index.html")
    assert page.get_by_text("started 5 days ago").is_visible() == stale
    assert page.locator("#stale").is_visible() == stale


def test_the_table_needs_no_javascript(browser, site):
    page = browser.new_page(java_script_enabled=False)
    page.goto((site / "index.html").as_uri())
    assert len(matches(page)) == 6
    expect(page.locator("#filters")).to_be_hidden()
    page.close()

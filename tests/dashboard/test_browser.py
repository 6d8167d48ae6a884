import os
import random
import shutil
import threading
from datetime import timedelta
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from made_up_runs import FIRST_NIGHT, publish, result, run, store
from playwright.sync_api import expect, sync_playwright

from torch_conformance.reporting.dashboard.grid import page_of
from torch_conformance.reporting.dashboard.links import link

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
    sort = {"op": "aten.sort", "detail": "as onnx.TopK: cannot legalize 'torch.aten.topk'"}
    steady = [
        result("vit/export/linalg", ops=["aten.add"]),
        result("bert/export/tosa", "fail", blockers=[sort], expectation=linked),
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
    titles = page.locator(MATCHES).evaluate_all("tiles => tiles.map(tile => tile.title)")
    return [title.split("\n")[0] for title in titles]


@pytest.mark.parametrize("root", ["file", "http"], indirect=True)
def test_filter_open_a_cell_and_read_its_log(page, root):
    page.goto(f"{root}index.html")
    expect(page.locator("h1")).to_contain_text("1 cell broke")
    page.get_by_role("radio", name="Regressed").check()
    expect(page).to_have_url(f"{root}index.html?filter=regressed#cells")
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
        "q=aten::sort": ["bert/export/tosa"],
        "q=torch.aten.sort": ["bert/export/tosa"],
        "op=torch.aten.sort": ["bert/export/tosa"],
        "q=onnx.TopK": ["bert/export/tosa"],
        "op=onnx.TopK": ["bert/export/tosa"],
        "q=aten.cum": [],
        "q=cum": [BROKEN],
    }.items():
        page.goto(f"{root}index.html?{query}")
        assert matches(page) == cells, query
        assert page.get_by_text("Nothing matches").is_visible() == (not cells)


def test_the_counts_on_the_buttons_follow_the_other_filters(page, root):
    page.goto(f"{root}index.html?backend=tosa")
    expect(page.get_by_role("radio", name="Failing 3")).to_be_visible()
    page.get_by_label("Search").fill("bert")
    page.get_by_role("radio", name="Failing 2").check()
    assert len(matches(page)) == 2


def test_an_address_with_filters_opens_at_its_cells(page, root):
    page.set_viewport_size({"width": 1200, "height": 400})
    page.goto(f"{root}index.html#rates")
    page.get_by_label("Search").fill("vit")
    expect(page).to_have_url(f"{root}index.html?q=vit#cells")
    page.goto(f"{root}index.html?q=bert#rates")
    expect(page.locator(MATCHES).first).to_be_in_viewport()


def test_a_pass_with_recipes_opens_its_page_and_an_op_there_its_cells(page, root):
    page.goto(f"{root}index.html")
    page.get_by_role("link", name="✓+").click()
    expect(page.locator("main")).to_contain_text("A recipe is a named change")
    page.get_by_role("link", name="without recipes").click()
    page.get_by_role("link", name="onnx.TopK").click()
    expect(page.locator(MATCHES)).to_have_count(1)


CONTRAST = """tile => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => (part / 255) ** 2.2)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const style = getComputedStyle(tile), card = getComputedStyle(tile.closest(".card"));
    const ratio = light(style.color) / light(card.backgroundColor);
    return Math.max(ratio, 1 / ratio) * style.opacity;
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_dimmed_cells_can_be_read(page, root, scheme):
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{root}index.html?q=sort")
    assert page.locator(".dimmed:visible").first.evaluate(CONTRAST) >= 4.5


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


ROUTES = [(e, b) for e in ("export", "onnx", "trace") for b in ("tosa", "linalg", "coreml", "aoti")]


# Loading the page for each link would take minutes, so this starts its script anew instead.
FOLLOW = """addresses => Object.fromEntries(addresses.map(address => {
    history.replaceState(null, "", address);
    filters.reset();
    enableFilters(filters);
    const tiles = [...document.querySelectorAll(".tile:not(.dimmed)")];
    return [address, tiles.map(tile => tile.title.split("\\n")[0]).sort()];
}))"""


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Ops whose names contain each other, in two suites that share their cell ids."""
    folder, chance = tmp_path_factory.mktemp("crowded"), random.Random(0)
    ops = ["aten.to", "aten.topk", "aten.view", "aten.view_as"]

    def cells():
        for model in ("mask_rcnn", "gpt2", "gpt2_decode"):
            for exporter, backend in ROUTES:
                blockers = chance.sample(ops, chance.choice([0, 1, 1, 2]))
                status, stage = (
                    ("fail", chance.choice(["export", "convert"]))
                    if blockers
                    else ("pass", "compare")
                )
                yield result(
                    f"{model}/{exporter}/{backend}", status, blockers, stage=stage, ops=ops
                )

    for night in range(2):
        view = publish(
            [run(*cells(), night=night, matrix=m) for m in ("matrix.yaml", "b.yaml")], folder
        )
    return f"{folder.as_uri()}/", view


def test_every_link_opens_exactly_its_cells(browser, crowded):
    root, view = crowded
    cells = view.table.cells.values()

    def names(results):
        return [cell.name for cell in cells if any(cell.result is one for one in results)]

    wanted = {link(op=row.op, tool=row.tool): names(row.blocked) for row in view.ranking}
    for group in [*view.causes, *(group for groups in view.news.values() for group in groups)]:
        wanted[group.link] = [tile.cell.name for tile in group.tiles]
    for op, row in view.coverage.items():
        wanted |= {link(evidence=op, backend=name): one.cells for name, one in row.items()}
    wanted[link(filter="changed")] = [change.cell.name for change in view.diff.changes]
    for cell in cells:
        place = {"suite": cell.suite, "model": cell.key.model, "backend": cell.key.backend}
        wanted.setdefault(link(**place), []).append(cell.name)
        wanted.setdefault(link(suite=cell.suite, backend=cell.key.backend), []).append(cell.name)

    page, found = browser.new_page(), set()
    for name in ("index.html", "ops.html", "trends.html"):
        page.goto(root + name)
        hrefs = "links => links.map(link => link.getAttribute('href'))"
        found.update(page.eval_on_selector_all("[href^='index.html?']", hrefs))
    assert len(found) > 50
    page.goto(f"{root}index.html")
    assert page.evaluate(FOLLOW, list(found)) == {one: sorted(wanted[one]) for one in found}
    page.close()


def test_search_takes_names_as_people_write_them(browser, crowded):
    root, view = crowded
    page = browser.new_page()
    for query, wanted in {
        "Mask R-CNN": lambda tile: tile.cell.key.model == "mask_rcnn",
        "GPT-2": lambda tile: tile.cell.key.model.startswith("gpt2"),
        "aten::view": lambda tile: "aten.view" in tile.ops,
        "torch.ops.aten.to.dtype": lambda tile: "aten.to" in tile.ops,
    }.items():
        page.goto(root + link(q=query))
        assert matches(page) == [name for name, tile in view.tiles.items() if wanted(tile)], query
    page.close()


def test_on_a_phone_a_link_lands_on_its_cells_and_focus_stays_in_sight(browser, crowded):
    page = browser.new_page(viewport={"width": 390, "height": 800})
    page.goto(f"{crowded[0]}index.html?filter=failing")
    expect(page.locator(MATCHES).first).to_be_in_viewport()
    page.locator(MATCHES).nth(9).focus()
    for _ in range(9):
        page.keyboard.press("Shift+Tab")
        names = page.locator("tr:has(:focus) th").bounding_box()
        assert page.locator(":focus").bounding_box()["x"] >= names["x"] + names["width"]
    page.close()


@pytest.mark.parametrize("query", ["filter=failng", "backend=tossa", "op=aten.gone"])
def test_an_unknown_filter_value_is_said(page, root, query):
    page.goto(f"{root}index.html?{query}")
    expect(page.locator("#unknown")).to_contain_text(query.partition("=")[2])
    assert matches(page) == []


@pytest.mark.parametrize("root", ["http"], indirect=True)
def test_the_keyboard_copies_a_cells_command(page, root):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(root + page_of(HOSTILE))
    page.locator(".crumbs a").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == MARKUP

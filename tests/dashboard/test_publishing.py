import csv
import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from pathlib import Path
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
from made_up_runs import key, publish, result, run, store

from torch_conformance.core.errors import InputError
from torch_conformance.core.files import cell_folder
from torch_conformance.reporting.dashboard.grid import page_of
from torch_conformance.reporting.dashboard.site import write_run_page
from torch_conformance.reporting.dashboard.trends import charts
from torch_conformance.reporting.history.index import read_history
from torch_conformance.reporting.runs.merge import ExpectedCell
from torch_conformance.reporting.runs.run import read_run

A, B = "a/export/tosa", "b/export/tosa"


@pytest.fixture
def site(tmp_path):
    return tmp_path / "site"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def dead_links(folder):
    links = [
        (page, urlsplit(unescape(address)).path)
        for page in folder.rglob("*.html")
        for address in re.findall(r'(?:href|src)="([^"]*)"', page.read_text())
    ]
    assert links
    return [
        path
        for page, path in links
        if path.startswith("/") or not (page.parent / unquote(path)).exists()
    ]


def test_a_runs_page_shows_stage_and_message_and_leaves_the_run_alone(tmp_path):
    stored = store(run(result(A, "fail", message="no lowering"), silent=[B]), tmp_path / "run")
    before = contents(stored.folder)
    table = write_run_page(stored).read_text().partition('class="matrix"')[2]
    assert "✕ convert" in table and "no lowering" in table and "? missing" in table
    assert before.items() <= contents(stored.folder).items()
    assert dead_links(stored.folder) == []


def test_a_run_without_cells_has_a_site(site):
    assert publish([run()], site).headline == ("No cell could be run", "warn")


def test_publishing_twice_changes_nothing_and_spares_other_files(tmp_path, site):
    nights = [store(run(result(A), night=n), tmp_path / str(n)) for n in range(2)]
    site.mkdir()
    (site / "CNAME").write_text("example.org")
    for night in nights:
        publish([night], site)
    before = contents(site)
    for night in (*nights, *nights):
        publish([night], site)
        assert contents(site) == before
    assert site / "CNAME" in before


def test_old_nights_keep_their_results_and_shed_their_files(tmp_path, site):
    publish(
        [
            store(run(result(A), result(B)), tmp_path / "old", log="log of the first"),
            run(host="mac"),
        ],
        site,
    )
    publish([store(run(result(A, "fail"), night=1), tmp_path / "new", log="newer")], site)
    assert [log.read_text() for log in site.rglob("log.txt")] == ["newer"]
    assert not any(b"log of the first" in data for data in contents(site).values())
    assert len(read_history(site).nights[0].read(site).results) == 2
    assert not (site / page_of(B)).exists()
    assert dead_links(site) == []


@pytest.mark.parametrize(("lines", "files"), [(100, 0), (10_000, 1)])
def test_a_passing_cells_log_is_on_its_page_or_if_long_linked(tmp_path, site, lines, files):
    publish([store(run(result(A)), tmp_path / "run", log="<b>\n" * lines)], site)
    page = (site / page_of(A)).read_text()
    assert page.count("&lt;b&gt;") == (0 if files else lines)
    assert page.count(">log.txt</a>") == len(list(site.rglob("log.txt"))) == files
    assert dead_links(site) == []


def test_the_history_alone_is_enough_to_go_on_from(tmp_path, site):
    publish([run(result(A))], tmp_path / "first")
    shutil.copytree(tmp_path / "first/history", site / "history")
    assert publish([run(result(A, "fail"), night=1)], site).headline[0] == "1 cell broke"


def test_an_older_night_goes_into_its_place(site):
    publish([run(result(A, "fail"), night=1)], site)
    assert publish([run(result(A))], site).headline[0] == "1 cell broke"


def test_keep_forgets_the_oldest_nights(site):
    for night in range(3):
        publish([run(result(A), night=night)], site, keep=2)
    assert [night.started.day for night in read_history(site).nights] == [2, 3]
    assert len(list((site / "history/runs").iterdir())) == 2


@pytest.mark.parametrize("with_first", [True, False])
def test_a_late_shard_completes_its_night(tmp_path, site, with_first):
    first = store(run(result(A), shard=(1, 2), whole=[A, B]), tmp_path / "1")
    second = store(run(result(B), shard=(2, 2), whole=[A, B], night=0.1), tmp_path / "2")
    assert publish([first], site).headline[0] == "1 cell never reported"
    assert "Shard 2/2 is absent" in (site / "index.html").read_text()
    assert "1 missing" in (site / "badges/tosa.svg").read_text()
    view = publish([first, second] if with_first else [second], site)
    assert (len(view.nights), view.counts["missing"]) == (1, 0)
    assert all("the log" in (site / page_of(cell)).read_text() for cell in (A, B))


def test_a_cell_that_is_expected_stays_missing_until_its_run_comes(site):
    expected = [
        ExpectedCell(key=key(A), matrix="matrix.yaml"),
        ExpectedCell(key=key(B), matrix="ops/matrix.yaml"),
    ]
    nights = [run(result(A), night=night) for night in range(2)]
    for night in nights:
        assert publish([night], site, expected=expected).headline == (
            "1 cell never reported",
            "bad",
        )
    for night in nights:
        cell = publish([night], site).table.cells[B]
        assert (cell.status, cell.suite) == ("missing", "ops/matrix.yaml")
    late = run(result(B), night=1, host="late", matrix="ops/matrix.yaml")
    view = publish([nights[1], late], site, expected=expected)
    assert view.past.of(view.table.cells[B]) == ("missing", "pass")


def test_a_torn_line_is_a_missing_cell_until_the_run_is_resumed(tmp_path, site):
    whole = store(run(result(A), result(B)), tmp_path / "run")
    lines = whole.folder / "results.jsonl"
    lines.write_bytes(lines.read_bytes()[:-40])
    assert publish([read_run(whole.folder)], site).table.cells[B].status == "missing"
    view = publish([whole], site)
    assert (len(view.nights), view.table.cells[B].status) == (1, "pass")


def test_a_full_disk_leaves_the_site_as_it_was(site, monkeypatch):
    def fill_disk(*_):
        raise OSError(28, "No space left on device")

    publish([run(result(A))], site)
    before = contents(site)
    monkeypatch.setattr("torch_conformance.reporting.dashboard.site.write_downloads", fill_disk)
    with pytest.raises(OSError, match="No space"):
        publish([run(result(A, "fail"), night=1)], site)
    assert contents(site) == before


@pytest.mark.parametrize("renames", range(14))
def test_publishing_again_mends_an_interruption_at_any_rename(tmp_path, site, monkeypatch, renames):
    def replace(path, target):
        done.append(path)
        if len(done) > renames:
            raise KeyboardInterrupt
        path.rename(target)

    done = []
    first, second = (store(run(result(A), night=n), tmp_path / str(n)) for n in range(2))
    publish([first], site)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", replace)
        try:
            publish([second], site)
        except KeyboardInterrupt:
            assert all(night.read(site).results for night in read_history(site).nights)
    assert len(publish([second], site).nights) == 2
    assert dead_links(site) == []


def test_publishers_at_once_lose_no_night(site):
    publish([run(result(A))], site)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda night: publish([run(result(A), night=night)], site), range(1, 4)))
    assert len(read_history(site).nights) == 4


def test_a_folder_with_other_pages_is_refused(site):
    (site / "pages").mkdir(parents=True)
    with pytest.raises(InputError, match="has its own pages"):
        publish([run(result(A))], site)


@pytest.mark.parametrize(
    ("index", "problem"),
    [
        ("{", "damaged"),
        ('{"schema": 3, "nights": "of another kind"}', "Upgrade torch-conformance"),
        (
            '{"schema": 1, "nights": [{"started": "2026-01-01T00:00:00Z",'
            ' "runs": [{"name": "../../elsewhere", "reported": 1}]}]}',
            "damaged",
        ),
    ],
)
def test_a_history_that_cannot_be_read_is_not_overwritten(site, index, problem):
    (site / "history").mkdir(parents=True)
    (site / "history/index.json").write_text(index)
    with pytest.raises(InputError, match=problem):
        publish([run(result(A))], site)
    assert (site / "history/index.json").read_text() == index


def test_a_history_of_schema_1_opens(site):
    """The folder is what release 0.1 wrote. It is never regenerated."""
    shutil.copytree(Path(__file__).with_name("history-1"), site / "history")
    before = read_history(site).nights
    (stored,) = before[0].read(site).runs
    assert len(publish([stored], site).nights) == 2
    view = publish([run(result(A), night=2)], site)
    assert view.past.of(view.table.cells[A]) == ("pass", "fail at convert", "pass")
    assert [change.kind for change in view.diff.changes if change.cell.name == A] == ["fixed"]
    assert [night.scores for night in view.nights[:2]] == [night.scores for night in before]


def test_only_small_inert_files_of_the_cell_itself_are_published(tmp_path, site):
    stored = store(run(result(A, "fail"), result(B)), tmp_path / "run")
    (tmp_path / "private.txt").write_text("private")
    for cell in (A, B):
        folder = stored.folder / cell_folder(cell)
        (folder / "repro.py").write_text("import torch  # reproduces")
        (folder / "page.html").write_text("<script></script>")
        (folder / "large.mlir").write_bytes(bytes(2**20))
        (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    publish([stored], site)
    kept = sorted(path.name for path in site.glob("history/runs/*/cells/*/*"))
    assert kept == ["log.txt", "repro.py"]
    assert "# reproduces" in (site / page_of(A)).read_text()


@pytest.mark.parametrize("folder", ["..", "cells/..", "cells/../..", "cells/link", "{outside}"])
def test_a_stored_run_cannot_name_files_outside_itself(tmp_path, site, folder):
    cell = result("../../a/export/..", "fail", folder=folder.format(outside=tmp_path))
    stored = store(run(cell), tmp_path / "run")
    (tmp_path / "log.txt").write_text("private")
    (stored.folder / "cells/link").symlink_to(tmp_path)
    publish([stored], site)
    assert not any(b"private" in data for data in contents(site).values())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.txt", "run", "site"]


def test_text_from_tools_stays_text_in_the_downloads(site):
    message = "=HYPERLINK(1)\n# `@all` <b>"
    publish([run(result("a/export/x&y", "fail", message=message, verdict="regression"))], site)
    (row,) = csv.DictReader((site / "results.csv").read_text().splitlines(keepends=True))
    assert row["message"] == f"'{message}"
    assert "`` =HYPERLINK(1) # `@all` <b> ``" in (site / "summary.md").read_text()
    (cell,) = json.loads((site / "results.json").read_text())["cells"]
    assert cell["reports"][0]["result"]["message"] == message
    badge = ElementTree.parse(site / "badges/x_y.svg").getroot()
    assert badge.get("aria-label") == "x&y: 0/1 pass"


@pytest.mark.parametrize(("versions", "flaky"), [("111", 1), ("123", 0)])
def test_a_cell_that_flips_is_flaky_unless_a_version_explains_it(site, versions, flaky):
    for night, status in enumerate(["pass", "fail", "pass"]):
        cell = result(A, status, versions={"torch": versions[night]})
        view = publish([run(cell, night=night)], site)
    assert view.counts["flaky"] == flaky
    (chart,) = charts(view.nights)
    assert [point.share for point in chart.points] == [1, 0, 1]
    assert ("torch 2 → 3" in (site / "trends.html").read_text()) != flaky


def test_a_trend_survives_a_renamed_matrix_and_has_a_gap_for_a_night_without_it(site):
    publish([run(result(A), matrix="old.yaml")], site)
    publish([run(result(B), night=1, matrix="ops/matrix.yaml")], site)
    ops = run(result(B), night=2, matrix="ops/matrix.yaml", host="other")
    main, _ = charts(publish([run(result(A, "fail"), night=2), ops], site).nights)
    assert [point.share for point in main.points] == [1, None, 0]


def test_runners_that_disagree_are_both_on_the_pages(tmp_path, site):
    linux = store(run(result(A, "fail", message="only on linux")), tmp_path / "linux")
    publish([linux, store(run(result(A), host="mac"), tmp_path / "mac")], site)
    assert "✓ macos" in (site / "index.html").read_text()
    page = (site / page_of(A)).read_text()
    assert "only on linux" in page and "every output matches" in page
    assert dead_links(site) == []


def test_a_site_that_has_lost_its_dotfiles_is_whole_and_goes_on(tmp_path, site):
    """The artifact that GitHub Pages deploys has none, and the history is taken from it."""
    stored = store(run(result(A, "fail"), result(B)), tmp_path / "run")
    (stored.folder / cell_folder(A) / ".dependencies.json").write_text("[]")
    publish([stored], tmp_path / "first")
    shutil.copytree(tmp_path / "first", site, ignore=shutil.ignore_patterns(".*"))
    assert dead_links(site) == [] and ".dependencies" not in (site / page_of(A)).read_text()
    view = publish([run(result(A), result(B), night=1)], site)
    assert (view.diff.headline, dead_links(site)) == ("1 fixed", [])

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torch_conformance.suite.manifests.judge import judge
from torch_conformance.suite.manifests.pins import stable_phrase

WRITTEN = """\
# What linalg cannot take.
xfail:
  # Reported in spring.
  - model: [a, b]   # both alike
    exporter: export
    stage: convert  # not compile!
    match: "cannot lower"
    reason: >
      No lowering
      for it.
    link: https://example.org/1

  # The ONNX route.
  - {model: c, exporter: onnx, stage: convert, reason: Importer bug.}
# The end.
"""
PASS = {"status": "pass", "stage": "compare"}


def test_an_agreeing_run_changes_nothing(bench):
    bench.write(WRITTEN)
    assert bench.update(bench.result(), bench.result("c/export/linalg", **PASS)) == ""
    assert bench.file.read_text() == WRITTEN


def test_a_new_failure_is_added_after_the_others(bench):
    bench.write(WRITTEN)
    assert "added c/export/linalg" in bench.update(
        bench.result("c/export/linalg", ops=["aten.sort"])
    )
    added = """
  - model: c
    exporter: export
    status: fail
    stage: convert
    ops: [aten.sort]
    reason: 'Not explained yet: cannot lower it'
"""
    assert bench.file.read_text() == WRITTEN.replace("# The end.", f"{added}# The end.")


def test_a_fixed_cell_leaves_its_entry_and_the_rest_stays(bench):
    bench.write(WRITTEN)
    bench.update(bench.result(**PASS))
    assert bench.file.read_text() == WRITTEN.replace("[a, b]", "b")


def test_an_entry_with_no_cell_left_goes_and_comments_stay(bench):
    bench.write(WRITTEN)
    bench.update(bench.result("c/onnx/linalg", **PASS))
    assert bench.file.read_text().splitlines() == [
        line for line in WRITTEN.splitlines() if "Importer bug" not in line
    ]


def test_a_changed_entry_keeps_its_reason_link_and_place(bench):
    bench.write(WRITTEN)
    bench.update(*(bench.result(f"{model}/export/linalg", stage="run") for model in "ab"))
    first, second = bench.manifest().entries
    assert (first.stage, first.reason, first.link) == (
        "run",
        "No lowering for it.\n",
        "https://example.org/1",
    )
    assert second.reason == "Importer bug."
    assert "# not compile!" in bench.file.read_text()


def test_cells_that_the_run_did_not_cover_stay_listed(bench):
    bench.write("xfail:\n- device: [cpu, cuda]\n  reason: r\n")
    unavailable = bench.result("a/export/linalg:device=cuda", "unavailable", None)
    bench.update(bench.result(**PASS), unavailable)
    assert bench.verdict(**PASS) == "expected"
    assert (
        bench.verdict("a/export/linalg:device=cuda")
        == bench.verdict("b/export/linalg")
        == "expected"
    )


def test_no_entry_is_written_for_an_invalid_model(bench):
    assert "invalid" in bench.update(bench.result(status="invalid", stage="build"))
    assert bench.file.read_text() == ""


@pytest.mark.parametrize(
    ("other", "when"),
    [
        ({"os": "macos"}, "when: {os: [linux]}"),
        ({"versions": {"torch": "2.15.0"}}, "when: {packages: {torch: ==2.14.1}}"),
    ],
)
def test_runs_that_disagree_get_a_condition(bench, other, when):
    bench.update(bench.result(), bench.result(**PASS, **other))
    assert when in bench.file.read_text()
    assert bench.verdict() == bench.verdict(**PASS, **other) == "expected"


def test_alike_hosts_that_disagree_are_left_to_a_person(bench):
    assert "results differ" in bench.update(bench.result(), bench.result(**PASS))
    assert bench.file.read_text() == ""


def test_line_endings_and_byte_order_mark_survive(bench):
    bench.file.write_bytes(WRITTEN.replace("\n", "\r\n").encode("utf-8-sig"))
    bench.update(bench.result("c/export/linalg"))
    content = bench.file.read_bytes()
    assert content.startswith(b"\xef\xbb\xbf# What")
    assert content.count(b"\n") == content.count(b"\r\n") > WRITTEN.count("\n")


@pytest.mark.parametrize(
    ("message", "phrase"),
    [
        ("/tmp/x/a.mlir:3:9: failed to legalize 'tosa.pow'", "failed to legalize 'tosa.pow"),
        (
            "node_add_12 has rank 6, which is more than float32 allows",
            "which is more than float32 allows",
        ),
    ],
)
def test_a_match_is_free_of_paths_names_and_numbers(bench, message, phrase):
    assert stable_phrase(bench.result(message=message)) == phrase


CELLS = [f"{model}/{exporter}/linalg" for model in "abc" for exporter in ("export", "onnx")]
OUTCOMES = [PASS, {}, {"stage": "run"}, {"ops": ["aten.sort"]}, {"message": "it's: #odd"}]
STARTS = [
    WRITTEN,
    "",
    "# hello",
    "xfail: []",
    "xfail: [{reason: r}]",
    "xfail:\n-\n  reason: r\nversion: 1",
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from(STARTS),
    st.lists(st.dictionaries(st.sampled_from(CELLS), st.sampled_from(OUTCOMES)), max_size=3),
)
def test_update_agrees_with_its_run_and_touches_nothing_else(bench, start, runs):
    bench.write(start)
    for run in runs:
        results = [bench.result(cell, **outcome) for cell, outcome in run.items()]
        others = [bench.result(c, **outcome) for c in CELLS if c not in run for outcome in OUTCOMES]
        before = bench.manifest()
        bench.update(*results)
        after = bench.manifest()
        assert all(judge(result, after).verdict == "expected" for result in results)
        assert all(judge(one, after).verdict == judge(one, before).verdict for one in others)
        assert bench.update(*results) == ""
    comments = [line.strip() for line in start.splitlines() if line.strip().startswith("#")]
    assert all(comment in bench.file.read_text() for comment in comments)

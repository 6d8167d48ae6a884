import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from torch_conformance import InputError

LISTED = "xfail:\n- {model: a, status: fail, stage: convert, match: cannot lower, reason: r}"
ON_LINUX = {"out_of_reach": ["compile", "load", "run", "compare"]}


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "xfail:\n", "xfail: []"])
@pytest.mark.parametrize("status", ["pass", "converted", "unavailable"])
def test_an_unlisted_cell_is_expected_not_to_fail(bench, text, status):
    bench.write(text)
    assert bench.verdict(status=status) == "expected"


@pytest.mark.parametrize("status", ["fail", "crash", "timeout", "invalid"])
def test_an_unlisted_failure_is_a_regression(bench, status):
    assert bench.verdict(status=status) == "regression"


@pytest.mark.parametrize(
    ("fields", "verdict"),
    [
        ({}, "expected"),
        ({"status": "pass", "stage": "compare"}, "fixed"),
        ({"status": "crash"}, "changed"),
        ({"stage": "compile"}, "changed"),
        ({"stage": "export"}, "changed"),
        ({"message": "out of ideas"}, "changed"),
        ({"message": "better words", "tool_message": "cannot lower it"}, "expected"),
        ({"status": "unavailable", "stage": None}, "expected"),
        ({"cell": "a/export/linalg+persistent-buffers"}, "regression"),
        ({"cell": "a/export/linalg:device=cuda"}, "regression"),
    ],
)
def test_a_listed_cell_is_judged_strictly(bench, fields, verdict):
    bench.write(LISTED)
    assert bench.verdict(**fields) == verdict


def test_a_match_may_be_wrapped_or_pasted(bench):
    bench.write('xfail: {match: "cannot\xa0lower\\n  it\\n", reason: r}')
    assert bench.verdict() == "expected"


def test_a_new_blocker_is_a_change(bench):
    bench.write("xfail: {model: a, ops: aten.cumsum, reason: r}")
    assert bench.verdict(ops=["aten.cumsum"], stage="compile") == "expected"
    assert bench.verdict(ops=["aten.cumsum", "aten.sort"]) == "changed"


def test_a_loose_entry_does_not_excuse_an_invalid_model(bench):
    bench.write("xfail: {model: a, reason: r}")
    assert bench.verdict(status="invalid", stage="build") == "changed"


@pytest.mark.parametrize(
    ("when", "verdict"),
    [
        ("{os: linux}", "expected"),
        ("{os: macos}", "regression"),
        ("{packages: {torch: '>=2.14,<2.15'}}", "expected"),
        ("{packages: {torch: '<2.14'}}", "regression"),
        ("{packages: {absent: '>0'}}", "regression"),
    ],
)
def test_conditions(bench, when, verdict):
    bench.write(f"xfail: {{model: a, when: {when}, reason: r}}")
    assert bench.verdict() == verdict


def test_linux_never_fixes_what_fails_on_a_mac(bench):
    bench.write("xfail: {model: a, stage: compile, reason: r}")
    assert bench.verdict(status="converted", stage="compare", **ON_LINUX) == "expected"
    assert bench.verdict(status="pass", stage="compare") == "fixed"


def test_an_emulated_failure_is_judged_only_by_emulation(bench):
    bench.write("xfail: {model: a, stage: compare, emulated: true, reason: r}")
    assert bench.verdict(stage="compare", emulated=True, **ON_LINUX) == "expected"
    assert bench.verdict(status="converted", stage="compare", **ON_LINUX) == "fixed"
    assert bench.verdict(status="converted", stage="compile", **ON_LINUX) == "expected"
    assert bench.verdict(status="pass", stage="compare") == "expected"
    assert bench.verdict(stage="compare") == "regression"


@pytest.mark.parametrize(
    ("entries", "line", "words"),
    [
        ("- {model: aa, reason: r}", 2, "Did you mean 'a'"),
        ("- {model: a, stage: convrt, reason: r}", 2, "Did you mean 'convert'"),
        ("- model: a\n  reson: r", 3, "Did you mean 'reason'"),
        ("- {model: a}", 2, "'reason' is missing"),
        ("- {reason: r, when: {packages: {torch: 2.14}}}", 2, "not a version range"),
        ("- {reason: r}\n- {precision: float16, reason: r}", 3, "selects no cell"),
        (
            "- {stage: run, reason: r}\n- {model: b, reason: r}",
            3,
            "conflicts with the one at line 2",
        ),
    ],
)
def test_a_wrong_manifest_gives_file_line_and_cause(bench, entries, line, words):
    bench.write(f"xfail:\n{entries}")
    with pytest.raises(InputError) as raised:
        bench.manifest()
    assert f"linalg.yaml:{line}: " in str(raised.value)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("second", "conflict"), [(">=2.14", False), (">2.13", True), ("==2.1", True)]
)
def test_entries_for_other_versions_do_not_conflict(bench, second, conflict):
    entry = "- {{stage: {}, when: {{packages: {{torch: '{}'}}}}, reason: r}}\n".format
    bench.write("xfail:\n" + entry("run", "<2.14") + entry("convert", second))
    if conflict:
        with pytest.raises(InputError, match="conflicts"):
            bench.manifest()
    else:
        assert bench.verdict() == "expected"


def test_a_misnamed_manifest_is_not_ignored(bench):
    bench.file.rename(bench.file.with_name("linlag.yaml"))
    with pytest.raises(InputError, match="Did you mean 'linalg'"):
        bench.manifest()


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.none() | st.lists(st.sampled_from("abc"), min_size=1),
    st.lists(st.sampled_from(["cpu", "cuda"]), min_size=1),
    st.sampled_from([[], ["persistent-buffers"]]),
)
def test_an_entry_selects_exactly_what_it_names(bench, models, devices, recipes):
    model = f"model: {models}, " if models else ""
    bench.write(f"xfail: {{{model}device: {devices}, recipes: {recipes}, reason: r}}")
    manifest = bench.manifest()
    for key in (cell.key for cell in bench.matrix.cells):
        named = key.model in (models or "abc") and key.device in devices and key.recipes == recipes
        assert bool(manifest.selecting(key)) == named

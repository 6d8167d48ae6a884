"""`update` on manifests as people write them."""

import re

import pytest

from torch_conformance import InputError
from torch_conformance.suite.manifests.judge import judge

PASS = {"status": "pass", "stage": "compare"}
RUNS = {
    "narrow": {"a": PASS},
    "remove": {"a": PASS, "b": PASS},
    "change": {"a": {"ops": ["aten.sort"]}, "b": {"ops": ["aten.sort"]}},
    "move": {"a": {"stage": "run"}, "b": {"stage": "run"}},
    "split": {"a": {"stage": "run"}},
    "add": {"c": {"message": "it's: #odd, [very]"}},
}
ENTRY = "  - model: [a, b]\n    exporter: export\n    stage: convert\n"
FLOW = "{model: [a, b], exporter: export, stage: convert, match: lower, reason: why}"
ANNOTATED = """\
xfail:
  - # note 1
    model:
      - a  # note 2
      # note 3
      - b  # note 4
    exporter: export
    stage: convert  # note 5
    ops:
      - aten.topk  # note 6
    when:
      os: linux  # note 7
    link:
    # note 8
    reason: >  # note 9
      why
"""
SHARED = """\
xfail:
  - &first  # note 1
    model: &both [a, b]
    exporter: export
    stage: &stage convert
    reason: &why "why, oh: why"
  - {model: *both, exporter: onnx, stage: *stage, reason: *why}
  - <<: *first
    model: c
    exporter: onnx
"""
MERGING = """\
xfail:
  - &first {model: c, exporter: onnx, stage: convert, match: other, reason: why}
  - <<: *first  # note 1
    model: [a, b]
    exporter: export
"""
FORMS = {
    "annotated": ANNOTATED,
    "anchors": SHARED,
    "merge key": MERGING,
    "overlap": f"xfail:\n{ENTRY}    reason: r\n  - {{model: a, stage: convert, reason: too}}\n",
    "repeated": f"xfail:\n- &twice {FLOW}\n- *twice\n",
    "hash in a block": f"xfail:\n{ENTRY}    reason: |\n      See\n      #1234 upstream\n",
    "hash in quotes": f'xfail:\n{ENTRY}    reason: "See\n      #1234"\n',
    "dots in a block": f"xfail:\n{ENTRY}    reason: |\n      Says\n      ...\n",
    "flow entry": "xfail:\n- " + FLOW.replace(", e", ",  # note 1\n   e") + "  # note 2\n",
    "flow list": f"xfail: [  # note 1\n  {FLOW},  # note 2\n  # note 3\n]  # note 4\n",
    "flow file": f"--- {{version: 1,  # note 1\n xfail: [{FLOW}]}}\n...\n",
    "no dash": f"xfail:\n{ENTRY.replace('-', ' ')}    reason: |\n      why\n\n      not\n",
    "wide dash": "xfail:\n-   reason: why\n    model: [a, b]\n    stage: convert\nversion: 1",
    "carriage returns": f"xfail:\n{ENTRY}    reason: why\n".replace("\n", "\r"),
    "empty list": "xfail: [\n  # note 1\n]\n",
    "empty and indented": "  version: 1\n  xfail:  # note 1\n",
    "indented": "  version: 1\n",
    "json": '{"version": 1}',
    "empty document": "---\n# note 1\n...\n",
}


def results(bench, run):
    return [bench.result(f"{model}/export/linalg", **outcome) for model, outcome in run.items()]


def said_of(manifest, cell):
    entries = (manifest.entries[position] for position in manifest.selecting(cell.key))
    return [entry.model_dump(exclude={"model", "but_not"}) for entry in entries]


@pytest.mark.parametrize("run", RUNS)
@pytest.mark.parametrize("form", FORMS)
def test_no_comment_and_nothing_about_another_cell_is_lost(bench, form, run):
    bench.file.write_bytes(FORMS[form].encode())
    before, ran = bench.manifest(), results(bench, RUNS[run])
    bench.update(*ran)
    after = bench.manifest()
    assert {judge(result, after).verdict for result in ran} == {"expected"}
    for cell in bench.matrix.cells:
        if cell.id not in {result.cell for result in ran}:
            assert said_of(after, cell) == said_of(before, cell)
    notes = re.compile(r"# note \d")
    assert sorted(notes.findall(bench.file.read_text())) == notes.findall(FORMS[form])


def test_a_list_in_dashes_changes_item_by_item(bench):
    bench.write(ANNOTATED)
    bench.update(*results(bench, RUNS["change"]))
    pinned = ANNOTATED.replace("- aten.topk  # note 6", "# note 6\n      - aten.sort")
    assert bench.file.read_text() == pinned.replace("link:\n", "link:\n    status: fail\n")


def test_a_flow_entry_stays_one(bench):
    bench.write(f"xfail:\n- {FLOW}\n")
    bench.update(*results(bench, {model: {"stage": "run", "ops": ["x"]} for model in "ab"}))
    changed = FLOW.replace("convert, match: lower", "run, status: fail, ops: [x]")
    assert bench.file.read_text() == f"xfail:\n- {changed}\n"


def test_an_alias_is_spelled_out_only_when_its_anchor_changes(bench):
    bench.write(SHARED)
    bench.update(*results(bench, RUNS["narrow"]))
    assert (
        "{model: [a, b], exporter: onnx, stage: *stage, reason: *why}\n" in bench.file.read_text()
    )


def test_an_update_that_would_alter_another_entry_leaves_the_file(bench):
    """Without the entry between them, the comment would become a line of the first reason."""
    text = f"xfail:\n  - model: c\n    reason: |\n      why\n{ENTRY}    reason: r\n      # note\n"
    bench.write(text)
    with pytest.raises(InputError, match=r"left as it was.*read differently"):
        bench.update(*results(bench, RUNS["remove"]))
    assert bench.file.read_text() == text


def test_a_manifest_that_cannot_be_written_is_named(bench):
    bench.file.unlink()
    bench.file.parent.rmdir()
    bench.file.parent.touch()
    with pytest.raises(InputError, match=r"linalg\.yaml: cannot be written"):
        bench.update(bench.result())


def test_an_anchored_entry_with_no_dash_is_left_to_a_person(bench):
    text = "xfail: &only\n  model: a\n  reason: why\n"
    bench.write(text)
    with pytest.raises(InputError, match="put a dash before its entry"):
        bench.update(bench.result("c/export/linalg"))
    assert bench.file.read_text() == text


def test_a_manifest_keeps_its_permissions(bench):
    bench.file.chmod(0o664)
    assert "wrote" in bench.update(bench.result())
    assert bench.file.stat().st_mode & 0o777 == 0o664

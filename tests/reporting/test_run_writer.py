import pytest

from torch_conformance import InputError, Result
from torch_conformance.reporting.runs.environment import new_header
from torch_conformance.reporting.runs.run import RESULTS
from torch_conformance.reporting.runs.writer import RunWriter


@pytest.fixture
def header(suite):
    return new_header(suite.folder / "matrix.yaml", [], None)


@pytest.mark.parametrize("resume", [False, True])
@pytest.mark.parametrize("name", ["ops.html", "assets/site.css", "pages/a.html", ".lock", RESULTS])
def test_a_folder_that_holds_no_run_is_left_as_it_was(suite, header, name, resume):
    file = suite.write(f"out/{name}", "mine")
    with pytest.raises(InputError, match="but no run"):
        RunWriter(suite.folder / "out", header, resume=resume)
    assert [path for path in (suite.folder / "out").rglob("*") if path.is_file()] == [file]
    assert file.read_text() == "mine"


def test_a_cells_later_result_replaces_its_earlier_one(suite, header):
    writer = RunWriter(suite.folder / "out", header)
    for model, message in (("a", "first"), ("b", "only"), ("a", "second")):
        route = {"model": model, "exporter": "e", "backend": "b"}
        writer.append(Result(cell=f"{model}/e/b", status="fail", message=message, **route))
    writer.close()
    assert [result.message for result in writer.run.results] == ["second", "only"]
    assert len((suite.folder / "out" / RESULTS).read_text().splitlines()) == 2

import importlib.util
from pathlib import Path

import pytest

from torch_conformance import Unavailable
from torch_conformance.backends.mlir.backend import MlirOptions
from torch_conformance.backends.mlir.iree import Linalg
from torch_conformance.core import host


def backend_with(folder):
    return Linalg(MlirOptions(torch_mlir=folder))


@pytest.fixture
def build(tmp_path):
    """The wheel's files in another folder, with an `fx.py` of its own."""
    wheel = Path(importlib.util.find_spec("torch_mlir").submodule_search_locations[0])
    package = tmp_path / "build" / "torch_mlir"
    package.mkdir(parents=True)
    for item in wheel.iterdir():
        if item.name not in ("fx.py", "__pycache__"):
            (package / item.name).symlink_to(item)
    (package / "fx.py").write_text(
        "def export_and_import(*_, **__): raise ValueError('my build')\n"
    )
    return package.parent


def test_the_version_follows_the_build(build):
    def version():
        return host.versions_of(backend_with(build).packages())["torch-mlir"]

    first = version()
    assert first.startswith("0+build.")
    assert version() == first
    (build / "torch_mlir" / "fx.py").write_text("# rebuilt\n")
    assert version() != first


def test_a_folder_without_a_build_says_what_to_name(tmp_path):
    problem = host.missing_packages("linalg", backend_with(tmp_path).packages())
    assert f"{tmp_path} has no torch_mlir/fx.py" in problem


def test_the_wheel_is_never_tested_in_its_place(build):
    with pytest.raises(Unavailable, match="already imported"):
        backend_with(build).own_build().check_in_use()


def test_a_cell_uses_the_build_even_after_one_that_used_the_wheel(build, run_cell):
    model = "def build():\n    return nn.Linear(3, 2), torch.randn(2, 3)\n"
    assert run_cell(model, "export", "tosa").status == "pass"
    result = run_cell(model, "export", "tosa", options={"torch_mlir": str(build)})
    assert (result.status, result.stage) == ("fail", "convert")
    assert "my build" in result.message
    assert result.versions["torch-mlir"].startswith("0+build.")

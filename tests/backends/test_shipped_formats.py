"""Each format, shipped, verified and then used as a deployment would: without run.py's checks."""

import functools
import importlib.util
import json
import runpy
import sys
import zipfile

import numpy as np
import pytest

from torch_conformance.contracts.shipping import Names
from torch_conformance.shipping import verify
from torch_conformance.shipping.worker.matching import Hints
from torch_conformance.shipping.worker.tasks import ship_task, verify_task

PHOTOS = """
from torch_conformance import Case, Inputs

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(3, 4, 2, stride=2)

    def forward(self, photo, gain):
        return self.conv(photo).relu() * gain

def build():
    photo = torch.randn(2, 4, 4, 3).permute(0, 3, 1, 2)
    batch = torch.export.Dim("batch", min=2, max=4)
    dynamic = {"photo": {0: batch}, "gain": {0: batch}}
    inputs = Inputs(photo, torch.rand(2, 1, 1, 1))
    return Case(Net(), [inputs], dynamic=dynamic, values={"gain": (0, 1.1)})
"""
#: Calls that PyTorch would answer, and that the declaration above rules out.
OUTSIDE = {
    "fixed size": lambda photo, gain: [np.tile(photo, 2), gain],
    "too few": lambda photo, gain: [photo[:1], gain[:1]],
    "too many": lambda photo, gain: [np.concatenate([x] * 3) for x in (photo, gain)],
    "unequal": lambda photo, gain: [np.concatenate([photo] * 2), gain[:1].repeat(2, 0)],
    "value": lambda photo, gain: [photo, gain + 2],
    "nan": lambda photo, gain: [photo, gain * np.nan],
}
SIZES = ["fixed size", "too few", "too many", "unequal"]
DYNAMIC, INT8 = {"shapes": "dynamic"}, {"quantization": "int8"}
NO_LITERT = pytest.mark.skipif(
    not importlib.util.find_spec("litert_torch"), reason="run by tox -e test-litert"
)


@pytest.fixture
def shipped(suite):
    return suite.folder / "shipped"


@pytest.fixture
def ship(engine, make_cell, suite, shipped):
    def run(*arguments, **settings):
        engine.pool.discard_preparation()
        cell = make_cell(*arguments, diagnose=False, **settings)
        result = engine.run(cell, suite.folder / "cell", functools.partial(ship_task, shipped))
        assert result.status in ("pass", "converted"), result.message
        assert_nothing_private(shipped, suite.folder.parent, sys.prefix, "self.conv(photo).relu()")
        return cell, result, json.loads((shipped / "evidence.json").read_text())

    return run


def assert_nothing_private(folder, *private):
    for file in filter(lambda path: path.is_file(), folder.rglob("*")):
        contents = {file.name: file.read_bytes()}
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                contents |= {name: archive.read(name) for name in archive.namelist()}
        for name, content in contents.items():
            for text in (*map(str, private), "/tmp/", "-packages/"):
                assert text.encode() not in content, f"{name} holds {text}"


def use_bare(folder, evidence, refuses):
    runtime = runpy.run_path(str(folder / "runtime.py"))["Model"]
    model = runtime(folder / evidence["artifact"], evidence["settings"])
    vector = np.load(folder / "vectors/1.npz")
    photo, gain = vector["photo"], vector["gain"]
    layouts = [
        photo.transpose(0, 2, 3, 1).copy().transpose(0, 3, 1, 2),
        np.asfortranarray(photo),
        photo[..., ::-1].copy()[..., ::-1],
        np.frombuffer(photo.tobytes(), photo.dtype).reshape(photo.shape),
    ]
    for same in layouts:
        np.testing.assert_allclose(model([same, gain])[0], vector["output"], atol=1e-5)
    for name in refuses:
        with pytest.raises(Exception, match=r"(?i)must|size|shape|dimensions|status|set_inputs"):
            model([np.ascontiguousarray(x) for x in OUTSIDE[name](photo, gain)])
            pytest.fail(f"the file took a call with: {name}")
    return model


@pytest.mark.parametrize(
    ("backend", "settings", "refuses"),
    [
        ("aoti", DYNAMIC, OUTSIDE),
        ("executorch", {}, SIZES),
        ("executorch-tosa", {}, []),
        ("ethos-u", INT8, None),
        ("openvino", DYNAMIC, SIZES[:3]),
        pytest.param("litert", {}, [], marks=NO_LITERT),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_shipped_and_verified(ship, shipped, engine, suite, backend, settings, refuses):
    cell, result, evidence = ship(PHOTOS, "export", backend, **settings)
    file, signature = shipped / evidence["artifact"], evidence["signature"]
    assert verify._backend_for(file) == backend
    order = Names(*([one["name"] for one in signature[side]] for side in ("inputs", "outputs")))
    task = functools.partial(verify_task, file, Hints(order))
    verified = engine.run(verify._file_cell(cell), suite.folder / "verified", task)
    assert verified.status == result.status, verified.message
    if refuses is None:
        # A U85 keeps its constants in SRAM unless it is given another memory mode.
        assert result.resources["flash_bytes"] == 0 < result.resources["sram_bytes"]
    else:
        use_bare(shipped, evidence, refuses)


@pytest.mark.parametrize(
    ("exporter", "backend", "settings", "refuses"),
    [
        ("onnx", "onnxruntime", DYNAMIC, OUTSIDE),
        ("trace", "libtorch", DYNAMIC, OUTSIDE),
        ("script", "libtorch", {}, OUTSIDE),
        ("export", "linalg", DYNAMIC, SIZES),
        ("export", "tosa", {}, SIZES[:1]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_refuses_what_was_not_declared(ship, shipped, exporter, backend, settings, refuses):
    *_, evidence = ship(PHOTOS, exporter, backend, **settings)
    use_bare(shipped, evidence, refuses)


def test_core_ml_gets_no_name_that_it_reserves(ship, shipped):
    import coremltools as ct

    _, result, _ = ship(PHOTOS.replace("gain", "state"), "trace", "coreml")
    description = ct.utils.load_spec(str(shipped / "model.mlpackage")).description
    assert [one.name for one in description.input] == ["photo", "state_workaround"]
    assert any("state_workaround" in note for note in result.notes)


def test_core_ml_is_not_promised_an_empty_input(run_cell):
    source = """
        from torch_conformance import Case, Inputs

        def build():
            inputs, empty = Inputs(torch.randn(3, 4)), Inputs(torch.randn(0, 4))
            return Case(nn.ReLU(), [inputs], dynamic={"input": {0: "batch"}}, resized=[empty])
    """
    result = run_cell(source, "trace", "coreml", diagnose=False, **DYNAMIC)
    assert (result.status, result.stage) == ("fail", "compile")
    assert "--size batch=1:" in result.message


def test_openvinos_script_reads_and_returns_bfloat16(ship):
    _, result, evidence = ship(PHOTOS, "export", "openvino", precision="bfloat16")
    assert {one["dtype"] for one in evidence["signature"]["inputs"]} == {"bfloat16"}
    assert result.status == "pass"


def test_an_op_library_is_found_again_without_its_path(ship, shipped, engine, suite):
    source = """
        import torchvision

        class Net(nn.Module):
            def forward(self, x):
                return torchvision.ops.roi_align(x, torch.tensor([[0.0, 0, 0, 3, 3]]), 2)

        def build():
            return Net(), (torch.randn(1, 2, 5, 5),)
    """
    cell, _, evidence = ship(source, "trace", "libtorch", ["torchvision-ops"])
    assert all(name.startswith("torchvision/") for name in evidence["settings"]["libraries"])
    task = functools.partial(verify_task, shipped / "model.pt", Hints())
    verified = engine.run(verify._file_cell(cell), suite.folder / "verified", task)
    assert verified.status == "pass", verified.message

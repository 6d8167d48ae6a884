"""Nothing that is published says where a runner keeps its files."""

import gzip
import zipfile

import onnx
import pytest
from made_up_runs import key, publish, result, run, store

from torch_conformance.reporting.dashboard.grid import page_of
from torch_conformance.reporting.dashboard.local_paths import LocalPaths
from torch_conformance.reporting.runs.merge import ExpectedCell

A, B = "a/export/tosa", "b/export/tosa"
SUITE = "/odd/Jane Doe/suite"
FOLDERS = {"suite_folders": [SUITE], "other_folders": ["/odd/Jane Doe"]}


def published(site):
    files = [file for file in site.rglob("*") if file.is_file()]
    return b"".join(
        gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        for file in files
    )


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f'File "{SUITE}/models/a.py", line 3', 'File "models/a.py", line 3'),
        (f"{SUITE}/.venv/lib/site-packages/torch/fx/a.py:1:2", "torch/fx/a.py:1:2"),
        (f"sys.path.insert(0, '{SUITE}')", "sys.path.insert(0, '.')"),
        (f"{SUITE}-two/data", ".../data"),
        ("c++ -I/home/jane/include PATH=/opt/a:/usr/b", "c++ -I.../include PATH=.../a:.../b"),
        (r"in /home/jane\n/Users/jane", r"in .../\n.../"),
        ("/elsewhere/jane/model.py", ".../model.py"),
        ("file:///tmp/jane/x", "file://.../x"),
        ("/model/layer.0/Gather_output_0 in a/tmp/b", None),
        ("https://example.org/home/a.py", None),
        ("#!/usr/bin/env python", None),
    ],
)
def test_a_path_keeps_its_place_or_its_name(text, clean):
    paths = LocalPaths(run(**FOLDERS).header)
    assert paths.out_of_text(text) == paths.out_of_text(clean or text) == (clean or text)


def test_records_logs_files_and_downloads_hold_none(tmp_path):
    path, site = f"{SUITE}/model.py", tmp_path / "site"
    texts = {"message": f"at {path}", "notes": [path], "commands": [f"opt {path}"]}
    failed = result(A, "fail", rerun=f"run {path}", options={"tool": "/home/Jane/opt"}, **texts)
    written = run(failed, result(B), matrix=f"{SUITE}/matrix.yaml", **FOLDERS)
    stored = store(written, tmp_path / "run", log=f"warning at {path}")
    folder = stored.folder / failed.folder
    for name in ("repro.py", ".dependencies.json"):
        (folder / name).write_text(f"'{path}'")
    onnx.save(onnx.ModelProto(doc_string=path, producer_name="after"), folder / "model.onnx")
    with zipfile.ZipFile(folder / "model.pt2", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("debug", path)
    expected = [ExpectedCell(key=key("c/export/tosa"), matrix=f"{SUITE}/matrix.yaml")]
    for _ in range(2):
        assert len(publish([stored], site, expected=expected).nights) == 1
        assert b"Jane" not in published(site)
    page = (site / page_of(A)).read_text()
    assert "warning at model.py" in page and "<s>model.pt2</s>" in page
    model = onnx.load(next(site.rglob("model.onnx")))
    assert (model.doc_string.lstrip("_"), model.producer_name) == ("model.py", "after")


def test_a_real_failure_is_published_without_them(suite, repository):
    suite.model(
        """
        class Model(nn.Module):
            def forward(self, x):
                return torch.special.bessel_j0(x)

        def build():
            return Model(), (torch.randn(4),)
        """
    )
    text = "models: {m: model.py:build}\nexporters: onnx-legacy\nbackends: onnxruntime"
    matrix = suite.write("matrix.yaml", text)
    ran = suite.conformance("run", "--matrix", matrix, "--night", "tonight", "--out", "out")
    assert ran.code == 1, ran.text
    assert "Started the night tonight." in suite.conformance("report", "out", "--out", "site").out
    for folder in (suite.folder, repository, "site-packages"):
        assert str(folder).encode() not in published(suite.folder / "site")

    cell = "m/onnx-legacy/onnxruntime"
    own, public = ((suite.folder / one / page_of(cell)).read_text() for one in ("out", "site"))
    assert f"conformance minimize out {cell}" in own
    assert f"--cell {cell}\nconformance minimize reports/latest {cell}" in public
    assert "model.py:build" in public and "0 parameters" in public

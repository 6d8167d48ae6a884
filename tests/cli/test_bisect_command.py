"""With the real uv, on made-up packages in a folder."""

import importlib.util
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import result, run, store
from packaging.version import Version
from ruamel.yaml import YAML

from torch_conformance.cli.bisect_arguments import moves_of, target_of
from torch_conformance.core.errors import InputError
from torch_conformance.reporting.analysis.diff import VersionMove
from torch_conformance.runner.bisect import search, uv
from torch_conformance.runner.bisect.environments import environment_for
from torch_conformance.runner.bisect.text import when_line
from torch_conformance.runner.bisect.trial import Trial
from torch_conformance.suite.manifests.schema import Conditions

CELL = "m/onnx-legacy/onnxruntime"
MODEL = """
import gate

class Model(nn.Module):
    def forward(self, x):
        return getattr(torch.special, gate.NAME)(x)

def build():
    return Model(), (torch.randn(4),)
"""


@pytest.fixture
def release(tmp_path, monkeypatch):
    index = tmp_path / "index"
    index.mkdir()
    (tmp_path / "uv.toml").write_text(f'no-index = true\nfind-links = ["{index}"]\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))

    def write(name, version, code="", *metadata, tag="py3-none-any"):
        info = f"{name}-{version}.dist-info"
        heading = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
        with zipfile.ZipFile(index / f"{name}-{version}-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{name}.py", code)
            wheel.writestr(f"{info}/METADATA", "\n".join([*heading, *metadata, ""]))
            wheel.writestr(
                f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n"
            )
            wheel.writestr(f"{info}/RECORD", "")
        return index / f"{name}-{version}-{tag}.whl"

    return write


@pytest.fixture
def matrix(suite):
    suite.model(MODEL)
    text = "models: {m: model.py:build}\nexporters: onnx-legacy\nbackends: onnxruntime"
    return str(suite.write("matrix.yaml", text))


def test_it_finds_the_release_and_names_those_that_it_skips(suite, release, matrix):
    release("gate", "1.0", "NAME = 'expit'")
    release("gate", "1.1", "raise ImportError('a bad build')")
    release("gate", "1.2", "NAME = 'bessel_j0'")
    release("gate", "1.3", "NAME = 'expit'", "Requires-Dist: absent")
    store(run(result(CELL, versions={"gate": "1.0"}), matrix=matrix), suite.folder / "old")
    store(run(result(CELL, versions={"gate": "1.3"}), matrix=matrix), suite.folder / "new")
    ran = suite.conformance("bisect", "old", "new", CELL, "--json")
    found = ran.records[-1]
    assert (ran.code, found["before"], found["after"]) == (0, "1.0", "1.2"), ran.text
    assert "a bad build" in found["skipped"]["1.1"] and "not install" in found["skipped"]["1.3"]
    assert "bessel_j0" in found["issue"] and "gate 1.1 was skipped" in found["issue"]
    when = Conditions(**YAML(typ="safe").load(found["when"])["when"])
    assert [when.hold("linux", {"gate": version}) for version in ("1.0", "1.2")] == [False, True]
    assert importlib.util.find_spec("gate") is None


def test_releases_that_cannot_be_installed_are_listed_too(release):
    for version in ("1.0", "1.1", "1.5rc1", "1.10", "2.0"):
        release("gate", version)
    release("gate", "1.2", tag="py3-none-win32")
    release("gate", "1.3", "", "Requires-Python: <3")
    release("gate", "1.4").write_bytes(b"no zip")
    found = uv.releases_between("gate", Version("1.0"), Version("2.0"))
    assert list(map(str, found)) == ["1.1", "1.2", "1.3", "1.4", "1.10"]


def test_the_releases_right_next_to_the_ends_are_listed(release):
    for version in ("1.0rc1", "1.0", "1.0.post1", "1.1+cpu", "2.0rc1", "2.0", "2.0.post1"):
        release("gate", version)
    found = uv.releases_between("gate", Version("1.0"), Version("2.0"), prereleases=True)
    assert list(map(str, found)) == ["1.0.post1", "1.1+cpu", "2.0rc1"]


@pytest.mark.parametrize("setting", ["override-dependencies", "constraint-dependencies"])
@pytest.mark.parametrize("where", ["project", "user"])
def test_the_users_indexes_count_and_their_pins_do_not(release, suite, monkeypatch, setting, where):
    for version in ("1.0", "1.1", "1.4"):
        release("gate", version, f"VERSION = '{version}'")
    pin = f'{setting} = ["gate==1.4"]\n'
    index = '[tool.uv]\nno-index = true\nfind-links = ["../index"]\n'
    suite.write("project/pyproject.toml", index + pin * (where == "project"))
    suite.write("user/uv/uv.toml", pin * (where == "user"))
    monkeypatch.chdir(suite.write("project/deeper/file", "").parent)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(suite.folder / "user"))
    monkeypatch.delenv("UV_CONFIG_FILE")
    assert uv.releases_between("gate", Version("1.0"), Version("1.4")) == [Version("1.1")]
    assert "1.1" in (environment_for({"gate": "1.1"}, {}, []).folder / "gate.py").read_text()


def test_a_pre_release_that_was_not_tried_is_named(release, matrix, monkeypatch):
    def run_trial(cell, environment):
        return Trial(result=result(CELL, "pass" if environment.pins["gate"] == "1" else "fail"))

    monkeypatch.setattr(search, "run_trial", run_trial)
    for version in ("1", "2rc1", "2"):
        release("gate", version)
    cell = target_of([matrix, CELL], None, None, None).cell
    found = search.Bisection(cell, print, print).run([VersionMove("gate", "1", "2")])
    assert (found.before, found.after, found.skipped_between) == ("1", "2", ["2rc1"])


@pytest.mark.parametrize("statuses", [("pass", "fail"), ("fail", "pass")])
@pytest.mark.parametrize(
    "versions", [("1.1+cpu", "1.2+cpu"), ("2.0rc1", "2.0"), ("1", "1.post1"), ("1+a", "1+b")]
)
def test_the_manifest_line_loads_and_holds_for_the_failing_release_alone(versions, statuses):
    finding = search.Finding("gate", *versions, *(result(CELL, one) for one in statuses), {})
    when = Conditions(**YAML(typ="safe").load(when_line(finding))["when"])
    held = [when.hold("linux", {"gate": version}) for version in versions]
    assert held == [status == "fail" for status in statuses]


def test_the_environments_stay_within_the_caches_size(release, monkeypatch):
    monkeypatch.setenv("CONFORMANCE_CACHE_SIZE", "2.5MB")
    for version in "1234":
        release("gate", version, "#" * 10**6)
    first, *others = (environment_for({"gate": version}, {}, []) for version in "1234")
    with first.in_use():
        for environment in others:
            with environment.in_use():
                assert first.folder.is_dir() and environment.folder.is_dir()
    assert [one.folder.is_dir() for one in (first, *others)] == [False, False, True, True]


def test_a_release_brings_what_it_needs_and_is_installed_once(release):
    release("gate", "1.0", "", "Requires-Dist: hinge<2")
    wheels = [release("hinge", version) for version in ("1.0", "2.0")]
    environment = environment_for({"gate": "1.0"}, {"hinge": "2.0"}, [])
    assert environment.pins == {"gate": "1.0", "hinge": "1.0"}
    wheels[0].unlink()
    assert environment_for(environment.pins, {}, []) == environment


def test_of_several_packages_it_finds_the_one(release, matrix, monkeypatch):
    def run_trial(cell, environment):
        return Trial(result=result(CELL, "pass" if environment.pins["hinge"] == "3" else "fail"))

    monkeypatch.setattr(search, "run_trial", run_trial)
    moves = [VersionMove(name, "1", "3") for name in ("gate", "hinge", "latch")]
    for move in moves:
        for version in "123":
            release(move.package, version)
    cell = target_of([matrix, CELL], None, None, None).cell
    found = search.Bisection(cell, print, print).run(moves)
    assert (found.package, found.before, found.after) == ("hinge", "2", "3")


@given(st.lists(st.sampled_from(["pass", "fail", "crash", None]), max_size=12))
def test_the_answer_is_two_usable_neighbours_that_differ(statuses):
    def outcome(position):
        return statuses[position] and result(CELL, statuses[position])

    usable = [position for position, status in enumerate(statuses) if status]
    if not usable or statuses[usable[0]] == statuses[usable[-1]]:
        with pytest.raises(search.NotFound):
            search.find_change(range(len(statuses)), outcome)
        return
    (before, _), (after, _) = search.find_change(range(len(statuses)), outcome)
    assert usable.index(after) == usable.index(before) + 1
    assert statuses[before] != statuses[after]


@pytest.mark.parametrize(
    ("packages", "starts", "ends", "problem"),
    [
        ([], [], [], "name the releases"),
        (["gate"], ["1"], [], "a version is not known"),
        (["gate"], ["1"], ["1.0"], "both ends are 1"),
        (["gate"], ["latest"], ["2"], "not a version"),
        (["--index=x"], ["1"], ["2"], "not a package's name"),
        (["gate", "hinge"], ["1"], ["2"], "one --from for each"),
    ],
)
def test_bad_versions_are_refused(matrix, packages, starts, ends, problem):
    with pytest.raises(InputError, match=problem):
        moves_of(target_of([matrix, CELL], None, None, None), packages, starts, ends)

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from torch_conformance.sources.source import name_source

COMMIT = "c0ffee" + "0" * 34


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ("model.py", "names no model"),
        ("resnet18", "torchvision:NAME"),
        ("hf:", "Write hf:NAME"),
        ("hf:./nowhere", "neither a folder"),
        ("huggingface:openai-community/gpt2", "unknown prefix"),
        ("tim:resnet18.a1_in1k", "Did you mean 'timm'"),
        ("modle.pt2", "Did you mean 'model.pt2'"),
    ],
)
def test_a_wrong_source_says_what_to_write(tmp_path, spec, words):
    (tmp_path / "model.pt2").touch()
    with pytest.raises(ValueError, match=words):
        name_source(spec, tmp_path)


@pytest.mark.parametrize(("spec", "file"), [("m.pt2", "m.pt2"), ("hf:m", "m/model.safetensors")])
def test_the_stamp_follows_files_that_native_code_reads(suite, spec, file):
    suite.write("m/config.json", "{}")
    suite.write(file, "old")
    source = name_source(spec, suite.folder)
    before = source.stamp()
    assert before == source.stamp()
    suite.write(file, "newer")
    assert before != source.stamp()


class Hub(BaseHTTPRequestHandler):
    """Has the config of acme/tiny, and nothing else."""

    def do_HEAD(self):
        found = {"X-Repo-Commit": COMMIT, "ETag": '"1"', "Content-Length": "2"}
        if self.path.startswith("/acme/tiny/"):
            absent = (404, {"X-Error-Code": "EntryNotFound"})
            status, headers = (200, found) if self.path.endswith("config.json") else absent
        elif self.path.startswith("/acme/gated/"):
            status, headers = 403, {"X-Error-Code": "GatedRepo"}
        elif self.path.startswith("/acme/blocked/"):
            status, headers = 403, {}
        else:
            status, headers = 404, {"X-Error-Code": "RepoNotFound"}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(b"{}")


ASK_THE_HUB = """
import sys
from pathlib import Path
from torch_conformance.sources import hub
from torch_conformance.sources.source import name_source

print(hub.commit_of(name_source("hf:acme/tiny", Path()).repository()))
print(hub.commit_of(name_source("hf:acme/blocked", Path()).repository()))
for name in ("acme/tinny", "acme/gated", "acme/blocked", "acme/tiny"):
    try:
        hub.download_weights(name)
    except Exception as error:
        print(type(error).__name__, error)
assert "torch" not in sys.modules
"""


def test_a_wrong_name_on_the_hub_is_told_from_a_failed_download(tmp_path):
    pytest.importorskip("huggingface_hub")
    with HTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        settings = {
            **{key: value for key, value in os.environ.items() if not key.startswith("HF_")},
            "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "HF_HOME": str(tmp_path),
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "no_proxy": "127.0.0.1",
        }
        said = subprocess.check_output([sys.executable, "-c", ASK_THE_HUB], env=settings, text=True)
        server.shutdown()
    commit, no_commit, misspelt, gated, blocked, weightless = said.splitlines()
    assert (commit, no_commit) == (COMMIT, "None")
    assert misspelt.startswith("InvalidModel") and "Did you mean 'acme/tiny'" in misspelt
    assert gated.startswith("Unavailable acme/gated is gated")
    assert blocked.startswith("Unavailable acme/blocked could not be downloaded")
    assert weightless.startswith("InvalidModel 'acme/tiny' has no PyTorch weights")

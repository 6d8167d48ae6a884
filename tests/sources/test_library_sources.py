import json
from urllib.error import URLError

import pytest

from torch_conformance.core.errors import InvalidModel, Unavailable
from torch_conformance.sources import hub
from torch_conformance.sources.source import name_source

SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
TEXT = {**SMALL, "vocab_size": 50, "intermediate_size": 16}
IMAGE = {**SMALL, "image_size": 8, "patch_size": 4, "intermediate_size": 16}
TOKENS = ["attention_mask", "input_ids"]


def outputs_of(case):
    import torch

    from torch_conformance.contracts.flattening import tensors_in

    with torch.no_grad():
        return [tensors_in(case.module(*one.args, **one.kwargs)) for one in case.inputs]


def assert_informative(case):
    first, second = (tensors[0] for tensors in outputs_of(case))
    assert first.isfinite().all()
    assert (first - second).norm() > 1e-3 * first.norm() > 0


def save_transformer(folder, name, settings):
    kind = getattr(pytest.importorskip("transformers"), name)
    kind(kind.config_class(**settings)).save_pretrained(folder)


def edit_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps({**json.loads(file.read_text()), **changes}))


@pytest.mark.parametrize(
    ("name", "settings", "tensors"),
    [
        ("RobertaForSequenceClassification", {**TEXT, "max_position_embeddings": 10}, TOKENS),
        ("GPT2LMHeadModel", TEXT, TOKENS),
        ("T5ForConditionalGeneration", {**TEXT, "d_ff": 8}, [*TOKENS, "decoder_input_ids"]),
        ("ViTForImageClassification", {**IMAGE, "num_channels": 1}, ["pixel_values"]),
        ("CLIPModel", {"text_config": TEXT, "vision_config": IMAGE}, [*TOKENS, "pixel_values"]),
    ],
)
def test_a_transformer_gets_inputs_from_its_config(tmp_path, name, settings, tensors):
    save_transformer(tmp_path / "saved", name, settings)
    case = name_source("hf:saved", tmp_path).load()
    assert type(case.module).__name__ == name
    assert set(case.inputs[0].kwargs) - {"use_cache"} == set(tensors)
    assert_informative(case)


def test_a_saved_transformer_passes_at_several_sizes(run_cell, suite):
    save_transformer(suite.folder / "saved", "GPT2LMHeadModel", TEXT)
    result = run_cell("hf:saved", "onnx", "onnxruntime", shapes="dynamic")
    assert result.status == "pass", result.message


def test_remote_code_runs_only_when_trusted(suite, monkeypatch):
    folder, mark = suite.folder / "saved", suite.folder / "it-ran"
    save_transformer(folder, "BertModel", TEXT)
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(folder / "code"))
    code = f"""
        import transformers
        open({str(mark)!r}, "w").close()
        class OwnConfig(transformers.BertConfig):
            model_type = "own"
        class Own(transformers.BertModel):
            config_class = OwnConfig
    """
    suite.write("saved/own.py", code)
    edit_config(folder, auto_map={"AutoConfig": "own.OwnConfig", "AutoModel": "own.Own"})
    assert type(name_source("hf:saved", suite.folder).load().module).__name__ == "BertModel"
    edit_config(folder, model_type="own", architectures=["Own"])
    with pytest.raises(InvalidModel, match="--trust-remote-code"):
        name_source("hf:saved", suite.folder).load()
    assert not mark.exists()
    trusted = name_source("hf:saved", suite.folder, trust_remote_code=True).load()
    assert type(trusted.module).__name__ == "Own"


def test_a_kernel_named_in_the_config_counts_as_remote_code():
    pytest.importorskip("transformers")
    from torch_conformance.sources.huggingface import _needs_remote_code

    assert _needs_remote_code({"text_config": {"attn_implementation": "acme/kernel"}})
    assert not _needs_remote_code({"text_config": {"attn_implementation": "sdpa"}})


@pytest.fixture
def no_downloads(monkeypatch, tmp_path):
    def refuse(*arguments, **settings):
        raise URLError("no network")

    pytest.importorskip("torchvision")
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr("torch.hub.download_url_to_file", refuse)


@pytest.mark.parametrize("name", ["mobilenet_v3_small", "lraspp_mobilenet_v3_large"])
def test_torchvision_without_its_weights_gets_seeded_ones(no_downloads, tmp_path, name):
    case = name_source(f"torchvision:{name}", tmp_path).load()
    assert "could not be downloaded" in case.made_up_weights
    assert_informative(case)


def test_torchvision_takes_its_weights_where_it_has_them(no_downloads, tmp_path):
    import torch
    from torchvision import models

    saved = models.squeezenet1_1().state_dict()
    file = tmp_path / "hub/checkpoints" / models.SqueezeNet1_1_Weights.DEFAULT.url.split("/")[-1]
    file.parent.mkdir(parents=True)
    torch.save(saved, file)
    case = name_source("torchvision:squeezenet1_1", tmp_path).load()
    assert case.notes[0].startswith("Pretrained weights")
    torch.testing.assert_close(case.module.state_dict(), saved)


def test_timm_loads_what_it_downloads_or_is_unavailable(tmp_path, monkeypatch):
    timm = pytest.importorskip("timm")
    import torch
    from safetensors.torch import save_file

    def refuse(name):
        raise Unavailable(f"{name} could not be downloaded")

    source = name_source("timm:test_resnet", tmp_path)
    monkeypatch.setattr(hub, "download_weights", refuse)
    with pytest.raises(Unavailable, match="timm/test_resnet"):
        source.load()
    saved = timm.create_model("test_resnet").state_dict()
    save_file(saved, tmp_path / "model.safetensors")
    monkeypatch.setattr(hub, "download_weights", lambda name: tmp_path / "model.safetensors")
    torch.testing.assert_close(source.load().module.state_dict(), saved)


@pytest.mark.parametrize("library", ["torchvision", "timm"])
def test_a_wrong_name_gets_the_nearest_valid_one(tmp_path, library):
    pytest.importorskip(library)
    with pytest.raises(InvalidModel, match="Did you mean 'resnet18'"):
        name_source(f"{library}:resnt18", tmp_path).load()


@pytest.mark.parametrize("route", [("export", "linalg"), ("onnx-legacy", "onnxruntime")])
def test_a_saved_program_is_checked_with_its_own_inputs(run_cell, suite, route):
    import torch

    class Scaled(torch.nn.Linear):
        def forward(self, x, *, scale):
            return {"y": super().forward(x) * scale}

    program = torch.export.export(Scaled(3, 2), (torch.randn(2, 3),), {"scale": torch.randn(2)})
    torch.export.save(program, suite.folder / "m.pt2")
    result = run_cell("m.pt2", *route)
    assert result.status == "pass", result.message


def test_a_damaged_program_is_said_to_be(suite):
    suite.write("m.pt2", "version https://git-lfs")
    with pytest.raises(InvalidModel, match="is damaged"):
        name_source("m.pt2", suite.folder).load()

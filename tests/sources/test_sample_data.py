"""`--data`, on files as people save them."""

import wave
from dataclasses import replace

import pytest

import torch_conformance
from torch_conformance.core.errors import InputError, InvalidModel
from torch_conformance.sources.data import contents, read_image, read_sound
from torch_conformance.sources.source import name_source
from torch_conformance.suite.matrix.loading import load_matrix

numpy = pytest.importorskip("numpy")
Image = pytest.importorskip("PIL.Image")


@pytest.mark.parametrize(
    "saved", ["à b\nc", "\ufeffà b\r\n\r\n c \r\n", "\nà b\rc\r\r", "à b\n \t\nc\n"]
)
def test_a_text_file_gives_its_lines(tmp_path, saved):
    (tmp_path / "lines.txt").write_bytes(saved.encode())
    assert contents(tmp_path / "lines.txt") == {"lines of text": ["à b", "c"]}


@pytest.mark.parametrize(
    ("name", "saved", "message"),
    [
        ("a.txt", "one\ncafé".encode("cp1252"), "a.txt:2: not UTF-8"),
        ("a.txt", "one".encode("utf-16-le"), "not UTF-8"),
        ("a.txt", b"\r\n\r\n", "holds no samples"),
        ("a.csv", b"text,label", "not plain text"),
        ("folder/notes.txt", b"one", "holds no samples"),
    ],
)
def test_what_holds_no_samples_is_refused(tmp_path, name, saved, message):
    (tmp_path / "folder").mkdir()
    (tmp_path / name).write_bytes(saved)
    with pytest.raises(InputError, match=message):
        contents(tmp_path / name.partition("/")[0])


@pytest.mark.parametrize(
    ("dynamic", "sizes", "shapes"),
    [
        (True, {}, [(1, 6), (1, 40), (1, 3)]),
        (False, {}, [(2, 16), (2, 16)]),
        (True, {"batch": (3, 3), "sequence": (8, 20)}, [(3, 20)]),
    ],
)
def test_lines_are_tokenized_to_sizes_that_the_cell_takes(suite, bert, dynamic, sizes, shapes):
    suite.write("lines.txt", f"Paris is in France\n{'rain ' * 99}\nit")
    source = name_source("hf:bert", suite.folder).with_data("lines.txt")
    case = replace(source, sizes=tuple(sizes.items())).load(dynamic=dynamic)
    samples = [one.kwargs["input_ids"] for one in case.samples()]
    assert [one.shape for one in samples] == shapes
    assert samples[0][0, :6].tolist() == [2, 5, 6, 7, 8, 3]


def test_a_folder_of_photographs_goes_through_the_models_transform(suite):
    pytest.importorskip("timm")
    for stray in ("cats/._a.jpg", "Thumbs.db", "labels.txt", ".cache/b.png"):
        suite.write(f"photos/{stray}", "no image")
    Image.new("L", (90, 70), 255).save(suite.folder / "photos/cats/a.JPG")
    Image.new("RGBA", (50, 80), "black").save(suite.folder / "photos/dog.png")
    source = name_source("timm:mobilenetv3_large_075", suite.folder).with_data("photos")
    case = source.load(dynamic=True)
    white, black = (one.args[0] for one in case.samples())
    assert white.shape == black.shape == (1, 3, 224, 224)
    assert white[0, 0, 0, 0] == pytest.approx((1 - 0.485) / 0.229)
    assert black[0, 0, 0, 0] == pytest.approx(-0.485 / 0.229)

    before = source.stamp()
    suite.write("photos/cut.png", "no image")
    assert source.stamp() != before
    with pytest.raises(InvalidModel, match=r"cut\.png cannot be read"):
        list(source.load().samples())


def test_an_image_is_read_as_a_viewer_shows_it(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert read_image(tmp_path / "turned.jpg").size == (4, 8)
    Image.fromarray(numpy.full((2, 2), 100 * 257, "uint16")).save(tmp_path / "deep.png")
    assert read_image(tmp_path / "deep.png").getpixel((0, 0)) == (100, 100, 100)


@pytest.mark.parametrize(("dtype", "middle", "half"), [("uint8", 128, 64), ("int16", 0, 16384)])
def test_a_sound_is_mixed_scaled_and_resampled(tmp_path, dtype, middle, half):
    pytest.importorskip("scipy")
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((2, numpy.dtype(dtype).itemsize, 44_100, 0, "NONE", ""))
        file.writeframes(numpy.array([[middle + half, middle]] * 4410, dtype).tobytes())
    sound = read_sound(tmp_path / "a.wav", 16_000)
    assert sound.shape == (1600,)
    assert sound[800] == pytest.approx(0.25, abs=1e-3)


def test_data_of_another_kind_than_the_models_is_refused(suite, bert):
    Image.new("RGB", (8, 8)).save(suite.folder / "a.png")
    with pytest.raises(InvalidModel, match="has images, but the model takes lines of text"):
        name_source("hf:bert", suite.folder).with_data(".").load()


def test_a_matrix_names_the_line_of_data_that_is_missing(suite):
    text = "models:\n  m:\n    source: timm:resnet18\n    data: gone\nexporters: onnx\n"
    with pytest.raises(InputError, match=r"m\.yaml:4: .*gone: No such file"):
        load_matrix(suite.write("m.yaml", f"{text}backends: onnxruntime"))


def test_a_function_has_no_processor(suite):
    source = f"{suite.model('def build(): ...')}:build"
    with pytest.raises(InputError, match=r"--data: .*`samples`"):
        torch_conformance.check(source, data=suite.write("lines.txt", "one"))

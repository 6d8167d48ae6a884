import pytest

TRANSFORMER = """
def detour(x):
    return torch.lgamma(x.abs() + 1)  # in a helper


class Block(nn.Module):
    def __init__(self, plant):
        super().__init__()
        self.qkv, self.out, self.plant = nn.Linear(8, 24), nn.Linear(8, 8), plant

    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        x = x + self.out(torch.softmax(q @ k.transpose(1, 2), -1) @ v).relu_()
        if self.plant == "lgamma":
            x = x + detour(x)
        if self.plant == "cummax":
            x = x + torch.cummax(x, 1).values  # cummax
        if self.plant == "i0e":
            x = x + torch.special.i0e(x)  # i0e
        if self.plant == "remainder":
            x = x + torch.remainder((x * 4).long(), -3)  # remainder
        return x / 2


def build():
    model = nn.Sequential()
    model.layers = nn.Sequential(*(Block(PLANTS.get(n)) for n in range(12)))
    return model, (torch.randn(1, 4, 8),)
"""


@pytest.fixture
def transformer():
    """The source of twelve layers, with ops planted in some."""
    return lambda plants: f"{TRANSFORMER}\nPLANTS = {plants}\n"


@pytest.fixture
def small():
    """The source of a model whose `forward(self, x)` has these lines."""

    def source(*lines, setup="pass", inputs="torch.randn(3, 4)"):
        body = "".join(f"        {line}\n" for line in lines)
        return (
            "class Model(nn.Module):\n"
            f"    def __init__(self):\n        super().__init__()\n        {setup}\n"
            f"    def forward(self, x):\n{body}"
            f"def build():\n    return Model(), ({inputs},)\n"
        )

    return source


@pytest.fixture
def blamed(suite):
    """Each confirmed blocker's op, with the text of the line that its `source` points at."""

    def read(result):
        lines = (suite.folder / "model.py").read_text().splitlines()
        found = {}
        for blocker in result.blockers:
            file, number = blocker.source.split(":")
            assert file == "model.py"
            assert lines[int(number) - 1].strip() == blocker.code
            if blocker.confirmed:
                found[blocker.op] = blocker.code
        return found

    return read

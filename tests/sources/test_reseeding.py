from torch_conformance.sources.source import name_source

MODEL = """
class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.branch = nn.Sequential(nn.Conv1d(4, 4, 1), nn.BatchNorm1d(4), nn.GELU())
        self.gamma = nn.Parameter(torch.full((4,), 1e-6))
        self.register_buffer("mask", torch.ones(4, 4).tril())
    def forward(self, x):
        return x.mul_(2) + self.gamma * self.branch(x) * self.mask

def build():
    return Block(), (torch.linspace(-1, 1, 32).reshape(2, 4, 4),)
"""


def test_reseeding_shows_a_hidden_branch_and_leaves_tables_and_inputs_alone(suite):
    suite.model(MODEL)
    plain, seeded = (name_source("model.py:build", suite.folder, reseed=r).load() for r in (0, 1))
    (x,) = seeded.inputs[0].args
    assert x.equal(plain.inputs[0].args[0])
    assert seeded.module.mask.equal(plain.module.mask)
    assert (plain.module(x.clone()) - 2 * x).norm() < 1e-4
    assert (seeded.module(x.clone()) - 2 * x).norm() > 0.1 * x.norm()

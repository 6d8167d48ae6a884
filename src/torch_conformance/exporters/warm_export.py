"""Imported once by the fork server: torch.export loads and builds much on its first use."""

import torch

from torch_conformance.graph.torch_hooks import spare_repeated_work

spare_repeated_work()
torch.export.export(torch.nn.Linear(2, 2), (torch.ones(1, 2),)).run_decompositions()

"""Imported once by the fork server: torch.export loads and builds much on its first use."""

import torch

torch.export.export(torch.nn.Linear(2, 2), (torch.ones(1, 2),)).run_decompositions()

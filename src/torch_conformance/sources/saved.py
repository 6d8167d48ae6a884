"""A program that `torch.export.save` wrote."""

import zipfile
from pathlib import Path

import torch

from torch_conformance.contracts.case import Case, Inputs
from torch_conformance.core.errors import InvalidModel
from torch_conformance.core.messages import describe


def load_program(file: Path) -> Case:
    if not zipfile.is_zipfile(file):
        raise InvalidModel(f"{file.name} is damaged, or was not written by torch.export.save")
    try:
        program = torch.export.load(file)
    except Exception as error:
        raise InvalidModel(
            f"torch {torch.__version__} cannot load {file.name} as an exported program. If it has "
            "custom ops, load it from a function that imports them first. "
            f"The log has more: {describe(error)}"
        ) from error
    if not program.example_inputs:
        raise InvalidModel(
            f"{file.name} holds no example inputs: set `example_inputs` before saving, or write "
            "a function that returns torch.export.load(...).module() and the inputs"
        )
    args, kwargs = program.example_inputs
    # The guards are Python on sizes, which tracers would bake in or trip over.
    module = program.module(check_guards=False)
    # Its own two only raise, and exporters call them. The graph's mode is fixed either way.
    del module.train, module.eval
    return Case(module.eval(), [Inputs(*args, **(kwargs or {}))])

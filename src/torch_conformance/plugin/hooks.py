"""Options, and which parts of the plugin this process gets."""

import os
import re
from pathlib import Path

import pytest

from torch_conformance.core.errors import InputError
from torch_conformance.plugin.recording import REQUEST_KEY, Recorder
from torch_conformance.plugin.request import NIGHT_VARIABLE, Request
from torch_conformance.plugin.testing import Tester
from torch_conformance.reporting.runs.writer import default_folder
from torch_conformance.suite.matrix.cell import DEFAULT, NIGHTLY
from torch_conformance.suite.matrix.filters import Filters
from torch_conformance.suite.matrix.loading import MATRIX_NAME
from torch_conformance.suite.plan import make_plan


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("conformance")
    group.addoption("--conformance-matrix", type=Path, help="default: the nearest matrix.yaml")
    group.addoption("--conformance-out", type=Path, help="default: a new folder in reports/")
    group.addoption("--conformance-require", action="store_true", help="fail unavailable cells")
    group.addoption("--conformance-no-cache", action="store_true", help="ignore cached results")


def pytest_configure(config: pytest.Config) -> None:
    given = [one for one in config.pluginmanager.get_plugins() if isinstance(one, Recorder)]
    try:
        if given:
            request, plan = given[0].request, given[0].plan
        else:
            request = _request(config)
            plan = make_plan(request.matrix, request.filters, request.shard)
    except InputError as error:
        raise pytest.UsageError(str(error)) from None
    config.pluginmanager.register(Tester(config, request, plan))
    if not given and not hasattr(config, "workerinput") and not config.option.collectonly:
        config.pluginmanager.register(Recorder(request, plan))


def _request(config: pytest.Config) -> Request:
    if sent := getattr(config, "workerinput", {}).get(REQUEST_KEY):
        return Request.model_validate_json(sent)
    matrix = config.option.conformance_matrix or _nearest_matrix(config)
    # Nightly and CUDA cells are collected only for a marker expression that mentions them.
    words = re.findall(r"[\w.-]+", config.option.markexpr or "")
    return Request(
        matrix=matrix,
        out=(config.option.conformance_out or default_folder()).absolute(),
        filters=Filters(
            device=("cpu", "cuda") if "cuda" in words else (),
            tag=(DEFAULT, NIGHTLY) if NIGHTLY in words else (),
        ),
        require=config.option.conformance_require,
        cache=not config.option.conformance_no_cache,
        night=os.environ.get(NIGHT_VARIABLE) or None,
    )


def _nearest_matrix(config: pytest.Config) -> Path:
    here = config.invocation_params.dir
    for argument in config.args:
        start = (here / argument.partition("::")[0]).resolve()
        for folder in (start, *start.parents):
            if (folder / MATRIX_NAME).is_file():
                return folder / MATRIX_NAME
    raise InputError(f"no {MATRIX_NAME} was found above the tests: pass --conformance-matrix.")

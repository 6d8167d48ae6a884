"""The arguments that say which model to take along which routes, for any command that does so."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

from typer import Argument, Option

from torch_conformance.cli import options
from torch_conformance.core.axes import MODEL_AXES, VALUES, Axes
from torch_conformance.core.errors import InputError
from torch_conformance.runner.question import Question

_SOURCES = "file.py:function, module:function, file.pt2, hf:NAME, torchvision:NAME or timm:NAME."
_OPTION = "An option of an exporter or backend, such as onnx.opset=18. Repeatable."
_DATA = "Real inputs: a text file with a sample a line, or a folder of images or WAV files."
_SIZE = "Fix a dynamic dimension, as batch=1, or bound it, as sequence=1:512. Repeatable."


def _question(
    source: Annotated[str, Argument(help=_SOURCES, metavar="SOURCE")],
    exporter: options.Exporters = None,
    backend: options.Backends = None,
    option: Annotated[options.Names, Option(help=_OPTION, metavar="NAME.KEY=VALUE")] = None,
    size: Annotated[options.Names, Option(help=_SIZE, metavar="NAME=N|MIN:MAX")] = None,
    data: Annotated[str | None, Option(help=_DATA, metavar="PATH")] = None,
    timeout: Annotated[float | None, Option(help="Seconds for a job.", metavar="N")] = None,
    memory: Annotated[str | None, Option(help="A job's cap, as 8GiB.", metavar="SIZE")] = None,
    min_sqnr: Annotated[
        float | None, Option(help="The least SQNR of a quantized model.", metavar="DB")
    ] = None,
    min_agreement: Annotated[
        float | None, Option(help="Its least top-1 agreement, from 0 to 1.", metavar="SHARE")
    ] = None,
    reseed: Annotated[
        bool, Option("--reseed", help="Replace the weights with random ones that hide no layer.")
    ] = False,
    trust_remote_code: Annotated[
        bool, Option("--trust-remote-code", help="Run the code in an hf: repository.")
    ] = False,
    **axes: options.Names,
) -> Question:
    floors = {"min_sqnr_db": min_sqnr, "min_agreement": min_agreement}
    tolerance = {name: floor for name, floor in floors.items() if floor is not None}
    return Question(
        source,
        exporter or (),
        backend or (),
        {axis: values for axis, values in axes.items() if values},
        option or (),
        {"timeout": timeout, "memory": memory, "tolerance": tolerance or None},
        trust_remote_code,
        reseed,
        dict(map(_named_size, size or ())),
        data,
    )


def _named_size(text: str) -> tuple[str, str]:
    name, equals, size = text.partition("=")
    if not equals:
        raise InputError(f"--size {text}: write NAME=N or NAME=MIN:MAX, as in batch=1.")
    return name.strip(), size


def _axis_parameter(axis: str) -> inspect.Parameter:
    default, *others = VALUES[axis]
    values = f"{default} (the default), {', '.join(others)}"
    text = f"{Axes.model_fields[axis].description} One or more of: {values}."
    annotation = Annotated[options.Names, Option(f"--{axis}", help=text, metavar="VALUE")]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    return inspect.Parameter(axis, kind, default=None, annotation=annotation)


def with_question(command: Callable[..., None], source_option: str = "") -> Callable[..., None]:
    """Give a command these arguments and an option for each axis, as its first parameter."""
    *fixed, _ = inspect.signature(_question).parameters.values()
    if source_option:
        named = Option(source_option, help=_SOURCES, metavar="SOURCE")
        fixed[0] = fixed[0].replace(annotation=Annotated[str, named])
    shared = [*fixed[:3], *map(_axis_parameter, MODEL_AXES), *fixed[3:]]
    _, *own = inspect.signature(command).parameters.values()

    @functools.wraps(command)
    def call(**given: Any) -> None:
        command(_question(**{one.name: given.pop(one.name) for one in shared}), **given)

    parameters = [one.replace(kind=one.KEYWORD_ONLY) for one in (*shared, *own)]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {one.name: one.annotation for one in parameters}
    return call

"""YAML files as people write them, checked against a schema, with errors that give the line."""

import re
import typing
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq, TaggedScalar
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from torch_conformance.core.errors import InputError, unknown_name
from torch_conformance.core.files import read_text

MAX_BYTES = 2 * 1024 * 1024
MAX_DEPTH = 20
MAX_VALUES = 500_000

#: Keys that mean "all" when absent, which nobody intends by leaving one empty.
SELECTORS = {"model", "exporter", "backend"}

Location = Sequence[str | int]
Model = TypeVar("Model", bound=BaseModel)
Item = TypeVar("Item")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


#: A list for which a single item may stand.
Several = Annotated[list[Item], BeforeValidator(_as_list)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _drop_blank_keys(cls, data: Any) -> Any:
        """A key whose items are all commented out counts as absent."""
        if not isinstance(data, dict):
            return {} if data is None else data
        known = cls.model_fields
        for key in SELECTORS & known.keys() & data.keys():
            if data[key] in (None, []):
                raise ValueError(f"'{key}' is empty. Name one, or remove the key to mean all.")
        return {key: value for key, value in data.items() if value is not None or key not in known}


@dataclass(frozen=True)
class Document:
    file: Path
    #: ruamel's tree, with its comments and line numbers. None for an empty file.
    tree: Any

    def line(self, location: Location) -> int:
        """The line of the deepest part of `location` that the file has."""
        node, line = self.tree, 0
        for step in location:
            if isinstance(node, CommentedSeq) and isinstance(step, str):
                # A list of names, which the schema reads as a mapping.
                named = [item == step or (isinstance(item, dict) and step in item) for item in node]
                if True not in named:
                    break
                line, node = node.lc.item(named.index(True))[0], node[named.index(True)]
            if isinstance(node, CommentedMap) and step in (node.lc.data or ()):
                line, node = node.lc.key(step)[0], node[step]
            elif isinstance(node, CommentedSeq) and isinstance(step, int) and step < len(node):
                line, node = node.lc.item(step)[0], node[step]
        return line + 1

    def error(self, location: Location, problem: str) -> InputError:
        return InputError(problem, self.file, self.line(location))

    def parse(self, schema: type[Model]) -> Model:
        return self.validate(schema, {} if self.tree is None else self._plain(), ())

    def validate(self, schema: type[Model], data: Any, location: Location) -> Model:
        try:
            return schema.model_validate(data)
        except ValidationError as invalid:
            # A misspelt key also makes the right one missing: the misspelling is the cause.
            first = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
            raise self.error((*location, *first["loc"]), _explain(schema, first)) from None

    def _plain(self) -> Any:
        """The tree as plain values, refused where aliases or nesting blow it up."""
        count = 0

        def convert(node: Any, location: tuple[Any, ...]) -> Any:
            nonlocal count
            count += 1
            if len(location) > MAX_DEPTH:
                raise self.error(location, f"nested more than {MAX_DEPTH} levels deep.")
            if count > MAX_VALUES:
                problem = f"expands to more than {MAX_VALUES:,} values. Use fewer aliases."
                raise self.error(location[:2], problem)
            if isinstance(node, TaggedScalar):
                raise self.error(location, f"YAML tags are not read. Quote '{node.tag}...'.")
            if isinstance(node, Mapping):
                return {str(key): convert(value, (*location, key)) for key, value in node.items()}
            if isinstance(node, list):
                return [convert(item, (*location, index)) for index, item in enumerate(node)]
            return node

        return convert(self.tree, ())


def read_document(file: Path) -> Document:
    try:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"larger than the limit of {MAX_BYTES >> 20} MiB. Split it.", file)
        return Document(file, YAML().load(text := read_text(file)))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}.", file) from None
    except RecursionError:
        raise InputError(f"nested more than {MAX_DEPTH} levels deep.", file) from None
    except ReaderError as error:
        line = text[: error.position].count("\n") + 1
        problem = f"not readable as text ({error.reason}). Save it as UTF-8."
        raise InputError(problem, file, line) from None
    except MarkedYAMLError as error:
        raise _syntax_error(error, file, text) from None
    except ValueError as error:
        raise InputError(f"a value cannot be read: {error}. Put it in quotes.", file) from None


def _syntax_error(error: MarkedYAMLError, file: Path, text: str) -> InputError:
    last = error.problem_mark.line + 1
    # The parser takes such a space for text, and may stumble only some lines later.
    for number, line in enumerate(text.split("\n")[:last], start=1):
        if re.match(r"[ -]*([\w.-]+:)?\N{NO-BREAK SPACE}", line):
            return InputError("a no-break space. Replace it with an ordinary one.", file, number)
    return InputError(_syntax_problem(error), file, last)


def _syntax_problem(error: MarkedYAMLError) -> str:
    problem = str(error.problem)
    if isinstance(error, DuplicateKeyError):
        key = problem.removeprefix("found ").split(" with value")[0]
        return f"{key}. Remove or rename one of the two."
    if "'\\t'" in problem:
        return "a tab where YAML takes only spaces. Replace it with spaces."
    context = f"{error.context}, " if error.context else ""
    return f"not valid YAML: {context}{problem}. Check the indentation, brackets and quotes."


def _explain(schema: type[BaseModel], error: Mapping[str, Any]) -> str:
    keys = [str(step) for step in error["loc"] if isinstance(step, str)]
    key = keys[-1] if keys else "the file"
    if error["type"] == "extra_forbidden":
        return unknown_name("key", key, _keys_at(schema, error["loc"][:-1]))
    if error["type"] == "missing":
        return f"'{key}' is missing. Add it."
    if error["type"] in ("enum", "literal_error"):
        choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return unknown_name(key, error["input"], choices)
    if error["type"] == "value_error":
        return f"{key}: {error['ctx']['error']}"
    if error["type"] in ("model_type", "dict_type"):
        return f"{key}: expected `key: value` lines, but found {_sample(error['input'])}."
    return (
        f"{key}: {error['msg'].replace('Input should', 'should')}, not {_sample(error['input'])}."
    )


def _sample(value: Any) -> str:
    return "an empty value" if value is None else repr(value)[:60]


def _keys_at(schema: type[BaseModel], location: Location) -> list[str]:
    """The keys that the section at `location` takes."""
    container_key_follows = False
    for step in location:
        if container_key_follows or isinstance(step, int):
            container_key_follows = False
            continue
        annotation = schema.model_fields[step].annotation
        container_key_follows = typing.get_origin(annotation) is dict
        schema = _section_in(annotation) or schema
    return [field.alias or name for name, field in schema.model_fields.items()]


def _section_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_section_in, typing.get_args(annotation))), None)

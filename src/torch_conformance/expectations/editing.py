"""Changing a manifest's text. Lines that need no change stay exactly as they were written."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml.comments import CommentedMap, CommentedSeq

from torch_conformance.yamlfile import Document, round_trip

Fields = Mapping[str, Any]


class Editor:
    def __init__(self, document: Document) -> None:
        raw = document.file.read_bytes() if document.file.exists() else b"version: 1\n"
        self._encoding = json.detect_encoding(raw)
        text = raw.decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._lines = _in_block_style(text.replace("\r\n", "\n")).split("\n")
        tree = round_trip().load("\n".join(self._lines))
        self._entries = tree["xfail"] or []
        self._starts = [self._dash_line(entry.lc.line) for entry in self._entries]
        key_line = tree.lc.key("xfail")[0]
        later = [tree.lc.key(key)[0] for key in tree if tree.lc.key(key)[0] > key_line]
        self._end = self._content_end(key_line, min(later, default=len(self._lines)))
        self._indent = self._lines[self._starts[0]].index("-") if self._starts else 2
        self._replaced: dict[int, list[str]] = {}
        self._added: dict[int | None, list[str]] = {}

    def remove(self, position: int) -> None:
        self._replaced[position] = []

    def change(self, position: int, changes: Fields) -> None:
        """Set these keys of an entry. None removes a key."""
        entry, (start, end) = self._entries[position], self._span(position)
        if entry.fa.flow_style() or entry.merge or entry.anchor.value:
            fields = {
                key: value for key, value in {**entry, **changes}.items() if value is not None
            }
            self._replaced[position] = self._comment_of(self._entries, position) + self._item(
                fields
            )
            return
        column, keys = entry.lc.col, list(entry)
        bounds = [entry.lc.key(key)[0] for key in keys] + [end]
        body = self._lines[start:end]
        body[0] = body[0].replace("-", " ", 1)
        lines = body[: bounds[0] - start]
        new = {key: value for key, value in changes.items() if key not in entry and value}
        for key, first, following in zip(keys, bounds, bounds[1:], strict=False):
            last = self._content_end(first, following)
            if key == "reason":
                lines += _dumped(new, column)
            if key in changes and changes[key] != entry[key]:
                lines += self._comment_of(entry, key, column)
                lines += [] if changes[key] is None else _dumped({key: changes[key]}, column)
            else:
                lines += body[first - start : last - start]
            lines += body[last - start : following - start]
        at = next(n for n, line in enumerate(lines) if not _is_filler(line))
        lines[at] = f"{' ' * self._indent}-{lines[at][self._indent + 1 :]}"
        self._replaced[position] = lines

    def add(self, fields: Fields, after: int | None = None) -> None:
        self._added.setdefault(after, []).extend(["", *self._item(fields)])

    def content(self) -> bytes:
        lines, done = [], 0
        for position in range(len(self._entries)):
            start, end = self._span(position)
            lines += self._lines[done:start]
            kept = self._replaced.get(position, self._lines[start:end])
            if not kept and not lines[-1].strip():
                lines.pop()
            lines += kept + self._added.get(position, [])
            done = end
        lines += self._lines[done : self._end]
        lines += self._added.get(None, [])[0 if self._entries else 1 :] + self._lines[self._end :]
        return (self._newline.join(lines).rstrip() + self._newline).encode(self._encoding)

    def _span(self, position: int) -> tuple[int, int]:
        following = [*self._starts[position + 1 : position + 2], self._end][0]
        return self._starts[position], self._content_end(self._starts[position], following)

    def _content_end(self, start: int, end: int) -> int:
        """Comments and blank lines at the end belong to whatever comes next."""
        while end > start + 1 and _is_filler(self._lines[end - 1]):
            end -= 1
        return end

    def _dash_line(self, line: int) -> int:
        while not self._lines[line].lstrip().startswith("-"):
            line -= 1
        return line

    def _item(self, fields: Fields) -> list[str]:
        lines = _dumped(fields, self._indent + 2)
        return [f"{' ' * self._indent}- {lines[0].lstrip()}", *lines[1:]]

    def _comment_of(self, parent: Any, key: Any, column: int | None = None) -> list[str]:
        """The comment at the end of a line that is being replaced, as a line of its own."""
        own = getattr(getattr(parent[key], "ca", None), "comment", None) or []
        tokens = [
            token for token in (*parent.ca.items.get(key, ()), *own) if hasattr(token, "value")
        ]
        texts = dict.fromkeys(token.value.partition("\n")[0] for token in tokens)
        return [" " * (column or self._indent) + text for text in texts if text]


def _is_filler(line: str) -> bool:
    return line.strip() in ("", "...") or line.lstrip().startswith("#")


def _in_block_style(text: str) -> str:
    """Make sure that the text has an `xfail` key, with any entries under it in dashes."""
    yaml = round_trip()
    tree = yaml.load(text)
    if tree is None or "xfail" not in tree:
        kept = [
            line for line in text.splitlines() if line.strip() not in ("{}", "null", "~", "...")
        ]
        return "\n".join([*kept, "xfail:", ""])
    entries = tree["xfail"]
    if not entries:
        lines = text.split("\n")
        line = tree.lc.key("xfail")[0]
        lines[line] = "xfail: " + "".join(lines[line].partition("#")[1:])
        lines[line] = lines[line].rstrip()
        return "\n".join(lines)
    if isinstance(entries, CommentedSeq) and not entries.fa.flow_style():
        return text
    tree["xfail"] = entries if isinstance(entries, CommentedSeq) else CommentedSeq([entries])
    tree["xfail"].fa.set_block_style()
    tree.fa.set_block_style()
    yaml.dump(tree, output := io.StringIO())
    return output.getvalue()


def _dumped(fields: Fields, column: int) -> list[str]:
    if not fields:
        return []
    tree = CommentedMap({key: _inline(value) for key, value in fields.items()})
    round_trip().dump(tree, output := io.StringIO())
    return [" " * column + line for line in output.getvalue().rstrip("\n").split("\n")]


def _inline(value: Any) -> Any:
    if isinstance(value, str) or not isinstance(value, Sequence | Mapping):
        return value
    node: Any = (
        CommentedMap({key: _inline(item) for key, item in value.items()})
        if isinstance(value, Mapping)
        else CommentedSeq(list(value))
    )
    node.fa.set_flow_style()
    return node

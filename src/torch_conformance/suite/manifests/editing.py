"""Changing a manifest's text. What needs no change stays as written, and no comment is deleted.

ruamel's round trip cannot promise that. It hangs a comment on the value before it, so removing an
entry deletes the comment that introduces the next. It also writes the whole file in one style of
indentation and line wrapping, and changes every alias along with its anchor.
"""

import io
import re
import sys
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError

from torch_conformance.core.errors import InputError
from torch_conformance.suite.manifests.layout import Layout, Node
from torch_conformance.suite.manifests.manifest import Manifest
from torch_conformance.suite.manifests.schema import Entry

Fields = Mapping[str, Any]
_BOM = "\ufeff"
_COMMA = re.compile(r"(\s*, *)?")


class OneLine(dict[str, Any]):
    """The fields of an entry that is written on one line."""


class Editor:
    def __init__(self, manifest: Manifest) -> None:
        file = manifest.document.file
        text = file.read_bytes().decode() if file.exists() else "version: 1\n"
        # Both are written back as they were.
        self._mark = _BOM if text.startswith(_BOM) else ""
        stream = io.StringIO(text.removeprefix(_BOM), newline=None)
        text = stream.read()
        self._newline = stream.newlines if isinstance(stream.newlines, str) else "\n"
        try:
            self._layout = _with_dashes(Layout(text.removesuffix("\n") + "\n" if text else ""))
        except YAMLError:
            problem = "is left as it was: put a dash before its entry, and update again."
            raise InputError(problem, file) from None
        self._key, self._list = self._layout.root.pairs["xfail"]
        self._kept = dict(enumerate(manifest.entries))
        self._added: dict[int | None, list[Fields]] = defaultdict(list)
        self._splices: list[tuple[int, int, str]] = []
        self._gone: set[Node] = set()
        self._changed: set[Node] = set()

    def remove(self, position: int) -> None:
        del self._kept[position]
        node = self._list.children[position]
        self._cut(self._layout.dash(node), node)

    def change(self, position: int, changes: Fields) -> None:
        """Set these keys of an entry. None removes a key."""
        old, node = self._kept[position], self._list.children[position]
        fields = {**old.model_dump(mode="json", exclude_defaults=True), **changes}
        if node.target:
            self.remove(position)
            self.add({name: value for name, value in fields.items() if value}, after=position)
            return
        self._kept[position] = new = Entry.model_validate(fields)
        self._changed.add(node)
        pairs, flow, fresh = node.pairs, not node.is_block, []
        for name, value in changes.items():
            if getattr(new, name) == getattr(old, name):
                continue
            if name not in pairs:
                fresh.append(_pair(name, value, flow=flow))
            # Under a merge key, only an explicit null keeps the merged value out.
            elif value is None and "<<" not in pairs:
                key, gone = pairs.pop(name)
                self._cut(key.start, gone)
            elif value and pairs[name][1].is_list and pairs[name][1].is_block:
                self._set_items(pairs[name][1], getattr(new, name))
            else:
                key, gone = pairs[name]
                self._gone.update(gone.walk())
                self._replace(key.start, gone.end, _pair(name, value, flow=flow))
        names = list(pairs)
        key, before = pairs[names[max(names.index("reason") - 1, 0) if "reason" in pairs else -1]]
        if flow:
            self._splices.append((before.end, before.end, "".join(f", {pair}" for pair in fresh)))
        else:
            self._insert_after(before, [self._layout.indent_to(key.start) + one for one in fresh])

    def add(self, fields: Fields, after: int | None = None) -> None:
        self._added[after].append(fields)

    def entries(self) -> list[Entry]:
        """What the new text is meant to say."""
        entries = []
        for position in (*range(len(self._list.children)), None):
            entries += [self._kept[position]] if position in self._kept else []
            entries += map(Entry.model_validate, self._added[position])
        return entries

    def content(self) -> bytes:
        text, pieces, done = self._layout.text, [self._mark], 0
        splices = [*self._splices, *self._additions(), *self._copies()]
        for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
            pieces += [text[done:start], new]
            done = end
        return "".join([*pieces, text[done:]]).replace("\n", self._newline).encode()

    def _additions(self) -> list[tuple[int, int, str]]:
        layout, items = self._layout, self._list.children
        indent = layout.indent_to(layout.dash(items[0]) if items else self._key.start)
        indent += "" if items else "  "
        splices = []
        for position, node in (*enumerate(items), (None, self._list)):
            added = "".join(
                f"{indent}- {_dumped(_inline(dict(fields)))}\n"
                if isinstance(fields, OneLine)
                else f"\n{_item(fields, indent)}"
                for fields in self._added[position]
            )
            place = layout.line_end(node.end)
            splices.append((place, place, added if items else added.removeprefix("\n")))
        return splices

    def _copies(self) -> list[tuple[int, int, str]]:
        """An alias keeps the value that it had, even if its anchor changes or goes."""
        stale = self._gone | self._changed
        return [
            (node.start, node.end, node.spelled_out())
            for node in self._list.walk()
            if node.target in stale and node not in self._gone
        ]

    def _set_items(self, node: Node, values: list[str]) -> None:
        """Item by item, since each may have a comment of its own."""
        self._changed.add(node)
        for item in node.children:
            if item.scalar not in values:
                self._cut(self._layout.dash(item), item)
        indent = self._layout.indent_to(self._layout.dash(node.children[0]))
        listed = {item.scalar for item in node.children}
        self._insert_after(node, [indent + _dumped([one]) for one in values if one not in listed])

    def _insert_after(self, node: Node, lines: list[str]) -> None:
        place = self._layout.line_end(node.end)
        self._splices.append((place, place, "".join(f"{line}\n" for line in lines)))

    def _cut(self, start: int, node: Node) -> None:
        """Take out a node with its key or dash, and its lines if nothing else is on them."""
        self._gone.update(node.walk())
        layout = self._layout
        end = next(_COMMA.finditer(layout.skeleton, node.end)).end()
        first, last = layout.line_start(start), layout.line_end(end)
        if (layout.skeleton[first:start] + layout.skeleton[end:last]).strip():
            self._replace(start, end, "")
            return
        comments = _comment_lines(layout, first, last, layout.indent_to(start))
        blank_above = not comments and layout.text.endswith("\n\n", 0, first)
        self._splices.append((first - blank_above, last, comments))

    def _replace(self, start: int, end: int, new: str) -> None:
        first = self._layout.line_start(start)
        line = self._layout.text[first:start]
        comments = _comment_lines(self._layout, start, end, line.removesuffix(line.lstrip()))
        self._splices += [(first, first, comments), (start, end, new)]


def _comment_lines(layout: Layout, start: int, end: int, indent: str) -> str:
    return "".join(f"{indent}{comment[0]}\n" for comment in layout.comments(start, end))


def _with_dashes(layout: Layout) -> Layout:
    """The same manifest with an `xfail:` line, and a dash before each entry under it."""
    text, root = layout.text, layout.root
    key, value = root.pairs.get("xfail", (None, Node(0, 0)))
    if value.is_list and value.is_block:
        return layout
    indent = layout.indent_to(root.children[0].start) if root.is_block else ""
    if not root.is_block:
        start, end = root.start, root.end
        new = "\n" if layout.indent_to(start) else ""
        new += "version: 1\n" if "version" in root.pairs else ""
    elif key:
        start, end, new = key.start, value.end, ""
    else:
        start = end = layout.line_end(root.end)
        new = indent
    new += "xfail:"
    done, indent = start, f"{indent}  "
    for entry in (*([value] if value.is_mapping else value.children), Node(end, end)):
        for comment in layout.comments(done, entry.start):
            beside = comment.start() < layout.line_end(done)
            new += f"  {comment[0]}" if beside else f"\n{indent}{comment[0]}"
        if entry.event:
            dash = f"\n{layout.indent_to(entry.start) if entry.is_block else indent}- "
            new += dash + re.sub(r"\n(?!\n)", "\n  ", text[entry.start : entry.end])
        done = entry.end
    return Layout(text[:start] + new + ("\n" if start == end else "") + text[end:])


def _item(fields: Fields, indent: str) -> str:
    entry = _dumped([{name: _inline(value) for name, value in fields.items()}])
    return "".join(f"{indent}{line}\n" for line in entry.split("\n"))


def _pair(name: str, value: Any, *, flow: bool = False) -> str:
    if value is None:
        return f"{name}: null"
    return _dumped(_inline({name: value}))[1:-1] if flow else _dumped({name: _inline(value)})


def _dumped(value: Any) -> str:
    yaml = YAML()
    yaml.width = sys.maxsize
    yaml.dump(value, output := io.StringIO())
    return output.getvalue().rstrip("\n")


def _inline(value: Any) -> Any:
    if not isinstance(value, list | dict):
        return value
    node = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
    node.fa.set_flow_style()
    return node

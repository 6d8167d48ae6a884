"""Where each value and comment stands in a YAML text."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML, events

_COMMENT = re.compile(r"#.*")
_COLON = re.compile(r"( *:)?")


@dataclass(eq=False)
class Node:
    start: int
    end: int
    event: Any = None
    #: A list's items, or a mapping's keys and values in turn.
    children: list["Node"] = field(default_factory=list)
    #: What an alias stands for.
    target: "Node | None" = None

    @property
    def is_list(self) -> bool:
        return isinstance(self.event, events.SequenceStartEvent)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.event, events.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return (self.is_list or self.is_mapping) and not self.event.flow_style

    @property
    def scalar(self) -> str:
        return self.target.scalar if self.target else str(self.event.value)

    @property
    def pairs(self) -> dict[str, tuple["Node", "Node"]]:
        pairs = zip(self.children[::2], self.children[1::2], strict=True) if self.is_mapping else ()
        return {key.scalar: (key, value) for key, value in pairs}

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def spelled_out(self) -> str:
        """The same value on one line, with no alias in it."""
        if self.target:
            return self.target.spelled_out()
        if self.is_list:
            return f"[{', '.join(item.spelled_out() for item in self.children)}]"
        if self.is_mapping:
            pairs = (f"{k.spelled_out()}: {v.spelled_out()}" for k, v in self.pairs.values())
            return f"{{{', '.join(pairs)}}}"
        plain = self.event.style is None and re.fullmatch(r"[\w .<~-]*", self.scalar)
        return self.scalar if plain else json.dumps(self.scalar, ensure_ascii=False)


class Layout:
    """Of a text whose every line ends in a line feed. Places are indices into it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.root = _outline(text)
        # Only the parser can tell a comment from a `#` in a value, or a dash from a hyphen.
        masked = list(text)
        for node in self.root.walk():
            if isinstance(node.event, events.ScalarEvent):
                start = self.line_end(node.start) if node.event.style in ("|", ">") else node.start
                masked[start : node.end] = "_" * (node.end - start)
        self._masked = "".join(masked)
        #: The text with its scalars and comments blanked, for finding punctuation.
        self.skeleton = _COMMENT.sub(lambda comment: " " * len(comment[0]), self._masked)

    def comments(self, start: int, end: int) -> list[re.Match[str]]:
        return list(_COMMENT.finditer(self._masked, start, end))

    def dash(self, item: Node) -> int:
        return self.skeleton.rindex("-", 0, item.start)

    def line_start(self, place: int) -> int:
        return self.text.rfind("\n", 0, place) + 1

    def line_end(self, place: int) -> int:
        """Just past the line feed."""
        return self.text.index("\n", place) + 1

    def indent_to(self, place: int) -> str:
        return " " * (place - self.line_start(place))


def _outline(text: str) -> Node:
    stack = [Node(0, 0)]
    anchors: dict[str, Node] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        parent, start, end = stack[-1], event.start_mark.index, event.end_mark.index
        if isinstance(event, events.CollectionEndEvent):
            stack.pop().end = parent.children[-1].end if parent.is_block else end
        elif isinstance(event, events.NodeEvent):
            if start == end and isinstance(event, events.ScalarEvent) and parent.children:
                # The parser puts a key's blank value wherever the next thing ends.
                start = end = next(_COLON.finditer(text, parent.children[-1].end)).end()
            node = Node(start, start + len(text[start:end].rstrip(" \n")), event)
            parent.children.append(node)
            if isinstance(event, events.AliasEvent):
                node.target = anchors[event.anchor]
            elif event.anchor:
                anchors[event.anchor] = node
            if isinstance(event, events.CollectionStartEvent):
                stack.append(node)
    return next(iter(stack[0].children), Node(len(text), len(text)))

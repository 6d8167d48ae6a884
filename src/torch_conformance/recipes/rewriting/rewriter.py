"""Replacing each op of a program by the first of some rewrites that applies to it."""

import functools
import logging
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch import fx
from torch.export import ExportedProgram

from torch_conformance.contracts import registry
from torch_conformance.contracts.rewrite import Rewrite
from torch_conformance.core.functions import load_function
from torch_conformance.core.torch_private import pytree
from torch_conformance.graph.ops import op_name
from torch_conformance.recipes.forms.catalog import COMPLEX, FOLD
from torch_conformance.recipes.forms.generic import decompose
from torch_conformance.recipes.forms.tools import Form, widened
from torch_conformance.recipes.proofs.facts import Facts, Premises, Unproved
from torch_conformance.recipes.rewriting import tidying
from torch_conformance.recipes.rewriting.editor import PLACE, Editor
from torch_conformance.recipes.rewriting.strides import pin_strided_reads
from torch_conformance.recipes.rewriting.tracing import operands_of, results_of, trace

#: The rewrites that made a node, each with the op that it replaced.
Lineage = frozenset[tuple[str, str | None]]
_load = functools.cache(load_function)
logger = logging.getLogger(__name__)


def rewrite(program: ExportedProgram, *names: str) -> ExportedProgram:
    """A copy of `program` after these rewrites. Each also applies to what the others produce."""
    return Rewriter(program, [_named(name) for name in names]).run()


@functools.cache
def form_of(rewrite: Rewrite) -> Form:
    form = _load(rewrite.form)
    return functools.partial(widened, form) if rewrite.widens else form


def _named(name: str) -> Rewrite:
    found = registry.find_recipe(name)
    if not isinstance(found, Rewrite):
        raise ValueError(f"'{name}' is no rewrite. `conformance doctor` lists them.")
    return found


class Rewriter:
    def __init__(self, program: ExportedProgram, rewrites: Sequence[Rewrite]) -> None:
        self._editor = editor = Editor(program)
        self._facts = Facts(editor.graph, editor.inputs, editor.known, Premises.of(program))
        self._rewrites = [one for one in rewrites if one != FOLD]
        self._folds_everything = FOLD in rewrites
        self._traces: dict[tuple[Form, str], fx.GraphModule | None] = {}
        #: The names of the rewrites that have changed something.
        self.used: set[str] = set()

    def run(self) -> ExportedProgram:
        self.change_graph()
        return self._editor.finish()

    def change_graph(self) -> None:
        editor = self._editor
        pin_strided_reads(editor.graph)
        tidying.drop_idle_ops(editor.graph)
        for node in list(editor.graph.nodes):
            if node.op == "call_function" and not node._erased:
                if self._folds_everything and editor.fold(node):
                    self.used.add(FOLD.name)
                else:
                    self._visit(node, frozenset())
        if COMPLEX in self._rewrites and tidying.pass_complex_as_pairs(editor):
            self.used.add(COMPLEX.name)
        tidying.join_reshapes(editor.graph)

    def _visit(self, node: fx.Node, lineage: Lineage) -> None:
        op = op_name(node.target)
        if op is None or tidying.cancel_complex_views(node):
            return
        for one in self._rewrites:
            # A form may use the op that it replaces, with other arguments.
            if (one.name, op) not in lineage and (traced := self._replacement(one, node)):
                self.used.add(one.name)
                for new in self._splice(traced, node):
                    if not new._erased and new not in self._editor.known:
                        self._visit(new, lineage | {(one.name, op)})
                return

    def _replacement(self, rewrite: Rewrite, node: fx.Node) -> fx.GraphModule | None:
        op = op_name(node.target)
        if op in rewrite.within:
            parts = self._trace(decompose, node)
            inner = [one for one in parts.graph.nodes if op_name(one.target) != op] if parts else []
            return parts if any(self._replacement(rewrite, one) for one in inner) else None
        if op is None or (rewrite.ops and op not in rewrite.ops):
            return None
        if rewrite.condition:
            if not _load(rewrite.condition)(_example_values(node)):
                return None
            # Even an op that has no form, such as a reshape, may cancel against its neighbours.
            self.used.add(rewrite.name)
        traced = self._trace(form_of(rewrite), node)
        if traced and rewrite.proof:
            try:
                _load(rewrite.proof)(self._facts, [node])
            except Unproved as doubt:
                logger.info("%s is not applied: %s", rewrite.name, doubt)
                return None
        return traced

    def _trace(self, form: Form, node: fx.Node) -> fx.GraphModule | None:
        """The layers of a model repeat, so most nodes are like one that was traced before."""
        places = {read: at for at, read in enumerate(node.all_input_nodes)}

        def outline(read: fx.Node) -> str:
            return f"{places[read]} {read.meta.get('val', read.name)!r}"

        items = sorted(user.args[1:] for user in node.users if user.target is operator.getitem)
        key = (form, f"{node.target} {fx.node.map_arg((node.args, node.kwargs), outline)} {items}")
        if key not in self._traces:
            self._traces[key] = trace(form, node, self._editor.fake_mode, self._editor.attribute)
        return self._traces[key]

    def _splice(self, traced: fx.GraphModule, node: fx.Node) -> list[fx.Node]:
        """Put `traced` in the place of `node`, and return the new nodes."""
        editor, graph = self._editor, self._editor.graph
        inputs = traced.graph.find_nodes(op="placeholder")
        copies = dict(zip(inputs, operands_of(node), strict=True))
        place = {key: node.meta[key] for key in PLACE if key in node.meta}
        added = []
        for one in traced.graph.nodes:
            if one.op == "get_attr":
                copies[one] = editor.add_constant(getattr(traced, str(one.target)))
            elif one.op == "call_function" and tidying.only_copies(one):
                copies[one] = copies[one.all_input_nodes[0]]
            elif one.op == "call_function":
                with graph.inserting_before(node):
                    copies[one] = new = graph.node_copy(one, copies.__getitem__)
                new.meta = {**place, "val": self._adopted(one.meta.get("val"))}
                editor.fold(new)
                added.append(new)
        results = [copies.get(result) for result in results_of(traced)]
        if isinstance(node.meta.get("val"), tuple | list):
            for item in list(node.users):
                item.replace_all_uses_with(results[item.args[1]])  # type: ignore[arg-type,index]
                graph.erase_node(item)
        elif node.users:
            node.replace_all_uses_with(results[0])  # type: ignore[arg-type]
        graph.erase_node(node)
        return added

    def _adopted(self, value: Any) -> Any:
        """A form without operands was traced in a fake mode of its own."""
        mode = self._editor.fake_mode

        def adopt(tensor: Any) -> torch.Tensor:
            if getattr(tensor, "fake_mode", None) is mode:
                return tensor  # type: ignore[no-any-return]
            with mode:
                return torch.empty(tensor.shape, dtype=tensor.dtype, device=tensor.device)

        return pytree.tree_map_only(torch.Tensor, adopt, value)


def _example_values(node: fx.Node) -> list[torch.Tensor]:
    values = pytree.tree_leaves([one.meta.get("val") for one in (*node.all_input_nodes, node)])
    return [value for value in values if isinstance(value, torch.Tensor)]

"""The faults that truth.py injects into a copy of a model that acts as a backend."""

import copy
from dataclasses import dataclass

import torch

from torch_conformance.contracts.flattening import map_tensors, tensors_in, with_input_tensors
from torch_conformance.tensors.reference.eager import fresh, without_attention_fast_path
from torch_conformance.tensors.reference.state import Snapshot


def at_last(out, axis):
    changed = out.clone()
    changed.select(axis, -1).zero_()
    return changed


#: What a faulty layer makes of its right result.
OF_LAYER = {
    "wrong op": {
        "zeros": torch.zeros_like,
        "10% too large": lambda out: out * 1.1,
        "tanh of it": torch.tanh,
        "shifted by one place": lambda out: out.roll(1, -1),
        "0.1 added": lambda out: out + 0.1,
    },
    "some signs": {
        "negatives dropped": torch.relu,
        "negatives mirrored": torch.abs,
        "clamped at 2": lambda out: out.clamp(-2, 2),
    },
    "some positions": {
        "last row zero": lambda out: at_last(out, 0),
        "last column zero": lambda out: at_last(out, -1),
        "row 0 in every row": lambda out: out[:1].expand_as(out).clone(),
    },
}
#: When a size makes a layer return half its result, from the sizes of the call and of the export.
OF_SIZE = {
    "any other size": lambda now, then: now != then,
    "larger": lambda now, then: any(now[name] > then[name] for name in now),
    "smaller": lambda now, then: any(now[name] < then[name] for name in now),
    "odd": lambda now, then: any(now[name] % 2 != then[name] % 2 for name in now),
    "a size of 1": lambda now, then: 1 in now.values(),
    "above 40": lambda now, then: any(now[name] > 40 >= then[name] for name in now),
    "sizes change places": lambda now, then: any(
        (now[a] < now[b]) != (then[a] < then[b]) for a in now for b in now
    ),
}


class Faulty:
    """A `Runner` in eager PyTorch, which has no fault until a `Fault` gives it one."""

    def __init__(self, original):
        self.module = copy.deepcopy(original.eager.module)
        self.template = original.eager.template
        self.example = original.reference.calls[0].inputs
        self.sizes = original.domain.sizes
        self.inputs = self.example
        self.before = lambda inputs: inputs
        self.after = lambda: None

    def __call__(self, inputs):
        self.inputs = inputs
        given = with_input_tensors(self.template, self.before(list(inputs)))
        with torch.no_grad(), without_attention_fast_path():
            outputs = fresh(tensors_in(self.module(*given.args, **given.kwargs)))
        self.after()
        return outputs

    def change(self, layer, function):
        def floats(out):
            return function(out) if out.is_floating_point() and out.ndim else out

        hook = lambda module, args, outputs: map_tensors(floats, outputs)  # noqa: E731
        return self.module.get_submodule(layer).register_forward_hook(hook)


@dataclass(frozen=True)
class Fault:
    family: str
    name: str
    #: The path of the layer that it is in, or the position of the input.
    place: str | int | None = None

    def __str__(self):
        where = f" in {self.place}" if isinstance(self.place, str) else f" {self.place}"
        return f"{self.name}{'' if self.place is None else where}"

    def runner(self, original):
        backend = Faulty(original)
        if self.family in OF_LAYER:
            backend.change(self.place, OF_LAYER[self.family][self.name])
        elif self.family == "some sizes":
            applies, then = OF_SIZE[self.name], backend.sizes(backend.example)
            backend.change(
                self.place,
                lambda out: out / 2 if applies(backend.sizes(backend.inputs), then) else out,
            )
        elif self.family == FAR:
            _far(backend, self.place, FAR_FAULTS[self.name])
        elif self.family == "some ids":
            table = backend.module.get_submodule(self.place).weight
            table.data[ROWS[self.name](len(table))] = 0
        elif self.family == "a layout":
            backend.before = lambda x: [
                one.as_strided(one.shape, one.contiguous().stride()) for one in x
            ]
        elif self.name == "baked result":
            _bake(backend, self.place)
        elif self.name == "baked input":
            at = self.place
            backend.before = lambda x: [*x[:at], backend.example[at].clone(), *x[at + 1 :]]
        elif self.name in BAKED_READS:
            read, at = BAKED_READS[self.name], self.place
            differs = lambda: read(backend.inputs[at]) != read(backend.example[at])  # noqa: E731
            backend.change("", lambda out: out / 2 if differs() else out)
        elif self.name == "lost write":
            backend.before = fresh
        else:
            backend.after = Snapshot(backend.module).restore
        return backend


#: What Python may read from an input while it is traced. The result is wrong where it has changed.
BAKED_READS = {
    "baked sum of input": lambda x: x.sum().item(),
    "baked maximum of input": lambda x: x.max().item(),
    "baked any-zero of input": lambda x: (x == 0).any().item(),
    "baked sign of the mean of input": lambda x: (x.float().mean() > 0).item(),
}


FAR = "far values"
#: What a layer gives where its result is this many times the largest that the example gives it.
FAR_FAULTS = {
    "saturates at 10 times the example": lambda out, peak: out.clamp(-10 * peak, 10 * peak),
    "overflows at 20 times the example": lambda out, peak: out.where(out.abs() <= 20 * peak, 0),
}
#: The rows of a table that are zeroed.
ROWS = {
    "the last row": lambda rows: slice(rows - 1, rows),
    "a row in the middle": lambda rows: slice(2 * rows // 3, 2 * rows // 3 + 1),
}


def _far(backend, layer, fault):
    peaks, snapshot = [], Snapshot(backend.module)
    with backend.change(layer, lambda out: peaks.append(float(out.abs().max())) or out):
        backend(fresh(backend.example))
    snapshot.restore()
    backend.change(layer, lambda out: fault(out, max(peaks, default=0.0)))


def domain_faults(original, layers, choose):
    """They show only on inputs that are unlike the example."""
    module = original.eager.module
    kinds = torch.nn.Embedding | torch.nn.EmbeddingBag
    tables = [path for path in layers if isinstance(module.get_submodule(path), kinds)]
    faults = [Fault(FAR, name, choose(layers)) for name in FAR_FAULTS]
    faults += [Fault("some ids", name, choose(tables)) for name in ROWS if tables]
    return [*faults, Fault("a layout", "inputs are read as if contiguous")]


def _bake(backend, layer):
    traced, snapshot = {}, Snapshot(backend.module)
    with backend.change(layer, lambda out: traced.setdefault(out.shape, out.clone())):
        backend(fresh(backend.example))
    snapshot.restore()
    backend.change(layer, lambda out: traced.get(out.shape, out).clone())


def static_faults(layers, inputs, writes, choose):
    faults = [
        Fault(family, name, choose(layers)) for family in OF_LAYER for name in OF_LAYER[family]
    ]
    faults += [Fault("baked value", "baked result", choose(layers)) for _ in range(2)]
    faults += [Fault("baked value", "baked input", at) for at in range(inputs)]
    faults += [Fault("baked value", name, choose(range(inputs))) for name in BAKED_READS]
    lost = [Fault("lost write", "lost write"), Fault("lost write", "lost state")]
    return faults + lost if writes else faults


def size_faults(layers, choose):
    faults = [Fault("some sizes", name, choose(layers)) for name in OF_SIZE]
    return [*faults, Fault("some positions", "row 0 in every row", choose(layers))]

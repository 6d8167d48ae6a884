"""Choose each Core ATen op's samples from PyTorch's OpInfo, and write samples.jsonl.

python ops/harvest.py
"""

import contextlib
import json
import math
import warnings
from collections import defaultdict
from dataclasses import replace

import torch
from cases import FACTORIES, SAMPLES, case_of
from exclusions import EXCLUDED
from samples import CLASSIFIERS, DOMAINS, VALUE_SETS, Sample, Stored, to_json
from torch._dispatch.python import enable_python_dispatcher
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

aten = torch.ops.aten

CAP = 6
DTYPES = (torch.float32, torch.int32, torch.bool)
#: Elsewhere a bool sample would test a rarity, and count against the op like any other.
WITH_BOOLS = ("any", "bitwise_", "logical_", "_to_copy")
#: Where values tie, PyTorch does not say which index comes back.
TIES_UNSPECIFIED = {"sort", "topk", "max_pool2d_with_indices", "max_pool3d_with_indices"}
#: Families of OpInfos that reach no Core ATen op which another does not reach more directly.
SKIPPED = ("jiterator", "linalg.", "masked.", "signal.", "sparse.", "special.", "torch._scaled_mm")
IDEAL_SIZE, MAX_SIZE = 50, 20_000
#: Of a float tensor. A prime, so that rows do not repeat.
MAX_VALUES = 101
#: The core op for what eager calls in its place.
EXPORTED_AS = {
    aten.copy_.default: aten.copy.default,
    aten.alias_copy.default: aten.alias.default,
    aten._embedding_bag_forward_only.default: aten._embedding_bag.default,
}
CONSTANTS = (bool, int, float, str, type(None), torch.dtype, torch.memory_format)


def core_ops():
    """The core overloads of each op that has one."""
    found = defaultdict(list)
    for name in torch._C._dispatch_get_all_op_names():
        namespace, _, rest = name.partition("::")
        op, _, overload = rest.partition(".")
        if namespace == "aten":
            target = getattr(getattr(aten, op), overload or "default")
            if torch.Tag.core in target.tags:
                found[op].append(overload or "default")
    return dict(sorted(found.items()))


class CoreCalls(TorchDispatchMode):
    """Sees the calls that torch.export would record, at a hundredth of its cost."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        exported = EXPORTED_AS.get(func, func)
        if torch.Tag.core in exported.tags:
            self.calls.append((exported, *tree_map_only(torch.Tensor, torch.clone, (args, kwargs))))
        else:
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return func(*args, **kwargs)


def stored(tensor):
    values = (torch.view_as_real(tensor) if tensor.is_complex() else tensor).flatten().tolist()
    values = values[:MAX_VALUES] if tensor.is_floating_point() else values
    short = [float(f"{value:.4g}") if isinstance(value, float) else value for value in values]
    return Stored(dtype_name(tensor.dtype), list(tensor.shape), short)


def dtype_name(dtype):
    return str(dtype).removeprefix("torch.")


def as_sample(origin, dtype, func, args, kwargs):
    op, overload = func.__name__.split(".")
    kwargs = {k: v for k, v in kwargs.items() if k not in ("device", "layout", "pin_memory")}
    leaves = tree_leaves((args, kwargs))
    tensors = [leaf for leaf in leaves if isinstance(leaf, torch.Tensor)]
    dtype = torch.complex64 if op == "_fft_c2r" else dtype
    if (
        not all(isinstance(leaf, (torch.Tensor, *CONSTANTS)) for leaf in leaves)
        or not all(one.dtype in (*DTYPES, dtype, torch.int64) and one.numel() for one in tensors)
        or not all(one.layout is torch.strided for one in tensors)
        or sum(one.numel() for one in tensors) > MAX_SIZE
        or (tensors and tensors[op == "where"].dtype != dtype)
        or (dtype is torch.bool and not op.startswith(WITH_BOOLS))
    ):
        return None
    args, kwargs = tree_map_only(torch.Tensor, stored, (list(args), kwargs))
    return Sample(op, overload, origin, dtype_name(dtype), args, kwargs)


def candidates():
    """For each op, its calls in OpInfo's samples, each with how many ops the sample has in all."""
    from torch.testing._internal.common_methods_invocations import op_db

    found = defaultdict(list)
    for info in op_db:
        if info.name.startswith(SKIPPED):
            continue
        for dtype in (one for one in DTYPES if info.supports_dtype(one, "cpu")):
            torch.manual_seed(0)
            for given in list(info.sample_inputs("cpu", dtype)):
                python = enable_python_dispatcher if "norm" in info.name else contextlib.nullcontext
                with torch.inference_mode(), python(), CoreCalls() as seen:
                    info(given.input, *given.args, **given.kwargs)
                for call in seen.calls if len(seen.calls) <= 6 else ():
                    if sample := as_sample(info.full_name, dtype, *call):
                        found[sample.op].append((len(seen.calls), sample))
    return found


def is_typical(sample):
    """OpInfo also probes corners that no deployed model has, and they would count against an op."""
    values = [*sample.args, *sample.kwargs.values()]
    if sample.op == "embedding":
        return not any(sample.args[3:5])  # scale_grad_by_freq and sparse
    if sample.op == "_embedding_bag":
        return not any(sample.args[3:6:2])
    if sample.op.endswith("_norm") or sample.op.startswith(("avg_pool", "reflection", "replica")):
        # A negative epsilon, divisor or padding.
        return not any(isinstance(one, int | float) and one < 0 for one in tree_leaves(values))
    if sample.op == "clamp":
        return all(one.dtype == sample.dtype for one in sample.stored)
    if sample.op == "scatter":
        return sample.args[2].dtype == "int64"
    if sample.op == "arange":
        kinds = (int,) if sample.dtype == "int32" else (int, float)
        return all(type(value) in kinds for value in sample.args)
    return torch.channels_last not in values


def with_scalars(sample, overloads):
    """OpInfo's binary ops take two tensors. Models as often divide by a number."""
    scalar = sample.overload.replace("Tensor", "Scalar").replace("Scalar_Scalar", "Tensor_Scalar")
    yield sample
    if sample.op == "clamp":
        yield replace(sample, overload="default", args=[sample.args[0], -2, 3], kwargs={})
    if scalar != sample.overload and scalar in overloads and len(sample.stored) == 2:
        number = {"float32": -1.5, "int32": -3, "bool": True}[sample.dtype]
        number = 3 if sample.op == "pow" else number
        args = [sample.args[0], number, *sample.args[2:], *sample.kwargs.values()]
        if sample.op in ("add", "sub"):
            yield replace(sample, overload=scalar, args=args, kwargs={})
        else:
            yield replace(sample, overload=scalar, args=args[:2])


def is_defined(sample, tensors):
    """Whether PyTorch's answer for these values is the only right one."""
    data = tensors[0] if tensors else None
    if sample.op in TIES_UNSPECIFIED and len(data.unique()) < data.numel():
        return False
    if sample.op in ("scatter", "index_put") and writes_twice(sample, tensors):
        return False
    wider = {torch.float32: torch.float64, torch.int32: torch.int64}
    try:
        outputs = sample.call([one.clone() for one in tensors])
        exact = sample.call([one.to(wider.get(one.dtype), copy=True) for one in tensors])
    except (RuntimeError, IndexError, ValueError):
        return False
    for got, want in zip(map(torch.as_tensor, outputs), map(torch.as_tensor, exact), strict=True):
        if got.dtype not in (*DTYPES, torch.int64) and not sample.op.startswith("_fft"):
            return False
        # Overflow, and results that rounding decides, would be no backend's fault.
        if got.is_floating_point() and got.numel():
            size = float(want.abs().max())
            if not (got.isfinite().all() and want.isfinite().all()) or 0 < size < 1e-30:
                return False
            if not torch.allclose(got.double(), want.double(), 1e-5, 1e-6 * size):
                return False
        elif not got.is_complex() and not torch.equal(got.long(), want.long()):
            return False
    return all(one.isfinite().all() for one in tensors) or sample.op in CLASSIFIERS


def writes_twice(sample, tensors):
    target, *indices = tensors
    counts = torch.zeros(target.shape)
    if sample.op == "scatter":
        counts.scatter_add_(sample.args[1], indices[0].long(), torch.ones(indices[0].shape))
    elif sample.args[3:] != [True]:
        supply = iter(indices)
        places = tree_map_only(Stored, lambda _: next(supply), sample.args[1])
        counts = aten.index_put(counts, places, torch.tensor(1.0), True)
    return bool(counts.max() > 1)


def with_value_sets(sample):
    """None for a sample that proves nothing."""
    sets, results = {}, set()
    for name in VALUE_SETS:
        for domain in DOMAINS:
            if is_defined(sample, tensors := sample.tensors(name, domain)):
                sets[name] = domain
                results.add(str([torch.as_tensor(one).tolist() for one in sample.call(tensors)]))
                break
    informative = len(results) > 1 or (sample.op in FACTORIES and results - {"[[]]"})
    return replace(sample, sets=sets) if informative else None


def features(sample):
    """What may send a converter down another path."""

    def kind(value):
        if isinstance(value, list | tuple):
            kinds = set(map(kind, value)) - {"zero or one"}
            return "negative" if "negative" in kinds else frozenset(kinds)
        if isinstance(value, Stored):
            return "data" if value.dtype == sample.dtype else value.dtype
        if isinstance(value, bool) or not isinstance(value, int | float):
            return value
        return "negative" if value < 0 else "zero or one" if value in (0, 1) else "more"

    named = [*enumerate(sample.args), *sample.kwargs.items()]
    found = {(name, kind(value)) for name, value in named}
    if sample.op == "convolution":
        # One of each kind, whatever else it has: 1-, 2- and 3-d, plain and transposed.
        shape = (len(sample.args[0].shape), sample.args[6])
        found = {(shape, one) for one in range(len(found))} | found
    if sample.op.startswith("avg_pool"):
        found.add(("divisor_override", len(sample.args) > 6))
    modes = tuple(value for _, value in named if isinstance(value, str))
    return found | {sample.dtype, (sample.overload, sample.dtype), (sample.dtype, modes)}


def choose(calls, overloads):
    """Greedily, the samples that add most to those before them."""
    calls = [(count, sample) for count, sample in calls if is_typical(sample)]
    fewest = min(count for count, _ in calls)
    pool = [
        (variant, features(variant))
        for count, sample in calls
        if count == fewest
        for variant in with_scalars(sample, overloads)
    ]

    def merit(entry):
        sample, has = entry
        sizes = [one.size for one in sample.stored] or [IDEAL_SIZE]
        distance = sum(abs(math.log(size / IDEAL_SIZE)) for size in sizes) / len(sizes)
        usable = sizes[0] >= 4
        return usable, len(has - covered), sample.dtype == "float32", -distance

    chosen, covered = [], set()
    while len(chosen) < CAP and (pool := [entry for entry in pool if entry[1] - covered]):
        best = max(pool, key=merit)
        pool.remove(best)
        if chosen and not merit(best)[0]:
            break
        if sample := with_value_sets(best[0]):
            chosen.append(sample)
            covered |= best[1]
    return chosen


def check_exported(op, samples):
    case = case_of({f"sample{number}": sample for number, sample in enumerate(samples)})
    graph = torch.export.export(case.module, (), case.inputs[0].kwargs).graph
    targets = {str(getattr(node.target, "overloadpacket", "")) for node in graph.nodes}
    return f"aten.{op}" in targets


def main():
    warnings.simplefilter("ignore")
    core, found = core_ops(), candidates()
    lines, lacking = [], []
    for op in (op for op in core if op not in EXCLUDED):
        samples = choose(found[op], core[op]) if found[op] else []
        if not samples or not check_exported(op, samples):
            lacking.append(op)
        lines += [json.dumps(one, default=to_json, separators=(",", ":")) for one in samples]
    if lacking:
        raise SystemExit(f"No sample exports as {', '.join(lacking)}: see exclusions.py.")
    SAMPLES.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    print(f"torch {torch.__version__}: {len(core)} Core ATen ops, {len(lines)} samples")


if __name__ == "__main__":
    main()

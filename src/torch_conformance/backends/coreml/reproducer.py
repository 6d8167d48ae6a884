"""The source of a script that repeats a Core ML cell with coremltools alone."""

from collections.abc import Mapping

_MODEL = {
    "export": """\
    model, declared = exported.run_decompositions({}), None
    has_state = bool(model.graph_signature.buffers_to_mutate)
""",
    "trace": """\
    model, has_state = torch.jit.load(exported), False
    declared = [ct.TensorType(shape=x.shape or (1,), dtype=x.numpy().dtype) for x in inputs]
""",
}

_LOAD = '''\
import sys
import warnings

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import Function, types


def load(exported, inputs):
{model}\
    is_half = any(x.dtype == torch.float16 for x in inputs)
    oldest = "iOS18" if has_state else "iOS16" if is_half else "iOS15"
    # This is how coremltools reports that Core ML could not compile the model.
    warnings.filterwarnings("error", "You will not be able to run predict")
    converted = ct.convert(
        model,
        inputs=declared,
{arguments}\
    )
    spec, main = converted.get_spec().description, converted._mil_program.functions["main"]
    if sys.platform != "darwin":
        check_like_the_compiler(main)

    def typed(feature, value):
        array = feature.type.multiArrayType
        return np.array(value, dtype=array.ArrayDataType.Name(array.dataType).lower())

    def run(tensors):
        feed = {{f.name: typed(f, np.atleast_1d(x.numpy())) for f, x in zip(spec.input, tensors)}}
        if has_state:
            raise SystemExit("this script does not repeat Core ML's state")
        results = converted.predict(feed) if sys.platform == "darwin" else infer(main, feed)
        outputs = [torch.from_numpy(typed(f, results[f.name])) for f in spec.output]
        return [x.reshape(()) if var.rank == 0 else x for x, var in zip(outputs, main.outputs)]

    return run


def check_like_the_compiler(main):
    for var in main.inputs.values():
        if var.rank > 5:
            raise ValueError(f"input {{var.name}} has rank {{var.rank}}, and the limit is 5")
    for cond in main.find_ops(op_type="cond"):
        taken, other = (", ".join(map(type_name, block.outputs)) for block in cond.blocks)
        if taken != other:
            raise ValueError(
                f"cond must return the same types from both branches, not {{taken}} and {{other}}"
            )


def type_name(var):
    sizes = ",".join("?" if types.symbolic.is_symbolic(n) else str(n) for n in var.shape)
    return f"{{types.builtin_to_string(var.dtype)}}[{{sizes}}]"


def infer(main, feed):
    """Without Core ML: build each op again on constants, and let coremltools compute it."""
    values = {{
        var: feed[var.name].astype(types.nptype_from_builtin(var.dtype))
        for var in main.inputs.values()
    }}
    with Function({{}}, opset_version=main.opset_version):
        for op in main.operations:
            outputs = op.outputs
            if op.op_type != "const" and not op.blocks:
                operands = {{
                    name: [values[v] for v in var] if isinstance(var, tuple | list) else values[var]
                    for name, var in op.inputs.items()
                }}
                outputs = getattr(mb, op.op_type)(**operands)
            outputs = outputs if isinstance(outputs, tuple | list) else [outputs]
            if any(var.val is None for var in outputs):
                raise SystemExit(f"needs macOS: coremltools cannot compute {{op.op_type}} itself")
            values.update(zip(op.outputs, (var.val for var in outputs)))
    return {{var.name: values[var] for var in main.outputs}}
'''


def script(kind: str, arguments: Mapping[str, str]) -> str:
    """`arguments` are those of `coremltools.convert`, as source. They may name `oldest`."""
    lines = "".join(f"        {name}={value},\n" for name, value in arguments.items())
    return _LOAD.format(model=_MODEL[kind], arguments=lines)

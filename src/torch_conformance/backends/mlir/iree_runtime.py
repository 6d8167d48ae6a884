"""Runs a module that IREE compiled."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from iree import runtime

#: An argument or result in a declaration, such as `%pixels: tensor<1x?x8xf32>`.
VALUE = re.compile(r"%([^\s:]+): (?:tensor<((?:[\d?]+x)*))?(complex<\w+|[!\w.]+)")
NUMPY_TYPES = {"i1": "bool", "bf16": "bfloat16", "complex<f32": "complex64"}
NUMPY_TYPES |= {f"f{bits}": f"float{bits}" for bits in (16, 32, 64)}
NUMPY_TYPES |= {f"{u}i{bits}": f"{u}int{bits}" for bits in (8, 16, 32, 64) for u in ("", "u")}


class IreeModel:
    def __init__(self, path: Path, settings: dict[str, Any]) -> None:
        if settings["device"] == "cuda":
            driver = "cuda"
        elif settings["threads"] == 1:
            driver = "local-sync"
        else:
            driver = "local-task"
            runtime.flags.parse_flags(f"--task_topology_max_group_count={settings['threads']}")
        self.config = runtime.Config(driver)
        module = runtime.VmModule.mmap(self.config.vm_instance, str(path))
        entry = "main" if "main" in module.function_names else module.function_names[0]
        self.function = runtime.load_vm_module(module, self.config)[entry]
        declaration = self.function.vm_function.reflection["iree.abi.declaration"]
        arguments, results = map(VALUE.findall, declaration.split(") -> ("))
        self.inputs = [name for name, _, _ in arguments]
        self.outputs = [name for name, _, _ in results]
        types = [NUMPY_TYPES.get(element, "") for _, _, element in arguments]
        self.input_types = types if all(types) else None
        self.input_shapes = [
            [None if size == "?" else int(size) for size in sizes.split("x")[:-1]]
            for _, sizes, _ in arguments
        ]

    def __call__(self, arrays: Sequence[Any]) -> list[Any]:
        arrays = [np.asarray(array, order="C") for array in arrays]
        results = self.function(*(runtime.asdevicearray(self.config.device, x) for x in arrays))
        return [
            np.array(one.to_host() if isinstance(one, runtime.DeviceArray) else one)
            for one in (results if isinstance(results, tuple) else [results])
        ]


Model = IreeModel

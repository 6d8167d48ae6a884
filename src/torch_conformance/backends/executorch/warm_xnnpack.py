"""XNNPACK's passes export their patterns on first use, in five seconds. Forks inherit those."""

from executorch.backends.xnnpack.partition import xnnpack_partitioner  # noqa: F401
from executorch.backends.xnnpack.partition.graphs import bilinear_2d, sdpa

bilinear_2d.get_graphs_dict()
sdpa.get_graphs()

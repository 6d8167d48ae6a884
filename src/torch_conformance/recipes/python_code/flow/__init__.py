"""Python that depends on the data: every path is recorded, and replayed as one graph.

The model runs on tensors without values, once for each way through its branches (`paths`). What it
does becomes a `program`. An exporter then sees only the `replay` of that program, in which each
size that follows the data is padded to a bound (`padding`).
"""

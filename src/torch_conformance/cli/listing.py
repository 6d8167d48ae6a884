"""`conformance list`."""

from torch_conformance.cli import options
from torch_conformance.suite.matrix.loading import default_matrix
from torch_conformance.suite.plan import make_plan, parse_shard


def list_cells(
    matrix: options.MatrixFile = None,
    model: options.Models = None,
    exporter: options.Exporters = None,
    backend: options.Backends = None,
    device: options.Devices = None,
    tag: options.Tags = None,
    cell: options.Cells = None,
    shard: options.ShardText = None,
    json: options.Json = False,
) -> None:
    """Print the cells, without running them."""
    filters = options.filters(model, exporter, backend, device, tag, cell)
    for one in make_plan(matrix or default_matrix(), filters, parse_shard(shard)).cells:
        print(one.key.model_dump_json() if json else one.id)

"""Running an op's cell: many samples in a graph, and the cause of each wrong result."""

"""One test for each cell of ../matrix.yaml, judged against the manifests in xfail/."""


def test_cell(conformance_cell):
    conformance_cell.check()

import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_runs import result, run

from torch_conformance.core.vocabulary import Status
from torch_conformance.reporting.runs.merge import merge

A, B = "a/export/coreml", "b/export/coreml"


def merged(linux, mac):
    return merge([run(linux, night=1), run(mac, host="mac")]).cells[A]


@pytest.mark.parametrize("weaker", ["unavailable", "converted"])
@pytest.mark.parametrize("status", ["pass", "fail", "crash"])
def test_the_runner_that_executed_outranks_one_that_could_not(weaker, status):
    cell = merged(result(A, weaker), result(A, status))
    assert (cell.status, cell.dissent) == (status, [])


def test_a_real_pass_outranks_an_emulated_failure_which_is_still_shown():
    cell = merged(result(A, "fail", emulated=True), result(A))
    assert (cell.status, [report.result.status for report in cell.dissent]) == ("pass", ["fail"])


def test_of_two_that_disagree_the_failure_counts_and_both_are_shown():
    cell = merged(result(A), result(A, "fail"))
    assert (cell.status, [report.result.status for report in cell.dissent]) == ("fail", ["pass"])


def test_an_unexpected_verdict_is_not_hidden_by_a_better_runner():
    assert merged(result(A, "converted", verdict="fixed"), result(A)).surprise.verdict == "fixed"


def test_an_absent_shard_is_missing_even_if_another_host_lacks_the_backend():
    first = run(result(A), shard=(1, 2), whole=[A, B])
    table = merge([first, run(result(B, "unavailable"), host="mac")])
    assert (table.cells[B].status, table.absent_shards) == ("missing", ["2/2"])


def test_a_run_cut_short_leaves_missing_cells():
    assert merge([run(result(A), silent=[B])]).cells[B].status == "missing"


reports = st.dictionaries(
    st.sampled_from([f"{model}/export/tosa" for model in "abcd"]), st.sampled_from(Status)
)


def essence(table):
    return {id: [(r.run.header.id, r.result) for r in c.reports] for id, c in table.cells.items()}


@given(st.lists(reports, min_size=1, max_size=4), st.randoms(use_true_random=False))
def test_merging_ignores_order_and_repeats_and_neither_loses_nor_invents(hosts, random):
    runs = [
        run(*(result(*item) for item in statuses.items()), host=f"host{number}")
        for number, statuses in enumerate(hosts)
    ]
    table = merge(runs)
    assert essence(merge(random.sample(runs * 2, len(runs) * 2))) == essence(table)
    assert table.cells.keys() == set().union(*hosts)
    for id, cell in table.cells.items():
        seen = [statuses[id] for statuses in hosts if id in statuses]
        assert sorted(report.result.status for report in cell.reports) == sorted(seen)
        assert cell.failed == any(status.is_failure for status in seen)
        assert (cell.status == "pass") == (Status.PASS in seen and not cell.failed)


@given(reports, st.integers(1, 3))
def test_shards_merge_into_what_one_run_would_give(statuses, count):
    results = [result(*item) for item in sorted(statuses.items())]
    shards = [run(*results[i::count], shard=(i + 1, count), whole=statuses) for i in range(count)]
    assert (merge(shards).results, merge(shards).absent_shards) == (results, [])

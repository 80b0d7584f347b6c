"""Page faults: their kinds, mappings and stacks."""

import pytest
from tracing import (
    REAL_PROGRAMS,
    below,
    loop_device,
    of_type,
    record,
    record_while_stopped,
    rooted_total,
    rows_by,
    times_of_syscall,
)


@pytest.fixture
def program(build):
    return build("kernel_work.c")


def test_minor_faults(dwell, program):
    recording = record(dwell, "page_fault", program, "minor_faults")
    events = of_type(recording, "page_fault")
    faults = below("write_pages", events)
    start = int(recording.stdout, 16)
    assert [int(fault["address"], 16) for fault in faults] == [start + 4096 * i for i in range(500)]
    assert {(f["write"], f["major"], f["in_kernel"], f["mapping"]) for f in faults} == {
        (True, False, False, "[anon]")
    }
    assert all(fault["duration_ns"] for fault in faults)
    assert len([fault for fault in below("fill_by_kernel", events) if fault["in_kernel"]]) == 1
    assert rooted_total(recording, "faults", "minor_faults", "write_pages") == 500
    assert rows_by("function", recording, "faults")["write_pages"]["minor"] == 500
    assert {"[anon]", "[heap]", str(program)} <= set(
        rows_by("mapping", recording, "faults-mappings")
    )


def test_major_faults(dwell, program):
    with loop_device() as loop, loop.open() as device:
        recording = record(dwell, "page_fault", program, "major_faults", stdin=device)
    row = rows_by("mapping", recording, "faults-mappings")[str(loop.path)]
    assert (row["major"], row["minor"], row["writes"]) == (20, 0, 0)
    assert row["functions"] == [{"count": 20, "function": "read_pages"}]
    assert rooted_total(recording, "faults", "major_faults", "read_pages") == 20


def test_stopped_recorder_counts_every_loss(program):
    options = ("--only", "page_fault,syscall", "--syscalls", "getrusage")
    recording = record_while_stopped(program, "fault_flood", *options)
    start, end = times_of_syscall(recording, "getrusage")
    recorded = recording.info("--from", start, "--to", end)["events"]["page_fault"]
    lost = recording.info()["lost"]["page_fault"]
    assert lost > 0
    assert recorded + lost == int(recording.stdout)


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_counts_equal_getrusages(dwell, build, name):
    recording = record(dwell, "page_fault", build("count_faults.c"), *REAL_PROGRAMS[name])
    minor, major = map(int, recording.stdout.splitlines()[-1].split())
    rows = recording.report("faults")
    own = recording.report("faults", "--pid", recording.info()["command_pid"])
    execs = len(of_type(recording, "process_exec")) - 1

    def count(key):
        return sum(row[key] for row in rows) - sum(row[key] for row in own)

    assert count("major") == major
    # The kernel also counts the pages that an exec fills with arguments, where nothing faults.
    assert execs <= minor - count("minor") <= 4 * execs

"""The kernel's allocations. Each eventfd has one object, which is freed at once when it closes."""

import pytest
from tracing import below, of_type, record, rooted_total, times_of_syscall, weights


@pytest.fixture
def recording(dwell, build):
    options = ("--syscalls", "getppid")
    return record(
        dwell, "kmalloc,syscall", build("kernel_work.c"), "kernel_objects", options=options
    )


def contexts(recording, function):
    events = below(function, of_type(recording, "kmalloc"))
    return [
        e for e in events if e["stack"][0].get("kernel") and "eventfd" in e["stack"][0]["function"]
    ]


def test_call_sites_and_stacks(recording):
    kept = contexts(recording, "open_kept")
    assert len(kept) == len({event["block"] for event in kept}) == 100
    size_bytes = sum(event["size_bytes"] for event in kept)
    assert rooted_total(recording, "kmalloc-bytes", "kernel_objects", "open_kept") > size_bytes

    rows = [row for row in recording.report("kmalloc") if "eventfd" in row["function"]]
    (row,) = [row for row in rows if "open_kept" in row["stack"]]
    assert (row["allocations"], row["bytes"], row["leaks"]) == (100, size_bytes, 0)


def test_free_by_another_thread(recording):
    blocks = {event["block"] for event in contexts(recording, "open_closed")}
    assert len(blocks) == 100
    assert blocks <= {event["block"] for event in of_type(recording, "kfree", "--comm", "closer")}

    (joined,) = times_of_syscall(recording, "getppid")
    live = weights(recording, "kmalloc-live-bytes", "--to", joined, "--comm", "kernel_work")
    live = live.where(lambda stack: "eventfd" in stack.frames[-1])
    assert live.through("open_closed").total == 0
    kept_bytes = sum(event["size_bytes"] for event in contexts(recording, "open_kept"))
    assert live.through("open_kept").total == kept_bytes

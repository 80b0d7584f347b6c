"""Block requests, on a loop device of the test's own."""

from pathlib import Path

import pytest
from harness import run, with_private_mounts
from tracing import (
    REAL_PROGRAMS,
    below,
    difference,
    loop_device,
    of_type,
    parse_statistics,
    record,
    rooted_total,
    rows_by,
)


@pytest.fixture
def program(build):
    return build("kernel_work.c")


@pytest.fixture
def loop():
    with loop_device("256M") as device:
        yield device


@pytest.fixture
def record_on_loop(dwell, program, loop):
    """Gives the recording of a scenario, and what the device counted meanwhile."""

    def record_scenario(scenario):
        with loop.open() as device:
            before = loop.statistics()
            recording = record(dwell, "io", program, scenario, stdin=device)
            return recording, difference(loop.statistics(), before)

    return record_scenario


def requests_to(loop, recording):
    return [event for event in of_type(recording, "io") if event["device"] == loop.name]


def assert_agrees(row, statistics):
    # The kernel also counts the empty write that asks for a flush.
    assert row["writes"] <= statistics.pop("writes") <= row["writes"] + row["flushes"]
    assert {key: row[key] for key in statistics} == statistics


def test_direct_io(record_on_loop, loop):
    recording, statistics = record_on_loop("direct_io")
    row = rows_by("device", recording, "io")[loop.name]
    assert (row["requests"], row["read_bytes"], row["write_bytes"]) == (50, 20 * 4096, 30 * 8192)
    assert_agrees(row, statistics)
    assert 0 < row["busy_ns"] == row["device_ns"], "one request at a time"
    assert row["queue_ns"] > 0

    writes = below("write_blocks", requests_to(loop, recording))
    assert [write["offset_bytes"] for write in writes] == [16384 * i for i in range(30)]
    assert rooted_total(recording, "io-bytes", "direct_io", "write_blocks") == 30 * 8192
    assert rooted_total(recording, "io-time", "direct_io") == row["queue_ns"] + row["device_ns"]
    (own,) = [row for row in recording.report("io-threads") if row["device"] == loop.name]
    assert (own["name"], own["origin"], own["requests"]) == ("kernel_work", "thread", 50)


def test_split(record_on_loop, loop):
    limit = loop.sys / "queue/max_sectors_kb"
    usual = limit.read_text()
    limit.write_text("64")
    try:
        recording, statistics = record_on_loop("large_read")
    finally:
        limit.write_text(usual)
    parts = below("large_read", requests_to(loop, recording))
    assert sorted((part["offset_bytes"], part["size_bytes"], part["split"]) for part in parts) == [
        (65536 * i, 65536, True) for i in range(4)
    ]
    assert_agrees(rows_by("device", recording, "io")[loop.name], statistics)


def test_merges_and_flush(record_on_loop, loop):
    recording, statistics = record_on_loop("sync_blocks")
    row = rows_by("device", recording, "io")[loop.name]
    assert (row["write_bytes"], row["flushes"]) == (65536, 1)
    assert_agrees(row, statistics)
    assert rooted_total(recording, "io-bytes", "sync_blocks") == 65536


def test_outsider_counts_for_the_device_alone(dwell, start, program, loop):
    run("mkfifo", "begin", "end")
    with loop.open() as device:
        start("sh", "-c", 'cat begin; "$0" direct_io; echo >end', program, stdin=device)
        recording = record(dwell, "io", "sh", "-c", "echo >begin; cat end")
    row = rows_by("device", recording, "io")[loop.name]
    assert row["requests"] == row["outside_requests"] == 50
    (outsider,) = [row for row in recording.report("io-threads") if row["device"] == loop.name]
    assert (outsider["origin"], outsider["name"]) == ("outside", "kernel_work")
    assert loop.name not in rows_by("device", recording, "io", "--comm", "sh,cat")


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_real_programs_agree_with_the_device(dwell, loop, name):
    run("mkfs.ext4", "-q", "-E", "lazy_itable_init=0,lazy_journal_init=0,nodiscard", loop.path)
    Path("mount").mkdir()
    # The file system is mounted and unmounted within the recording, which so sees all it does.
    script = f'cat {loop.sys}/stat; mount {loop.path} mount; (cd mount; "$@" >output; sync -f .)'
    script += f"; umount mount; cat {loop.sys}/stat"
    with loop.path.open("rb"):
        recording = record(
            dwell,
            "io",
            *("sh", "-ec", script, "sh", *REAL_PROGRAMS[name]),
            prefix=with_private_mounts(":"),
        )
    before, after = map(parse_statistics, recording.stdout.splitlines())
    row = rows_by("device", recording, "io")[loop.name]
    assert_agrees(row, difference(after, before))
    assert row["busy_ns"] <= row["device_ns"]
    # syncfs hands the files' data to the kernel's write-back threads.
    if name == "tar":
        assert row["writeback_requests"] > 0

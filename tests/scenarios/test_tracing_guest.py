"""Syscalls, files, faults, block I/O and kernel memory on the oldest supported kernel."""

import pytest
from guest import kernel_module
from harness import Recording
from tracing import below, difference, of_type, parse_statistics, rooted_total, rows_by

pytestmark = [pytest.mark.guest, pytest.mark.xdist_group("tracing guest")]

# Loading the hooks is slow under emulation, so there is one recording.
SCRIPT = """
insmod loop.ko
truncate -s 16M /tmp/disk
losetup /dev/loop0 /tmp/disk
exec 3<>/dev/loop0
cat /sys/block/loop0/stat >before
dwell record --only syscall,filesystem,page_fault,io,kmalloc,context_switch -- sh -ec '
    for scenario in syscalls files minor_faults kernel_objects; do kernel_work $scenario; done
    kernel_work major_faults <&3
    kernel_work direct_io <&3'
cat /sys/block/loop0/stat >after
"""


@pytest.fixture(scope="module")
def recording(run_in_guest, build):
    outcome = run_in_guest(SCRIPT, files=[build("kernel_work.c"), kernel_module("loop")])
    recording = Recording(outcome.directory / "profile.dwell")
    assert not any(recording.info()["lost"].values())
    return recording


def test_syscalls(recording):
    assert rooted_total(recording, "syscalls", "syscalls", "ask_parent") == 1000
    rows = rows_by("name", recording, "syscalls")
    assert rows["mkdir"]["errors"] == 4
    assert rows["clock_nanosleep"]["off_cpu_ns"] > 150_000_000


def test_files(recording):
    rows = rows_by("path", recording, "files")
    assert (rows["/work/sub/data"]["write_bytes"], rows["/work/sub/data"]["stats"]) == (15, 1)
    assert rows["/work/sub/renamed"]["read_bytes"] == 48


def test_faults(recording):
    assert rooted_total(recording, "faults", "minor_faults", "write_pages") == 500
    assert rows_by("mapping", recording, "faults-mappings")["/dev/loop0"]["major"] == 20


def test_io(recording):
    files = [recording.path.with_name(name) for name in ("after", "before")]
    statistics = difference(*(parse_statistics(file.read_text()) for file in files))
    row = rows_by("device", recording, "io")["loop0"]
    assert {key: row[key] for key in statistics} == statistics
    assert rooted_total(recording, "io-bytes", "direct_io", "write_blocks") == 30 * 8192
    assert rooted_total(recording, "io-bytes", "major_faults", "read_pages") == 20 * 4096


def test_kmalloc(recording):
    assert rooted_total(recording, "kmalloc-bytes", "kernel_objects", "open_closed")
    events = below("open_closed", of_type(recording, "kmalloc"))
    blocks = {event["block"] for event in events if "eventfd" in event["stack"][0]["function"]}
    assert len(blocks) == 100
    assert blocks <= {event["block"] for event in of_type(recording, "kfree", "--comm", "closer")}

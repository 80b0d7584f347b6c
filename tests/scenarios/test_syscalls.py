"""Syscalls: their counts, arguments, times and stacks."""

import re
import subprocess
from pathlib import Path

import pytest
from harness import run, wait_until
from tracing import (
    REAL_PROGRAMS,
    functions_of,
    of_type,
    record,
    record_while_stopped,
    rooted_total,
    rows_by,
    strace_counts,
    weights,
)

MS = 1_000_000


@pytest.fixture
def program(build):
    return build("kernel_work.c")


@pytest.mark.parametrize("types", ["syscall", "all"])
def test_counts_errors_times_and_stacks(dwell, program, types):
    recording = record(dwell, types, program, "syscalls")
    rows = rows_by("name", recording, "syscalls")
    assert (rows["getppid"]["count"], rows["getppid"]["errors"]) == (1000, 0)
    errnos = [(row["name"], row["count"]) for row in rows["mkdir"]["errnos"]]
    assert errnos == [("ENOENT", 3), ("EEXIST", 1)]
    sleep = rows["clock_nanosleep"]
    assert sleep["total_ns"] >= 200 * MS
    assert sleep["on_cpu_ns"] < 50 * MS
    assert rooted_total(recording, "syscalls", "syscalls", "ask_parent") == 1000
    assert rooted_total(recording, "syscall-time", "syscalls") >= sleep["total_ns"]


def test_all_types_together(dwell, program):
    recording = record(dwell, "all", program, "files")
    events = recording.info()["events"]
    for type in ("syscall", "filesystem", "page_fault", "kmalloc", "context_switch"):
        assert events[type] > 0
    (section,) = [row for row in recording.report("summary") if row["section"] == "kernel"]
    counts = {row["view"]: row["count"] for row in section["rows"]}
    assert (counts["syscalls"], counts["faults"]) == (events["syscall"], events["page_fault"])
    assert len(recording.read("events", "--text").splitlines()) == len(recording.events())


def test_text_reads_like_strace(dwell, program):
    text = record(dwell, "syscall", "env", program, "syscalls").read("events", "--text")
    assert 'mkdir("missing/\\033[2J", 0750) = -1 ENOENT (No such file or directory) <' in text
    assert re.search(r'openat\(AT_FDCWD, "/[^"]*libc.so.6", O_RDONLY\|O_CLOEXEC\) = 3 <', text)
    assert "execve(...) = 0 <began earlier>" in text
    assert f'execve("{program}", ' in text
    assert "exit_group(0) = ? <unfinished>" in text
    assert "\033" not in text


def test_slowest_call_leads_to_why(dwell, program):
    recording = record(dwell, "syscall,context_switch", program, "syscalls")
    lines = recording.read("report", "syscalls", "--slowest", 3).splitlines()
    sleep = next(i for i, line in enumerate(lines) if "clock_nanosleep(CLOCK_REALTIME" in line)
    tid, start, end = lines[sleep - 1].split()[2:5]
    window = ("--tid", tid, "--from", start, "--to", end)
    assert "slept" in recording.read("why", *window)
    assert rows_by("name", recording, "syscalls", *window)["clock_nanosleep"]["total_ns"] > 199 * MS


def test_marker_takes_its_part_of_a_call(dwell):
    # cat is in one open from before the span until after it.
    script = """
        mkfifo gate
        cat gate &
        until grep -qE 'wait_for_partner|fifo_open' /proc/$!/wchan; do :; done
        "$0" mark --begin part; sleep 0.1; "$0" mark --end part
        echo >gate; wait"""
    recording = record(dwell, "syscall", "sh", "-c", script, dwell.path)
    (span,) = recording.report("markers")
    (row,) = recording.report("syscalls", "--marker", "part", "--comm", "cat")
    assert (row["name"], row["count"], row["total_ns"]) == ("openat", 0, span["total_ns"])


def test_name_filter(dwell, program):
    options = ("--syscalls", "mkdir,GetPPid")
    recording = record(dwell, "syscall", program, "syscalls", options=options)
    counts = {row["name"]: row["count"] for row in recording.report("syscalls")}
    assert counts == {"getppid": 1000, "mkdir": 4}
    refusal = dwell.run("record", "--syscalls", "opne", "--", "true", status=125)
    assert "opne" in refusal.stderr


def test_unrecorded_type_is_named(dwell):
    dwell.record("true")
    for view, type in {
        "syscalls": "syscall",
        "files-tree": "filesystem",
        "faults": "page_fault",
        "io": "io",
        "kmalloc": "kmalloc",
    }.items():
        assert f"-t {type}" in dwell.run("report", view, status=1).stderr


def test_munmap_and_mremap(dwell, program):
    recording = record(dwell, "syscall", program, "remap")
    old, new = recording.stdout.split()
    keys = ("address", "size_bytes", "new_address", "new_size_bytes")
    changes = [tuple(event[key] for key in keys) for event in of_type(recording, "unmapping")]
    assert changes[-2:] == [(old, 8192, new, 12288), (new, 12288, "0x0", 0)]


def test_calls_open_at_either_end(dwell, program, start_ready):
    reader = start_ready(program, "read_twice", stdin=subprocess.PIPE)
    call = Path(f"/proc/{reader.pid}/syscall")
    wait_until(lambda: call.read_text().startswith("0 "), "the first read")
    script = f"""
        sleep 0.2
        echo >/proc/{reader.pid}/fd/0
        until grep -q '^0 0x0 0x[0-9a-f]* 0x9' {call}; do :; done
        sleep 0.2"""
    recording = record(dwell, "syscall", "sh", "-c", script, options=("-p", reader.pid))
    calls = of_type(recording, "syscall", "--pid", reader.pid)
    first, last = [call for call in calls if call["name"] == "read"]
    assert (first["extent"], first["arg3"], first["result"]) == ("began_earlier", 7, 1)
    assert (last["extent"], last["arg3"]) == ("unfinished", 9)
    for call in (first, last):
        assert 200 * MS <= call["duration_ns"] <= call["time_ns"]
        assert call["off_cpu_ns"] > call["duration_ns"] / 2
        assert not call["incomplete"] and {"read_twice", "main"} <= set(functions_of(call))


def test_call_open_throughout(dwell, program, start_ready):
    reader = start_ready(program, "read_twice", stdin=subprocess.PIPE)
    wait_until(lambda: Path(f"/proc/{reader.pid}/syscall").read_text()[:2] == "0 ", "the read")
    recording = record(dwell, "syscall", options=("-p", reader.pid, "-d", "300ms"))
    (row,) = recording.report("syscalls")
    assert (row["name"], row["count"], row["partial"], row["errors"]) == ("read", 1, 1, 0)
    assert row["off_cpu_ns"] > 200 * MS


def test_each_of_many_call_paths_has_its_own_stack(dwell, program):
    recording = record(dwell, "syscall", program, "every_path", options=("--syscalls", "getppid"))
    stacks = weights(recording, "syscalls")
    stacks.assert_rooted("main", "every_path", "choose")
    paths = {tuple(f for f in stack.frames if f in ("left", "right")) for stack in stacks}
    assert len(paths) == stacks.total == 65536
    assert {len(path) for path in paths} == {16}


def test_stopped_recorder_counts_every_loss(program):
    options = ("--only", "syscall", "--syscalls", "getppid")
    recording = record_while_stopped(program, "syscall_flood", *options)
    info = recording.info()
    assert info["lost"]["syscall"] > 0
    assert info["events"]["syscall"] + info["lost"]["syscall"] == 2_000_000


@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_counts_equal_straces(dwell, monkeypatch, name):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    # Without address randomisation, allocators ask for memory in the same way each time.
    fixed = ("setarch", "--addr-no-randomize")
    command = (*fixed, "sh", "-c", 'rm -f *.db *.tar *.o; exec "$@"', "sh", *REAL_PROGRAMS[name])
    run(*command)
    expected = strace_counts(command)
    rows = record(dwell, "syscall", *command).report("syscalls")
    counts = {row["name"]: (row["count"], row["errors"]) for row in rows}
    # strace leaves out the calls that never return.
    assert counts.pop("exit_group")
    if name == "g++":
        # To name a temporary file, glibc draws another random number in one run of twenty.
        assert counts.pop("getrandom") and expected.pop("getrandom")
    assert counts == expected

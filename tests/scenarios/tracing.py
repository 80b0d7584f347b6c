"""What the tests of syscalls, files, faults, block I/O and kernel memory share."""

import contextlib
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import (
    DWELL,
    PYTHON,
    WORKLOADS,
    Recording,
    Stacks,
    finish,
    run,
    spawn,
    stop,
    wait_until,
)

# Each can run again in the same directory, and does the same.
REAL_PROGRAMS = {
    "tar": ("tar", "-cf", "headers.tar", "-C", "/usr", "include"),
    "sqlite3": (
        "sqlite3",
        "rows.db",
        "create table t(x)",
        *["insert into t values (zeroblob(9000))"] * 20,
        "select count(*) from t",
    ),
    "python3": (PYTHON, "-B", WORKLOADS / "job.py", 1),
    "g++": ("g++", "-c", WORKLOADS / "templates.cc"),
}


def record(dwell, types, *command, options=(), **run_options):
    recording = dwell.record(*command, options=("--only", types, *options), **run_options)
    lost = recording.info()["lost"]
    assert not any(lost.values()), lost
    return recording


def of_type(recording, type, *filters):
    return [event for event in recording.events(*filters) if event["type"] == type]


def functions_of(event):
    return [frame["function"] for frame in event["stack"]]


def below(function, events):
    return [event for event in events if function in functions_of(event)]


def rows_by(key, recording, view, *arguments):
    return {row[key]: row for row in recording.report(view, *arguments)}


def weights(recording, measure, *filters):
    return Stacks.parse(
        recording.read("export", "--format", "folded", "--measure", measure, *filters)
    )


def rooted_total(recording, measure, *functions):
    """The weight below these functions, all of which must be in complete stacks from main."""
    stacks = weights(recording, measure)
    stacks.assert_rooted("_start", "main", *functions, at_least=1)
    return stacks.through(*functions).total


def record_while_stopped(program, scenario, *options):
    """The recorder is stopped while the program floods it."""
    command = (DWELL, "record", *options, "--", program, scenario)
    recorder = spawn(command, stdin=subprocess.PIPE)
    try:
        assert recorder.stdout.readline() == "ready\n"
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        assert recorder.stdout.readline() == "done\n"
        recorder.send_signal(signal.SIGCONT)
        # Once the file tells of the loss the rings have room, and nothing after it is lost.
        path = Path("profile.dwell").resolve()
        wait_until(lambda: any(Recording(path).info()["lost"].values()), "the loss")
        return Recording(path, finish(recorder, input="\n").stdout)
    finally:
        stop(recorder)


def times_of_syscall(recording, name):
    """The ends of all its calls, in order, without reading every event as JSON."""
    lines = recording.read("events", "--text").splitlines()
    return [line.split()[0] for line in lines if f" {name}(" in line]


def strace_counts(command):
    """Calls and errors by name."""
    run("strace", "-c", "-f", "-U", "name,calls,errors", "-o", "strace.txt", *command)
    rows = [line.split() for line in Path("strace.txt").read_text().splitlines()[2:-2]]
    return {name: (int(calls), int(*errors)) for name, calls, *errors in rows}


class Loop:
    """A block device that no one else uses."""

    def __init__(self, path):
        self.path = Path(path)
        self.name = self.path.name
        self.sys = Path("/sys/block", self.name)

    def statistics(self):
        return parse_statistics((self.sys / "stat").read_text())

    def open(self):
        return self.path.open("r+b", buffering=0)


def parse_statistics(text):
    numbers = [int(word) for word in text.split()]
    return {
        "reads": numbers[0],
        "read_bytes": 512 * numbers[2],
        "writes": numbers[4],
        "write_bytes": 512 * numbers[6],
        "merges": numbers[1] + numbers[5],
        "flushes": numbers[15],
    }


def difference(after, before):
    return {key: after[key] - before[key] for key in after}


@contextlib.contextmanager
def loop_device(size="16M"):
    if not Path("/dev/loop-control").exists():
        pytest.skip("the kernel has no loop devices")
    with tempfile.NamedTemporaryFile(prefix="dwell-test-disk-") as image:
        run("truncate", "--size", size, image.name)
        loop = Loop(run("losetup", "--find", "--show", image.name).stdout.strip())
    try:
        # udev, where there is one, reads each new device.
        run("sh", "-c", "udevadm settle", status=None)
        yield loop
    finally:
        run("losetup", "--detach", loop.path)

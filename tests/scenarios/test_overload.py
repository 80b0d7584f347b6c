"""When events come faster than they are read, each is kept or counted, and every reader says so."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import DWELL, Recording, finish, run, spawn, stop, wait_until
from test_server import Server

pytestmark = pytest.mark.xdist_group("overload")

CALLS = 2_000_000  # of each flood
ONLY_CALLS = ("--syscalls", "getppid")
WARNING = "syscall events were lost"


def assert_all_counted(recording, true_count):
    info = recording.info()
    assert info["events"].get("syscall", 0) + info["lost"]["syscall"] == true_count
    return info["lost"]["syscall"]


def is_zombie(pid):
    return "zombie" in Path(f"/proc/{pid}/status").read_text()


@pytest.fixture(scope="module")
def floods(build):
    """Two at once."""
    flood = f"echo | {build('kernel_work.c')} syscall_flood >/dev/null 2>&1"
    return f"{flood} & {flood}; wait"


@pytest.fixture(scope="module")
def lossy(floods, scratch):
    """The floods start, run and end, as does the command, all while the recorder is stopped."""
    path = Path(tempfile.mkdtemp(dir=scratch), "lossy.dwell")
    script = f"echo $$; read go; {floods}"
    command = (DWELL, "record", "-o", path, *ONLY_CALLS, "--", "bash", "-c", script)
    recorder = spawn(command, stdin=subprocess.PIPE)
    try:
        shell = int(recorder.stdout.readline())
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: is_zombie(shell), "the command's end")
        recorder.send_signal(signal.SIGCONT)
        return Recording(path, stderr=finish(recorder).stderr)
    finally:
        stop(recorder)


@pytest.fixture(scope="module")
def shells_calls(scratch):
    """The shell makes some too."""
    listing = run("strace", "-e", "trace=getppid", "bash", "-c", "true").stderr
    return listing.count("getppid(")


def test_recorder_that_is_stopped_until_the_end(lossy, shells_calls):
    assert assert_all_counted(lossy, 2 * CALLS + shells_calls) > 0
    assert "events were lost" in lossy.stderr


def test_recorder_that_is_starved(dwell, floods, shells_calls, start):
    """It runs in fits, so buffers fill and empty many times."""
    recorder = start(dwell.path, "record", *ONLY_CALLS, "--", "bash", "-c", floods)
    wait_until(Path("profile.dwell").exists, "the command's start")
    for _ in range(4):
        for number, seconds in ((signal.SIGSTOP, 0.2), (signal.SIGCONT, 0.05)):
            recorder.send_signal(number)
            run("sleep", seconds)
    finish(recorder)
    assert_all_counted(Recording(Path("profile.dwell")), 2 * CALLS + shells_calls)


def test_threads_whose_events_were_lost_get_no_time_twice(lossy):
    rows = lossy.report("threads")
    duration_ns = lossy.info()["duration_ns"]
    for row in rows:
        states = ("running_ns", "runnable_ns", "blocked_ns", "unknown_ns")
        assert sum(row[state] for state in states) <= duration_ns
    assert len(rows) >= 3


FORMATS = "folded svg pprof firefox perfetto speedscope callgrind perfcore".split()
READERS = [
    *[("report", view) for view in ("summary", "functions", "tree", "threads", "syscalls")],
    ("report", "syscalls", "--json"),
    ("report", "syscalls", "--csv"),
    ("report", "functions", "--comm", "bash"),
    ("why",),
    ("events", "--comm", "bash"),
    ("annotate", "ask_parent", "--measure", "syscalls"),
    ("sql", "select count(*) from syscall"),
    ("sql", "select * from report_syscalls"),
    *[("export", "--format", format, "--comm", "bash", "-o", os.devnull) for format in FORMATS],
]


@pytest.mark.parametrize("reader", READERS, ids=" ".join)
def test_every_reader_warns(dwell, lossy, reader):
    assert WARNING in dwell.run(*reader, lossy.path).stderr


def test_diff_says_which_side_lost(dwell, lossy):
    Path("stacks").write_text("bash;main 3\n")
    for sides in (("stacks", lossy.path), (lossy.path, "stacks")):
        warnings = dwell.run("diff", "--measure", "samples", *sides).stderr.splitlines()
        (warning,) = [line for line in warnings if WARNING in line]
        assert str(lossy.path) in warning


def test_a_time_range_warns_if_the_loss_touches_it(dwell, lossy):
    rows = lossy.read("sql", "--csv", "select since_ns, time_ns from lost order by count desc")
    since_ns, until_ns = map(int, rows.splitlines()[1].split(","))
    middle_ns = (since_ns + until_ns) // 2
    within = ("--from", f"{middle_ns}ns", "--to", f"{middle_ns + 1000}ns")
    assert WARNING in dwell.run("report", "syscalls", *within, lossy.path).stderr
    assert WARNING not in dwell.run("report", "syscalls", "--to", "1us", lossy.path).stderr


def test_the_viewer_warns_and_shows_when(lossy):
    with Server(lossy.path) as server:
        assert any(WARNING in warning for warning in server.ask("overview")["warnings"])
        assert server.track("losses")

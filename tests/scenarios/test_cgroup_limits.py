"""dwell in a container that has used up its memory or its threads."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PYTHON, TOP, Recording, finish, inside, run, wait_until

THREADS = 2000
ROUNDS = 3  # so that the spare states must be used again
NO_THREAD = "cannot start a thread"


def controlled(controller, cgroup):
    """Yields a new cgroup, in whichever hierarchy has the controller."""
    if controller in (cgroup / "cgroup.controllers").read_text().split():
        yield cgroup
        return
    places = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if controller not in places:
        pytest.skip(f"cgroups have no {controller} controller here")
    folder = Path(tempfile.mkdtemp(dir=f"/sys/fs/cgroup/{controller}{places[controller]}"))
    yield folder
    wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup to empty")
    folder.rmdir()


@pytest.fixture
def memory(cgroup):
    yield from controlled("memory", cgroup)


@pytest.fixture
def pids(cgroup, monkeypatch):
    # The search for leaks needs a thread too.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":detect_leaks=0")
    yield from controlled("pids", cgroup)


def is_stopped(pid):
    return all("stopped" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))


def test_threads_are_recorded_with_no_memory_to_spare(dwell, build, memory, start):
    """A hook cannot wait for memory, and the page cache soon takes all there is."""
    names = (
        ("current", "max")
        if (memory / "memory.max").exists()
        else ("usage_in_bytes", "limit_in_bytes")
    )
    usage, limit = (memory / f"memory.{name}" for name in names)
    one_round = f"{build('many_threads.c')} {THREADS} 0 100; sleep 0.3; "
    shell = start("sh", "-c", f"read go; {one_round * ROUNDS}", stdin=subprocess.PIPE)
    options = ("--only", "sample", "--syscalls", "getppid", "-p", shell.pid)
    recorder = start(*inside(memory, dwell.path, "record", *options))
    wait_until(Path("profile.dwell").exists, "the recording")
    os.kill(recorder.pid, signal.SIGSTOP)
    wait_until(lambda: is_stopped(recorder.pid), "the recorder to stop")

    unlimited = limit.read_text()
    limit.write_text(usage.read_text())
    finish(shell, input="\n")
    limit.write_text(unlimited)
    os.kill(recorder.pid, signal.SIGCONT)
    finish(recorder)

    # Mappings can be lost meanwhile: their buffer takes the whole machine's.
    info = Recording(Path("profile.dwell").resolve()).info("--comm", "many_threads")
    assert {type for type, count in info["lost"].items() if count} <= {"mapping"}
    assert len(info["threads"]) == ROUNDS * (THREADS + 1)
    assert info["events"]["sample"] > 100


@pytest.mark.parametrize(
    "arguments, failure",
    [
        (("record", "-t", "heap", "--", "true"), 125),
        (("top", "--", "true"), 1),
        (("sql", "select count(*) from sample", TOP / "tests/fixtures/format1.dwell"), 1),
    ],
    ids=["record", "top", "sql"],
)
def test_each_thread_that_cannot_start_gives_an_error(dwell, pids, arguments, failure):
    errors = ""
    for room in range(1, 20):
        (pids / "pids.max").write_text(str(int((pids / "pids.current").read_text()) + room))
        outcome = run(*inside(pids, dwell.path, *arguments), status=None)
        if outcome.returncode == 0:
            break
        assert outcome.returncode == failure, outcome.stderr
        errors += outcome.stderr
    assert outcome.returncode == 0 and NO_THREAD in errors


def test_recording_goes_on_once_threads_have_run_out(dwell, pids, start):
    shell = start(
        "sh", "-c", f"read go; {PYTHON} -c 'sum(range(20_000_000))'", stdin=subprocess.PIPE
    )
    recorder = start(*inside(pids, dwell.path, "record", "-p", shell.pid))
    wait_until(Path("profile.dwell").exists, "the recording")
    (pids / "pids.max").write_text("1")
    finish(shell, input="\n")
    assert NO_THREAD in finish(recorder).stderr
    assert Recording(Path("profile.dwell").resolve()).stacks().through("_start", "Py_BytesMain")

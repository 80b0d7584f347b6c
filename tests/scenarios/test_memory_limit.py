"""A hook cannot wait for memory, and in a container the page cache soon takes all there is."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import Recording, finish, inside, wait_until

THREADS = 2000
ROUNDS = 3  # so that the spare states must be used again


@pytest.fixture
def memory(cgroup):
    """The files of a new cgroup's usage and limit, in whichever hierarchy has them."""
    if (cgroup / "memory.max").exists():
        yield cgroup / "memory.current", cgroup / "memory.max"
        return
    places = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().split())
    if "memory" not in places:
        pytest.skip("cgroups have no memory controller here")
    folder = Path(tempfile.mkdtemp(dir="/sys/fs/cgroup/memory" + places["memory"]))
    yield folder / "memory.usage_in_bytes", folder / "memory.limit_in_bytes"
    wait_until(lambda: not (folder / "cgroup.procs").read_text(), "the cgroup to empty")
    folder.rmdir()


def is_stopped(pid):
    return all("stopped" in path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/status"))


def test_threads_are_recorded_while_the_recorder_is_at_its_limit(dwell, build, memory, start):
    usage, limit = memory
    one_round = f"{build('many_threads.c')} {THREADS} 0 100; sleep 0.3; "
    shell = start("sh", "-c", f"read go; {one_round * ROUNDS}", stdin=subprocess.PIPE)
    options = ("--only", "sample", "--syscalls", "getppid", "-p", shell.pid)
    recorder = start(*inside(limit.parent, dwell.path, "record", *options))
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

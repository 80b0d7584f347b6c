"""Targets in other namespaces, and with very many threads."""

import os
import resource
import shutil
from pathlib import Path

import pytest
from harness import FOREVER_MS, NEW_PID_NAMESPACE, Recording, run, with_private_mounts


@pytest.fixture(params=["launched", "attached"])
def record_program(request, dwell, start_ready):
    """Records a program whose last argument is how long it spins, in both ways."""
    if request.param == "launched":
        return lambda *command: dwell.record(*command, 300)
    return lambda *command: dwell.attach(start_ready(*command, FOREVER_MS).pid)


def test_chroot(build, record_program):
    os.mkdir("empty")
    stacks = record_program(build("jailed.c"), "empty").stacks()
    stacks.assert_rooted("main", "jailed_spinner")


def test_path_that_holds_another_file_on_the_host(build, record_program, workdir):
    os.mkdir("bin")
    shutil.copy(build("recurse.c"), "bin/program")
    private = with_private_mounts(f"mount -t tmpfs none bin; cp {build('spin.c')} bin/program")
    stacks = record_program(*private, workdir / "bin/program").stacks()
    stacks.assert_rooted("main", "work", "heavy")
    assert not stacks.through("descend")


@pytest.mark.parametrize("deeper", [(), NEW_PID_NAMESPACE], ids=["same", "one level deeper"])
def test_pids_are_those_of_dwells_namespace(dwell, build, deeper):
    # The namespace is new, so its pids are small; the script reports the spinner's.
    script = f"""
        mkfifo started
        {' '.join(deeper)} {build('spin.c')} {FOREVER_MS} >started &
        read line <started
        pid=$(grep -lx spin /proc/[0-9]*/comm | cut -d/ -f3)
        echo $pid
        "$@" -p $pid
    """
    prefix = (*NEW_PID_NAMESPACE, "sh", "-ec", script, "sh")
    recording = dwell.record(options=("-d", "1s"), prefix=prefix)
    pid = int(recording.stdout)
    assert {(sample["pid"], sample["tid"]) for sample in recording.samples()} == {(pid, pid)}
    recording.stacks("--pid", pid).assert_rooted("main", "work", "heavy")


@pytest.mark.parametrize("deeper", [(), NEW_PID_NAMESPACE], ids=["same", "one level deeper"])
def test_command_launched_in_a_pid_namespace(dwell, build, deeper):
    recording = dwell.record(*deeper, build("spin.c"), 200, prefix=NEW_PID_NAMESPACE)
    (pid,) = {sample["pid"] for sample in recording.samples("--comm", "spin")}
    assert 1 < pid < 50
    recording.stacks("--pid", pid).assert_rooted("main", "work", "heavy")


def limit_descriptors():
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))


def test_descriptors_do_not_grow_with_threads(dwell, build, start_ready):
    def descriptors_used(threads):
        process = start_ready(build("many_threads.c"), threads, 0, FOREVER_MS)
        script = "sleep 1; ulimit -Sn; ls /proc/$PPID/fd | wc -l"
        recording = dwell.record(
            "sh", "-c", script, options=("-p", process.pid), preexec_fn=limit_descriptors
        )
        process.kill()
        recording.stacks("--pid", process.pid).assert_rooted("main", "main_spinner")
        seen = {event["tid"] for event in recording.events("--pid", process.pid)}
        assert len(seen) == threads + 1
        limit, used = map(int, recording.stdout.split())
        assert limit == 1024
        return used

    assert descriptors_used(2000) < descriptors_used(2) + 20


def test_thousands_of_threads(dwell, build):
    command = ("record", "--only", "sample", "--", build("many_threads.c"), 5000, 1, 0)
    assert peak_bytes(dwell.path, *command) < 1 << 30
    assert peak_bytes(dwell.path, "report") < 1 << 29

    recording = Recording(Path("profile.dwell"))
    assert not any(recording.info()["lost"].values())
    events = recording.events()
    for kind in ("thread_start", "thread_exit"):
        assert len([event for event in events if event["type"] == kind]) == 5001
    recording.stacks().assert_rooted("worker", at_least=2500)


def peak_bytes(*command):
    # A child's peak includes the size of the process that started it, and pytest's is large.
    run("time", "--format=%M", "--output=peak", *command)
    return int(Path("peak").read_text()) * 1024

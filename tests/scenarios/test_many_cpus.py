"""What lets one recorder keep up with a large machine."""

import contextlib
import ctypes
import os
import subprocess
from pathlib import Path

import pytest
from harness import DWELL, ON_ONE_CPU, Recording, finish, run, wait_until

PTRACE_DETACH, PTRACE_SEIZE, PTRACE_INTERRUPT = 17, 0x4206, 0x4207
POLL, PPOLL = "7", "271"

GUEST_CPUS = 20  # enough for the lanes to shrink

# The recorder looks for new CPUs each time it writes its file.
GUEST_SCRIPT = f"""
last={GUEST_CPUS - 1}
switch() {{ echo $2 >/sys/devices/system/cpu/cpu$1/online; }}
await_write() {{
    size=$(stat -c %s profile.dwell)
    while [ $(stat -c %s profile.dwell) = $size ]; do sleep 0.2; done
    sleep 0.3
}}

switch $last 0
dwell record -a -F 50 &
recorder=$!
until [ -e profile.dwell ]; do sleep 0.2; done
switch $last 1
switch 1 0
switch 1 1
for i in 1 2 3; do await_write; done
for cpu in 1 2 $last; do taskset -c $cpu spin 400 >/dev/null; done
kill $recorder
wait $recorder || true
"""


def test_every_event_of_128_cpus_is_kept_in_order():
    switches, threads = 100_000, 128 * 16
    played = run(DWELL.parent / "tests/unit/big_machine", "big.dwell", 128, switches)
    recording = Recording(Path("big.dwell"))
    info = recording.info()
    assert not any(info["lost"].values())
    assert info["events"]["sample"] == int(played.stdout.split()[0])
    assert info["events"]["context_switch"] == info["events"]["switch_in"] == switches
    # Each thread is runnable at first. A record out of order would cost it a wake-up.
    assert info["events"]["wakeup"] == switches - threads + 128
    assert len(recording.report("cpus")) == 128


def is_in(call, task):
    return (task / "syscall").read_text().split()[0] == call


def threads_named(name, pid):
    for task in Path(f"/proc/{pid}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if (task / "comm").read_text() == f"{name}\n":
                yield task


def rescuer_is_idle(pid):
    return any(is_in(POLL, task) for task in threads_named("dwell-rescuer", pid))


@contextlib.contextmanager
def first_thread_held(pid):
    """Between two drains, where it holds no lock."""

    def ptrace(request):
        assert ctypes.CDLL(None).ptrace(request, pid, None, None) == 0

    while True:
        ptrace(PTRACE_SEIZE)
        ptrace(PTRACE_INTERRUPT)
        os.waitpid(pid, 0)
        if is_in(PPOLL, Path(f"/proc/{pid}")):
            break
        ptrace(PTRACE_DETACH)
    try:
        yield
    finally:
        ptrace(PTRACE_DETACH)


def test_a_recorder_that_is_held_up_keeps_more_than_its_lanes_hold(start_ready):
    calls = 140_000  # more than a lane holds
    bursts = f"""echo ready; while read line; do
        dd if=/dev/zero of=/dev/null bs=1 count={calls // 2} status=none & wait; echo $!; done"""
    options = ("--only", "syscall", "--syscalls", "read,write")
    recorder = start_ready(
        DWELL, "record", *options, "--", *ON_ONE_CPU, "sh", "-c", bursts, stdin=subprocess.PIPE
    )
    wait_until(lambda: any(threads_named("dwell-names", recorder.pid)), "the naming thread")
    namer, rescuer = (
        int(next(threads_named(name, recorder.pid)).name)
        for name in ("dwell-names", "dwell-rescuer")
    )

    with first_thread_held(recorder.pid):
        for _ in range(2):
            print(file=recorder.stdin, flush=True)
            last_pid = int(recorder.stdout.readline())
            wait_until(lambda: rescuer_is_idle(recorder.pid), "the rescue")
    # Where real-time priorities are allowed, the flag shows that it has had one.
    usual = os.SCHED_RESET_ON_FORK if os.sched_getparam(rescuer).sched_priority else 0
    wait_until(lambda: os.sched_getscheduler(namer) == usual, "the naming thread to slow down")
    finish(recorder, input="")
    assert Recording(Path("profile.dwell")).info("--pid", last_pid)["events"]["syscall"] > 10_000


@pytest.mark.guest
def test_cpus_that_come_online_or_come_back_are_recorded(run_in_guest, build):
    files = run_in_guest(GUEST_SCRIPT, files=[build("spin.c")], cpus=GUEST_CPUS).directory
    recording = Recording(files / "profile.dwell")
    for cpu in (1, 2, GUEST_CPUS - 1):
        assert recording.stacks("--cpu", cpu).through("main", "work").total > 0
    assert "a CPU came online" in run(DWELL, "report", recording.path).stderr


@pytest.mark.guest
def test_a_plain_user_is_told_of_a_cpu_that_came_online(run_in_guest):
    script = """
        echo 2 >/proc/sys/kernel/perf_event_paranoid
        echo 0 >/sys/devices/system/cpu/cpu1/online
        su user -c 'dwell record -o /tmp/same.dwell -- true'
        su user -c 'dwell record -o /tmp/more.dwell -- sh -c "
            touch /tmp/started; until [ -e /tmp/online ]; do sleep 0.1; done"' &
        until [ -e /tmp/started ]; do sleep 0.1; done
        echo 1 >/sys/devices/system/cpu/cpu1/online
        touch /tmp/online
        wait $!
        cp /tmp/*.dwell .
    """
    files = run_in_guest(script).directory
    assert "a CPU came online" not in run(DWELL, "report", files / "same.dwell").stderr
    assert "a CPU came online" in run(DWELL, "report", files / "more.dwell").stderr

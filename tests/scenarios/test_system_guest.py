"""A whole machine, from its boot under systemd on: kernel threads, every type, and two users."""

import re

import pytest
from guest import FEW, kernel_module
from harness import DWELL, Recording
from tracing import of_type, rows_by

pytestmark = [pytest.mark.guest, pytest.mark.xdist_group("system guest")]

# Emulated CPUs cannot keep up with 1000 Hz, and a loaded host stretches the boot.
OVERRIDE = '[Service]\nEnvironment="DWELL_OPTIONS=-d 10m -F 250"'

# It stands for the first services of a real boot.
EARLY_SERVICE = """
[Unit]
DefaultDependencies=no
Before=sysinit.target
[Service]
Type=oneshot
ExecStart=/work/spin 600
"""

SCRIPT = """
dwell status --name boot >boot.status
dwell stop --name boot
cp /run/dwell/boot.dwell .

insmod loop.ko
truncate -s 16M /tmp/disk
losetup /dev/loop0 /tmp/disk
dwell record -a -t all -F 250 -o all.dwell -- sh -ec '
    spin 300
    dd if=/dev/zero of=/dev/loop0 bs=64k count=20 conv=fsync
    sleep 1'

echo 2 >/proc/sys/kernel/perf_event_paranoid
su user -c 'cd /tmp; dwell start -F 250 --keep 10s -- /work/spin 100000 >/dev/null'
dwell status >root.status
su user -c 'cd /tmp; sleep 2; dwell dump -o user.dwell'
dwell stop
stat -c %U /tmp/profile.dwell >owner
cp /tmp/user.dwell .
"""


@pytest.fixture(scope="module")
def files(run_in_guest, build):
    unit = (DWELL.parent / "systemd/dwell-boot.service").read_text()
    units = {
        "dwell-boot.service": re.sub(r"=\S*/dwell ", "=/bin/dwell ", unit),
        "dwell-boot.service.d/options.conf": OVERRIDE,
        "systemd-sysctl.service": EARLY_SERVICE,
    }
    programs = [build("spin.c"), kernel_module("loop")]
    return run_in_guest(SCRIPT, files=programs, units=units).directory


def test_boot_is_recorded_from_before_the_first_service(files):
    assert "all processes" in (files / "boot.status").read_text()
    recording = Recording(files / "boot.dwell")
    processes = rows_by("label", recording, "processes")
    assert processes["systemd"]["pid"] == 1
    assert processes["spin"]["start_ns"] > 0 and processes["spin"]["exit_code"] == 0
    assert processes["spin"]["cgroup"] == "/system.slice/systemd-sysctl.service"
    recording.stacks("--comm", "spin").assert_rooted(
        "_start", "main", "work", "heavy", at_least=FEW
    )


@pytest.fixture
def machine(files):
    return Recording(files / "all.dwell")


def test_every_type_is_there(machine):
    info = machine.info()
    assert len(info["types"]) == 8
    for type in ("sample", "wakeup", "syscall", "filesystem", "page_fault", "io", "kmalloc"):
        assert info["events"][type] > 0
    assert info["events"]["heap_alloc"] > 0
    assert not any(info["lost"].values())


def test_kernel_threads_are_there_and_dwell_is_not(machine):
    processes = rows_by("label", machine, "processes")
    assert processes["kthreadd"]["kernel_thread"] and processes["ksoftirqd/1"]["kernel_thread"]
    assert not processes["spin"]["kernel_thread"]
    assert not [label for label in processes if "dwell" in label or "swapper" in label]
    for event in of_type(machine, "context_switch", "--comm", "rcu_preempt,rcu_sched"):
        assert not event["incomplete"] and all(frame["kernel"] for frame in event["stack"])


def test_a_kernel_thread_wakes_the_writer(machine):
    wakers = [
        waker["name"] for row in machine.report("waits", "--comm", "dd") for waker in row["wakers"]
    ]
    assert any(name.startswith(("kworker/", "ksoftirqd/")) or name == "block" for name in wakers)


def test_idle_is_neither_work_nor_waiting(machine):
    (parked,) = of_type(machine, "thread_state", "--comm", "kswapd0")
    assert (parked["wait_kind"], parked["wait_name"]) == ("idle", "kswapd")
    assert machine.report("waits", "--comm", "kswapd0") == []
    assert sum(row["idle_ns"] for row in machine.report("cpus")) > 500e6
    assert not machine.stacks().matching("do_idle")


def test_root_finds_and_controls_a_users_recording(files):
    assert "spin" in (files / "root.status").read_text()
    assert (files / "owner").read_text() == "user\n"
    Recording(files / "user.dwell").stacks().assert_rooted(
        "_start", "main", "work", "heavy", at_least=FEW
    )

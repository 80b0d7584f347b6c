"""The oldest supported kernel, and settings that only a virtual machine may change."""

import pytest
from guest import FEW, kernel_module
from harness import FOREVER_MS, Recording

pytestmark = [pytest.mark.guest, pytest.mark.xdist_group("guest")]

# Booting is slow, so one script serves all the tests. Emulated CPUs cannot keep up with 1000 Hz.
SCRIPT = f"""
record() {{
    name=$1
    shift
    dwell record --only sample -F 250 -o $name.dwell "$@" >/dev/null 2>$name.err || true
}}

record launch -- spin 2000
record kernel -- read_zeros 1500

spin {FOREVER_MS} >/dev/null &
echo $! >attach.pid
record attach -p $! -d 1s
kill $!

insmod af_alg.ko
insmod algif_hash.ko
insmod wp512.ko
record module -- kernel_hash wp512 500

su user -c 'cd /tmp; dwell record -- touch marker' 2>user.err || echo $? >user.status
ls /tmp >user.files

echo 0 >/sys/devices/system/cpu/cpu1/online
record offline -- sh -c 'taskset -c 0 spin 400; taskset -c 2 spin 400'

echo 2 >/proc/sys/kernel/kptr_restrict
record restricted -- read_zeros 500
"""


@pytest.fixture(scope="module")
def files(run_in_guest, build):
    programs = [build(name) for name in ("spin.c", "read_zeros.c", "kernel_hash.c")]
    modules = [kernel_module(name) for name in ("af_alg", "algif_hash", "wp512")]
    return run_in_guest(SCRIPT, files=programs + modules, cpus=3).directory


@pytest.fixture
def recorded(files):
    def recording(name):
        stderr = (files / f"{name}.err").read_text()
        assert (files / f"{name}.dwell").exists(), stderr
        return Recording(files / f"{name}.dwell", stderr=stderr)

    return recording


def test_complete_named_stacks(recorded):
    recording = recorded("launch")
    recording.stacks().assert_rooted("_start", "main", "work", "heavy", at_least=FEW)
    assert not any(recording.info()["lost"].values())
    warm = recording.info("--from", "1s")["stacks"]
    assert warm["in_kernel"] > warm["total"] / 2


def test_kernel_frames(recorded):
    recorded("kernel").stacks().assert_rooted("main", "read_often", "vfs_read_[k]", at_least=FEW)


def test_attach(recorded, files):
    pid = int((files / "attach.pid").read_text())
    recorded("attach").stacks("--pid", pid).assert_rooted("main", "work", "heavy", at_least=FEW)


def test_kernel_module_names(recorded):
    rows = recorded("module").report("functions")
    hottest = max(rows, key=lambda row: row["self"])
    assert hottest["function"].startswith("wp512_process_buffer")
    assert "wp512" in hottest["module"]


def test_plain_user_is_told_what_to_do(files):
    assert (files / "user.status").read_text() == "125\n"
    (message,) = (files / "user.err").read_text().splitlines()
    assert "sudo" in message
    assert (files / "user.files").read_text() == ""


def test_offline_middle_cpu(recorded):
    recording = recorded("offline")
    for cpu in (0, 2):
        recording.stacks("--cpu", cpu).assert_rooted("main", "work", "heavy", at_least=FEW)
    assert {sample["cpu"] for sample in recording.samples()} == {0, 2}


def test_hidden_kernel_addresses(recorded):
    recording = recorded("restricted")
    stacks = recording.stacks()
    stacks.assert_rooted("main", "read_often", at_least=FEW)
    kernel_frames = {frame for stack in stacks for frame in stack.frames if frame.endswith("_[k]")}
    assert len(kernel_frames) == 1, "one placeholder, and no address"
    assert len([line for line in recording.stderr.splitlines() if "kptr_restrict" in line]) == 1

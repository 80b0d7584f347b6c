"""The recorder gets SIGKILL: the file, the program and the machine come to no harm."""

import ctypes
import json
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, Recording, finish, run, wait_until, with_private_mounts
from test_unprivileged import PARANOID, as_user

KILLED = -signal.SIGKILL
EARLIER = "an earlier recording"
NO_PERF_EVENTS = pytest.mark.skipif(PARANOID > 2, reason="plain users have no perf events here")
USERS = [pytest.param((), id="root"), pytest.param(as_user(), id="user", marks=NO_PERF_EVENTS)]


@pytest.fixture(scope="module")
def recorder(dwell, scratch):
    """A copy that other users can reach."""
    return shutil.copy(dwell.path, scratch / "killed-dwell")


@pytest.fixture
def watched(scratch, workdir):
    """A prefix that gives a command temporary folders of its own, which must end up empty."""
    temporary = workdir.with_suffix(".tmp")
    (temporary / scratch.name).mkdir(parents=True)
    for folder in (temporary, workdir):
        folder.chmod(0o777)
    setup = f"""mount --bind {scratch} {temporary / scratch.name}
        mount --rbind {temporary} /dev/shm; mount --rbind /dev/shm /var/tmp
        mount --rbind /dev/shm /tmp"""
    yield with_private_mounts(setup)
    assert os.listdir(temporary) == [scratch.name]


def bpf_objects(pid):
    """The kinds and ids of those that a process holds."""
    found = set()
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            found |= set(re.findall(r"^(prog|map|link)_id:\s+(\d+)", path.read_text(), re.M))
        except OSError:  # it has been closed
            pass
    return found


def is_in_kernel(kind, id):
    bpf, get_next_id = 321, {"prog": 11, "map": 12, "link": 31}
    request = ctypes.create_string_buffer(struct.pack("II", int(id) - 1, 0), 16)
    failed = ctypes.CDLL(None).syscall(bpf, get_next_id[kind], request, 16)
    return not failed and struct.unpack_from("II", request)[1] == int(id)


def await_release(objects):
    wait_until(lambda: not any(is_in_kernel(*held) for held in objects), "BPF objects to go")


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


# The recorder's syscall that it does not live to make; and what it has done by then.
MOMENTS = {
    "pidfd_open": "forked",
    "perf_event_open": "forked",
    "fchmod": "forked",
    "sendto": "forked",
    "renameat": "released",
    "linkat": "released",
    "ppoll": "published",
}


@pytest.mark.parametrize("user", USERS)
@pytest.mark.parametrize("call, done", MOMENTS.items())
def test_killed_while_it_starts(dwell, recorder, watched, user, call, done):
    Path("profile.dwell").write_text(EARLIER)
    killer = ("strace", "-o", "/dev/null", "-e", f"inject={call}:signal=KILL")
    command = (recorder, "record", "-t", "heap", "--", "echo", "ran")
    # This returns once all that was started has closed its output.
    result = run(*watched, *killer, *user, *command, status=KILLED)

    assert result.stdout == ("" if done == "forked" else "ran\n")
    assert "ld.so" not in result.stderr
    earlier = "profile.dwell.old" if call == "linkat" or done == "published" else "profile.dwell"
    assert Path(earlier).read_text() == EARLIER
    assert set(os.listdir()) == {earlier} | ({"profile.dwell"} if done == "published" else set())
    if done == "published":
        assert "cut off" in dwell.run("info").stderr


def duration_ns(dwell):
    """Of what has reached the file so far."""
    text = dwell.run("info", "--json", status=None).stdout
    return json.loads(text)["duration_ns"] if text else 0


@pytest.mark.parametrize("user", USERS)
def test_killed_while_it_records(dwell, recorder, watched, build, start_ready, user):
    """The program is in the midst of using the heap library, and then starts one with markers."""
    markers = build("markers.c", "-I", PROGRAMS.parents[1] / "include")
    after = f"{markers} harmless >/dev/null && echo $LD_PRELOAD"
    command = (build("heap.c"), "rounds", 100_000, "/bin/sh", "-c", after)
    arguments = ("record", "-t", "heap", "--", *command)
    process = start_ready(*watched, *user, recorder, *arguments, stdin=subprocess.PIPE)

    def play_rounds(count):
        process.stdin.write("\n" * count)
        process.stdin.flush()

    # A busy machine can delay any one write, but not all.
    seen = [0]

    def has_written_twice_within_a_second():
        seen.append(duration_ns(dwell))
        return 0 < seen[-1] - seen[-2] < 1e9

    play_rounds(1)
    assert process.stdout.readline() == "done\n"
    wait_until(lambda: "churn" in dwell.run("report", "heap", status=None).stdout, "the round")
    wait_until(has_written_twice_within_a_second, "writes to the file")
    objects = bpf_objects(process.pid)
    assert user or {kind for kind, _ in objects} == {"prog", "map", "link"}
    assert user or any(is_in_kernel(*held) for held in objects)

    play_rounds(20)
    assert process.stdout.readline() == "done\n"
    process.kill()
    await_release(objects)
    assert [process.stdout.readline() for _ in range(19)] == ["done\n"] * 19
    result = finish(process, KILLED, input=".")
    assert "ld.so" not in result.stderr
    keeper = re.fullmatch(r"/proc/(\d+)/fd/3\n", result.stdout)[1]
    wait_until(lambda: not is_running(keeper), "the keeper's end")

    info = Recording(Path("profile.dwell")).info()
    assert info["finished"] is False and info["duration_ns"] >= seen[-1]
    report = dwell.run("report", "heap")
    assert "churn" in report.stdout and "cut off" in report.stderr
    assert os.listdir() == ["profile.dwell"]


@pytest.mark.parametrize("user", USERS)
def test_killed_between_markers(dwell, recorder, watched, build, start_ready, user):
    markers = build("markers.c", "-I", PROGRAMS.parents[1] / "include")
    process = start_ready(*watched, *user, recorder, "record", "--", markers, "serve")
    (program,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    wait_until(lambda: "tick" in dwell.run("report", "markers", status=None).stdout, "markers")
    process.kill()
    process.wait()

    def naps():
        assert is_running(program)
        status = Path(f"/proc/{program}/status").read_text()
        return int(re.search(r"^voluntary_ctxt_switches:\s+(\d+)", status, re.M)[1])

    before = naps()
    wait_until(lambda: naps() > before + 100, "the program to go on")
    assert "tick" in dwell.run("report", "markers").stdout


@pytest.mark.parametrize("delay_s", [0, 0.002, 0.01, 0.05])
def test_killed_while_it_finishes(dwell, build, start_ready, delay_s):
    Path("profile.dwell").write_text(EARLIER)
    command = ("sh", "-c", f"{build('spin.c')} 50; read go; echo ending")
    process = start_ready(dwell.path, "record", "--", *command, stdin=subprocess.PIPE)
    wait_until(lambda: "heavy" in dwell.run("report", "tree", status=None).stdout, "samples")
    objects = bpf_objects(process.pid)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "ending\n"
    time.sleep(delay_s)
    process.kill()
    await_release(objects)

    report = dwell.run("report", "tree")
    finished = Recording(Path("profile.dwell")).info()["finished"]
    assert "heavy" in report.stdout and ("cut off" in report.stderr) != finished
    assert sorted(os.listdir()) == ["profile.dwell", "profile.dwell.old"]
    assert Path("profile.dwell.old").read_text() == EARLIER


def test_killed_in_the_background(dwell, recorder, watched, spinner, monkeypatch):
    monkeypatch.setenv("DWELL_CONTROL_DIR", str(Path("control").resolve()))
    Path("profile.dwell").write_text(EARLIER)

    def status():
        return json.loads(dwell.run("status", "--json", status=None).stdout)

    run(*watched, recorder, "start", "-p", spinner.pid)
    pid = status()["pid"]
    try:
        (partial,) = Path().glob("profile.dwell.*")
        wait_until(lambda: "heavy" in Recording(partial).read("report", "tree"), "samples")
        objects = bpf_objects(pid)
    finally:
        os.kill(pid, signal.SIGKILL)
    await_release(objects)
    wait_until(lambda: status()["state"] == "killed", "the recorder's end")

    assert partial.samefile(status()["partial_path"]) and spinner.poll() is None
    report = dwell.run("report", "tree", partial)
    assert "heavy" in report.stdout and "cut off" in report.stderr
    assert Path("profile.dwell").read_text() == EARLIER
    dwell.run("discard")
    assert not os.listdir("control")

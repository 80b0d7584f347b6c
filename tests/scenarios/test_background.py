"""start, status, dump, stop and discard, and the flight recorder."""

import json
import os
import pwd
import shutil
import signal
from pathlib import Path

import pytest
from harness import FOREVER_MS, Recording, in_pid_namespace, run, wait_until
from tracing import of_type, weights

NOBODY = pwd.getpwnam("nobody")


class Background:
    """The commands, with a folder of their own for the sockets."""

    def __init__(self, dwell):
        self.dwell = dwell
        self.pids = []

    def start(self, *options, name="default", **run_options):
        result = self.dwell.run("start", "--name", name, *options, **run_options)
        self.pids.append(os.pidfd_open(self.status("--name", name)["pid"]))
        return result

    def status(self, *options):
        return json.loads(self.dwell.run("status", "--json", *options, status=None).stdout)

    def await_status(self, condition):
        wait_until(lambda: condition(self.status()), "the recorder")

    def dump(self, name, *options):
        self.dwell.run("dump", "-o", name, *options)
        return whole(name)


@pytest.fixture
def background(dwell, monkeypatch, workdir):
    monkeypatch.setenv("DWELL_CONTROL_DIR", str(workdir / "control"))
    commands = Background(dwell)
    yield commands
    for pidfd in commands.pids:
        try:
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        except ProcessLookupError:
            pass
        os.close(pidfd)


def whole(name):
    recording = Recording(Path(name).resolve())
    assert recording.info()["finished"]
    assert os.stat(name).st_mode & 0o777 == 0o600
    return recording


def files():
    return sorted(set(os.listdir()) - {"control"})


def test_start_dump_stop(dwell, background, spinner):
    background.start("-p", spinner.pid, "-o", "all.dwell")
    background.await_status(lambda status: status["events"] > 200)
    assert f"process {spinner.pid}" in dwell.run("status").stdout
    early = background.dump("early.dwell")
    early.stacks().assert_rooted("_start", "main", "work", "heavy")
    background.await_status(lambda status: status["events"] > early.info()["event_count"] + 200)
    assert "all.dwell" in dwell.run("stop").stderr

    assert files() == ["all.dwell", "early.dwell"]
    late = whole("all.dwell")
    assert late.samples("--to", f"{early.info()['duration_ns'] + 1}ns") == early.samples()
    assert len(of_type(late, "thread_usage")) == len(of_type(early, "thread_usage")) == 1
    assert "all.dwell" in dwell.run("status", status=1).stdout
    assert "all.dwell" in dwell.run("stop", status=1).stderr
    assert "all.dwell" in dwell.run("dump", status=1).stderr


def test_discard_leaves_an_earlier_file_alone(dwell, background, spinner):
    Path("profile.dwell").write_text("earlier")
    background.start("-p", spinner.pid)
    dwell.run("discard")
    assert files() == ["profile.dwell"]
    assert Path("profile.dwell").read_text() == "earlier"
    assert os.listdir("control") == []


@pytest.mark.parametrize("command", ["status", "dump", "stop", "discard"])
def test_nothing_is_recording(dwell, background, command):
    assert "dwell start" in dwell.run(command, status=1).stderr


def test_names_keep_recordings_apart(dwell, background, spinner):
    background.start("-p", spinner.pid)
    assert "already" in dwell.run("start", "-p", spinner.pid, status=125).stderr
    background.start("-p", spinner.pid, "-o", "other.dwell", name="other")
    dwell.run("stop", "--name", "other")
    assert background.status()["state"] == "recording"
    assert "letters" in dwell.run("status", "--name", "../x", status=2).stderr


def test_failure_to_start_is_reported_and_leaves_nothing(dwell, background):
    assert "no/such" in dwell.run("start", "-o", "no/such", "--", "touch", "x", status=125).stderr
    dwell.run("start", "--", "no-such-program", status=127)
    assert files() == os.listdir("control") == []


def test_recording_that_ends_by_itself(dwell, background, build):
    dwell.run("start", "--", build("spin.c"), 200)
    background.await_status(lambda status: status["state"] == "ended")
    assert "wrote" in dwell.run("stop").stderr
    whole("profile.dwell").stacks().assert_rooted("_start", "main", "work", "heavy")


@pytest.mark.parametrize("keep", [(), ("--keep", "1s")], ids=["file", "flight"])
def test_sigterm_saves(background, spinner, keep):
    background.start("-p", spinner.pid, *keep)
    background.await_status(lambda status: status["events"] > 200)
    os.kill(background.status()["pid"], signal.SIGTERM)
    background.await_status(lambda status: status["state"] == "stopped")
    whole("profile.dwell").stacks().assert_rooted("main", "work", "heavy")


def test_killed_recorder_is_reported_and_replaced(background, spinner):
    background.start("-p", spinner.pid)
    background.await_status(lambda status: status["duration_ns"] > 2e9)
    os.kill(background.status()["pid"], signal.SIGKILL)
    background.await_status(lambda status: status["state"] == "killed")
    Recording(Path(background.status()["partial_path"])).stacks().assert_rooted("main", "heavy")
    background.start("-p", spinner.pid)


def as_user(uid, dwell, *arguments, **options):
    return run(shutil.copy(dwell.path, "."), *arguments, user=uid, extra_groups=[], **options)


@pytest.mark.parametrize("command", ["status", "dump", "stop", "discard"])
def test_only_the_owner_or_root_controls_it(dwell, background, spinner, workdir, command):
    workdir.chmod(0o777)
    sudo = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
    background.start("-p", spinner.pid, env=os.environ | sudo)
    assert "owner or root" in as_user(4242, dwell, command, status=1).stderr
    # The recorder asks who is calling, whatever the socket's mode.
    os.chmod("control/default.socket", 0o666)
    as_user(4242, dwell, command, status=1)
    assert background.status()["state"] == "recording"

    as_user(NOBODY.pw_uid, dwell, command)
    if command in ("dump", "stop"):
        assert os.stat("profile.dwell").st_uid == NOBODY.pw_uid


def test_flight_recorder_keeps_what_it_could_not_write(dwell, background, spinner):
    os.mkdir("out")
    background.start("-p", spinner.pid, "--keep", "10s", "-o", "out/flight.dwell")
    background.await_status(lambda status: status["events"] > 200)
    os.rmdir("out")
    assert "still in memory" in dwell.run("stop", status=1).stderr
    background.dump("rescued.dwell").stacks().assert_rooted("main", "work", "heavy")
    os.mkdir("out")
    dwell.run("stop")
    assert whole("out/flight.dwell").samples() == whole("rescued.dwell").samples()


def test_dump_is_whole_long_after_its_programs_began(build):
    """The sleeper's stack and the spinner's names and mappings date from dropped reels."""
    script = f"""
        dwell start -a -t syscall --keep 1s
        cp {build('spin.c')} deleted
        mkfifo started
        ./deleted {FOREVER_MS} >started &
        read line <started
        sleep 1000 &
        sleep 1
        rm deleted
        sleep 3
        dwell dump -o dump.dwell
        dwell status --json
        dwell discard
    """
    status = json.loads(in_pid_namespace(script).stdout)
    dump = whole("dump.dwell")
    duration_ns = dump.info()["duration_ns"]
    assert 1e9 <= duration_ns < status["duration_ns"] - 1e9
    dump.stacks("--comm", "deleted").assert_rooted("_start", "main", "work", "heavy")
    assert any(event["path"].endswith("/deleted") for event in of_type(dump, "mapping"))

    sleeper = min(dump.report("threads", "--comm", "sleep"), key=lambda row: row["tid"])
    assert sleeper["blocked_ns"] == duration_ns
    (stack,) = weights(dump, "blocked", "--tid", sleeper["tid"])
    assert stack.complete and stack.has("__libc_start_main", "clock_nanosleep")
    assert stack.frames[-1].endswith("_[k]") and "[kernel]" not in stack.frames[-1]
    (call,) = of_type(dump, "syscall", "--tid", sleeper["tid"])
    assert (call["extent"], call["duration_ns"] > 0.9 * duration_ns) == ("spans_recording", True)

    (process,) = dump.report("processes", "--comm", "deleted")
    (thread,) = dump.report("threads", "--comm", "deleted")
    assert not process["cpu_from_samples"]
    assert process["cpu_ns"] == pytest.approx(thread["running_ns"], abs=100e6)


def test_span_from_before_a_dump_is_partial():
    script = """
        dwell start -a --keep 1s
        dwell mark --begin old
        sleep 2
        dwell mark --end old
        dwell mark --begin new
        dwell mark --end new
        dwell stop
    """
    in_pid_namespace(script)
    spans = whole("profile.dwell").report("markers", "--slowest", 5)
    partial = {span["name"]: span["partial"] for span in spans}
    assert partial["old"] and not partial["new"]
    (old,) = [row for row in whole("profile.dwell").report("markers") if row["name"] == "old"]
    assert (old["count"], old["unmatched_ends"]) == (0, 1)


def test_size_limit(background, build, start):
    busy = start(build("read_zeros.c"), FOREVER_MS)
    background.start("-p", busy.pid, "-t", "syscall", "--keep", "1M")
    background.await_status(lambda status: status["kept_ns"] < status["duration_ns"] / 3)
    dump = background.dump("dump.dwell")
    assert 1 << 17 < dump.info()["size_bytes"] <= 1 << 20
    weights(dump, "syscalls").assert_rooted("_start", "main", "read_often")


def test_dump_of_the_last_part(background, spinner):
    background.start("-p", spinner.pid, "--keep", "4s")
    background.await_status(lambda status: status["duration_ns"] > 3e9)
    assert 500e6 <= background.dump("last.dwell", "--last", "500ms").info()["duration_ns"] < 2.5e9


def test_record_keeps_the_end_of_a_command(dwell, build):
    command = f"{build('recurse.c')} 3 200; sleep 2; {build('spin.c')} 100"
    stacks = dwell.record("sh", "-c", command, options=("--keep", "1s")).stacks()
    stacks.assert_rooted("_start", "main", "work", "heavy")
    assert not stacks.through("descend")


@pytest.mark.parametrize(
    "amount, shown",
    [
        ("30s", "30.0 s"),
        ("5m", "300 s"),
        ("64M", "64.0 MiB"),
        ("1.5gb", "1.50 GiB"),
        ("2 MiB", "2.00 MiB"),
    ],
)
def test_amounts(background, spinner, amount, shown):
    assert f"the last {shown}" in background.start("-p", spinner.pid, "--keep", amount).stderr


@pytest.mark.parametrize("amount", ["", "0", "0s", "lots", "-5M", "1k", "64Mx"])
def test_bad_amounts(dwell, background, amount):
    assert "--keep" in dwell.run("start", "--keep", amount, "--", "true", status=125).stderr


def test_files_that_nothing_runs_are_closed_and_can_come_back(build):
    script = f"""
        cp {build('spin.c')} passing
        dwell start -a --keep 3s
        holds() {{ ls -l /proc/$(pidof dwell)/fd | grep -q passing; }}
        ./passing 200
        holds
        while holds; do sleep 0.5; done
        recurse 3 300
        ./passing 300
        dwell stop
    """
    in_pid_namespace(script, build("recurse.c"))
    stacks = whole("profile.dwell").stacks()
    stacks.assert_rooted("_start", "main", "work", "heavy")
    stacks.assert_rooted("_start", "main", "descend")

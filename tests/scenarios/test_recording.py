"""What is recorded, how often, and how a recording ends."""

import collections
import fcntl
import os
import re
import select
import signal
import subprocess
import termios
from pathlib import Path

import pytest
from harness import FOREVER_MS, TIMEOUT_S, Recording, finish, stop, wait_until


@pytest.mark.parametrize("options, hz", [((), 1000), (("-F", 200), 200), (("-F", 4000), 4000)])
def test_frequency_sets_the_samples_but_not_the_time(dwell, build, options, hz):
    recording = dwell.record(build("spin.c"), 600, options=options)
    assert recording.stacks().through("work").total == pytest.approx(0.6 * hz, rel=0.4)
    (work,) = [row for row in recording.report("functions") if row["function"] == "work"]
    assert work["total"] == pytest.approx(600e6, rel=0.4)


@pytest.mark.parametrize("options", [(), ("-t", "sample"), ("-t", "all"), ("--only", "all")])
def test_types_that_include_samples(dwell, build, options):
    dwell.run("record", *options, "--", build("spin.c"), 200)
    Recording(Path("profile.dwell")).stacks().assert_rooted("main", "heavy")


def test_only_sample_records_no_other_stacks(dwell, build):
    recording = dwell.record("sh", "-c", f"sleep 0.1; {build('spin.c')} 100")
    assert {event["type"] for event in recording.events() if event.get("stack")} == {"sample"}


def test_sleeping_is_not_sampled(dwell):
    info = dwell.record("sleep", 1).info()
    assert info["duration_ns"] >= 1e9
    assert info["events"].get("sample", 0) < 100


def test_events_are_ordered_and_lie_within_their_threads_lives(dwell, build):
    script = f"{build('named_threads.c')} one two & {build('spin.c')} 100; wait"
    events = dwell.record("sh", "-c", script).events()
    times = [event["time_ns"] for event in events]
    assert times == sorted(times)
    assert {"thread_rename", "process_exec", "process_exit", "mapping"} < {
        e["type"] for e in events
    }

    alive = set()
    for event in events:
        assert (event["tid"] in alive) != (event["type"] == "thread_start"), event
        alive.add(event["tid"])
        if event["type"] == "thread_exit":
            alive.remove(event["tid"])
    assert not alive


def test_attach_for_a_duration(dwell, spinner):
    recording = dwell.attach(spinner.pid)
    recording.stacks().assert_rooted("main", "work", "heavy")
    assert 0.95e9 <= recording.info()["duration_ns"] < 5e9
    assert {event["pid"] for event in recording.events()} == {spinner.pid}
    assert spinner.poll() is None


def test_attach_to_several(dwell, build, spinner, start_ready):
    other = start_ready(build("spin.c"), FOREVER_MS)
    recording = dwell.attach(spinner.pid, other.pid)
    assert {sample["pid"] for sample in recording.samples()} == {spinner.pid, other.pid}


def test_attach_while_a_command_runs(dwell, spinner):
    recording = dwell.record("sh", "-c", "sleep 1; exit 4", options=("-p", spinner.pid), status=4)
    recording.stacks("--pid", spinner.pid).assert_rooted("main", "work", "heavy")
    assert 1e9 <= recording.info()["duration_ns"] < 10e9


def wait_for_samples(dwell, function):
    """Waits until the growing profile.dwell shows the function."""
    wait_until(
        lambda: function in dwell.run("export", "--format", "folded", status=None).stdout,
        f"{function} in the file",
    )
    return Recording(Path("profile.dwell"))


def test_attach_follows_new_children_and_ends_with_its_target(dwell, build, start, start_ready):
    script = f"echo ready; while [ ! -e go ]; do :; done; {build('spin.c')} 200; true"
    shell = start_ready("sh", "-c", script)
    recorder = start(dwell.path, "record", "-p", shell.pid)
    recording = wait_for_samples(dwell, "sh;")
    Path("go").touch()
    finish(recorder)
    recording.stacks().assert_rooted("main", "work", "heavy")
    assert recording.info()["finished"]


def test_duration_ends_the_recording_of_a_command(dwell, build):
    recording = dwell.record(build("spin.c"), 2000, options=("-d", "500ms"))
    assert 0.45e9 <= recording.info()["duration_ns"] < 1.9e9
    recording.stacks().assert_rooted("main", "work", "heavy")


def test_killed_recorder_leaves_a_file_with_names(dwell, build, start):
    recorder = start(dwell.path, "record", "--", build("spin.c"), FOREVER_MS)
    recording = wait_for_samples(dwell, "heavy")
    stop(recorder)
    assert recording.info()["finished"] is False
    assert dwell.run("report").stderr, "reading a cut-off recording warns"
    recording.stacks().assert_rooted("main", "work", "heavy")


def test_samples_missed_by_a_stopped_recorder_are_counted(dwell, build, start):
    # Large frames make large stack copies, which soon fill the ring.
    script = f"echo ready; read go; {build('big_frames.c')} present; echo done; read go"
    command = (dwell.path, "record", "--only", "sample", "--", "sh", "-c", script)
    recorder = start(*command, stdin=subprocess.PIPE)
    assert recorder.stdout.readline() == "ready\n"
    recorder.send_signal(signal.SIGSTOP)
    print(file=recorder.stdin, flush=True)
    assert recorder.stdout.readline() == "done\n"
    recorder.send_signal(signal.SIGCONT)
    finish(recorder, input="\n")

    info = Recording(Path("profile.dwell")).info()
    assert info["events"]["sample"] + info["lost"].get("sample", 0) == pytest.approx(450, rel=0.4)


class Terminal:
    """A pseudo-terminal that is the controlling terminal of the process it starts."""

    def __init__(self, start, *command):
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (40, 100))
        self.screen = b""
        self.process = start(
            *command,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=os.environ | {"TERM": "xterm"},
            preexec_fn=self.take_control,
        )
        os.close(slave)

    @staticmethod
    def take_control():
        fcntl.ioctl(0, termios.TIOCSCTTY)

    def type(self, keys):
        os.write(self.master, keys)

    def read_more(self):
        assert select.select([self.master], [], [], TIMEOUT_S)[0], self.screen
        try:
            self.screen += os.read(self.master, 65536)
        except OSError:  # the other side is closed
            return False
        return True

    def expect(self, pattern):
        while not re.search(pattern, self.screen):
            assert self.read_more(), self.screen

    def finish(self, status):
        while self.read_more():
            pass
        os.close(self.master)
        assert self.process.wait(TIMEOUT_S) == status, self.screen
        return self.screen.decode()


STATUS_LINE = rb"recording: [^\n]*\d events, \d+ lost"


@pytest.mark.parametrize("target, status", [("command", 128 + signal.SIGINT), ("pid", 0)])
def test_ctrl_c_on_a_terminal(dwell, build, start, start_ready, target, status):
    spin = (build("spin.c"), FOREVER_MS)
    arguments = ("--", *spin) if target == "command" else ("-p", start_ready(*spin).pid)
    terminal = Terminal(start, dwell.path, "record", *arguments)
    terminal.expect(STATUS_LINE)
    recording = wait_for_samples(dwell, "heavy")
    terminal.type(b"\x03")
    screen = terminal.finish(status)

    assert "heavy" in screen, "the summary"
    assert "dwell report" in screen, "the next command to type"
    assert recording.info()["finished"]


def test_command_that_handles_ctrl_c_is_recorded_to_its_end(dwell, build, start):
    script = f"trap '{build('spin.c')} 200; exit 7' INT; echo armed; while :; do sleep 0.1; done"
    terminal = Terminal(start, dwell.path, "record", "--", "sh", "-c", script)
    terminal.expect(rb"armed\r\n")
    terminal.type(b"\x03")
    terminal.finish(7)
    Recording(Path("profile.dwell")).stacks().assert_rooted("main", "heavy")


def test_command_can_read_the_terminal(dwell, start):
    terminal = Terminal(
        start, dwell.path, "record", "--", "sh", "-c", "read n; echo got $((n + 1))"
    )
    terminal.type(b"41\n")
    assert "got 42" in terminal.finish(0)


def test_the_timer_does_not_keep_step_with_the_clock(dwell, build):
    samples = dwell.record(build("spin.c"), 1000).samples()
    quarters = collections.Counter(sample["time_ns"] % 1_000_000 // 250_000 for sample in samples)
    assert all(quarters[quarter] > len(samples) / 10 for quarter in range(4)), quarters

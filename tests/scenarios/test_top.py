"""`dwell top`, into a pipe and on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import shlex
import signal
import struct
import termios
from pathlib import Path

import pytest
from harness import DWELL, FOREVER_MS, finish, run, wait_until

HEADING = re.compile(r"^dwell top: the last (\S+ m?s) of (\S+ m?s); ([\d,]+) events lost", re.M)
ENTER, LEAVE = "\033[?1049h", "\033[?1049l"
DOWN, RIGHT, LEFT = "\033[B", "\033[C", "\033[D"
FAST = ("-i", "200ms")
# Renames itself, to set the terminal's title and clear it, and spins.
HOSTILE = r'printf "\033]0;x\007\033[2J\nz" > /proc/self/comm; echo; while :; do :; done'


def milliseconds(text):
    number, unit = text.split()
    return float(number) * (1 if unit == "ms" else 1000)


def spans(output):
    """(length, end) of each screen."""
    return [(milliseconds(span), milliseconds(end)) for span, end, _ in HEADING.findall(output)]


class Terminal:
    def __init__(self, start, command):
        self.ours, self.theirs = pty.openpty()
        self.resize(24, 80)
        self.first_modes = self.modes()
        self.bytes = b""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self.theirs)
        self.process = start(
            *command,
            **streams,
            env=os.environ | {"TERM": "xterm"},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def resize(self, rows, columns):
        fcntl.ioctl(self.theirs, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def modes(self):
        return termios.tcgetattr(self.theirs)

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def output(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.bytes += os.read(self.ours, 65536)
        return self.bytes.decode(errors="replace")

    def screen(self):
        """The rows of the last screen that was drawn to its line of keys, without colours."""
        drawn = re.sub(r"\033\[[0-2]m", "", self.output()).split("\033[1;1H\033[K")[1:]
        screens = [re.split(r"\033\[\d+;1H\033\[K", text) for text in drawn]
        return next((rows for rows in reversed(screens) if rows[-1].startswith("q quit")), [])

    def shows(self, *texts, without="\0"):
        def has_them():
            screen = "\n".join(self.screen())
            return all(text in screen for text in texts) and without not in screen

        wait_until(has_them, f"{texts} on the screen")
        return self.screen()

    def assert_restored(self):
        output = self.output()
        assert output.rfind(LEAVE) > output.rfind(ENTER) >= 0
        assert output.rfind("\033[?25h") > output.rfind("\033[?25l")
        assert self.modes() == self.first_modes

    def end(self, status=0):
        wait_until(lambda: self.output() and self.process.poll() is not None, "its end")
        assert self.process.returncode == status, self.output()[-2000:]
        self.assert_restored()
        return self.output().rsplit(LEAVE, 1)[1]


@pytest.fixture
def on_terminal(start):
    terminals = []

    def open_terminal(*command):
        terminals.append(Terminal(start, command))
        return terminals[-1]

    yield open_terminal
    for terminal in terminals:
        os.close(terminal.ours)
        os.close(terminal.theirs)


def test_plain_screens_follow_each_other(dwell, spinner):
    output = dwell.run("top", "-p", spinner.pid, "-i", "300ms", "-n", 3).stdout
    screens = spans(output)
    assert len(screens) == 3 and "\033" not in output
    for (_, earlier_end), (length, end) in zip(screens, screens[1:]):
        assert end - length == pytest.approx(earlier_end, rel=0.02, abs=20)
    assert len(re.findall(r"spin +heavy$", output, re.M)) == 3
    assert len(re.findall(rf"^ *{spinner.pid} .* spin$", output, re.M)) == 3


def test_a_window_of_several_intervals(dwell, spinner):
    options = ("-n", 4, "--window", "600ms", "--view", "functions", "--limit", 1)
    output = dwell.run("top", "-p", spinner.pid, *FAST, *options).stdout
    first, *_, (length, end) = spans(output)
    assert end - length == pytest.approx(first[1], rel=0.02, abs=20)
    assert "TID" not in output and output.count("more row") == 4


def test_a_command_gives_its_status_and_a_last_screen(dwell):
    command = ("sh", "-c", "echo out; sleep 0.1; exit 3")
    output = dwell.run("top", "-i", "1m", "--view", "syscalls", "--limit=0", *command, status=3)
    assert output.stdout.startswith("out\n") and len(spans(output.stdout)) == 1
    assert "clock_nanosleep" in output.stdout


def test_the_default_is_all_that_it_can_see(build):
    script = f"{build('spin.c')} {FOREVER_MS} >/dev/null & exec {DWELL} top -d 500ms"
    namespace = ("unshare", "--pid", "--fork", "--mount-proc")
    output = run(*namespace, "sh", "-c", script).stdout
    assert len(spans(output)) == 1 and re.search(r"spin +heavy$", output, re.M)
    assert "dwell-display" not in output


def test_a_closed_pipe_ends_it_quietly(start, spinner):
    top = start(DWELL, "top", "-p", spinner.pid, *FAST)
    assert top.stdout.readline().startswith("dwell top")
    top.stdout.close()
    assert top.wait() == 0 and top.stderr.read() == ""


def test_a_full_disk_is_an_error(dwell, spinner):
    with open("/dev/full", "w") as full:
        result = dwell.run("top", "-p", spinner.pid, *FAST, stdout=full, status=1)
    assert "No space left" in result.stderr


def test_losses_are_shown(start, start_ready):
    storm = start_ready("sh", "-c", "echo; exec dd if=/dev/zero of=/dev/null bs=1")
    top = start(DWELL, "top", "-p", storm.pid, "--only", "syscall", "--view", "processes", *FAST)
    top.stdout.readline()

    def calls():
        return int(re.search(r"syscr: (\d+)", Path(f"/proc/{storm.pid}/io").read_text())[1])

    top.send_signal(signal.SIGSTOP)
    enough = calls() + 300_000
    wait_until(lambda: calls() > enough, "the buffers to overflow")
    storm.kill()
    top.send_signal(signal.SIGCONT)
    output = top.stdout.read()
    finish(top)
    assert HEADING.findall(output)[-1][2] != "0"
    assert re.search(r"^warning: .*lost", output, re.M)


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "options, message",
    [
        (("-i", "1ms"), "100ms or more"),
        (("--window", "1s"), "1 to 100 times the interval"),
        (("--view", "thread"), "threads"),
        (("-n", "0"), "-n"),
    ],
)
def test_bad_usage(dwell, options, message):
    assert message in dwell.run("top", *options, "true", status=2).stderr


def test_keys(on_terminal, spinner, start_ready):
    sleeper = start_ready("sh", "-c", "echo; exec sleep 1000")
    terminal = on_terminal(DWELL, "top", "-p", f"{spinner.pid},{sleeper.pid}", *FAST)
    terminal.shows("[overview]", "heavy", "TID", "nanosleep")

    terminal.type(DOWN + DOWN)
    terminal.shows(f"\033[7m{sleeper.pid:>{len(str(max(spinner.pid, sleeper.pid)))}}")
    terminal.type("\n")
    terminal.shows(f"only tid {sleeper.pid}, sleep", "nanosleep", without="heavy")
    terminal.type("\033")
    terminal.shows("heavy", without="only tid")

    terminal.type(" ")
    heading = terminal.shows("PAUSED")[0]
    for keys, view in ("\t", "functions"), (RIGHT * 3, "tree"), (LEFT * 5, "processes"):
        terminal.type(keys)
        assert terminal.shows(f"[{view}]")[0] == heading
    terminal.type(" ")
    terminal.shows("dwell top", without=heading.removeprefix("PAUSED  "))

    terminal.type("q")
    assert terminal.end() == ""


def test_it_follows_the_size_and_keeps_names_as_text(on_terminal, start_ready):
    hostile = start_ready("sh", "-c", HOSTILE)
    terminal = on_terminal(DWELL, "top", "-p", hostile.pid, *FAST)
    terminal.shows("?]0;x??[2J?z")
    terminal.type("\n")
    terminal.shows(f"only tid {hostile.pid}, ?]0")
    for rows, columns in (50, 132), (8, 30), (3, 10), (24, 80):
        terminal.resize(rows, columns)
        wait_until(lambda: len(terminal.screen()) == rows, "the new size")
        assert max(len(row.replace("\033[7m", "")) for row in terminal.screen()) <= columns
    assert "\033]" not in terminal.output() and "\033[2J" not in terminal.output()


@pytest.mark.parametrize("how", ["\x03", signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1])
def test_signals_restore_the_terminal(on_terminal, spinner, how):
    terminal = on_terminal(DWELL, "top", "-p", spinner.pid, *FAST)
    terminal.shows("heavy")
    assert terminal.modes() != terminal.first_modes
    terminal.type(how) if isinstance(how, str) else terminal.process.send_signal(how)
    terminal.end()


def test_suspending_restores_the_terminal(on_terminal, spinner):
    top = shlex.join(map(str, (DWELL, "top", "-p", spinner.pid, *FAST)))
    terminal = on_terminal("dash", "-mc", f"{top}; echo back in the shell; read line; fg")
    terminal.shows("heavy")
    terminal.type("\x1a")
    wait_until(lambda: "back in the shell" in terminal.output(), "it to stop")
    terminal.assert_restored()
    terminal.type("\n")
    wait_until(lambda: terminal.output().count(ENTER) == 2, "it to go on")
    terminal.type("\t")
    terminal.shows("[functions]")
    terminal.type("q")
    terminal.end()


def test_a_command_keeps_off_the_screen_and_loses_no_output(on_terminal):
    command = "echo out; echo err >&2; read line || until [ -e go ]; do sleep 0.05; done; exit 4"
    terminal = on_terminal(DWELL, "top", *FAST, "--", "sh", "-c", command)
    terminal.shows("nanosleep")
    assert "out\r\n" not in terminal.output()
    Path("go").touch()
    rest = terminal.end(status=4)
    assert rest.startswith("dwell top: the last") and rest.endswith("out\r\nerr\r\n")


def test_quitting_ends_the_command(on_terminal):
    terminal = on_terminal(DWELL, "top", *FAST, "--", "sleep", 1000)
    terminal.shows("nanosleep")
    terminal.type("q")
    terminal.end()

"""Runs dwell and reads its output. Tests reach most of this through the fixtures in conftest.py."""

import contextlib
import json
import os
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PROGRAMS = TOP / "tests/programs"
WORKLOADS = TOP / "bench/workloads"
DWELL = Path(os.environ.get("DWELL", TOP / "build/dwell")).resolve()
PYTHON = "/usr/bin/python3"

# Only a hang reaches this, however loaded the machine.
TIMEOUT_S = 120
# How long a program spins that the test itself will end.
FOREVER_MS = 1000 * TIMEOUT_S

SHARED = ("-shared", "-fPIC")
ON_ONE_CPU = ("taskset", "-c", str(min(os.sched_getaffinity(0))))
# The leak check does not work under strace.
STRACE = ("strace", "-E", "LSAN_OPTIONS=detect_leaks=0")
NEW_PID_NAMESPACE = ("unshare", "--pid", "--fork", "--mount-proc")


def wait_until(condition, what):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.02)


def spawn(command, **options):
    """Starts a process in a session of its own, so that stop() reaches all that it starts."""
    defaults = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
        "errors": "surrogateescape",
        "start_new_session": True,
    }
    return subprocess.Popen([str(word) for word in command], **(defaults | options))


def stop(process):
    with process, contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)


def finish(process, status=0, input=None):
    """Waits for a process, and checks its exit status unless that is None."""
    try:
        stdout, stderr = process.communicate(input, timeout=TIMEOUT_S)
    except subprocess.TimeoutExpired:
        stop(process)
        raise
    assert status in (
        None,
        process.returncode,
    ), f"{' '.join(process.args)}: status {process.returncode}, not {status}\n{stderr}"
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def run(*command, status=0, input=None, **options):
    if input is not None:
        options["stdin"] = subprocess.PIPE
    return finish(spawn(command, **options), status, input)


def with_private_mounts(setup):
    """A prefix that runs a command after these shell commands, in a mount namespace of its own."""
    return ("unshare", "--mount", "sh", "-ec", f'{setup}; exec "$@"', "sh")


def inside(cgroup, *command):
    return ("sh", "-ec", 'echo $$ >"$0/cgroup.procs"; exec "$@"', cgroup, *command)


def in_pid_namespace(script, *programs):
    """Runs a script as the first process of a namespace, with dwell and the programs on its PATH.

    So -a sees only what the script starts, and all that ends with it.
    """
    folders = [str(program.parent) for program in (DWELL, *programs)]
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "DWELL_CONTROL_DIR": str(Path("control").resolve())}
    return run(*NEW_PID_NAMESPACE, "sh", "-ec", script, env=environment)


@dataclass(frozen=True)
class Stack:
    thread: str
    frames: tuple  # outermost first
    complete: bool
    count: int

    @classmethod
    def parse(cls, line):
        names, count = line.rsplit(" ", 1)
        thread, *frames = names.split(";")
        complete = frames[:1] != ["[incomplete]"]
        return cls(thread, tuple(frames if complete else frames[1:]), complete, int(count))

    def has(self, *functions):
        """Whether these appear in this order, outermost first, not necessarily side by side."""
        remaining = iter(self.frames)
        return all(function in remaining for function in functions)


class Stacks(list):
    @classmethod
    def parse(cls, folded):
        return cls(Stack.parse(line) for line in folded.split("\n") if line)

    @property
    def total(self):
        return sum(stack.count for stack in self)

    def where(self, condition):
        return Stacks(filter(condition, self))

    def through(self, *functions):
        return self.where(lambda stack: stack.has(*functions))

    def matching(self, text):
        return self.where(lambda stack: any(text in frame for frame in stack.frames))

    def share(self, *functions):
        return self.through(*functions).total / self.total

    def assert_rooted(self, *functions, at_least=20):
        """The last function was sampled, and always in a complete stack by way of the others."""
        sampled = self.through(functions[-1])
        assert sampled.total >= at_least, f"too few samples in {functions[-1]}:\n{self}"
        wrong = sampled.where(lambda stack: not (stack.complete and stack.has(*functions)))
        assert not wrong, f"{wrong.total} of {sampled.total} are not below {functions}:\n{wrong}"

    def __str__(self):
        return "\n".join(str(s)[:600] for s in sorted(self, key=lambda s: -s.count)[:10])


@dataclass
class Recording:
    path: Path
    stdout: str = ""  # of `dwell record` and its command
    stderr: str = ""

    def read(self, *arguments, **options):
        """The output of a reading command."""
        return run(DWELL, *arguments, self.path, **options).stdout

    def info(self, *filters):
        return json.loads(self.read("info", "--json", *filters))

    def report(self, view, *arguments):
        return json.loads(self.read("report", view, "--json", *arguments))

    def events(self, *filters):
        return [json.loads(line) for line in self.read("events", *filters).split("\n") if line]

    def samples(self, *filters):
        return [event for event in self.events(*filters) if event["type"] == "sample"]

    def stacks(self, *filters):
        folded = self.read("export", "--format", "folded", "--measure", "samples", *filters)
        return Stacks.parse(folded)


class Dwell:
    """The program under test, run in the current directory."""

    path = DWELL

    def run(self, *arguments, **options):
        return run(self.path, *arguments, **options)

    def record(self, *command, options=(), output="profile.dwell", prefix=(), **run_options):
        """Records samples only, unless the options add other types."""
        target = ("--", *command) if command else ()
        arguments = ("record", "--only", "sample", "-o", output, *options, *target)
        result = run(*prefix, self.path, *arguments, **run_options)
        return Recording(Path(output).resolve(), result.stdout, result.stderr)

    def attach(self, *pids, **run_options):
        """Records running processes for a second."""
        return self.record(options=("-p", ",".join(map(str, pids)), "-d", "1s"), **run_options)

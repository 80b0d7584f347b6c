"""The programs that are profiled. Their sources are in workloads/."""

import functools
import math
import socket
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, run

SOURCES = Path(__file__).resolve().parent / "workloads"
REPEAT: Command = ["sh", SOURCES / "short_processes.sh"]


@functools.cache
def built(source: str, *flags: str) -> Path:
    """Compiles a file of workloads/ into the current directory."""
    program = Path(Path(source).stem).resolve()
    compiler = ["rustc", "-O"] if source.endswith(".rs") else ["gcc", "-O2", "-D_GNU_SOURCE"]
    run([*compiler, *flags, SOURCES / source, "-o", program])
    return program


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


# Each gives the command that does so many rounds of its work.
WORKLOADS: dict[str, Callable[[int], Command]] = {
    "python3": lambda rounds: ["/usr/bin/python3", SOURCES / "job.py", 10 * rounds],
    "sqlite3": lambda rounds: ["sqlite3", ":memory:", *[f".read '{SOURCES}/queries.sql'"] * rounds],
    "g++": lambda rounds: ["g++", "-O2", "-c", *[SOURCES / "templates.cc"] * rounds],
    "rust": lambda rounds: [built("words.rs"), 10 * rounds],
    "short": lambda rounds: [*REPEAT, 300 * rounds, "ls", "/usr"],
    "node": lambda rounds: ["node", SOURCES / "job.js", 10 * rounds],
    "redis": lambda rounds: ["bash", SOURCES / "redis.sh", _free_port(), 10_000 * rounds],
    "make": lambda rounds: ["make", "-j4", "-f", SOURCES / "build.mk", f"ROUNDS={rounds}"],
}


@functools.cache
def lasting(workload: str, seconds: float) -> Command:
    """The workload, with enough rounds to run that long on this machine."""
    # The first run also fills the page cache, and so would overstate a round.
    round_s = min(run(WORKLOADS[workload](rounds)).cpu_s / rounds for rounds in (1, 2))
    return WORKLOADS[workload](math.ceil(1.1 * seconds / round_s))


@dataclass(frozen=True)
class Shape:
    """Of the loops in workloads/repeat.c."""

    threads: int = 1
    frames: int = 19
    stacks: int = 4

    def __str__(self) -> str:
        return f"threads {self.threads:,}, frames {self.frames}, stacks {self.stacks:,}"

    def command(self, action: str, count: float) -> Command:
        each = math.ceil(count / self.threads)
        return [built("repeat.c", "-pthread"), action, self.threads, each, self.frames, self.stacks]


SHAPES = (Shape(), Shape(frames=200), Shape(stacks=100_000), Shape(threads=1000))


def timed(command: Command) -> Command:
    """After this has run, last_times() tells the command's own share of a profiled run."""
    # Static, since perf 6.1 cannot unwind a child that inherited another mapping of its libc.
    return [built("stopwatch.c", "-static-pie"), "times", *command]


@dataclass(frozen=True)
class Times:
    cpu_s: float
    ended_s: float  # on CLOCK_MONOTONIC


def last_times() -> Times:
    return Times(*map(float, Path("times").read_text().split()))


def cpu_alone_s(command: Command) -> float:
    run(timed(command))
    return last_times().cpu_s

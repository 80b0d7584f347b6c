"""The programs that are profiled. Their sources are in workloads/."""

import functools
import math
from collections.abc import Callable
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


# Each gives the command that does so many rounds of its work.
WORKLOADS: dict[str, Callable[[int], Command]] = {
    "python3": lambda rounds: ["/usr/bin/python3", SOURCES / "job.py", 10 * rounds],
    "sqlite3": lambda rounds: ["sqlite3", ":memory:", *[f".read '{SOURCES}/queries.sql'"] * rounds],
    "g++": lambda rounds: ["g++", "-O2", "-c", *[SOURCES / "templates.cc"] * rounds],
    "rust": lambda rounds: [built("words.rs"), 10 * rounds],
    "short": lambda rounds: [*REPEAT, 300 * rounds, "ls", "/usr"],
}


@functools.cache
def lasting(workload: str, seconds: float) -> Command:
    """The workload, with enough rounds to run that long on this machine."""
    # The first run also fills the page cache, and so would overstate a round.
    round_s = min(run(WORKLOADS[workload](1)).cpu_s for _ in range(2))
    return WORKLOADS[workload](math.ceil(1.2 * seconds / round_s))

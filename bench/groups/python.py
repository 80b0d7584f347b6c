"""Python and native frames together, beside py-spy --native, on Debian's python3.

The slowdown is of the program's elapsed time, against runs of it alone in between. The profiler's
CPU is all that the run and its flame graph took beyond the program's own account, as a share of
the program's CPU alone. py-spy stops the program for each sample and may fall behind its rate, so
read both beside the samples per second.
"""

import math
import shutil
from collections.abc import Callable
from pathlib import Path
from statistics import median

from bench.process import Command, run
from bench.profilers import DWELL
from bench.programs import SOURCES
from bench.settings import Settings
from bench.table import Row, Table

SAMPLES = Row("samples per second", 0, higher_is_better=True)
IN_PYTHON = Row("with Python frames, %", 1, higher_is_better=True)
SLOWDOWN = Row("slowdown, %", 1)
OWN_CPU = Row("profiler's CPU, %", 1)

TIMES, FOLDED = Path("times"), Path("stacks.folded")
# When a sample meets the program's end, py-spy writes its file and then fails to find its child.
IF_WRITTEN = ["sh", "-c", f'"$@" || test -s {FOLDED}', "sh"]

# The commands that leave a program's stacks in FOLDED.
PROFILERS: dict[str, Callable[[int, Command], list[Command]]] = {
    "dwell": lambda hz, job: [
        [DWELL, "record", "--only", "sample", "-F", hz, "--", *job],
        [DWELL, "export", "--native", "-m", "samples", "--format", "folded", "-o", FOLDED],
    ],
    "py-spy": lambda hz, job: [
        [
            *IF_WRITTEN,
            "py-spy",
            "record",
            "--native",
            "-r",
            hz,
            "-f",
            "raw",
            "-o",
            FOLDED,
            "--",
            *job,
        ]
    ],
}


def _job(rounds: int) -> Command:
    return ["/usr/bin/python3", "-B", SOURCES / "timed_job.py", rounds, TIMES]


def _times() -> tuple[float, float]:
    elapsed_s, cpu_s = map(float, TIMES.read_text().split())
    return elapsed_s, cpu_s


def _alone(job: Command) -> tuple[float, float]:
    run(job)
    return _times()


def _measure_rate(settings: Settings, hz: int, job: Command) -> None:
    table = Table(f"{hz} Hz")
    for _ in range(settings.repeats):
        alone_s, alone_cpu_s = _alone(job)
        for name, commands in PROFILERS.items():
            if name != "dwell" and not shutil.which(name):
                continue
            FOLDED.unlink(missing_ok=True)
            all_cpu_s = sum(run(command).cpu_s for command in commands(hz, job))
            elapsed_s, cpu_s = _times()
            stacks = [line.rsplit(" ", 1) for line in FOLDED.read_text().splitlines()]
            samples = sum(int(count) for _, count in stacks)
            in_python = sum(int(count) for stack, count in stacks if "<module>" in stack)
            table.add(SAMPLES, name, samples / elapsed_s)
            table.add(IN_PYTHON, name, 100 * in_python / samples)
            table.add(SLOWDOWN, name, 100 * (elapsed_s / alone_s - 1))
            table.add(OWN_CPU, name, 100 * (all_cpu_s - cpu_s) / alone_cpu_s)
    table.print()


def measure(settings: Settings) -> None:
    if not shutil.which("py-spy"):
        print("Skipping py-spy: it is not on the PATH, and micromamba did not supply it.")
    round_s = median(_alone(_job(10))[0] for _ in range(3)) / 10
    # At the higher rate, py-spy makes a run many times as long.
    for hz, seconds in ((100, settings.seconds), (1000, settings.seconds / 3)):
        _measure_rate(settings, hz, _job(math.ceil(seconds / round_s)))

"""A parallel build of dwell itself, alone and under a recording with the default types.

The elapsed time ends with the build, and the CPU time with the finished recording.
"""

import json
from pathlib import Path

from bench.process import Command, run
from bench.profilers import DWELL
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

ALONE = Row("elapsed alone, s")
SLOWDOWN = Row("added elapsed time, %", 1)
ADDED_CPU = Row("added CPU, %", 1)
FINISH = Row("build's end to finished file, s")
LOST = Row("lost events", 0)
SIZE = Row("recording, MB")

FILE = Path("build.dwell")
NINJA: Command = ["ninja", "-C", "objects"]


def _build(prefix: Command) -> tuple[float, float, float]:
    """From nothing. Gives its elapsed time, all CPU time, and the time taken after its end."""
    run([*NINJA, "-t", "clean"])
    finished = run([*prefix, built("stopwatch.c", "-static-pie"), "times", *NINJA])
    ended_s = float(Path("times").read_text().split()[1])
    return ended_s - finished.started_s, finished.cpu_s, finished.ended_s - ended_s


def measure(settings: Settings) -> None:
    run(["meson", "setup", "objects", DWELL.parents[1]])
    table = Table("build")
    for _ in range(settings.repeats):
        alone_s, alone_cpu_s = _build([])[:2]
        elapsed_s, cpu_s, finish_s = _build([DWELL, "record", "-o", FILE, "--"])
        info = json.loads(run([DWELL, "info", "--json", FILE]).stdout)
        for row, value in {
            ALONE: alone_s,
            SLOWDOWN: 100 * (elapsed_s / alone_s - 1),
            ADDED_CPU: 100 * (cpu_s / alone_cpu_s - 1),
            FINISH: finish_s,
            LOST: sum(info["lost"].values()),
            SIZE: FILE.stat().st_size / 1e6,
        }.items():
            table.add(row, "dwell", value)
        FILE.unlink()
    table.print()

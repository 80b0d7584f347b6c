"""A parallel build, alone and under a recording with the default types.

The elapsed time ends with the build, and the CPU time with the finished recording.
"""

from pathlib import Path

from bench.process import Command, run
from bench.profilers import DWELL, flaw_of
from bench.programs import last_times, lasting, timed
from bench.settings import Settings
from bench.table import Row, Table

ALONE = Row("elapsed alone, s")
SLOWDOWN = Row("added elapsed time, %", 1)
ADDED_CPU = Row("added CPU, %", 1)
FINISH = Row("build's end to finished file, s")
SIZE = Row("recording, MB")

FILE = Path("build.dwell")


def _build(prefix: Command, settings: Settings) -> tuple[float, float, float]:
    """Gives its elapsed time, all CPU time, and the time taken after its end."""
    finished = run([*prefix, *timed(lasting("make", settings.seconds / 2))])
    ended_s = last_times().ended_s
    return ended_s - finished.started_s, finished.cpu_s, finished.ended_s - ended_s


def measure(settings: Settings) -> None:
    table = Table("build")
    for _ in range(settings.repeats):
        alone_s, alone_cpu_s = _build([], settings)[:2]
        elapsed_s, cpu_s, finish_s = _build([DWELL, "record", "-o", FILE, "--"], settings)
        figures = {
            ALONE: alone_s,
            SLOWDOWN: 100 * (elapsed_s / alone_s - 1),
            ADDED_CPU: 100 * (cpu_s / alone_cpu_s - 1),
            FINISH: finish_s,
            SIZE: FILE.stat().st_size / 1e6,
        }
        table.add_run("dwell", figures, flaw_of(FILE))
        FILE.unlink()
    table.print()

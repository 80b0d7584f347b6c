"""The fixed cost of a recording: recording `true`, from the profiler's start to its exit."""

from dataclasses import replace

from bench.process import run
from bench.settings import Settings
from bench.table import Row, Table

ELAPSED = Row("elapsed, s", 3)
CPU = Row("CPU, s", 3)


def measure(settings: Settings) -> None:
    table = Table("recording true")
    # They are brief, and a single one says little.
    for profiler in replace(settings, repeats=3 * settings.repeats).turns():
        finished = run(profiler.record(["true"]))
        table.add(ELAPSED, profiler.name, finished.elapsed_s)
        table.add(CPU, profiler.name, finished.cpu_s)
    table.print()

"""Every malloc and free, beside heaptrack.

The added time is the program's own CPU time, less what it takes unprofiled. The added CPU is that
of the whole process tree, from the profiler's start to its printed report. Both tools must have
counted every allocation.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path

from bench.process import BenchError, Command, Finished, run
from bench.profilers import DWELL, flaw_of
from bench.programs import SHAPES, Shape, cpu_alone_s, last_times, timed
from bench.settings import Settings
from bench.table import Row, Table

ADDED_TIME = Row("added time, ns per call", 1)
ADDED_CPU = Row("added CPU to the report, ns per call", 1)
SIZE = Row("bytes per call", 3, has_ratio=False)

PAIRS_PER_SECOND = 400_000

Outcome = tuple[Finished, Finished, Path, int]  # recording, report, file, allocations counted


def _dwell(command: Command) -> Outcome:
    recording = run([DWELL, "record", "--only", "heap", "-o", "heap.dwell", "--", *command])
    report = run([DWELL, "report", "heap", "--json", "heap.dwell"])
    count = sum(row["allocations"] for row in json.loads(report.stdout))
    return recording, report, Path("heap.dwell"), count


def _heaptrack(command: Command) -> Outcome:
    recording = run(["heaptrack", "-o", "heaptrack", *command])
    (file,) = Path().glob("heaptrack.*")
    report = run(["heaptrack_print", file])
    (count,) = re.findall(r"^calls to allocation functions: (\d+)", report.stdout, re.MULTILINE)
    return recording, report, file, int(count)


TOOLS: dict[str, Callable[[Command], Outcome]] = {"dwell": _dwell, "heaptrack": _heaptrack}


def _measure_shape(settings: Settings, shape: Shape) -> None:
    pairs = PAIRS_PER_SECOND * settings.seconds * Shape().frames / shape.frames
    command = shape.command("heap", pairs)
    table = Table(str(shape))
    for _ in range(settings.repeats):
        alone_s = cpu_alone_s(command)
        for name, tool in TOOLS.items():
            recording, report, file, count = tool(timed(command))
            if count < pairs:
                raise BenchError(f"{name} counted {count} of {pairs:.0f} allocations")
            totals = {
                ADDED_TIME: 1e9 * (last_times().cpu_s - alone_s),
                ADDED_CPU: 1e9 * (recording.cpu_s + report.cpu_s - alone_s),
                SIZE: file.stat().st_size,
            }
            figures = {row: total / (2 * pairs) for row, total in totals.items()}
            table.add_run(name, figures, flaw_of(file) if name == "dwell" else None)
            file.unlink()
    table.print()


def measure(settings: Settings) -> None:
    for shape in SHAPES:
        _measure_shape(settings, shape)

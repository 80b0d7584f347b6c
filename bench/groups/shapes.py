"""Every reading command on small recordings of unlike shapes, with events of every type.

The stacks are the program's call paths; the calls and kernel frames at their ends make several
times as many. Cells are CPU time in ms, and peak MiB.
"""

from pathlib import Path
from statistics import median

from bench.programs import SHAPES
from bench.readings import JOBS, cost_of_job, for_each
from bench.recordings import event_count, record_maze
from bench.settings import Settings
from bench.table import print_columns

EVENTS_PER_SECOND = 20_000
RECORDING = Path("maze.dwell")


def measure(settings: Settings) -> None:
    def cell(job: str) -> str:
        costs = [cost_of_job(job, RECORDING) for _ in range(settings.repeats)]
        cpu_ms = [1000 * cost.cpu_s for cost in costs]
        spread = f"{median(cpu_ms):.0f} ({min(cpu_ms):.0f}..{max(cpu_ms):.0f})"
        return f"{spread}, {max(cost.peak_mib for cost in costs):.0f}"

    columns = [["threads, frames, stacks", "events", *JOBS]]
    for shape in SHAPES:
        record_maze(RECORDING, shape, round(EVENTS_PER_SECOND * settings.seconds), Path("maze"))
        title = f"{shape.threads}, {shape.frames}, {shape.stacks}"
        columns.append([title, f"{event_count(RECORDING):,}", *for_each(JOBS, cell).values()])
    print_columns([list(line) for line in zip(*columns)])

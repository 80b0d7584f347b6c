"""Every reading command on 10 million events for each second of a run, once.

1,000 threads make events of every type. A real recording of a few million is prolonged by repeating
its middle, and kept in build/huge for the next time. Growth is the CPU time for each event over
that in a tenth as many; 1 is linear. The range is the hundredth of the time at the middle. `view`
is the first screen, a zoom and a selection, the critical path, and the path on the timeline.
"""

import json

from bench.process import run
from bench.profilers import DWELL
from bench.programs import Shape
from bench.readings import FILTERED, JOBS, cost_of_job, for_each
from bench.recordings import SEED_EVENTS, prolong, record_maze
from bench.settings import Settings
from bench.table import print_columns

EVENTS_PER_SECOND = 10_000_000
SHAPE = Shape(threads=1000, frames=12, stacks=64)
FOLDER = DWELL.parent / "huge"


class Recording:
    def __init__(self, events: int) -> None:
        seed, self.path = FOLDER / "seed.dwell", FOLDER / f"{events}.dwell"
        FOLDER.mkdir(exist_ok=True)
        if not self.path.exists():
            if not seed.exists():
                record_maze(seed, SHAPE, SEED_EVENTS, FOLDER / "maze")
            prolong(seed, events, self.path)
        info = json.loads(run([DWELL, "info", "--json", self.path]).stdout)
        self.events: int = info["event_count"]
        middle_ns, length_ns = info["duration_ns"] // 2, info["duration_ns"] // 100
        self.hundredth = ["--from", f"{middle_ns}ns", "--to", f"{middle_ns + length_ns}ns"]


def measure(settings: Settings) -> None:
    wanted = round(EVENTS_PER_SECOND * settings.seconds)
    small, large = Recording(wanted // 10), Recording(wanted)

    def cells(job: str) -> list[str]:
        whole = cost_of_job(job, large.path)
        event_s = whole.cpu_s / large.events
        growth = event_s / (cost_of_job(job, small.path).cpu_s / small.events)
        part = cost_of_job(job, large.path, large.hundredth) if job in FILTERED else None
        share = f"{100 * part.cpu_s / whole.cpu_s:.1f}" if part else "-"
        return [job, f"{event_s * 1e9:.0f}", f"{growth:.2f}", f"{whole.peak_mib:.0f}", share]

    titles = [f"{large.events:,} events", "ns an event", "growth", "peak MiB", "1% range, %"]
    print_columns([titles, *for_each(JOBS, cells).values()])

"""`dwell view` on a server of 1,000 threads, with a million events for each second of a run.

The first screen is the time from the program's start until the timeline, the top functions, the top
waits and the flame graph have all arrived; a selection asks for the last three again. Beyond a few
million events, the recording is prolonged as in the group `huge`. perf's figure is what
`perf report` would need for as many events, at its measured rate for this server's samples.
"""

import time
from pathlib import Path

from bench.page import WIDTH, panels, viewing
from bench.process import run
from bench.profilers import Perf
from bench.programs import built
from bench.recordings import event_count, record_crowd
from bench.settings import Settings
from bench.table import Row, Table

FIRST_SCREEN = Row("first screen, s")
ZOOMS = {part: Row(f"zoom to 1/{part}, ms", 0) for part in (1, 2, 10, 1000)}
SELECTIONS = {part: Row(f"select 1/{part} of the time, ms", 0) for part in (2, 10, 1000)}
THREAD = Row("select a thread, ms", 0)
HOVER = Row("hover over a thread, ms", 1)
MEMORY = Row("peak memory, MiB", 0)
WHY = Row("the whole critical path, s")

THREADS = 1000
EVENTS_PER_SECOND = 1_000_000
PERF_REQUESTS = 1_500_000
RECORDING = Path("crowd.dwell")


def view(table: Table) -> None:
    started_s = time.monotonic()
    with viewing(RECORDING) as page:
        page.time_s(page.timeline(1), *panels(""))
        table.add(FIRST_SCREEN, "dwell", time.monotonic() - started_s)

        for part, row in ZOOMS.items():
            table.add(row, "dwell", 1000 * page.time_s(page.timeline(part)))
        for part, row in SELECTIONS.items():
            table.add(row, "dwell", 1000 * page.time_s(*panels(page.middle(part))))
        thread = page.tracks[-1]
        table.add(THREAD, "dwell", 1000 * page.time_s(*panels(f"tid={thread['tid']}")))
        hover = f"point?track={thread['id']}&{page.middle(WIDTH)}"
        table.add(HOVER, "dwell", 1000 * page.time_s(hover))
        table.add(WHY, "dwell", page.time_s("table?view=why&section=path&limit=20"))
        table.add(MEMORY, "dwell", page.cost().peak_mib)


def perf_report_s(events: int) -> float:
    perf, server = Perf(), built("crowd.c", "-g")
    run(perf.record([server, 1, 10_000]))
    fixed_s = min(run(perf.report()).elapsed_s for _ in range(2))
    run(perf.record([server, THREADS, PERF_REQUESTS]))
    samples = len(run(["perf", "script", "-F", "tid", "-G"]).stdout.split())
    sample_s = (run(perf.report()).elapsed_s - fixed_s) / samples
    perf.remove_files()
    return fixed_s + sample_s * events


def measure(settings: Settings) -> None:
    record_crowd(RECORDING, THREADS, int(EVENTS_PER_SECOND * settings.seconds))
    events = event_count(RECORDING)
    table = Table(f"{events:,} events")
    for _ in range(settings.repeats):
        view(table)
        table.add(FIRST_SCREEN, Perf.name, perf_report_s(events))
    table.print()

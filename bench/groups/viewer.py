"""`dwell view` on a server of 1,000 threads, with a million events for each second of a run.

The first screen is the time from the program's start until the timeline, the top functions, the top
waits and the flame graph have all arrived; a selection asks for the last three again. Beyond three
million events, the recording is prolonged as in the group `huge`.
"""

import time
from pathlib import Path

from bench.page import WIDTH, panels, viewing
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


def measure(settings: Settings) -> None:
    record_crowd(RECORDING, THREADS, int(EVENTS_PER_SECOND * settings.seconds))
    table = Table(f"{event_count(RECORDING):,} events")
    for _ in range(settings.repeats):
        view(table)
    table.print()

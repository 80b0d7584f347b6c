"""`dwell view` on a server of 1,000 threads, with a million events for each second of a run.

The first screen is the time from the program's start until the timeline, the top functions, the top
waits and the flame graph have all arrived; a selection asks for the last three again.
perf's figure is what `perf report` would need at its measured rate for this server's samples.
"""

import json
import re
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.process import run
from bench.profilers import DWELL, Perf
from bench.programs import built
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
TRIAL_REQUESTS = 200_000
VISIBLE_TRACKS = 40
WIDTH = 1400


class Page:
    """Asks what the viewer's page would."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._web = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        overview = self.ask("overview")
        self.duration_ns: int = overview["duration_ns"]
        self.tracks = overview["tracks"][:VISIBLE_TRACKS]

    def ask(self, query: str) -> Any:
        with self._web.open(f"{self._url}api/{query}") as response:
            return json.load(response)

    def time_s(self, *queries: str) -> float:
        started_s = time.monotonic()
        with ThreadPoolExecutor(len(queries)) as pool:
            list(pool.map(self.ask, queries))
        return time.monotonic() - started_s

    def middle(self, part: int) -> str:
        length_ns = self.duration_ns // part
        from_ns = (self.duration_ns - length_ns) // 2
        return f"from={from_ns}&to={from_ns + length_ns}"

    def timeline(self, part: int) -> str:
        tracks = ",".join(track["id"] for track in self.tracks)
        return f"timeline?{self.middle(part)}&width={WIDTH}&tracks={tracks}"


def panels(selection: str) -> list[str]:
    views = ("functions", "waits&by_name=1")
    tables = [f"table?view={view}&limit=8&{selection}" for view in views]
    return [*tables, f"flame?width={WIDTH}&{selection}"]


def record(requests: int) -> int:
    """Returns the number of events."""
    run([DWELL, "record", "-o", "crowd.dwell", "--", built("crowd.c"), THREADS, requests])
    return int(json.loads(run([DWELL, "info", "--json", "crowd.dwell"]).stdout)["event_count"])


def view(table: Table) -> None:
    started_s = time.monotonic()
    command = [str(DWELL), "view", "--no-open", "crowd.dwell"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            page = Page(server.stdout.readline().strip())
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

            status = Path(f"/proc/{server.pid}/status").read_text()
            table.add(MEMORY, "dwell", int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024)
            table.add(WHY, "dwell", page.time_s("table?view=why&section=path&limit=20"))
        finally:
            server.terminate()


def measure(settings: Settings) -> None:
    # How many events a request makes depends on the machine.
    wanted = EVENTS_PER_SECOND * settings.seconds
    requests = int(1.05 * wanted * TRIAL_REQUESTS / record(TRIAL_REQUESTS))
    events = record(requests)
    perf = Perf()
    run(perf.record([built("crowd.c"), 1, 10_000]))
    fixed_s = min(run(perf.report()).elapsed_s for _ in range(2))
    run(perf.record([built("crowd.c"), THREADS, requests]))
    samples = len(run(["perf", "script", "-F", "tid", "-G"]).stdout.split())

    table = Table(f"{events:,} events")
    for _ in range(settings.repeats):
        view(table)
        sample_s = (run(perf.report()).elapsed_s - fixed_s) / samples
        table.add(FIRST_SCREEN, perf.name, fixed_s + sample_s * events)
    table.print()
    perf.remove_files()

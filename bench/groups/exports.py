"""Each exporter, on recordings of about 100,000 to 10 million events.

The events are the samples, switches and wake-ups of 64 busy threads. Stacks are weighed by blocked
time, so that every wait is in the output. Times are dwell's CPU time, reading included. A quick run
leaves out the largest size.
"""

import json

from bench.process import run
from bench.profilers import DWELL
from bench.programs import built
from bench.scaling import TIMED_DWELL, add_run, event_counts
from bench.settings import Settings
from bench.table import Table

WEIGHED = ("folded", "svg", "pprof", "firefox", "speedscope", "callgrind")
JOBS = {name: f"export --measure blocked --format {name}" for name in WEIGHED} | {
    "perfetto": "export --format perfetto",
    "flat events": "events --flat",
}


def record(requests: int) -> int:
    """Returns the number of events."""
    run([DWELL, "record", "-o", "exported.dwell", "--", built("crowd.c", "-g"), 64, requests])
    info = json.loads(run([DWELL, "info", "--json", "exported.dwell"]).stdout)
    return int(info["event_count"])


def measure(settings: Settings) -> None:
    table = Table("events")
    events_a_request = record(20_000) / 20_000
    for wanted in event_counts(settings):
        count = record(round(wanted / events_a_request))
        for _ in range(settings.repeats):
            for job, arguments in JOBS.items():
                add_run(table, job, count, f"{TIMED_DWELL} {arguments} exported.dwell >/dev/null")
    table.print()

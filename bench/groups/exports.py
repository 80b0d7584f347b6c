"""Each exporter but perfcore's, on recordings of about 100,000 to 10 million events.

The events are the samples, switches and wake-ups of 64 busy threads; the largest recording is
prolonged as in the group `huge`. Stacks are weighed by blocked time, so that every wait is in the
output. Times are dwell's CPU time, reading included.
"""

from pathlib import Path

from bench.readings import WEIGHED_FORMATS
from bench.recordings import event_count, record_crowd
from bench.scaling import TIMED_DWELL, add_run, event_counts
from bench.settings import Settings
from bench.table import Table

JOBS = {name: f"export --measure blocked --format {name}" for name in WEIGHED_FORMATS} | {
    "perfetto": "export --format perfetto",
    "flat events": "events --flat",
}
THREADS = 64
RECORDING = Path("exported.dwell")


def measure(settings: Settings) -> None:
    table = Table("events")
    for wanted in event_counts(settings):
        record_crowd(RECORDING, THREADS, wanted)
        count = event_count(RECORDING)
        for _ in range(settings.repeats):
            for job, arguments in JOBS.items():
                add_run(table, job, count, f"{TIMED_DWELL} {arguments} {RECORDING} >/dev/null")
    table.print()

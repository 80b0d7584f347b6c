"""`dwell sql`, on recordings of 100,000 to 10 million syscalls."""

import shlex

from bench.process import run
from bench.profilers import DWELL
from bench.scaling import TIMED_DWELL, add_run, event_counts
from bench.settings import Settings
from bench.table import Table

RECORDING = "calls.dwell"

JOBS = {
    "sql: count": ["sql", "SELECT count(*) FROM events"],
    "sql: the first 10 ms": ["sql", "SELECT count(*) FROM syscall WHERE time_ns < 1e7"],
    "sql: group": ["sql", "SELECT name, sum(duration_ns) FROM syscall GROUP BY name"],
    "sql: join to threads": ["sql", "SELECT count(*) FROM syscall JOIN threads USING (thread)"],
    "sql: join to itself": ["sql", "SELECT count(*) FROM syscall a JOIN syscall b USING (time_ns)"],
}


def measure(settings: Settings) -> None:
    table = Table("syscalls")
    for count in event_counts(settings):
        copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={count // 2}"]
        run([DWELL, "record", "-t", "syscall", "-o", RECORDING, "--", *copy])
        for _ in range(settings.repeats):
            for job, words in JOBS.items():
                add_run(table, job, count, f"{TIMED_DWELL} {shlex.join(words)} {RECORDING}")
    table.print()

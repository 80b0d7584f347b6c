"""Rows that show how a job's CPU time and memory grow with its input."""

from pathlib import Path

from bench.process import run
from bench.profilers import DWELL
from bench.settings import Settings
from bench.table import Row, Table

TIMED_DWELL = f"/usr/bin/time -f %M -o peak {DWELL}"


def event_counts(settings: Settings) -> tuple[int, ...]:
    """A quick run leaves out the largest."""
    counts = (100_000, 1_000_000, 10_000_000)
    return counts if settings.seconds > 1 else counts[:-1]


def add_run(table: Table, job: str, count: int, script: str) -> None:
    """Runs a script that has TIMED_DWELL in it once. A command run as `(... &)` is not timed."""
    cpu_s = run(["sh", "-c", script]).cpu_s
    peak_kib = int(Path("peak").read_text())
    size = f"{count:,}"
    table.leave_out_of_ratios(size)
    table.add(Row(f"{job}, ns an event", 0), size, cpu_s * 1e9 / count)
    table.add(Row(f"{job}, peak MiB", 0), size, peak_kib / 1024)

"""Rows that show how a job's CPU time and memory grow with its input."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, run
from bench.profilers import DWELL
from bench.settings import Settings
from bench.table import Row, Table

TIMED_DWELL = f"/usr/bin/time -f %M -o peak {DWELL}"


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mib: float
    elapsed_s: float = 0


def cost_of(command: Command) -> Cost:
    """Its output is thrown away. A child of ours would count our own memory too, hence `time`."""
    with tempfile.NamedTemporaryFile("r") as peak:
        script = f'exec /usr/bin/time -f %M -o {peak.name} "$@" >/dev/null'
        finished = run(["sh", "-c", script, "sh", *command])
        return Cost(finished.cpu_s, int(peak.read()) / 1024, finished.elapsed_s)


def event_counts(settings: Settings) -> tuple[int, ...]:
    """The largest is a million for each second of a run."""
    largest = round(1_000_000 * settings.seconds)
    return largest // 100, largest // 10, largest


def add_run(table: Table, job: str, count: int, script: str) -> None:
    """Runs a script that has TIMED_DWELL in it once. A command run as `(... &)` is not timed."""
    cpu_s = run(["sh", "-c", script]).cpu_s
    peak_kib = int(Path("peak").read_text())
    size = f"{count:,}"
    table.leave_out_of_ratios(size)
    table.add(Row(f"{job}, ns an event", 0), size, cpu_s * 1e9 / count)
    table.add(Row(f"{job}, peak MiB", 0), size, peak_kib / 1024)

"""`dwell sql`, `diff` and `annotate`, on a million syscalls for each second of a run, and a tenth."""

from bench.process import run
from bench.profilers import DWELL
from bench.settings import Settings
from bench.table import Row, Table

CALLS_PER_SECOND = 1_000_000
RECORDING = "calls.dwell"

COMMANDS = {
    "sql: count": ["sql", "SELECT count(*) FROM events"],
    "sql: the first 10 ms": ["sql", "SELECT count(*) FROM syscall WHERE time_ns < 1e7"],
    "sql: group": ["sql", "SELECT name, sum(duration_ns) FROM syscall GROUP BY name"],
    "sql: join to threads": ["sql", "SELECT count(*) FROM syscall JOIN threads USING (thread)"],
    "sql: join to itself": ["sql", "SELECT count(*) FROM syscall a JOIN syscall b USING (time_ns)"],
    "diff": ["diff", "--measure", "syscall-time", RECORDING],
    "annotate": ["annotate", "--measure", "syscall-time", "write"],
}


def measure(settings: Settings) -> None:
    most = int(CALLS_PER_SECOND * settings.seconds)
    for calls in (most // 10, most):
        copy = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls // 2}"]
        run([DWELL, "record", "-t", "syscall", "-o", RECORDING, "--", *copy])
        table = Table(f"{calls:,} syscalls")
        for _ in range(settings.repeats):
            for label, arguments in COMMANDS.items():
                finished = run([DWELL, *arguments, RECORDING])
                table.add(Row(f"{label}, CPU s"), "dwell", finished.cpu_s)
                table.add(Row(f"{label}, MiB", 0), "dwell", finished.peak_mib)
        table.print()

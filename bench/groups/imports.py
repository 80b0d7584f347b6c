"""Each importer, and the perfcore exporter, from 100,000 to 10 million samples.

The samples have 16 frames, in 10,000 distinct stacks, and come through a pipe. Times are dwell's
CPU time, reading included. A quick run leaves out the largest size.
"""

import json
from pathlib import Path

from bench.process import BenchError, run
from bench.profilers import DWELL
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

COUNTS = (100_000, 1_000_000, 10_000_000)
FORMATS = {"folded": "folded", "perf": "perf script", "pprof": "pprof", "perfcore": "perfcore"}
TIMED_DWELL = f"/usr/bin/time -f '%U %S %M' -o usage {DWELL}"


def add_run(table: Table, job: str, count: int, script: str) -> None:
    run(["sh", "-c", script])
    user_s, system_s, peak_kib = map(float, Path("usage").read_text().split())
    size = f"{count:,}"
    table.leave_out_of_ratios(size)
    table.add(Row(f"{job}, ns a sample", 0), size, (user_s + system_s) * 1e9 / count)
    table.add(Row(f"{job}, peak MiB", 0), size, peak_kib / 1024)


def check_total(job: str, count: int) -> None:
    info = json.loads(run([DWELL, "info", "--json", "imported.dwell"]).stdout)
    total = sum(thread["samples"] for thread in info["threads"])
    if total != count:
        raise BenchError(f"{job} kept {total} of {count} samples")


def measure(settings: Settings) -> None:
    writer = built("foreign_profile.c")
    table = Table("samples")
    for count in COUNTS if settings.seconds > 1 else COUNTS[:-1]:
        for _ in range(settings.repeats):
            for argument, name in FORMATS.items():
                script = f"{writer} {argument} {count} | {TIMED_DWELL} import -o imported.dwell -"
                add_run(table, f"import {name}", count, script)
                check_total(name, count)
            script = f"{TIMED_DWELL} export --format perfcore -o /dev/null imported.dwell"
            add_run(table, "export perfcore", count, script)
    table.print()

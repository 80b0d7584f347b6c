"""Each importer, and the perfcore exporter, on 100,000 to 10 million samples.

The samples have 16 frames, in 10,000 distinct stacks, and come through a pipe. Times are dwell's
CPU time, reading included.
"""

import json

from bench.process import BenchError, run
from bench.profilers import DWELL
from bench.programs import built
from bench.scaling import TIMED_DWELL, add_run, event_counts
from bench.settings import Settings
from bench.table import Table

FORMATS = {"folded": "folded", "perf": "perf script", "pprof": "pprof", "perfcore": "perfcore"}


def check_total(job: str, count: int) -> None:
    info = json.loads(run([DWELL, "info", "--json", "imported.dwell"]).stdout)
    total = sum(thread["samples"] for thread in info["threads"])
    if total != count:
        raise BenchError(f"{job} kept {total} of {count} samples")


def measure(settings: Settings) -> None:
    writer = built("foreign_profile.c")
    table = Table("samples")
    for count in event_counts(settings):
        for _ in range(settings.repeats):
            for argument, name in FORMATS.items():
                script = (
                    f"({writer} {argument} {count} &) | {TIMED_DWELL} import -o imported.dwell -"
                )
                add_run(table, f"import {name}", count, script)
                check_total(name, count)
            script = f"{TIMED_DWELL} export --format perfcore -o /dev/null imported.dwell"
            add_run(table, "export perfcore", count, script)
    table.print()

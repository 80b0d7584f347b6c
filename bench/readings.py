"""Every way to read a recording of workloads/maze.c, and what each costs."""

import os
import shlex
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from bench.page import Page, panels, viewing
from bench.profilers import DWELL
from bench.scaling import Cost, cost_of

T = TypeVar("T")

VIEWS = (
    "summary processes threads cpus waits stalls syscalls files files-tree faults faults-mappings "
    "io io-threads kmalloc heap heap-timeline markers"
).split()
STACK_VIEWS = ("functions", "tree", "tree --invert", "callers --function act")
WEIGHED_FORMATS = ("folded", "svg", "pprof", "callgrind", "firefox", "speedscope")
FILTERED = [
    "info",
    *(f"report {view}" for view in VIEWS),
    *(f"report {view} --measure wall" for view in STACK_VIEWS),
    "why",
    "why --chain",
    "why --chain --json",
    "annotate --measure syscalls act",
    "events",
    "sql 'SELECT type, count(*) FROM events GROUP BY type'",
    "diff --measure wall",
    *(f"export --measure blocked --format {name}" for name in WEIGHED_FORMATS),
    *(f"export --format {name}" for name in ("perfetto", "perfcore")),
]
JOBS = [*FILTERED, "symbolize", "libdwell", "view"]


def _browse(page: Page) -> None:
    page.time_s(page.timeline(1), *panels(""))
    page.time_s(page.timeline(10), *panels(page.middle(10)))
    page.time_s("table?view=why&section=path&limit=20")
    page.time_s(page.path())


def cost_of_job(job: str, recording: Path, filters: Iterable[str] = ()) -> Cost:
    if job == "view":
        with viewing(recording) as page:
            _browse(page)
            return page.cost()
    if job == "libdwell":
        return cost_of([DWELL.parent / "examples/slow_syscalls", recording])
    files = [recording] * (2 if job.startswith("diff") else 1)
    return cost_of([DWELL, *shlex.split(job), *filters, *files])


def for_each(jobs: list[str], measure: Callable[[str], T]) -> dict[str, T]:
    """Side by side, since CPU time and memory hardly depend on what else runs."""
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        return dict(zip(jobs, pool.map(measure, jobs)))

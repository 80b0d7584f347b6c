"""Every syscall, context switch and page fault with its stack, 19 frames deep, beside perf.

The added time is the program's own elapsed time, less what it takes unprofiled, over the events of
all its threads. The added CPU is that of the whole process tree, from the profiler's start to its
finished file; perf has not unwound anything by then. Lost events cost less, so a peer that loses
over 1% is left out of the ratios.

perf copies its usual 8 KB of stack, and as "perf 1K" little more than this program needs. It takes
no kernel stacks, and has a 256 MB ring for each CPU. Like dwell, it also records the end of each
syscall, and each wake-up.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, Finished, run
from bench.profilers import DWELL
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

ADDED_TIME = Row("added time, ns per event", 0)
ADDED_CPU = Row("added CPU, ns per event", 0)
LOST = Row("lost, %", 1)
SIZE = Row("bytes per event", 1)

# perf writes up to 16 KB for each.
EVENTS_PER_SECOND = 30_000
THREADS = (1, 4)
FILE = Path("recording")
PERF_COPY_BYTES = {"perf": 8192, "perf 1K": 1024}

MOUNT_TRACEFS = 'cd /sys/kernel; [ -d tracing/events ] || mount -t tracefs none tracing; cd "$0"'


@dataclass(frozen=True)
class Kind:
    name: str
    dwell_type: str
    perf_events: tuple[str, ...]  # the first is the one that is counted


KINDS = (
    Kind("syscall", "syscall", ("raw_syscalls:sys_enter", "raw_syscalls:sys_exit/call-graph=no/")),
    Kind("switch", "context_switch", ("sched:sched_switch", "sched:sched_waking")),
    Kind("fault", "page_fault", ("page-faults",)),
)


def _dwell(kind: Kind, command: Command) -> tuple[Finished, int]:
    finished = run([DWELL, "record", "--only", kind.dwell_type, "-o", FILE, "--", *command])
    info = json.loads(run([DWELL, "info", "--json", FILE]).stdout)
    return finished, info["events"][kind.dwell_type]


def _perf(kind: Kind, command: Command, copy_bytes: int) -> tuple[Finished, int]:
    prefix: Command = ["unshare", "--mount", "sh", "-ec", f'{MOUNT_TRACEFS}; exec "$@"', Path.cwd()]
    options = f"--call-graph dwarf,{copy_bytes} --user-callchains -c 1 -m 256M"
    options += f" --no-bpf-event --no-buildid -N -o {FILE} -e {','.join(kind.perf_events)}"
    finished = run([*prefix, "perf", "record", *options.split(), "--", *command])
    statistics = run(["perf", "report", "--stats", "-i", FILE]).stdout
    (count,) = re.findall(rf"{kind.perf_events[0]} stats:\s+SAMPLE events:\s+(\d+)", statistics)
    return finished, int(count)


def _outcome(finished: Finished) -> tuple[float, int]:
    took_s, events = finished.stdout.split()
    return float(took_s), int(events)


def _measure_case(settings: Settings, kind: Kind, threads: int) -> None:
    count = int(EVENTS_PER_SECOND * settings.seconds / threads)
    command: Command = [built("enter_kernel.c", "-pthread"), kind.name, threads, count]
    table = Table(f"{kind.name}, threads {threads}")
    for _ in range(settings.repeats):
        alone = run(command)
        for tool in ("dwell", *PERF_COPY_BYTES):
            finished, recorded = (
                _dwell(kind, command)
                if tool == "dwell"
                else _perf(kind, command, PERF_COPY_BYTES[tool])
            )
            took_s, events = _outcome(finished)
            table.add(ADDED_TIME, tool, 1e9 * (took_s - _outcome(alone)[0]) / events)
            table.add(ADDED_CPU, tool, 1e9 * (finished.cpu_s - alone.cpu_s) / events)
            # The program also counts a few switches from before the recording.
            table.add(LOST, tool, round(100 * max(0, 1 - recorded / events), 1))
            table.add(SIZE, tool, FILE.stat().st_size / recorded)
            FILE.unlink()
    for tool in PERF_COPY_BYTES:
        if table.median(LOST, tool) > 1:
            table.leave_out_of_ratios(tool)
    table.print()


def measure(settings: Settings) -> None:
    for kind in KINDS:
        for threads in THREADS:
            _measure_case(settings, kind, threads)

"""Every syscall, context switch and page fault with its stack, beside perf.

The added time is the program's own CPU time, less what it takes unprofiled. The added CPU is that
of the whole process tree, from the profiler's start to its printed table of functions. Loops make
one kind of event; of real programs all three are recorded together.

perf is at its cheapest for whole stacks: it copies little more of the stack than the program
needs, takes no kernel stacks, and has a 256 MB ring for each CPU. Like dwell, it also records the
end of each syscall, and each wake-up. Its report takes long, so that is timed in the first run
only, and its complete stacks are counted among the first few thousand; perf 6.1 cannot unwind
most children of a shell, however much it copies. The last row is from a longer run of dwell alone.
"""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from bench.process import Command, run
from bench.profilers import DWELL, Perf, flaw_of
from bench.programs import SHAPES, Shape, cpu_alone_s, last_times, lasting, timed
from bench.settings import Settings
from bench.table import Row, Table

ADDED_TIME = Row("added time, ns per event", 0)
ADDED_CPU = Row("added CPU to the report, ns per event", 0)
LOST = Row("lost, %", 1, has_ratio=False)
COMPLETE = Row("complete stacks, %", 1, has_ratio=False)
SIZE = Row("bytes per event", 1, has_ratio=False)
LONG_SIZE = Row("bytes per event, of a million", 1)

EVENTS_PER_SECOND = 15_000
FILE = Path("recording")
SCRIPT_LINES = 100_000

MOUNT_TRACEFS = 'cd /sys/kernel; [ -d tracing/events ] || mount -t tracefs none tracing; cd "$0"'


@dataclass(frozen=True)
class Kind:
    action: str
    dwell_type: str
    measure: str
    perf_events: str


KINDS = (
    Kind(
        "syscall",
        "syscall",
        "syscalls",
        "raw_syscalls:sys_enter,raw_syscalls:sys_exit/call-graph=no/",
    ),
    Kind("switch", "context_switch", "blocked", "sched:sched_switch,sched:sched_waking"),
    Kind("fault", "page_fault", "faults", "page-faults"),
)

# The share of a run's length that each takes, and the stack that perf must copy for it.
PROGRAMS = {"redis": (0.05, 20480), "node": (0.1, 16384), "make": (0.1, 32768)}


@dataclass(frozen=True)
class Case:
    title: str
    kinds: tuple[Kind, ...]
    command: Command
    copy_bytes: int


def _record_with_dwell(case: Case, command: Command) -> tuple[float, int]:
    """Gives all CPU time, and the events."""
    types = [kind.dwell_type for kind in case.kinds]
    cpu_s = run([DWELL, "record", "--only", ",".join(types), "-o", FILE, "--", *command]).cpu_s
    counts = json.loads(run([DWELL, "info", "--json", FILE]).stdout)["events"]
    return cpu_s, sum(counts[name] for name in types)


def _dwell_report_s(case: Case) -> float:
    report: Command = [DWELL, "report", "functions", FILE, "--measure"]
    return sum(run([*report, kind.measure]).cpu_s for kind in case.kinds)


def perf_command(kinds: tuple[Kind, ...], copy_bytes: int) -> Command:
    prefix: Command = ["unshare", "--mount", "sh", "-ec", f'{MOUNT_TRACEFS}; exec "$@"', Path.cwd()]
    options = f"--call-graph dwarf,{copy_bytes} --user-callchains -c 1 -m 256M --no-bpf-event"
    options += f" --no-buildid -N -o {FILE} -e {','.join(kind.perf_events for kind in kinds)}"
    return [*prefix, "perf", "record", *options.split()]


def perf_lost_percent() -> float:
    each_event = run(["perf", "report", "--stats", "-i", FILE]).stdout.split(" stats:", 2)[2]
    kept, lost = (
        sum(map(int, re.findall(rf" {name} events:\s+(\d+)", each_event)))
        for name in ("SAMPLE", "LOST_SAMPLES")
    )
    return 100 * lost / (kept + lost)


def perf_complete_percent() -> float:
    script = f'"$@" -i {FILE} | head -n {SCRIPT_LINES}'
    profile = Perf.parse(run(["sh", "-c", script, "sh", *Perf.SCRIPT]).stdout)
    stacks = {stack: count for stack, count in profile.items() if stack.user}
    return (
        100 * sum(stacks[stack] for stack in stacks if stack.is_complete()) / sum(stacks.values())
    )


def _measure(settings: Settings, case: Case) -> Table:
    table = Table(case.title)
    perf_report_s = None
    for _ in range(settings.repeats):
        alone_s = cpu_alone_s(case.command)
        cpu_s, events = _record_with_dwell(case, timed(case.command))

        def figures(all_cpu_s: float) -> dict[Row, float]:
            return {
                ADDED_TIME: 1e9 * (last_times().cpu_s - alone_s) / events,
                ADDED_CPU: 1e9 * (all_cpu_s - alone_s) / events,
                SIZE: FILE.stat().st_size / events,
            }

        table.add_run("dwell", figures(cpu_s + _dwell_report_s(case)), flaw_of(FILE))
        FILE.unlink()

        cpu_s = run([*perf_command(case.kinds, case.copy_bytes), "--", *timed(case.command)]).cpu_s
        if perf_report_s is None:
            perf_report_s = run([*Perf().report(), "-i", FILE]).cpu_s
            table.add(COMPLETE, "perf", perf_complete_percent())
        table.add_run("perf", figures(cpu_s + perf_report_s) | {LOST: perf_lost_percent()})
        FILE.unlink()
    return table


def _measure_loop(settings: Settings, kind: Kind, shape: Shape) -> None:
    is_deep = shape.frames > Shape().frames
    count = EVENTS_PER_SECOND * settings.seconds / (4 if is_deep else 1)
    # Each of a pair of threads switches once a turn.
    turns = 1 / 2 if kind.action == "switch" and shape.threads == 1 else 1
    command = shape.command(kind.action, count * turns)
    case = Case(f"{kind.action}: {shape}", (kind,), command, 8192 if is_deep else 1024)
    table = _measure(settings, case)

    million = shape.command(kind.action, 100_000 * settings.seconds * turns)
    events = _record_with_dwell(case, million)[1]
    table.add_run("dwell", {LONG_SIZE: FILE.stat().st_size / events}, flaw_of(FILE))
    FILE.unlink()
    table.print()


def measure(settings: Settings) -> None:
    for kind in KINDS:
        for shape in SHAPES:
            _measure_loop(settings, kind, shape)
    for name, (share, copy_bytes) in PROGRAMS.items():
        if name in settings.workloads:
            command = lasting(name, share * settings.seconds)
            _measure(settings, Case(name, KINDS, command, copy_bytes)).print()

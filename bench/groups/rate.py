"""The highest rate of syscalls, with whole stacks, at which nothing is lost; and what bounds it.

One thread calls at an even pace, so a recorder has the other CPUs to itself. Each tool first meets
the program at full speed. If it loses nothing then, the rate is that of the program under its
hooks, and the recorder could take more. Otherwise a few paced runs search for the rate.

perf is set up as for `tracing`, and compresses where that keeps more. Its ring holds a good part of
so short a run and the page cache all the rest, so it would sustain less than it gets here.
"""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bench.groups.tracing import FILE, KINDS, perf_command, perf_complete_percent, perf_lost_percent
from bench.process import Command, run
from bench.profilers import DWELL, flaw_of
from bench.programs import Shape, built
from bench.settings import Settings
from bench.table import Row, Table

RATE = Row("highest lossless rate, 1000 a second", 0, higher_is_better=True)
AT_FULL_SPEED = Row("kept at full speed, %", 1, has_ratio=False)
COMPLETE = Row("complete stacks, %", 1, has_ratio=False)

RUN_SHARE = 0.15  # of the usual length
PACED_RUNS = 4
FRAMES = 19
PERF_CHOICES: tuple[list[str], ...] = ([], ["-z"])
# The stack that perf copies, and the bytes added to each frame so that the program needs that.
COPY_BYTES = {1024: 0, 8192: 400, 65528: 4000}

BIG_MACHINE = DWELL.parent / "tests/unit/big_machine"

# The recorder is the shell's parent, and a new program wakes it to take what is left.
DRAINING_NS = 'ns() { sleep 0.05; cut -d" " -f1 /proc/$PPID/schedstat; }; ns; "$@" >&2; ns'


@dataclass(frozen=True)
class Trial:
    rate: float  # that the program reached
    kept: float  # as a share


Recorder = Callable[[Command], tuple[str, float]]  # gives the output, and the share that it kept


def _dwell(command: Command) -> tuple[str, float]:
    FILE.unlink(missing_ok=True)
    output = run([DWELL, "record", "--only", "syscall", "-o", FILE, "--", *command]).stdout
    info = json.loads(run([DWELL, "info", "--json", FILE]).stdout)
    whole = info["events"]["syscall"] - info["stacks"]["incomplete"]
    return output, whole / (info["events"]["syscall"] + sum(info["lost"].values()))


def _perf(copy_bytes: int, options: list[str], command: Command) -> tuple[str, float]:
    FILE.unlink(missing_ok=True)
    output = run([*perf_command(KINDS[:1], copy_bytes), *options, "--", *command]).stdout
    return output, 1 - perf_lost_percent() / 100


def _try(seconds: float, frame_bytes: int, recorder: Recorder, rate: float) -> Trial:
    output, kept = recorder([built("paced.c"), str(rate), str(seconds), FRAMES, frame_bytes])
    return Trial(int(output) / seconds, kept)


def _highest_rate(try_rate: Callable[[float], Trial], full_speed: Trial) -> float:
    if full_speed.kept == 1:
        return full_speed.rate
    good, bad, rate = 0.0, full_speed.rate, full_speed.rate * full_speed.kept
    for _ in range(PACED_RUNS):
        trial = try_rate(rate)
        good, bad = (max(good, trial.rate), bad) if trial.kept == 1 else (good, rate)
        rate = min((good + bad) / 2, 1.3 * good) if good else 0.7 * bad
    return good


def _measure_rate(settings: Settings, copy_bytes: int, frame_bytes: int) -> None:
    attempt = partial(_try, RUN_SHARE * settings.seconds, frame_bytes)

    def kept_rate(options: list[str]) -> float:
        trial = attempt(partial(_perf, copy_bytes, options), math.inf)
        return trial.rate * trial.kept

    options = max(PERF_CHOICES, key=kept_rate)
    table = Table(f"{FRAMES} frames in {copy_bytes:,} bytes; perf {' '.join(options) or 'plain'}")
    recorders: dict[str, Recorder] = {"dwell": _dwell, "perf": partial(_perf, copy_bytes, options)}
    for _ in range(settings.repeats):
        for tool, recorder in recorders.items():
            full_speed = attempt(recorder, math.inf)
            table.add(RATE, tool, _highest_rate(partial(attempt, recorder), full_speed) / 1000)
            table.add(AT_FULL_SPEED, tool, 100 * full_speed.kept)
    table.add(COMPLETE, "perf", perf_complete_percent())
    FILE.unlink()
    table.print()


def _loads(seconds: float) -> dict[str, tuple[Command, Command]]:
    """By type: further options, and a command that makes little else."""
    count = int(30_000 * seconds)
    loop = Shape().command
    copy: Command = ["dd", "if=/dev/zero", "of=copy", "status=none"]
    return {
        "sample": (["-F", 10_000], [built("paced.c"), 1, str(0.2 * seconds), FRAMES, 0]),
        "context_switch": ([], loop("switch", count / 4)),
        "syscall": ([], loop("syscall", count)),
        "filesystem": ([], [*copy, "bs=1", f"count={count // 2}"]),
        "page_fault": ([], loop("fault", count / 2)),
        "io": ([], [*copy, "bs=4k", f"count={count // 50}", "oflag=direct"]),
        "heap": ([], loop("heap", 10 * count)),
        "kmalloc": ([], ["ls", "-d", *["."] * (count // 5)]),
    }


def _drain(name: str, options: Command, command: Command) -> tuple[int, int]:
    """Gives the draining thread's CPU time, and the events of that type."""
    FILE.unlink(missing_ok=True)
    record: Command = [DWELL, "record", "--only", name, *options, "-o", FILE, "--"]
    before, after = run([*record, "sh", "-c", DRAINING_NS, "sh", *command]).stdout.split()
    counts = json.loads(run([DWELL, "info", "--json", FILE]).stdout)["events"]
    kinds = {"heap": ("heap_alloc", "heap_free"), "kmalloc": ("kmalloc", "kfree")}.get(name, [name])
    return int(after) - int(before), sum(counts.get(kind, 0) for kind in kinds)


def _measure_draining(settings: Settings) -> None:
    table = Table("the draining thread's CPU, ns for each")
    for name, (options, command) in _loads(settings.seconds).items():
        fixed_ns, fixed_events = _drain(name, options, ["true"])
        for _ in range(settings.repeats):
            cpu_ns, events = _drain(name, options, command)
            each_ns = (cpu_ns - fixed_ns) / (events - fixed_events)
            table.add_run("dwell", {Row(name, 0): each_ns}, flaw_of(FILE))
    table.print()


def _measure_big_machine(settings: Settings) -> None:
    if not BIG_MACHINE.exists():
        print("Skipping the simulated machines: build with -Dtests=true for them.\n")
        return
    table = Table("simulated CPUs: ns for a switch, its wake-up and 1/8 sample")
    switches = int(100_000 * settings.seconds)
    for _ in range(settings.repeats):
        for cpus in (2, 128, 512):
            draining_s = float(run([BIG_MACHINE, FILE, cpus, switches]).stdout.split()[1])
            table.add(Row(str(cpus), 0), "dwell", 1e9 * draining_s / switches)
    FILE.unlink()
    table.print()


def measure(settings: Settings) -> None:
    for copy_bytes, frame_bytes in COPY_BYTES.items():
        _measure_rate(settings, copy_bytes, frame_bytes)
    _measure_draining(settings)
    _measure_big_machine(settings)

"""Every malloc and free, 19 frames deep, beside heaptrack.

The added time is the program's own elapsed time, less what it takes unprofiled, over the calls of
all its threads. The added CPU is that of the whole process tree, from the profiler's start to its
finished file. With one path every allocation has the same stack; with 64, the innermost six frames
differ each time. Both tools must have counted every allocation.
"""

import json
import re
from collections.abc import Callable
from pathlib import Path

from bench.process import BenchError, Command, Finished, run
from bench.profilers import DWELL
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

ADDED_TIME = Row("added time, ns per call", 1)
ADDED_CPU = Row("added CPU, ns per call", 1)
SIZE = Row("bytes per call", 3)
REPORT = Row("report, ns per call", 1)

# About as many as heaptrack takes in.
PAIRS_PER_SECOND = 2_000_000
CASES = [(1, 1), (1, 64), (4, 1), (4, 64)]  # threads and paths

Outcome = tuple[Finished, Finished, Path, int]  # recording, report, file, allocations counted


def _dwell(command: Command) -> Outcome:
    recording = run([DWELL, "record", "--only", "heap", "-o", "heap.dwell", "--", *command])
    report = run([DWELL, "report", "heap", "--json", "heap.dwell"])
    count = sum(row["allocations"] for row in json.loads(report.stdout))
    return recording, report, Path("heap.dwell"), count


def _heaptrack(command: Command) -> Outcome:
    recording = run(["heaptrack", "-o", "heaptrack", *command])
    (file,) = Path().glob("heaptrack.*")
    report = run(["heaptrack_print", file])
    (count,) = re.findall(r"^calls to allocation functions: (\d+)", report.stdout, re.MULTILINE)
    return recording, report, file, int(count)


TOOLS: dict[str, Callable[[Command], Outcome]] = {"dwell": _dwell, "heaptrack": _heaptrack}


def _took_s(finished: Finished) -> float:
    return float(re.findall(r"^took (\S+)", finished.stdout, re.MULTILINE)[0])


def _measure_case(settings: Settings, threads: int, paths: int) -> None:
    pairs = int(PAIRS_PER_SECOND * settings.seconds / threads)
    calls = 2 * pairs * threads
    command: Command = [built("allocate.c", "-pthread"), threads, pairs, paths]
    table = Table(f"threads {threads}, paths {paths}")
    for _ in range(settings.repeats):
        alone = run(command)
        for name, tool in TOOLS.items():
            recording, report, file, count = tool(command)
            if count < pairs * threads:
                raise BenchError(f"{name} counted {count} of {pairs * threads} allocations")
            table.add(ADDED_TIME, name, 1e9 * (_took_s(recording) - _took_s(alone)) / calls)
            table.add(ADDED_CPU, name, 1e9 * (recording.cpu_s - alone.cpu_s) / calls)
            table.add(SIZE, name, file.stat().st_size / calls)
            table.add(REPORT, name, 1e9 * report.elapsed_s / calls)
            file.unlink()
    table.print()


def measure(settings: Settings) -> None:
    for threads, paths in CASES:
        _measure_case(settings, threads, paths)

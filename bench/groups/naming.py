"""Naming half a second of samples in Ceph's client, a C++ library with 240 MB of DWARF.

That is compressed and in a file of its own, as packages have it; or plain and within the library,
as a build leaves it. The wait is from the program's end until the names are there, and the CPU time
is all but the program's. dwell gives the inlines and the line of every address, samply those of
each function's first, and `perf script --inline` is stopped at 10 s. perf without them gives only
the symbol table's names, and is left out of the ratios.
"""

import re
from pathlib import Path

from bench.process import Command, run
from bench.profilers import Perf, Profiler
from bench.programs import SOURCES, last_times, timed
from bench.settings import Settings
from bench.table import Row, Table

WAIT = Row("wait, s")
CPU = Row("added CPU, s")
ROUNDS = 300
PATIENCE_S = 10


def _unstripped(program: Path) -> Path:
    (library,) = re.findall(r"libceph-common\S* => (\S+)", run(["ldd", program]).stdout)
    (build_id,) = re.findall(r"Build ID: (\w+)", run(["eu-readelf", "-n", library]).stdout)
    debug_file = f"/usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"
    whole = Path(Path(library).name).resolve()
    run(["eu-unstrip", library, debug_file, "-o", whole])
    run(["eu-elfcompress", "-q", "-t", "none", whole])
    return whole


def _name(table: Table, tool: str, profiler: Profiler, command: Command, then: Command) -> None:
    profiler.remove_files()
    steps = [run(step) for step in (profiler.record(timed(command)), then) if step]
    times = last_times()
    table.add(WAIT, tool, steps[-1].ended_s - times.ended_s)
    table.add(CPU, tool, sum(step.cpu_s for step in steps) - times.cpu_s)


def measure(settings: Settings) -> None:
    program = Path("configure").resolve()
    run(["gcc", "-O2", SOURCES / "configure.c", "-l:librados.so.2", "-o", program])
    whole = _unstripped(program)
    impatient = ["sh", "-c", f'timeout {PATIENCE_S} "$@" || [ $? = 124 ]', "sh"]
    for title, preloaded in (("compressed", ""), ("plain", whole)):
        command: Command = ["env", f"LD_PRELOAD={preloaded}", program, ROUNDS]
        table = Table(title)
        table.leave_out_of_ratios("perf, symbols")
        for profiler in settings.turns():
            if isinstance(profiler, Perf):
                _name(table, "perf, symbols", profiler, command, Perf.SCRIPT)
            else:
                _name(table, profiler.name, profiler, command, [])
        inlines = [*impatient, "perf", "script", "--inline", "-F", "ip,sym,srcline"]
        # The CPU time of a perf that was stopped is unknown.
        table.leave_out_of_ratios("perf")
        _name(table, "perf", Perf(), command, inlines)
        table.print()
    whole.unlink()

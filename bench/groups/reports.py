"""A report on the same work, sampled for a fifth of a run at 5,000 Hz, beside `perf report`.

perf is spared inlined functions, which dwell shows. Each tool records once, and reports repeatedly.
"""

from bench.process import Command, run
from bench.profilers import DWELL, Dwell, Perf, flaw_of
from bench.programs import lasting, timed
from bench.scaling import cost_of
from bench.settings import Settings
from bench.table import Row, Table

HZ = 5000
WORKLOADS = ("python3", "sqlite3", "g++")

PERF_TREE: Command = ["perf", "report", "--stdio", "--children", "-g", "caller", *Perf.READING]
REPORTS: dict[str, dict[str, Command]] = {
    "functions": {"dwell": [DWELL, "report", "functions", "--limit", 0], "perf": Perf().report()},
    "tree": {"dwell": [DWELL, "report", "tree"], "perf": PERF_TREE},
}


def measure(settings: Settings) -> None:
    for workload in (name for name in WORKLOADS if name in settings.workloads):
        for profiler in (Dwell(), Perf()):
            profiler.remove_files()
            run(profiler.record(timed(lasting(workload, settings.seconds / 5)), HZ))
        flaws = {"dwell": flaw_of(Dwell.files[0])}
        table = Table(workload)
        for _ in range(settings.repeats):
            for report, commands in REPORTS.items():
                for tool, command in commands.items():
                    cost = cost_of(command)
                    figures = {
                        Row(f"{report}, ms", 1): 1000 * cost.elapsed_s,
                        Row(f"{report}, peak MiB", 1): cost.peak_mib,
                    }
                    table.add_run(tool, figures, flaws.get(tool))
        table.print()

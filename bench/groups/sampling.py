"""Real programs, sampled at 1000 Hz with whole stacks.

These runs are long, so there is one for every three repeats; the last table has the median and the
spread of each ratio over the programs.

A workload's CPU time varies from run to run by as much as a profiler adds, so the added CPU is
not taken as a difference of runs. It is the sum of two parts, each as a share of the workload's:

  own     The profiler's CPU time from its start to the finished report: the kernel's account of
          the whole process tree, less the workload's account in the same run.
  inside  What sampling interrupts take from the program. A loop 30 frames (8 KB) deep adds up the
          gaps it sees in the time stamp counter, less those it sees unprofiled.

Neither holds cache misses, hooks on fork, exec and exit, or kernel threads' work; the workload's
CPU time, which holds the first two, is shown as a check. dwell's timer runs on every CPU, idle
ones too, where the peers' runs only with the target. That is not in the sum: "bystander" is what
it takes from each other CPU, measured by the same loop outside the recording.

The peers' timers start afresh in each process, so they miss most that live under a millisecond:
read their figures for short processes beside the samples per CPU second.

A stack is complete if it reaches the entry code of the C library or loader, or is all kernel in
fork, exec or exit. samply has no text report, so its time and CPU end when its files are written.
"""

import math
from dataclasses import replace
from statistics import median
from subprocess import DEVNULL, PIPE, Popen

from bench.process import BenchError, Command, run
from bench.profilers import HZ, Profiler
from bench.programs import built, last_times, lasting, timed
from bench.settings import Settings
from bench.table import Row, Table

PER_SAMPLE = Row("inside the program, us per sample", 1)
BYSTANDER = Row("bystander, % of its CPU")

SAMPLES = Row("samples per CPU second", 0, higher_is_better=True)
COMPLETE = Row("complete stacks, %", higher_is_better=True)
WORKLOAD_CPU = Row("workload's CPU, s")
OWN_CPU = Row("added CPU: own, %")
INSIDE_CPU = Row("added CPU: inside, %")
ADDED_CPU = Row("added CPU: sum, %")
SIZE = Row("bytes per sample", 1)
TO_REPORT = Row("command's end to report, s", 3)


def _gaps_of_bystander(profiler: Profiler, gaps: Command) -> float:
    """Runs the loop while the profiler records cat, which waits for its input to end."""
    command = [str(word) for word in profiler.record(["sh", "-c", "echo begun; exec cat"])]
    with Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL) as recorder:
        if not (recorder.stdout and recorder.stdout.readline()):
            raise BenchError(f"{' '.join(command)} failed")
        return float(run(gaps).stdout)


def _measure_interrupts(settings: Settings) -> Table:
    gaps: Command = [built("gaps.c"), int(30 * settings.seconds), 30]
    alone = median(float(run(gaps).stdout) for _ in range(settings.repeats))
    table = Table("interrupts")
    for profiler in settings.turns():
        share = float(run(profiler.record(gaps)).stdout) - alone
        table.add(PER_SAMPLE, profiler.name, 1e6 * share / HZ)
        profiler.remove_files()
        table.add(BYSTANDER, profiler.name, 100 * (_gaps_of_bystander(profiler, gaps) - alone))
    return table


def _measure_run(table: Table, profiler: Profiler, command: Command, sample_us: float) -> None:
    steps = [run(profiler.record(timed(command)))]
    if report := profiler.report():
        steps.append(run(report))
    workload = last_times()

    profile = profiler.profile()
    samples = profile.total()
    complete = sum(count for stack, count in profile.items() if stack.is_complete())
    own = sum(step.cpu_s for step in steps) / workload.cpu_s - 1
    inside = samples * sample_us / 1e6 / workload.cpu_s
    figures = {
        SAMPLES: samples / workload.cpu_s,
        COMPLETE: 100 * complete / samples,
        WORKLOAD_CPU: workload.cpu_s,
        OWN_CPU: 100 * own,
        INSIDE_CPU: 100 * inside,
        ADDED_CPU: 100 * (own + inside),
        SIZE: profiler.size_bytes() / samples,
        TO_REPORT: steps[-1].ended_s - workload.ended_s,
    }
    table.add_run(profiler.name, figures, profiler.flaw())


def measure(settings: Settings) -> None:
    interrupts = _measure_interrupts(settings)
    interrupts.print()
    long_runs = replace(settings, repeats=math.ceil(settings.repeats / 3))
    summary = Table("all programs")
    for workload in settings.workloads:
        command = lasting(workload, settings.seconds)
        table = Table(workload)
        for profiler in long_runs.turns():
            _measure_run(table, profiler, command, interrupts.median(PER_SAMPLE, profiler.name))
        table.print()
        for row in (ADDED_CPU, SIZE, TO_REPORT):
            for ratio in table.ratios(row):
                summary.add(Row(f"ratio of {row.label.split(',')[0]}"), "dwell", ratio)
    summary.print()

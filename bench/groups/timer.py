"""What sampling takes from a program, beside the same timer with nothing to do.

A loop below frames of 256 bytes adds up the gaps that it sees in the time stamp counter, less
those that it sees with no timer. The ratio is to the empty timer, which no profiler can beat.
"""

from bench.process import Command, run
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

EMPTY = "empty timer"
CASES = [(hz, frames) for hz in (1000, 10_000) for frames in (30, 200)]


def _taken_percent(command: Command) -> float:
    return 100 * float(run(command).stdout)


def measure(settings: Settings) -> None:
    table = Table("slowdown, %")
    for hz, frames in CASES:
        row = Row(f"{hz:,} Hz, {frames} frames")
        gaps: Command = [built("gaps.c"), int(30 * settings.seconds), frames]
        for _ in range(settings.repeats):
            alone = _taken_percent(gaps)
            table.add(row, EMPTY, _taken_percent([built("empty_timer.c"), hz, *gaps]) - alone)
            for profiler in settings.profilers:
                profiler.remove_files()
                taken = _taken_percent(profiler.record(gaps, hz)) - alone
                table.add_run(profiler.name, {row: taken}, profiler.flaw())
                table.leave_out_of_ratios(profiler.name)
    table.print()

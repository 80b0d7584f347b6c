"""The top functions and their shares of the samples, by dwell and by perf with DWARF stacks.

Each tool records its own runs, so the shares differ by sampling noise at least. To compare like
with like, inlined functions count as the function they lie in, time in a function without a
symbol goes to its nearest named caller, and time in the kernel is one row.
"""

from collections import Counter
from dataclasses import replace

from bench.process import run
from bench.profilers import Dwell, Perf
from bench.programs import lasting
from bench.settings import Settings
from bench.stacks import Profile, plain_name
from bench.table import print_columns

TOP = 10


def _self_percentages(profile: Profile) -> dict[str, float]:
    samples: Counter[str] = Counter()
    for stack, count in profile.items():
        named = next(filter(None, reversed(stack.user)), "[unknown]")
        samples["[kernel]" if stack.kernel else plain_name(named)] += count
    return {name: 100 * count / samples.total() for name, count in samples.most_common()}


def _print_comparison(workload: str, ours: dict[str, float], perfs: dict[str, float]) -> None:
    our_top, perfs_top = list(ours)[:TOP], list(perfs)[:TOP]
    lines = [[workload, "dwell, %", "perf, %", "difference"]]
    for name in dict.fromkeys(our_top + perfs_top):
        a, b = ours.get(name, 0), perfs.get(name, 0)
        lines.append([name[:70], f"{a:5.1f}", f"{b:5.1f}", f"{a - b:+5.1f}"])
    shared = len(set(our_top) & set(perfs_top))
    overlap = sum(min(share, perfs.get(name, 0)) for name, share in ours.items())
    lines.append([f"{shared} of the top {TOP} shared; profiles overlap {overlap:.1f}%", "", "", ""])
    print_columns(lines)


def measure(settings: Settings) -> None:
    pair = replace(settings, profilers=[Dwell(), Perf()])
    for workload in settings.workloads:
        profiles: dict[str, Profile] = {profiler.name: Counter() for profiler in pair.profilers}
        for profiler in pair.turns():
            run(profiler.record(lasting(workload, settings.seconds)))
            profiles[profiler.name] += profiler.profile()
        _print_comparison(workload, *map(_self_percentages, profiles.values()))

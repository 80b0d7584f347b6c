"""The group "sampling", with no capabilities and 8 MiB of locked memory, as a plain user has.

dwell and perf then copy stacks through perf events, and cannot sample the kernel's code; dwell's
marks for that time are not counted as samples. Their uid stays 0, so that they reach the files.
samply does not start under those conditions, so it keeps root's privileges.
"""

import dataclasses
from collections import Counter

from bench.groups import sampling
from bench.process import Command
from bench.profilers import HZ, Perf, Profiler, Samply
from bench.settings import Settings
from bench.stacks import Profile

PLAIN_USER = ["prlimit", f"--memlock={8 << 20}", "setpriv", "--bounding-set=-all"]


class UserPerf(Perf):
    """With a ring as large as the one that dwell has for samples on two CPUs."""

    def record(self, command: Command, hz: int = HZ) -> Command:
        options = "--call-graph dwarf,65528 -z -m 2M --no-bpf-event --no-buildid -N".split()
        event = ["-e", "cpu-clock:u", "--user-callchains"]
        return ["perf", "record", *event, "-F", hz, *options, "--", *command]


class Unprivileged(Profiler):
    def __init__(self, profiler: Profiler) -> None:
        self.profiler = UserPerf() if isinstance(profiler, Perf) else profiler
        self.name = profiler.name
        self.files = profiler.files

    def record(self, command: Command, hz: int = HZ) -> Command:
        return [*PLAIN_USER, *self.profiler.record(command, hz)]

    def report(self) -> Command | None:
        return self.profiler.report()

    def profile(self) -> Profile:
        samples = self.profiler.profile().items()
        return Counter({stack: count for stack, count in samples if stack.user})


def measure(settings: Settings) -> None:
    profilers = [p if isinstance(p, Samply) else Unprivileged(p) for p in settings.profilers]
    sampling.measure(dataclasses.replace(settings, profilers=profilers))

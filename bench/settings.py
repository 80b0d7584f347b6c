"""What the command line chose."""

from collections.abc import Iterator
from dataclasses import dataclass

from bench.profilers import Profiler


@dataclass(frozen=True)
class Settings:
    profilers: list[Profiler]
    workloads: list[str]
    repeats: int
    seconds: float  # the least that a workload runs

    def turns(self) -> Iterator[Profiler]:
        """Each profiler `repeats` times, interleaved, so that drift in the machine hits all."""
        for _ in range(self.repeats):
            for profiler in self.profilers:
                profiler.remove_files()
                yield profiler

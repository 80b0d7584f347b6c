"""Measures dwell beside perf and samply. Figures are medians, with the least and the greatest."""

import argparse
import contextlib
import os
import platform
import re
import shutil
import sys
import tempfile
from pathlib import Path

from bench.groups import (
    agreement,
    build,
    exports,
    flight,
    heap,
    huge,
    imports,
    markers,
    naming,
    queries,
    python,
    rate,
    reports,
    sampling,
    shapes,
    startup,
    timer,
    tracing,
    unprivileged,
    viewer,
)
from bench.process import BenchError, run
from bench.profilers import DWELL, Dwell, Perf, Profiler, Samply
from bench.programs import WORKLOADS
from bench.settings import Settings

GROUPS = {
    "startup": startup,
    "timer": timer,
    "sampling": sampling,
    "unprivileged": unprivileged,
    "agreement": agreement,
    "python": python,
    "heap": heap,
    "markers": markers,
    "tracing": tracing,
    "rate": rate,
    "build": build,
    "flight": flight,
    "viewer": viewer,
    "reports": reports,
    "naming": naming,
    "shapes": shapes,
    "huge": huge,
    "queries": queries,
    "imports": imports,
    "exports": exports,
}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("-g", "--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("-w", "--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("-r", "--repeats", type=int, help="runs of each profiler (default 3)")
    parser.add_argument("-s", "--seconds", type=float, help="length of a run (default 10)")
    parser.add_argument("--quick", action="store_true", help="one run of a second, as a smoke test")
    options = parser.parse_args()
    for name, usual in (("repeats", 3), ("seconds", 10)):
        if getattr(options, name) is None:
            setattr(options, name, 1 if options.quick else usual)
        elif getattr(options, name) <= 0:
            parser.error(f"--{name} must be above zero")
    return options


def available_profilers() -> list[Profiler]:
    if shutil.which("samply"):
        return [Dwell(), Perf(), Samply()]
    print("Skipping samply: it is not on the PATH, and micromamba did not supply it.")
    return [Dwell(), Perf()]


def describe(settings: Settings) -> None:
    model = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    print(f"{os.cpu_count()} x {model}, Linux {platform.release()}, load {os.getloadavg()[0]:.1f}")
    programs = [DWELL, *(peer.name for peer in settings.profilers[1:])]
    print(", ".join(run([str(program), "--version"]).stdout.strip() for program in programs))
    print(f"Median (least..greatest) of {settings.repeats}; runs of {settings.seconds} s or more\n")


def main() -> None:
    options = parse_options()
    settings = Settings(available_profilers(), options.workloads, options.repeats, options.seconds)
    describe(settings)
    with tempfile.TemporaryDirectory(prefix="dwell-bench-") as scratch, contextlib.chdir(scratch):
        for name in options.groups:
            print(f"== {name} ==\n{(GROUPS[name].__doc__ or '').strip()}\n", flush=True)
            GROUPS[name].measure(settings)


if __name__ == "__main__":
    try:
        main()
    except BenchError as error:
        sys.exit(f"scripts/bench: {error}")

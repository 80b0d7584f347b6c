"""How to run each profiler at its best, and how to read back the stacks it recorded."""

import bisect
import gzip
import json
import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.process import Command, run
from bench.stacks import Profile, Stack

HZ = 1000
DWELL = Path(__file__).resolve().parents[1] / "build/dwell"
# Real programs have a few places from which no tool can unwind.
MAY_CUT = 0.001


def flaw_of(recording: Path) -> str | None:
    """Why a run of dwell's does not count: losing events or cutting stacks would save it time."""
    info = json.loads(run([DWELL, "info", "--json", recording]).stdout)
    if lost := sum(info["lost"].values()):
        return f"lost {lost:,} events"
    incomplete, total = info["stacks"]["incomplete"], info["stacks"]["total"]
    return f"cut {incomplete:,} of {total:,} stacks" if incomplete > total * MAY_CUT else None


class Profiler(ABC):
    name: str
    files: tuple[Path, ...]  # what a recording consists of

    @abstractmethod
    def record(self, command: Command, hz: int = HZ) -> Command:
        """The command that samples `command`."""

    @abstractmethod
    def report(self) -> Command | None:
        """The command that prints the top functions, if it has one."""

    @abstractmethod
    def profile(self) -> Profile:
        """The samples of the last recording."""

    def flaw(self) -> str | None:
        """Why the last recording does not count. The peers get the benefit of the doubt."""
        return None

    def size_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    def remove_files(self) -> None:
        for file in self.files:
            file.unlink(missing_ok=True)


def _stack(frames: Iterable[tuple[str, bool]]) -> Stack:
    """From pairs of a name and whether it is the kernel's, innermost first."""
    ordered = list(frames)[::-1]
    return Stack(
        user=tuple(name for name, in_kernel in ordered if not in_kernel),
        kernel=tuple(name for name, in_kernel in ordered if in_kernel),
    )


class Dwell(Profiler):
    name = "dwell"
    files = (Path("profile.dwell"),)

    def record(self, command: Command, hz: int = HZ) -> Command:
        return [DWELL, "record", "--only", "sample", "-F", hz, "--", *command]

    def report(self) -> Command:
        return [DWELL, "report"]

    def flaw(self) -> str | None:
        return flaw_of(self.files[0])

    def profile(self) -> Profile:
        """Without Python's frames, which the peers lack."""
        events = map(json.loads, run([DWELL, "events", "--native"]).stdout.splitlines())
        return Counter(
            _stack(
                (re.sub(r".*\+0x\w+$", "", frame["function"]), frame.get("kernel", False))
                for frame in event["stack"]
                if not frame.get("inlined") and not re.search(r"\.py$|^<", frame["module"])
            )
            for event in events
            if event["type"] == "sample"
        )


class Perf(Profiler):
    """Its largest stack copy, compressed, into a large ring; no BPF side band and no build ids."""

    name = "perf"
    files = (Path("perf.data"),)
    READING = ("--no-inline", "--max-stack", "1024")
    SCRIPT = ("perf", "script", "-F", "comm,ip,sym", *READING)

    def record(self, command: Command, hz: int = HZ) -> Command:
        options = "--call-graph dwarf,65528 -z -m 64M --no-bpf-event --no-buildid -N".split()
        return ["perf", "record", "-e", "cpu-clock", "-F", hz, *options, "--", *command]

    def report(self) -> Command:
        return ["perf", "report", "--stdio", "--children", "-g", "none", *self.READING]

    def profile(self) -> Profile:
        return self.parse(run(self.SCRIPT).stdout)

    @staticmethod
    def parse(text: str) -> Profile:
        return Counter(
            _stack(
                (name.replace("[unknown]", ""), len(address) == 16)
                for address, name in re.findall(r"^\t *(\w+) (.*)", sample, re.MULTILINE)
                if address != "f" * 16  # how perf ends a stack that it could not follow
            )
            for sample in text.split("\n\n")
            if sample.strip()
        )


class Samply(Profiler):
    """With its file of symbols, without which the recording has no names."""

    name = "samply"
    files = (Path("samply.json.gz"), Path("samply.json.syms.json"))

    def record(self, command: Command, hz: int = HZ) -> Command:
        options: Command = ["--save-only", "--unstable-presymbolicate", "-o", self.files[0]]
        return ["samply", "record", "--rate", hz, *options, "--", *command]

    def report(self) -> None:
        return None

    def profile(self) -> Profile:
        recording = json.loads(gzip.decompress(self.files[0].read_bytes()))
        symbols = json.loads(self.files[1].read_text())
        tables = {
            library["debug_name"]: sorted(
                (row["rva"], row["size"] or 0, symbols["string_table"][row["symbol"]])
                for row in library["symbol_table"]
            )
            for library in symbols["data"]
        }
        libraries = [tables.get(library["debugName"], []) for library in recording["libs"]]
        categories = [category["name"] for category in recording["meta"]["categories"]]

        profile: Profile = Counter()
        for thread in recording["threads"]:
            frames = [
                (self._name(thread, libraries, frame), categories[category] == "Kernel")
                for frame, category in enumerate(thread["frameTable"]["category"])
            ]
            table, samples = thread["stackTable"], thread["samples"]
            # It adds samples of its own making, without a stack or CPU time, for time asleep.
            for node, cpu_us in zip(samples["stack"], samples["threadCPUDelta"]):
                stack = []
                while node is not None:
                    stack.append(frames[table["frame"][node]])
                    node = table["prefix"][node]
                if stack or cpu_us:
                    profile[_stack(stack)] += 1
        return profile

    @staticmethod
    def _name(thread: Any, libraries: list[list[tuple[int, int, str]]], frame: int) -> str:
        resource = thread["funcTable"]["resource"][thread["frameTable"]["func"][frame]]
        if resource < 0:
            return ""
        symbols: list[tuple[int, int, str]] = libraries[thread["resourceTable"]["lib"][resource]]
        address = thread["frameTable"]["address"][frame]
        after = bisect.bisect(symbols, address, key=lambda symbol: symbol[0])
        return symbols[after - 1][2] if after else ""

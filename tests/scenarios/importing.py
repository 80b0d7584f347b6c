"""Writes the files of other tools, and reads what dwell makes of them."""

import json
from collections import Counter
from pathlib import Path

from harness import Recording


def saved(contents, name="input"):
    """A file that the reading commands are given as it is."""
    if not isinstance(contents, (str, bytes)):
        contents = json.dumps(contents)
    if isinstance(contents, str):
        contents = contents.encode(errors="surrogateescape")
    Path(name).write_bytes(contents)
    return Recording(Path(name).resolve())


def exported(recording, format, *options):
    path = Path(f"exported.{format}").resolve()
    recording.read("export", "--format", format, "-o", path, *options)
    return Recording(path)


def folded(recording, *options):
    """From each whole stack, as text, to its value."""
    totals = Counter()
    for line in recording.read("export", "--format", "folded", *options).split("\n")[:-1]:
        stack, value = line.rsplit(" ", 1)
        totals[stack] += int(value)
    return totals


def self_costs(recording, *options):
    rows = recording.report("functions", *options)
    # The loader and the program each have a _start.
    costs = Counter()
    for row in rows:
        costs[row["function"]] += row["self"]
    return dict(+costs)


def perf_sample(frames, comm="app", ids="7", time=1.0, period="", event="cycles"):
    """`frames` are innermost first."""
    chain = "".join(f"\t{0x1000 + i:16x} {name} (/bin/app)\n" for i, name in enumerate(frames))
    return f"{comm} {ids:>5} {time:12.6f}: {period:>10} {event}: \n{chain}\n"


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(*fields):
    """A protocol buffer of (number, value) pairs, whose values are integers or bytes."""
    return b"".join(
        varint(number << 3) + varint(value)
        if isinstance(value, int)
        else varint(number << 3 | 2) + varint(len(value)) + value
        for number, value in fields
    )


class Pprof:
    """As Go writes it, with the strings last."""

    def __init__(self, *types):
        self.strings = {"": 0}
        self.locations = {}
        self.fields = []
        for name, unit in types:
            self.add(1, (1, self.string(name)), (2, self.string(unit)))

    def string(self, text):
        return self.strings.setdefault(text, len(self.strings))

    def add(self, number, *fields):
        self.fields.append((number, message(*fields)))

    def location(self, *names):
        """Of a function, after those inlined into it."""
        if names not in self.locations:
            self.locations[names] = number = 1000 + len(self.locations)
            lines = []
            for depth, name in enumerate(names):
                function = number * 10 + depth
                self.add(5, (1, function), (2, self.string(name)), (4, self.string("a.go")))
                lines.append((4, message((1, function), (2, 10 + depth))))
            self.add(4, (1, number), *lines)
        return self.locations[names]

    def sample(self, frames, *values, thread=None):
        """`frames` are innermost first: names, or the ids of locations."""
        ids = [self.location(frame) if isinstance(frame, str) else frame for frame in frames]
        label = message((1, self.string("thread")), (2, self.string(thread or "")))
        packed = b"".join(map(varint, ids))
        self.add(2, (1, packed), *((2, v) for v in values), *([(3, label)] if thread else []))
        return self

    def __bytes__(self):
        strings = ((6, text.encode(errors="surrogateescape")) for text in self.strings)
        return message(*self.fields, *strings)


def perfcore_event(type, stack=(), pid=5, tid=5, timestamp=1000, lost_samples=0, **extra):
    common = {"pid": pid, "tid": tid, "timestamp": timestamp, "lost_samples": lost_samples}
    return {"type": type, **extra, **common, "stack": list(stack)}

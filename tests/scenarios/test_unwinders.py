"""The compact rules agree with readelf, and the kernel's unwinder with the recorder's."""

import bisect
import random
import re
from pathlib import Path

import pytest
from harness import DWELL, PYTHON, WORKLOADS, Stacks, run

RULES = DWELL.parent / "tests/unit/rules"
LIBRARIES = Path("/usr/lib/x86_64-linux-gnu")


class Rules:
    def __init__(self, program):
        rows = [line.split() for line in run(RULES, program).stdout.splitlines()]
        self.starts = [int(row[0], 16) for row in rows]
        self.rules = [(row[1], int(row[2]), int(row[3])) for row in rows]

    def within(self, start, end):
        first = bisect.bisect_right(self.starts, start) - 1
        return set(self.rules[first : bisect.bisect_left(self.starts, end)])


def readelf_rows(program):
    """(start, end, {column: rule}) for every row that readelf interprets."""
    text = run("readelf", "--debug-dump=frames-interp,no-follow-links", program).stdout
    common = {}
    for entry in re.sub(r"r\d+ \((\w+)\)", r"\1", text).split("\n\n"):
        title, *table = entry.strip().split("\n")
        rows = [dict(zip(table[0].split(), line.split())) for line in table[1:]]
        if " CIE" in title:
            common[title.split()[0]] = rows
        elif function := re.search(r"FDE cie=(\w+) pc=(\w+)\.\.(\w+)", title):
            rows = rows or [row | {"LOC": function[2]} for row in common[function[1]]]
            edges = [int(row["LOC"], 16) for row in rows] + [int(function[3], 16)]
            yield from (span for span in zip(edges, edges[1:], rows) if span[0] < span[1])


def expected_kinds(row):
    """The rule that a row must become, or the kinds that it may if it has an expression."""
    frame = re.fullmatch(r"(rsp|rbp|r11)\+(\d+)", row["CFA"])
    saved = re.fullmatch(r"u|s|c([-+]\d+)", row.get("rbp", "u"))
    if row["ra"] == "u":
        return {("outermost", 0, 0)}
    if row["CFA"] == "exp":
        return {("rich", 0, 0), ("signal", 0, 0), ("rsp", 8, 0), ("rsp", 16, 0)}
    if not frame or not saved or row["ra"] != "c-8" or row.get("rsp", "u") != "u":
        return {("rich", 0, 0)}
    return {(frame[1], int(frame[2]), int(saved[1] or 0))}


PROGRAMS = {
    "libc": lambda build: LIBRARIES / "libc.so.6",
    "loader": lambda build: LIBRARIES / "ld-linux-x86-64.so.2",
    "libstdc++": lambda build: LIBRARIES / "libstdc++.so.6",
    "python3": lambda build: Path(PYTHON).resolve(),
    "rust": lambda build: build(WORKLOADS / "words.rs"),
    "static": lambda build: build("spin.c", "-static", "-Wl,--no-eh-frame-hdr"),
    "debug_frame": lambda build: build("spin.c", "-fno-asynchronous-unwind-tables", "-gz"),
}


@pytest.mark.unprivileged
@pytest.mark.parametrize("name", PROGRAMS)
def test_rules_agree_with_readelf(build, name):
    program = PROGRAMS[name](build)
    rules = Rules(program)
    rows = list(readelf_rows(program))
    wrong = [
        (hex(start), row, found)
        for start, end, row in rows
        if not (found := rules.within(start, end)) <= expected_kinds(row) or not found
    ]
    assert len(rows) > 10
    assert not wrong, f"{len(wrong)} of {len(rows)} rows differ: {wrong[:5]}"


@pytest.mark.unprivileged
def test_damaged_unwind_data_is_survived(build):
    program = build("spin.c")
    sections = run("readelf", "-SW", program).stdout
    first, _ = re.search(r"\.eh_frame_hdr +\w+ +\w+ (\w+) (\w+)", sections).groups()
    last, size = re.search(r"\.eh_frame +\w+ +\w+ (\w+) (\w+)", sections).groups()
    chance, outputs = random.Random(1), set()
    for _ in range(150):
        image = bytearray(program.read_bytes())
        for _ in range(chance.randint(1, 8)):
            place = chance.randrange(int(first, 16), int(last, 16) + int(size, 16))
            image[place] = chance.choice([0, 0x80, 0xFF, chance.randrange(256)])
        Path("damaged").write_bytes(image)
        outputs.add(run(RULES, "damaged").stdout)
    assert len(outputs) > 30, "the damage must have mattered"


COMMANDS = {
    "python3": lambda build: (PYTHON, WORKLOADS / "job.py", 30),
    "sqlite3": lambda build: ("sqlite3", ":memory:", *[f".read {WORKLOADS}/queries.sql"] * 4),
    "rust": lambda build: (build(WORKLOADS / "words.rs"), 25),
    "g++": lambda build: ("g++", "-O1", "-c", WORKLOADS / "templates.cc"),
    "signals": lambda build: (build("signal_handler.c"), 400),
}


@pytest.mark.parametrize("name", COMMANDS)
def test_both_unwinders_give_the_same_stacks(dwell, build, name):
    options = ("--verify-stacks", "-t", "context_switch", "-F", "2000")
    recording = dwell.record(*COMMANDS[name](build), options=options)
    counts = re.search(r"(\d+) stacks were unwound both ways; (\d+) differed", recording.stderr)
    assert int(counts[1]) >= 200
    assert int(counts[2]) == 0


def test_faults_of_a_prologue_that_probes_a_large_frame(dwell, build):
    program = build("probed_frame.c", "-fstack-clash-protection")
    recording = dwell.record(program, options=("-t", "page_fault"))
    faults = Stacks.parse(recording.read("export", "--format=folded", "--measure=faults"))
    faults.assert_rooted("main", "huge_frame", at_least=1000)

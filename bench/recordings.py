"""Recordings of a given size, for the groups that measure reading."""

import functools
import json
from pathlib import Path

from bench.process import run
from bench.profilers import DWELL
from bench.programs import SOURCES, Shape, built

# Three segments, which is the least that can be prolonged.
SEED_EVENTS = 2_400_000


def event_count(recording: Path) -> int:
    return int(json.loads(run([DWELL, "info", "--json", recording]).stdout)["event_count"])


@functools.cache
def _prolonger() -> Path:
    program = Path("prolong").resolve()
    flags = run("pkg-config --cflags --libs glib-2.0 libzstd libxxhash".split()).stdout.split()
    inputs = [SOURCES / "prolong.c", DWELL.parent / "libdwell.a"]
    run(
        ["gcc", "-O2", "-D_GNU_SOURCE", "-I", SOURCES / "../../src", *inputs, *flags, "-o", program]
    )
    return program


def prolong(seed: Path, events: int, recording: Path) -> None:
    draft = recording.with_suffix(".part")
    run([_prolonger(), seed, events, draft])
    draft.rename(recording)


def record_maze(recording: Path, shape: Shape, least_events: int, program: Path) -> None:
    """With events of every type. The program is built at that path."""
    run(["gcc", "-O2", "-g", "-D_GNU_SOURCE", SOURCES / "maze.c", "-o", program])
    rounds = least_events // (6 if shape.threads > 1 else 2)
    maze = [program.resolve(), shape.threads, shape.stacks, shape.frames, rounds]
    run([DWELL, "record", "-t", "all", "-o", recording, "--", *map(str, maze)])


def record_crowd(recording: Path, threads: int, events: int) -> None:
    """With the default types, and at least that many events."""
    least = min(events, SEED_EVENTS)
    # A request makes one to three events.
    requests = least // 2
    while True:
        run([DWELL, "record", "-o", recording, "--", built("crowd.c", "-g"), threads, requests])
        if (count := event_count(recording)) >= least:
            break
        requests = round(1.05 * requests * least / count)
    if count < events:
        prolong(recording, events, recording)

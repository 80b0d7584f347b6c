"""Recordings of earlier versions open with the figures that those versions gave.

format1 and format1_heap are by the first release, and have all its event types between them.
tests/fixtures/record.sh adds another. Its JSON file is what this file prints for it, with the same
dwell.
"""

import json
import re
import sys
from pathlib import Path

import pytest
from harness import DWELL, TOP, Recording, Stacks, run

pytestmark = pytest.mark.unprivileged

FIXTURES = sorted((TOP / "tests/fixtures").glob("*.dwell"))

MEASURES = """
    cpu samples blocked runnable wall critical syscalls syscall-time faults allocs alloc-bytes
    leaked-bytes peak-bytes kmalloc-bytes kmalloc-live-bytes io-bytes io-time
""".split()


def stacks_by_measure(recording):
    """Of those that were recorded."""
    command = (DWELL, "export", "--format=folded", recording.path, "--measure")
    results = {measure: run(*command, measure, status=None) for measure in MEASURES}
    return {name: Stacks.parse(one.stdout) for name, one in results.items() if not one.returncode}


def figures(recording):
    info = recording.info()
    by_measure = stacks_by_measure(recording)
    return {
        "duration_ns": info["duration_ns"],
        "events": {type: count for type, count in info["events"].items() if count},
        "totals": {measure: stacks.total for measure, stacks in by_measure.items()},
        "heaviest": {
            measure: ";".join(max((s.count, s.frames) for s in stacks)[1][-2:])
            for measure, stacks in by_measure.items()
        },
    }


def expected(fixture):
    return json.loads(fixture.with_suffix(".json").read_text())


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: fixture.stem)
def test_figures(fixture):
    assert figures(Recording(fixture)) == expected(fixture)


def test_python_frames_and_cgroups():
    recording = Recording(TOP / "tests/fixtures/format1_python.dwell")
    cgroups = {row["label"]: row["cgroup"] for row in recording.report("processes")}
    assert (cgroups["python3 job.py"], cgroups["busybox"]) == ("/jobs", "/")
    assert recording.stacks().through("<module>", "count", "count.<locals>.<genexpr>")


def test_every_event_type_is_in_a_fixture(dwell):
    listing = dwell.run("events", "--help").stdout.split("Types")[1].split("\n\n")[0]
    types = set(re.findall(r"^  (\w+)", listing, re.MULTILINE))
    assert types == {type for fixture in FIXTURES for type in expected(fixture)["events"]}


if __name__ == "__main__":
    print(json.dumps(figures(Recording(Path(sys.argv[1]))), indent=2))

"""Recordings of released versions open with the figures that those versions gave.

Each was made with `-t all` in the guest. Its JSON file is figures() as run with that same dwell.
"""

import json

import pytest
from harness import TOP, Recording
from tracing import weights

pytestmark = pytest.mark.unprivileged

MEASURES = """
    cpu samples blocked runnable wall critical syscalls syscall-time faults allocs alloc-bytes
    leaked-bytes peak-bytes kmalloc-bytes kmalloc-live-bytes io-bytes io-time
""".split()


def figures(recording):
    info = recording.info()
    by_measure = {measure: weights(recording, measure) for measure in MEASURES}
    return {
        "duration_ns": info["duration_ns"],
        "events": {type: count for type, count in info["events"].items() if count},
        "totals": {measure: stacks.total for measure, stacks in by_measure.items()},
        "heaviest": {
            measure: ";".join(max((s.count, s.frames) for s in stacks)[1][-2:])
            for measure, stacks in by_measure.items()
        },
    }


@pytest.mark.parametrize("name", ["format1"])
def test_released_recording(name):
    fixture = TOP / "tests/fixtures" / name
    expected = json.loads(fixture.with_suffix(".json").read_text())
    assert figures(Recording(fixture.with_suffix(".dwell"))) == expected

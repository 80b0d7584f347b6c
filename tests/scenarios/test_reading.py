"""The reading commands, on real recordings."""

import csv
import io
import json
import os
import random
import re
from xml.etree import ElementTree

import pytest
from harness import Recording, Stacks

TABLES = [("functions",), ("tree",), ("tree", "--invert"), ("callers", "--function", "work")]
TABLES += [("processes",)]

HOSTILE_NAMES = [
    "a;b c 12",
    "line\nbreak",
    "</script><x>",
    "&amp;\"',]]>",
    "\x1b[31mred\x07",
    os.fsdecode(b"\xff\xfebad"),
    "=1+1",
]


@pytest.fixture(scope="module")
def recording(dwell, build, scratch):
    """Two processes, one after the other: spin, then recurse."""
    script = f"{build('spin.c')} 400; {build('recurse.c')} 10; true"
    return dwell.record("sh", "-c", script, output=scratch / "reading.dwell")


def test_every_view_counts_the_same_samples(recording):
    count = recording.info()["events"]["sample"]
    (period_ns,) = {sample["period_ns"] for sample in recording.samples()}
    assert period_ns == pytest.approx(10**6, rel=0.005)
    assert len(recording.samples()) == count
    assert recording.stacks().total == count
    assert sum(row["self"] for row in recording.report("functions", "--measure=samples")) == count
    assert Stacks.parse(recording.read("export", "--format", "folded")).total == count * period_ns


def test_info_has_the_promised_keys(recording):
    info = recording.info()
    assert {"format_version", "finished", "duration_ns", "events", "lost", "skipped"} <= set(info)
    assert {"total", "incomplete", "in_kernel"} <= set(info["stacks"])


def test_functions_count_recursion_once(recording):
    rows = {row["function"]: row for row in recording.report("functions", "--measure=samples")}
    stacks = recording.stacks()
    assert rows["descend"]["total"] == stacks.through("descend").total
    assert rows["heavy"]["self"] == stacks.where(lambda stack: stack.frames[-1] == "heavy").total
    assert rows["heavy"]["module"].endswith("spin")


def test_summary_fits_a_screen_and_names_what_was_slow(recording):
    summary = recording.read("report")
    assert "heavy" in summary and "bottom" in summary
    assert len(summary.splitlines()) <= 50
    assert "\x1b" not in summary


def test_callers_show_both_sides(recording):
    text = recording.read("report", "callers", "--function", "work")
    assert all(name in text for name in ("main", "heavy", "light"))
    assert "bottom" not in text


@pytest.mark.parametrize("view", TABLES, ids=" ".join)
def test_csv_and_json_hold_the_same_table(recording, view):
    rows = recording.report(*view)
    csv_rows = list(csv.DictReader(io.StringIO(recording.read("report", *view, "--csv"))))
    assert len(rows) == len(csv_rows) > 0
    for row, csv_row in zip(rows, csv_rows):
        assert list(row) == list(csv_row)
        for key, value in row.items():
            assert type(value) is not int or csv_row[key] == str(value)


@pytest.mark.parametrize("key", ["pid", "tid", "cpu"])
def test_filters_by_id(recording, key):
    samples = recording.samples()
    for value in {sample[key] for sample in samples}:
        expected = [sample for sample in samples if sample[key] == value]
        assert recording.samples(f"--{key}", value) == expected
        assert recording.stacks(f"--{key}", value).total == len(expected)
        assert recording.info(f"--{key}", value)["stacks"]["total"] == len(expected)


def test_filter_by_name(recording):
    expected = recording.stacks().where(lambda stack: stack.thread == "recurse")
    assert set(recording.stacks("--comm", "recurse")) == set(expected) != set()


def test_filter_by_time(recording):
    window = ("--from", "200ms", "--to", "0.4s")
    expected = [sample for sample in recording.samples() if 200e6 <= sample["time_ns"] < 400e6]
    assert recording.samples(*window) == expected != []
    assert recording.stacks(*window).total == len(expected)


def test_damage_never_crashes_a_reader(dwell, recording, workdir):
    data = recording.path.read_bytes()
    whole = recording.stacks().total
    generator = random.Random(1)
    damaged = Recording(workdir / "damaged.dwell")
    for _ in range(15):
        at = generator.randrange(len(data))
        for contents in (data[:at], data[:at] + bytes([data[at] ^ 0x55]) + data[at + 1 :]):
            damaged.path.write_bytes(contents)
            result = dwell.run("info", "--json", damaged.path, status=None)
            assert result.returncode in (0, 1)
            if result.returncode or json.loads(result.stdout)["stacks"]["total"] != whole:
                assert result.stderr, f"damage at {at} went unmentioned"


def test_samples_carry_the_name_the_thread_had_then(dwell, build):
    stacks = dwell.record(build("named_threads.c"), "a worker").stacks()
    assert {stack.thread for stack in stacks.through("named_spinner")} == {"a worker", "before"}
    assert {stack.thread for stack in stacks.through("renamed_spinner")} == {"after"}


def test_hostile_names_stay_text(dwell, build):
    os.symlink(build("named_threads.c"), "<b>&\x1b[2J")
    recording = dwell.record("./<b>&\x1b[2J", *HOSTILE_NAMES)

    named = recording.stacks().through("named_spinner")
    assert len({stack.thread for stack in named}) == len(HOSTILE_NAMES) + 1
    assert len({stack.frames.index("named_spinner") for stack in named}) <= 2

    events = recording.read("events").encode()  # raises on invalid UTF-8
    assert {"line\nbreak", "</script><x>"} < {
        json.loads(e).get("name") for e in events.splitlines()
    }

    svg = ElementTree.fromstring(recording.read("export", "--format", "svg").encode())
    assert not {"x", "b"} & {element.tag.split("}")[-1] for element in svg.iter()}

    for view in [("info",), ("report",), ("report", "tree"), ("report", "processes")]:
        assert not re.search(rb"[\x00-\x09\x0b-\x1f\x7f]", recording.read(*view).encode()), view
    for view in ("tree", "processes"):
        table = list(csv.reader(io.StringIO(recording.read("report", view, "--csv"))))
        assert len(table) == len(recording.report(view)) + 1
        assert not [cell for row in table for cell in row if cell.startswith("=")]

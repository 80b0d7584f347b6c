"""Each exported format, as another project's program reads it, against dwell's own figures."""

import os
import pty
import random
import re
from collections import Counter

import perfetto_model
import pytest
import readers
from harness import Recording, run

pytestmark = pytest.mark.xdist_group("export")

FORMATS = ["pprof", "firefox", "perfetto", "speedscope", "callgrind"]
MEASURES = """cpu samples blocked runnable wall critical allocs alloc-bytes leaked-bytes peak-bytes
    syscalls syscall-time faults io-bytes io-time kmalloc-bytes kmalloc-live-bytes""".split()

HOSTILE = os.fsdecode(b'(1) </script>&"\\\nfn=x\x1b[2J\xff;\t12')
PRINTABLE = '(1) </script>&"\\?fn=x?[2J\ufffd;?12'
HOSTILE_THREAD, PRINTABLE_THREAD = os.fsdecode(b'"\\\n<b>\xff] 1'), '"\\?<b>\ufffd] 1'
PRINTABLE_MARKER = '?[2J"\ufffd'


@pytest.fixture(scope="module")
def recording(dwell, build, scratch):
    """Threads, markers, recursion and inlines, and a program in which every name is hostile."""
    folder = scratch / "export"
    folder.mkdir()
    program = folder / os.fsdecode(b'"\\\n<i>\xff')
    rename = f"--redefine-sym=named_spinner={HOSTILE}"
    run("objcopy", "--strip-debug", rename, build("named_threads.c"), program)
    script = f"""
        "$0" "$1" & {build("markers.c")} requests; wait
        {build("recurse.c")} 10; {build("inlines.c")}; ./odd names; true
    """
    (folder / "odd").symlink_to(build("markers.c"))
    (folder / "name").write_bytes(bytes(8192))  # which it maps
    command = ("sh", "-c", script, program, HOSTILE_THREAD)
    return dwell.record(
        *command, options=("-t", "all"), output=scratch / "export.dwell", cwd=folder
    )


def export(recording, format, *options):
    path = f"{os.getcwd()}/{len(os.listdir())}.{format}"
    recording.read("export", "--format", format, "-o", path, *options)
    return path


def as_folded(name):
    return re.sub("[; ]", lambda found: ":" if found[0] == ";" else "_", name.removesuffix("_[k]"))


def tally(weighted_stacks):
    stacks = Counter()
    for names, weight in weighted_stacks:
        stacks[tuple(map(as_folded, names))] += weight
    return stacks


def folded(recording, *options, threads=True):
    lines = recording.read("export", "--format", "folded", *options).split("\n")[:-1]
    pairs = [line.rsplit(" ", 1) for line in lines]
    return tally((names.split(";")[not threads :], int(weight)) for names, weight in pairs)


def function_totals(recording, key, *options):
    totals = Counter()
    for stack, weight in folded(recording, *options, threads=False).items():
        totals.update(dict.fromkeys(stack[-1:] if key == "self" else stack, weight))
    return totals


def cases(recording, seed, measures):
    """Options for each measure, with filters chosen by chance."""
    chance = random.Random(seed)
    threads, duration = recording.report("threads"), recording.info()["duration_ns"]
    for measure in measures:
        start, end = sorted(chance.sample(range(duration), 2))
        filters = [(), ("--from", f"{start}ns", "--to", f"{end}ns"), ("--marker", "request")]
        filters += [("--pid", chance.choice(threads)["pid"]), ("--comm", "markers,recurse")]
        yield ("--measure", measure, *chance.choice(filters))


def test_pprof_has_every_stack_of_every_measure(recording):
    for options in [(), *cases(recording, 1, MEASURES)]:
        profile = readers.Pprof.read(export(recording, "pprof", *options))
        stacks = [([labels["thread"], *names], v[-1]) for v, labels, names in profile.samples]
        assert tally(stacks) == folded(recording, *options), options


def test_pprof_has_names_lines_and_units(recording):
    path = export(recording, "pprof")
    profile = readers.Pprof.read(path)
    assert profile.types == ["samples/count", "cpu/nanoseconds"]
    assert sum(values[0] for values, _, _ in profile.samples) == recording.stacks().total
    assert PRINTABLE_THREAD in {
        l["thread"] for _, l, names in profile.samples if PRINTABLE in names
    }
    assert re.search(r"descend \S*recurse.c:\d+", readers.pprof(path, "-top", "-lines", "-cum"))
    assert "(inline)" in readers.pprof(path, "-top")
    heap = readers.Pprof.read(export(recording, "pprof", "--measure", "alloc-bytes"))
    assert heap.types == ["alloc-bytes/bytes"]


def test_callgrind_has_self_and_total_of_each_function(recording):
    for options in [(), *cases(recording, 2, ["samples", "wall", "alloc-bytes", "faults"])]:
        path = export(recording, "callgrind", *options)
        for key, inclusive in (("self", "no"), ("total", "yes")):
            totals = readers.callgrind_totals(path, f"--inclusive={inclusive}")
            whole = totals.pop("PROGRAM TOTALS", 0) + totals.pop("PROGRAM TOTALS (calculated)", 0)
            assert whole == folded(recording, *options).total()
            found = Counter()
            for name, figure in totals.items():
                found[as_folded(name)] += 0 if name.startswith("[thread ") else figure
            expected = function_totals(recording, key, *options)
            if key == "total":  # namesakes in several files are separate there, and may nest
                mine = ["descend", "bottom", "requests", "inside", as_folded(PRINTABLE)]
                found, expected = ({name: t[name] for name in mine} for t in (found, expected))
            assert found == expected, options


def test_callgrind_has_lines(recording):
    path = export(recording, "callgrind", "--comm", "recurse")
    listing = run("callgrind_annotate", "--auto=yes", path).stdout
    assert "Events recorded:  Ticks Time" in listing
    assert re.search(r"^ *\d+ \(.*%\) +[\d,]+ \(.*%\) +\s*SPIN\(", listing, re.M), listing
    assert re.search(r"=> \S*recurse.c:bottom", listing)


def test_speedscope_has_every_stack(recording):
    choices = [(), ("--comm", "nothing"), *cases(recording, 3, ["blocked", "alloc-bytes"])]
    files = list(readers.speedscope(*(export(recording, "speedscope", *c) for c in choices)))
    for options, profiles in zip(choices, files):
        stacks = [item for _, stacks in profiles.values() for item in stacks.items()]
        assert tally(stacks) == folded(recording, *options, threads=False), options
    assert [{unit for unit, _ in files[i].values()} for i in (0, 3)] == [{"nanoseconds"}, {"bytes"}]
    (hostile,) = [stacks for name, (_, stacks) in files[0].items() if PRINTABLE_THREAD in name]
    assert any(PRINTABLE in stack for stack in hostile)


def firefox_self(profiler):
    """Thread by thread, since the profiler drops the weights when it merges them."""
    totals = Counter()
    for thread in profiler("thread", "list", "--limit", "0")["threads"]:
        options = ("--thread", thread["threadHandle"], "--limit", "0")
        for row in profiler("thread", "functions", *options)["functions"]:
            totals[as_folded(row["name"])] += row["selfSamples"]
    return +totals


def test_firefox_has_each_functions_weight(recording):
    scales = {"syscalls": 1, "wall": 10**6, "alloc-bytes": 1}
    for measure, scale in scales.items():
        options = ("--measure", measure, "--comm", "markers", "--from", "50ms")
        with readers.firefox_profiler(export(recording, "firefox", *options)) as profiler:
            found = {name: weight * scale for name, weight in firefox_self(profiler).items()}
        assert found == pytest.approx(function_totals(recording, "self", *options)), options


def test_firefox_has_threads_markers_and_their_stacks(recording):
    with readers.firefox_profiler(export(recording, "firefox")) as profiler:
        found = {name: ms * 10**6 for name, ms in firefox_self(profiler).items()}
        assert found == pytest.approx(function_totals(recording, "self"))
        assert as_folded(PRINTABLE) in found

        threads = profiler("thread", "list", "--limit", "0")["threads"]
        assert {(int(t["tid"]), t["name"]) for t in threads if t["name"] != "[no thread]"} == {
            (row["tid"], row["name"].replace("\n", "?")) for row in recording.report("threads")
        }
        handles = {thread["name"]: thread["threadHandle"] for thread in threads}

        def markers(thread, category):
            options = ("--thread", handles[thread], "--category", category)
            return {m["markerName"]: m for m in profiler("thread", "markers", *options)["byType"]}

        spans = markers("markers", "markers")
        (row,) = [row for row in recording.report("markers") if row["name"] == "request"]
        assert (spans["request"]["count"], spans["first"]["count"]) == (5, 1)
        assert spans["request"]["durationStats"]["avg"] * 5e6 == pytest.approx(row["total_ns"])
        assert PRINTABLE_MARKER in markers("odd", "markers")

        nap = markers("markers", "waits")["clock_nanosleep"]["topMarkers"][0]
        details = profiler("marker", "info", nap["handle"])
        assert details["fields"][0]["value"] == "timer"
        assert "requests" in [frame["name"] for frame in details["stack"]["frames"]]


@pytest.fixture(scope="module")
def trace(recording, scratch):
    recording.read("export", "--format", "perfetto", "-o", scratch / "whole.perfetto")
    return perfetto_model.Trace(scratch / "whole.perfetto")


def test_perfetto_has_runs_and_wakers(recording, trace):
    for row in recording.report("threads"):
        for state in ("running",) if row["unknown_ns"] else ("running", "runnable"):
            assert trace.state_ns[row["tid"], state] == row[f"{state}_ns"], (row, state)
    wakeups = [e for e in recording.events() if e["type"] == "wakeup" and e["waker"]]
    assert wakeups and all(trace.wakers[event["tid"], event["waker"]] for event in wakeups)
    assert PRINTABLE_THREAD in trace.thread_names().values()


def test_perfetto_has_samples_markers_and_calls(recording, trace):
    expected = folded(recording, "--measure", "samples", threads=False)
    assert tally((frames, 1) for _, frames in trace.samples) == expected
    assert trace.counters == {"depth": [1, 0, -1, 1, 0]}
    markers = [(name, values) for kind, _, name, _, values, _ in trace.slices if kind == "markers"]
    assert [values["value"] for name, values in markers if name == "request"] == [0, 1, 2, 3, 4]
    assert PRINTABLE_MARKER in dict(markers)
    for kind, measure in (("waits", "blocked"), ("syscalls", "syscall-time")):
        slices = [s for s in trace.slices if s[0] == kind and s[2] != "[unknown state]"]
        found = tally((frames or ["[unknown]"], ns) for *_, ns, _, frames in slices)
        assert found == folded(recording, "--measure", measure, threads=False)


def test_perfetto_follows_filters(recording):
    """A range that begins inside two spans gives both the same start, and each its own end."""
    query = [e for e in recording.events() if e["type"] == "marker" and e["name"] == "query"][6]
    inside = ("--from", f"{query['time_ns'] + 1}ns")
    for options in (inside, ("--marker", "query"), ("--cpu", query["cpu"], *inside)):
        trace = perfetto_model.Trace(export(recording, "perfetto", *options))
        assert len(trace.samples) == recording.stacks(*options).total
        for row in recording.report("threads", *options):
            assert trace.state_ns[row["tid"], "running"] == row["running_ns"]
        if options == inside:
            assert max(s[3] for s in trace.slices if s[2] == "request") > 500e6  # it naps


def test_perfetto_refuses_what_it_cannot_hold(dwell, recording, workdir):
    (workdir / "stacks").write_text("main;work 3\n")
    for arguments in (("--measure", "blocked", recording.path), ("stacks",)):
        result = dwell.run("export", "--format", "perfetto", "-o", "out", *arguments, status=1)
        assert "--format pprof" in result.stderr and not os.path.exists("out")


def test_weights_are_kept_apart_from_counts(workdir):
    """Nine samples of period 1 in A, and one of period 91 in B."""
    line = "app 7 {}.000000: {} cpu-clock:\n\t10 {} (/app)\n\n".format
    (workdir / "perf").write_text("".join(line(i, 1, "A") for i in range(9)) + line(9, 91, "B"))
    profile = readers.Pprof.read(export(Recording(workdir / "perf"), "pprof"))
    assert {frames[-1]: values for values, _, frames in profile.samples} == {
        "A": [9, 9],
        "B": [1, 91],
    }


@pytest.mark.parametrize("format", FORMATS)
def test_a_full_disk_is_an_error(dwell, recording, format):
    with open("/dev/full", "w") as full:
        result = dwell.run("export", "--format", format, recording.path, stdout=full, status=1)
    assert "No space left" in result.stderr


def test_binary_formats_stay_off_the_terminal(dwell, recording):
    ours, terminal = pty.openpty()
    for format in ("pprof", "perfetto"):
        result = dwell.run("export", "--format", format, recording.path, stdout=terminal, status=2)
        assert "-o" in result.stderr
    os.close(ours)
    os.close(terminal)

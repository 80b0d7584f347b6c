"""Markers: the header, `dwell mark`, `report markers` and `--marker`."""

import json
from pathlib import Path

import pytest
from harness import ON_ONE_CPU, DWELL, PROGRAMS, SHARED, Recording, run

MS = 1_000_000
SWITCHES = ("-t", "context_switch")
STRICT = ("-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Wconversion", "-Wundef", "-Werror")


def markers(recording, *filters):
    return [event for event in recording.events(*filters) if event["type"] == "marker"]


def by_name(recording, *filters):
    return {row["name"]: row for row in recording.report("markers", *filters)}


def functions(event):
    return [frame["function"] for frame in event["stack"]]


def why(recording, *filters):
    return json.loads(recording.read("why", "--json", *filters))


def total_ns(rows):
    return sum(row["total_ns"] for row in rows)


@pytest.fixture(scope="module")
def program(build):
    return build("markers.c")


@pytest.fixture(scope="module")
def served(dwell, program, scratch):
    return dwell.record(program, "requests", options=SWITCHES, output=scratch / "served.dwell")


def test_every_marker_has_the_stack_of_its_caller(served):
    events = markers(served)
    assert len(events) == 1 + 5 * 5
    assert (events[0]["name"], events[0]["kind"], events[0]["value"]) == ("first", "instant", 42)
    source = (PROGRAMS / "markers.c").read_text().split("\n")
    for event in events:
        assert not event["incomplete"]
        assert functions(event)[0] == "requests" and "main" in functions(event)
        assert f'("{event["name"]}"' in source[event["stack"][0]["line"] - 1]


def test_report(served):
    rows = by_name(served)
    assert [rows[name]["count"] for name in ("request", "query", "depth", "first")] == [5, 5, 5, 1]
    assert rows["query"]["total_ns"] >= 150 * MS
    assert rows["request"]["total_ns"] >= rows["query"]["total_ns"] + 500 * MS
    assert rows["request"]["median_ns"] < rows["request"]["max_ns"]
    assert [rows["depth"][key] for key in ("last", "min", "max")] == [0, -1, 1]
    assert rows["request"]["last"] is None
    assert "last 0, min -1, max 1" in served.read("report", "markers")
    assert ",0,-1,1,counter,depth" in served.read("report", "markers", "--csv")


def test_slowest_span_can_be_explained(served):
    (span,) = served.report("markers", "--slowest", "1")
    assert (span["name"], span["value"], span["partial"]) == ("request", 3, False)
    _, tid, start, end, *_ = (
        served.read("report", "markers", "--slowest", "1").splitlines()[-1].split()[1:]
    )
    assert total_ns(why(served, "--tid", tid, "--from", start, "--to", end)) == span["duration_ns"]


def test_filter_keeps_only_the_marking_thread_within_its_spans(served):
    stacks = served.stacks("--marker", "query")
    assert stacks.through("inside").total == served.stacks().through("inside").total > 0
    assert not stacks.through("outside") and not stacks.through("bystander")
    assert by_name(served, "--marker", "query").keys() == {"query", "request"}


@pytest.mark.parametrize("limits", [(), ("--from", "40ms", "--to", "400ms")], ids=["all", "part"])
def test_times_add_up_to_the_spans(served, limits):
    spans_ns = by_name(served, *limits)["request"]["total_ns"]
    filters = ("--marker", "request", *limits)
    (thread,) = served.report("threads", *filters)
    assert thread["running_ns"] + thread["runnable_ns"] + thread["blocked_ns"] == spans_ns
    assert total_ns(why(served, *filters)) == spans_ns


@pytest.mark.parametrize("command", ["report", "why", "events", "info", "export --format folded"])
def test_unknown_name_lists_the_known(dwell, served, command):
    result = dwell.run(*command.split(), "--marker", "reqest", served.path, status=1)
    assert "'query', 'request'" in result.stderr and not result.stdout


def test_unmatched_ends_and_beginnings(dwell, program):
    rows = by_name(dwell.record(program, "unmatched"))
    keys = ("count", "unfinished", "unmatched_ends")
    assert {name: tuple(row[key] for key in keys) for name, row in rows.items()} == {
        "stray": (0, 0, 1),
        "exec": (0, 1, 1),
        "thread": (0, 1, 0),
        "recursive": (3, 0, 0),
    }
    assert rows["exec"]["total_ns"] == 0 and rows["exec"]["unfinished_ns"] < 500 * MS


def test_names(dwell, program):
    Path("name").write_bytes(bytes(4090) + b"on two absent pages\0")
    recording = dwell.record(program, "names")
    assert [event["name"] for event in markers(recording)] == [
        "on two absent pages",
        "x" * 200,
        "x" * 200,
        "[unnamed]",
        '\033[2J"\ufffd',
    ]
    assert "\033" not in recording.read("report", "markers")


def test_markers_change_nothing(dwell, program):
    run(program, "harmless")
    recording = dwell.record(program, "harmless", options=("-t", "syscall,filesystem"))
    assert by_name(recording).keys() == {"child", "handler", "parent", "no descriptors"}
    calls = [event["name"] for event in recording.events() if event["type"] == "syscall"]
    assert (calls.count("wait4"), calls.count("eventfd2"), calls.count("fcntl")) == (1, 0, 0)


@pytest.mark.parametrize(
    "wrapper",
    ["env -i", "setpriv --reuid 65534", "unshare --pid --fork --mount --net --ipc"],
)
def test_other_users_and_namespaces(dwell, program, wrapper):
    assert by_name(dwell.record(*wrapper.split(), program, "unmatched"))["recursive"]["count"] == 3


@pytest.mark.parametrize("flags", [(), ("-static",)], ids=["dynamic", "static"])
def test_custom_allocator(dwell, build, flags):
    pool = build("markers.c", *flags)
    recording = dwell.record(pool, "pool", options=("-t", "heap"))
    calls = [event for event in recording.events() if event.get("allocator") == "pool"]
    assert [event["type"] for event in calls] == ["heap_alloc"] * 10 + ["heap_free"] * 7
    assert functions(calls[0])[0] == "use_pool" and not calls[0]["incomplete"]
    leaks = recording.read("export", "--format", "folded", "--measure", "leaked-bytes")
    assert f"use_pool {3 * 64}\n" in leaks
    assert not [event for event in dwell.record(pool, "pool").events() if "allocator" in event]


def test_attaching(dwell, program, start_ready):
    pid = start_ready(program, "serve").pid
    recording = dwell.record(options=("-t", "heap", "-p", pid, "-d", "1s"))
    ticks = [event["value"] for event in markers(recording) if event["kind"] == "begin"]
    assert len(ticks) > 20 and ticks == list(range(ticks[0], ticks[-1] + 1))
    assert all(functions(event)[0] == "serve" for event in markers(recording))
    assert any(event.get("allocator") == "pool" for event in recording.events())


def test_span_across_checkpoints(dwell, program):
    # Sharing its CPU, the program cannot outrun the recorder.
    recording = dwell.record(program, "many", options=SWITCHES, prefix=ON_ONE_CPU)
    rows = by_name(recording)
    assert (rows["one"]["count"], rows["all"]["count"]) == (600000, 1)
    (whole,) = recording.report("markers", "--slowest", "1")
    last_ms = by_name(recording, "--from", f"{whole['to_ns'] - MS}ns")
    assert last_ms["all"]["total_ns"] == MS


def test_lost_markers_are_counted_and_join_no_spans(dwell, program):
    recording = dwell.record(*ON_ONE_CPU, program, "flood")
    rows = by_name(recording)
    lost = recording.info()["lost"]["marker"]
    assert lost > 0 and rows["flood"]["count"] + lost == 200000 + 2
    assert [rows["torn"][key] for key in ("count", "abandoned", "unmatched_ends")] == [0, 1, 1]


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_script(dwell, build, shell):
    script = f"""
        {build('read_zeros.c')} 50
        {DWELL} mark 'all set'
        {DWELL} mark --value ' -3' jobs
        {DWELL} mark --begin outer
        {DWELL} mark --begin work
        ({build('spin.c')} 100; sleep 0.1)
        ({DWELL} mark --end work; true)
        {build('read_zeros.c')} 50
        {DWELL} mark --begin forgotten
        {DWELL} mark --end outer"""
    recording = dwell.record(shell, "-ec", script, options=SWITCHES)
    rows = by_name(recording)
    assert [rows[name]["count"] for name in ("all set", "work", "outer")] == [1, 1, 1]
    assert (rows["jobs"]["last"], rows["forgotten"]["unfinished"]) == (-3, 1)
    threads = {stack.thread for stack in recording.stacks("--marker", "work")}
    assert "spin" in threads and "read_zeros" not in threads
    path = why(recording, "--marker", "work")
    assert total_ns(path) == rows["work"]["total_ns"] >= 200 * MS
    assert total_ns(row for row in path if row["name"] == "sleep") >= 90 * MS


def test_syscall_that_outlasts_a_scripts_span_is_cut(dwell):
    script = f"sleep 1 & sleep 0.3; {DWELL} mark --begin work; {DWELL} mark --end work; wait"
    recording = dwell.record("sh", "-c", script, options=("-t", "syscall"))
    calls = {row["name"]: row for row in recording.report("syscalls", "--marker", "work")}
    assert 0 < calls["clock_nanosleep"]["total_ns"] <= by_name(recording)["work"]["total_ns"]


@pytest.mark.unprivileged
def test_mark_without_a_recording(dwell):
    for arguments in (["text"], ["--begin", "text"], ["--end", "--value", "-1", "text"]):
        result = dwell.run("mark", *arguments)
        assert result.stdout == result.stderr == ""
    for arguments in ([], ["a", "b"], ["--begin", "--end", "a"], ["--value", "1.5", "a"]):
        assert dwell.run("mark", *arguments, status=2).stderr


def compile_unit(compiler, name, following, *flags):
    defines = (f'-DUNIT="{name}"', f'-DNEXT="{following}"')
    run(*compiler.split(), *STRICT, *defines, "-g", PROGRAMS / "marker_unit.c", *flags)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_compilers_and_languages_together(dwell, workdir, level):
    compile_unit("clang++ -xc++ -std=c++11", "d", "getpid", level, *SHARED, "-o", "libd.so")
    compile_unit("g++ -xc++ -std=c++20 -masm=intel", "c", "d", level, "-c", "-o", "c.o")
    compile_unit("clang -std=c99", "b", "c", level, "-c", "-o", "b.o")
    compile_unit("gcc -std=c99", "main", "b", level, "-c", "-o", "a.o")
    run("g++", "a.o", "b.o", "c.o", workdir / "libd.so", "-o", "units")
    recording = dwell.record("./units")
    assert by_name(recording)["unit"]["count"] == 4
    assert not [
        name for event in markers(recording) for name in functions(event) if "dwell" in (name or "")
    ]


@pytest.mark.unprivileged
@pytest.mark.parametrize("compiler", ["gcc -std=c99", "clang++ -xc++ -fno-exceptions"])
def test_compiled_out(compiler):
    compile_unit(compiler, "a", "b", "-DDWELL_NO_MARKERS", "-O1", "-c", "-o", "a.o")
    assert run("nm", "--format=just-symbols", "a.o").stdout.split() == ["a", "b"]


@pytest.mark.guest
@pytest.mark.xdist_group("guest")
def test_oldest_kernel(run_in_guest, program):
    outcome = run_in_guest("dwell record -F 250 -t syscall -- markers requests", files=[program])
    recording = Recording(outcome.directory / "profile.dwell")
    assert by_name(recording)["request"]["count"] == 5
    assert all("main" in functions(event) for event in markers(recording))
    assert "wait4" not in [event.get("name") for event in recording.events()]

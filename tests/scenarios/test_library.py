"""libdwell as it is installed: its files, its examples, and its figures."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import PYTHON, TOP, Recording, finish, run
from test_unprivileged import as_user
from test_unprivileged import pytestmark as needs_perf_events
from tracing import of_type

pytestmark = pytest.mark.xdist_group("library")

HEADER = TOP / "include/dwell/dwell.h"


@pytest.fixture(scope="module")
def flags(installed):
    (description,) = installed.rglob("dwell.pc")
    where = {"PKG_CONFIG_LIBDIR": description.parent, "PKG_CONFIG_SYSROOT_DIR": installed}
    words = run("pkg-config", "--cflags", "--libs", "dwell", env=os.environ | where).stdout.split()
    library = description.parents[1] / "libdwell.so"
    if "__asan_init" in run("nm", "--dynamic", library).stdout:
        words += ["-fsanitize=address,undefined", "-static-libasan", "-static-libubsan"]
    return (*words, f"-Wl,-rpath,{library.parent}")


@pytest.fixture
def user(build, flags):
    return build("use_library.c", *flags)


@pytest.fixture(scope="module")
def recording(dwell, build, scratch):
    path = Path(tempfile.mkdtemp(dir=scratch), "lock.dwell")
    types = ("-t", "context_switch,syscall,page_fault")
    return dwell.record(build("schedules.c"), "lock", options=types, output=path)


def test_exports_are_the_headers_functions(installed):
    (library,) = installed.rglob("libdwell.so")
    listing = run("nm", "--dynamic", "--defined-only", library).stdout
    exported = set(re.findall(r" [A-Z] (\w+)@", listing))
    assert exported == set(re.findall(r"\b(dwell_\w+)\(", HEADER.read_text())) - {
        "dwell_event_visitor"
    }
    assert len(listing.splitlines()) == len(exported) + 1


@pytest.mark.parametrize("compiler", [("gcc", "-xc", "-std=c99"), ("g++", "-xc++")])
def test_header_stands_alone(compiler):
    run(*compiler, "-pedantic", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", HEADER)


def test_example_that_records_itself(build, flags):
    lines = run(build(TOP / "examples/record_self.c", *flags)).stdout.splitlines()
    assert lines[0] == "283146 primes"
    assert lines[1].endswith("count_primes")


def test_example_that_reads_events(dwell, build, flags):
    dwell.record("sleep", "0.1", options=("-t", "syscall"))
    output = run(build(TOP / "examples/slow_syscalls.c", *flags)).stdout
    assert re.search(r"ms in thread \d+: clock_nanosleep\n    clock_nanosleep\n", output)


def test_recording_oneself(user):
    before, after = run(user, "self").stdout.splitlines()
    assert before == after
    assert sorted(os.listdir()) == ["dump.dwell", "profile.dwell"]
    dump, whole = Recording(Path("dump.dwell")), Recording(Path("profile.dwell"))
    for recording in (dump, whole):
        recording.stacks().assert_rooted("_start", "main", "before_dump")
        assert not recording.stacks().through("unrecorded")
        assert [row["name"] for row in recording.report("threads")] == ["use_library"]
    whole.stacks().assert_rooted("main", "after_dump")
    assert not dump.stacks().through("after_dump")
    assert [row["name"] for row in whole.report("markers")] == ["after"]


def test_dumps_take_no_descriptors(user):
    counts = list(map(int, run(user, "serve", 0, 20).stdout.split()))
    assert len(counts) == 20 and counts[-1] < counts[4] + 5
    Recording(Path("dump.dwell")).stacks().assert_rooted("_start", "main", "before_dump")


@needs_perf_events
def test_a_plain_user_records_all_it_can_but_not_the_recorder(user, workdir):
    workdir.chmod(0o777)
    run(*as_user(), user, "serve", 2, 1)
    recording = Recording(Path("profile.dwell"))
    assert [row["name"] for row in recording.report("threads")] == ["use_library"] * 3
    assert of_type(recording, "page_fault")
    recording.stacks().assert_rooted("_start", "main", "before_dump")


@needs_perf_events
def test_a_plain_users_threads_do_not_take_all_descriptors(user, workdir):
    workdir.chmod(0o777)
    result = run("prlimit", "--nofile=1024", *as_user(), user, "serve", 100, 0, status=1)
    assert "before the threads start" in result.stderr


def test_recording_a_process_that_ends_first(user, start_ready):
    target = start_ready("sh", "-c", "echo; read line", stdin=subprocess.PIPE)
    recorder = start_ready(user, "others", target.pid, "syscall", stdin=subprocess.PIPE)
    finish(target, input="\n")
    finish(recorder, input="")
    for name in ("dump.dwell", "profile.dwell"):
        assert of_type(Recording(Path(name)), "syscall")[-1]["name"] == "exit_group"


@pytest.mark.parametrize("view", ["summary", "tree", "threads", "waits", "syscalls", "faults"])
def test_tables_are_the_command_lines(user, recording, view):
    assert json.loads(run(user, "read", recording.path, view).stdout) == recording.report(view)


def test_queries_are_the_command_lines(user, recording):
    def table(*words):
        environment = os.environ | {"COMM": "teller"}
        return json.loads(run(user, "read", recording.path, *words, env=environment).stdout)

    options = ("--comm", "teller", "--measure", "blocked", "--function", "transfer")
    assert table("callers", "blocked", "transfer") == recording.report("callers", *options)
    assert table("why") == json.loads(recording.read("why", "--json", "--comm", "teller"))


def test_events_are_the_command_lines(user, recording):
    fields = ("name", "result", "waker", "wait_kind", "major")
    lines = run(user, "read", recording.path, "events", *fields).stdout.splitlines()
    assert list(map(json.loads, lines)) == [
        [
            *(event["type"], event["time_ns"], event["tid"] or 0),
            [[frame["function"], frame["line"]] for frame in event.get("stack", [])],
            *map(event.get, fields),
        ]
        for event in recording.events()
    ]


def test_python_is_folded_in_tables_but_not_in_events(dwell, user):
    recording = dwell.record(PYTHON, "-ISc", "sum(range(10**7))")
    tree, events = (run(user, "read", recording.path, what).stdout for what in ("tree", "events"))
    assert json.loads(tree) == recording.report("tree") != recording.report("tree", "--native")
    assert any("<module>" in line and "_PyEval_" in line for line in events.splitlines())


def test_a_cut_off_file_has_a_warning(user, recording):
    Path("cut.dwell").write_bytes(recording.path.read_bytes()[:-600])
    assert "cut off" in run(user, "read", "cut.dwell", "threads").stderr


@pytest.mark.parametrize(
    "words, message",
    [
        (("read", "missing.dwell", "tree"), "cannot open missing.dwell"),
        (("read", "profile.dwell", "treee"), "tree"),
        (("read", "profile.dwell", "callers"), "needs a function"),
        (("read", "profile.dwell", "tree", "allocs"), "-t heap"),
        (("others", "2147483000", "sample"), "no process"),
        (("others", "1", "colour"), "unknown event type"),
        (("size", 8, 1), "newer library"),
    ],
)
def test_errors(user, recording, words, message):
    os.symlink(recording.path, "profile.dwell")
    assert message in run(user, *words, status=1).stderr


@pytest.mark.parametrize("growth", [-16, 8])
def test_options_of_another_version(user, recording, growth):
    os.symlink(recording.path, "profile.dwell")
    run(user, "size", growth, 0)

"""Python's frames, in Debian's interpreter and in those that scripts/test puts in build/pythons."""

import json
import re
import shutil
from pathlib import Path
from tempfile import mkdtemp

import pytest
from harness import (
    PROGRAMS,
    PYTHON,
    SHARED,
    STRACE,
    TOP,
    Recording,
    in_pid_namespace,
    run,
    wait_until,
)
from tracing import functions_of, loop_device, of_type, weights

SCENES = PROGRAMS / "python_scenes.py"
ORACLE = PROGRAMS / "python_oracle.py"
VERSIONS = ["3.11", "3.12", "3.13", "3.14", "3.15"]


def each(*versions):
    marked = [pytest.param(v, marks=pytest.mark.xdist_group(f"python{v}")) for v in versions]
    return pytest.mark.parametrize("python", marked, indirect=True, scope="module")


every_version = each(*VERSIONS)
every_build = each(*VERSIONS, "shared")
oldest_and_newest = each(VERSIONS[0], VERSIONS[-1])


def headers_of(python):
    code = "import sysconfig; print(sysconfig.get_path('include'))"
    return run(python, "-c", code).stdout.strip()


@pytest.fixture(scope="module")
def python(request, build, scratch):
    """A stripped interpreter."""
    if request.param == "3.11":
        return PYTHON
    if request.param == "shared":
        return build("python_host.c", "-I" + headers_of(PYTHON), "-lpython3.11", name="python3")
    home = TOP / "build/pythons" / request.param
    if not home.exists():
        pytest.skip(f"no Python {request.param}; scripts/test installs it if it finds micromamba")
    copy = scratch / f"python{request.param}"
    if not copy.exists():
        (copy / "bin").mkdir(parents=True)
        for name in ("lib", "include"):
            (copy / name).symlink_to(home / name)
        run("strip", home / "bin/python3", "-o", copy / "bin/python3")
    return copy / "bin/python3"


def script_of(stack):
    """The Python frames, outermost first, as the scenes print them."""
    frames = [f for f in stack if f["file"].endswith((".py", ">")) or f["module"] == "[python]"]
    return [[frame["function"], frame["file"], frame["line"]] for frame in reversed(frames)]


def told(output):
    return dict(json.loads(line) for line in output.splitlines())


def names_of(stack):
    return [name for name, _, _ in stack]


@pytest.fixture(scope="module")
def record_scene(dwell, python, scratch):
    def record(*arguments, options, **run_options):
        output = Path(mkdtemp(dir=scratch), "scene.dwell")
        command = (python, "-BS", SCENES, *arguments)
        return dwell.record(*command, options=options, output=output, **run_options)

    return record


@pytest.fixture(scope="module")
def shapes(record_scene):
    """By their tags: the syscalls of stacks of every shape, and what the interpreter said."""
    recording = record_scene("shapes", options=("--only", "syscall", "--syscalls", "access"))
    calls = {
        event["path"].removeprefix("/no/such/"): event
        for event in of_type(recording, "syscall")
        if event["path"].startswith("/no/such/")
    }
    return calls, told(recording.stdout)


@every_build
def test_stacks_are_those_that_the_interpreter_reports(shapes):
    calls, stacks = shapes
    assert calls.keys() == stacks.keys() and len(calls) > 210
    for tag, call in calls.items():
        assert script_of(call["stack"]) == stacks[tag][-1024:], tag
        assert call["incomplete"] == (tag == "too deep"), tag
    assert calls["forked"]["pid"] != calls["plain"]["pid"]


@every_build
def test_native_frames_lie_between(shapes):
    frames = functions_of(shapes[0]["callback"])[::-1]
    wanted = "_start <module> shapes sort_natively ffi_call qsort.* .*compare tell _*access"
    assert re.search(wanted.replace(" ", ";(.*;)?"), ";".join(frames)), frames
    for first in ("<module>", "sort_natively.<locals>.compare"):
        assert frames[frames.index(first) - 1] == "_PyEval_EvalFrameDefault"


@every_build
def test_the_heap_library_finds_the_same_stacks(record_scene):
    recording = record_scene("shapes", options=("--only", "heap"))
    found = weights(recording, "allocs").where(lambda stack: stack.frames[-1] == "tell")
    stacks = told(recording.stdout)
    del stacks["too deep"]
    for tag, stack in stacks.items():
        assert found.where(lambda s: s.complete).through(*names_of(stack)), tag
    assert found.through("_start", "sort_natively", "ffi_call", "sort_natively.<locals>.compare")


@pytest.fixture(scope="module")
def all_types(record_scene, build):
    library = build("marker_unit.c", *SHARED, '-DUNIT="mark_once"', '-DNEXT="getpid"')
    with loop_device("16M") as loop, loop.open() as device:
        recording = record_scene("events", library, options=("-t", "all"), stdin=device)
    return recording, recording.events("--comm", "events")


@oldest_and_newest
@pytest.mark.parametrize(
    "type, function",
    [
        ("sample", "spin"),
        ("context_switch", "nap"),
        ("wakeup", "wake"),
        ("syscall", "open_pipe"),
        ("filesystem", "write_through"),
        ("page_fault", "touch"),
        ("io", "write_through"),
        ("kmalloc", "open_pipe"),
        ("heap_alloc", "allocate"),
        ("marker", "mark"),
    ],
)
def test_every_type_of_event(all_types, type, function):
    paths = [names_of(script_of(e["stack"])) for e in all_types[1] if e["type"] == type]
    callers = {path[path.index(function) - 1] for path in paths if function in path}
    assert callers == {"Thread.run" if type == "wakeup" else "events"}
    assert not any("[python]" in path for path in paths)


@oldest_and_newest
def test_the_lines_of_a_block_and_the_stack_of_an_exec(all_types):
    recording, events = all_types
    (block,) = [e for e in events if e["type"] == "heap_alloc" and e["size_bytes"] > 12e6]
    assert script_of(block["stack"]) == told(recording.stdout)["allocate"]
    (call,) = [e for e in of_type(recording, "syscall", "--comm", "true") if e["name"] == "execve"]
    assert names_of(script_of(call["stack"])) == ["<module>", "events"]


@oldest_and_newest
def test_the_interpreter_is_folded_away(all_types):
    folded, whole = (all_types[0].stacks(*flag).through("spin") for flag in ([], ["--native"]))
    assert folded.total == whole.total == whole.through("_PyEval_EvalFrameDefault", "spin").total
    folded.assert_rooted("_start", "<module>", "events", "spin")
    assert not folded.matching("Py") and not folded.matching("python3")


@oldest_and_newest
def test_annotate_shows_the_source(all_types):
    assert re.search(r"\d%.* sum\(range\(50_000\)\)", all_types[0].read("annotate", "spin"))


@every_version
def test_a_real_program_has_the_stacks_that_tracing_sees(dwell, python):
    traced = {tuple(map(tuple, stack)) for stack in json.loads(run(python, ORACLE).stdout)}
    samples = dwell.record(python, ORACLE, 1, options=("-F", 2000)).samples()
    stacks = [tuple(map(tuple, script_of(sample["stack"]))) for sample in samples]
    within = [i for i, stack in enumerate(stacks) if stack[1:] and stack[1][0] == "repeat"]
    stacks = stacks[within[0] : within[-1]]
    wrong = [s for s in stacks if s[2:] not in traced and not (len(s) == 2 and s[1][0] == "repeat")]
    print(f"{len(wrong)} of {len(stacks)} samples differ, in {len(set(stacks))} stacks")
    assert len(set(stacks)) > 200
    assert len(wrong) <= len(stacks) / 100, wrong[:5]


@every_version
def test_why_names_the_line_that_held_the_lock(dwell, python):
    recording = dwell.record(python, SCENES, "lock", options=("-t", "context_switch"))
    place = f"holder (python_scenes.py:{told(recording.stdout)['holder'][-1][2]})"
    assert re.search(rf"sleep .*{re.escape(place)}, while .* waited for", recording.read("why"))
    lock = recording.report("waits", "--comm", "waiter")[0]
    assert re.fullmatch(r"0x\w+ in waiter \(python_scenes.py:\d+\)", lock["name"])
    assert lock["count"] >= 3 and "holder" in {waker["name"] for waker in lock["wakers"]}


@every_version
def test_the_gil_and_who_held_it(dwell, python):
    recording = dwell.record(python, SCENES, "gil", options=("-t", "context_switch"))
    (gil,) = [row for row in recording.report("waits", "--comm", "napper") if row["kind"] == "gil"]
    assert gil["name"] == "GIL" and gil["total_ns"] > 30 * 4e6
    assert gil["wakers"][0]["name"] == "hog"
    assert gil["wakers"][0]["total_ns"] > 0.8 * gil["total_ns"]
    assert re.search(r"ran hog \(python_scenes.py:\d+\).* waited for GIL", recording.read("why"))


@every_build
def test_attaching(dwell, python, start):
    process = start(python, SCENES, "forever")
    sleeper = told(process.stdout.readline())["sleeper"]
    calls = list(Path(f"/proc/{process.pid}/task").glob("*/syscall"))
    wait_until(lambda: any(call.read_text().startswith("230 ") for call in calls), "its sleep")
    recording = dwell.record(options=("-t", "context_switch", "-p", process.pid, "-d", "300ms"))
    recording.stacks().assert_rooted("_start", "<module>", "forever", "spin", at_least=10)
    states = [e for e in recording.events() if e["type"] == "thread_state"]
    assert sleeper in [script_of(state["stack"]) for state in states]


BRIEF = """#!/usr/bin/python3 -IS
import sys, time
def brief(end):
    while time.process_time() < end:
        pass
brief(time.process_time() + float(sys.argv[1]) if sys.argv[1:] else 0.05)
"""


@pytest.fixture
def brief():
    script = Path("brief.py").resolve()
    script.write_text(BRIEF)
    script.chmod(0o755)
    return script


def test_a_script_of_50_ms(dwell, brief):
    stacks = dwell.record(brief).stacks("--native").through("_PyEval_EvalFrameDefault")
    stacks.assert_rooted("_start", "<module>", "brief", at_least=10)
    assert stacks.through("_PyRun_SimpleFileObject").share("<module>") > 0.9


def test_top_folds_the_interpreter_away_too(dwell, brief):
    screens = dwell.run("top", "--view", "tree", "--limit=0", "-i", "1m", brief, 0.2).stdout
    assert re.search(r" libc.*\n.*<module>$", screens, re.M)


def test_scripts_that_nothing_foretold(dwell, brief):
    recording = dwell.record("sh", "-c", f"for i in 1 2 3 4 5 6; do {brief}; done")
    pids = {s["pid"] for s in recording.samples() if "brief" in str(script_of(s["stack"]))}
    assert len(pids) >= 5


def test_a_flight_recorder_sees_into_containers(dwell, brief):
    """The interpreter and the script have paths and pids that only the container knows."""
    script = f"""
        mkdir box
        dwell record -a --keep 1M -- unshare --pid --fork --mount sh -ec '
            mount -t tmpfs none box
            cp {PYTHON} box/serpent
            cp {brief} box
            box/serpent -IS box/brief.py 0.3'
    """
    in_pid_namespace(script)
    stacks = Recording(Path("profile.dwell")).stacks("--comm", "serpent")
    stacks.assert_rooted("_start", "<module>", "brief")


CHURN = """
import os
for n in range(32_000):
    exec(compile(f"def f{n}(): os.access('/no/such/f{n}', 0)\\nf{n}()", f"{n}.py", "exec"))
"""


def test_more_code_than_the_recorder_remembers(dwell):
    recording = dwell.record(PYTHON, "-Sc", CHURN, options=("--only", "syscall"))
    stacks = weights(recording, "syscalls")
    made = [s.count for s in stacks if any(re.fullmatch(r"f\d+", f) for f in s.frames)]
    # Where the recorder falls behind, frames are unknown.
    unknown = stacks.through("[python]").total + recording.info()["lost"]["syscall"]
    assert sum(made) == len(made) >= max(16_000, 32_000 - unknown)


def test_without_bpf_the_summary_says_so(dwell):
    without_bpf = ("setpriv", "--bounding-set=-bpf,-sys_admin")
    recording = dwell.record(PYTHON, "-c", "pass", prefix=without_bpf)
    assert "no Python frames: they take BPF" in dwell.run("report", recording.path).stderr


def test_other_targets_load_none_of_it(dwell, brief):
    def loads(*command):
        tracer = (*STRACE, "-fe", "bpf", "-o", "calls")
        dwell.record(*command, prefix=tracer)
        return Path("calls").read_text().count('map_name="descriptions"')

    assert (loads("true"), loads(brief)) == (0, 1)


@pytest.mark.parametrize(
    "flags, words",
    [
        ([], "a Python before 3.11"),
        (["-DVERSION=0x031000f0"], "Python 3.16"),
        (["-DVERSION=0x030f00a3"], "an alpha or beta of 3.15"),
        (["-DVERSION=0x030e00f0", "-DIS_FREE_THREADED"], "the free-threaded build of 3.14"),
    ],
)
def test_the_summary_says_where_there_are_no_frames(dwell, build, flags, words):
    recording = dwell.record(build("python_impostor.c", "-rdynamic", *flags))
    assert f"no Python frames for {words}" in dwell.run("report", recording.path).stderr


@pytest.mark.unprivileged
@every_version
def test_the_table_agrees_with_the_headers(python, build):
    internals = build("python_layout.c", "-w", "-I" + headers_of(python), f"-DFOR={hash(python)}")
    version, *lines = run(internals).stdout.splitlines()
    table = (TOP / "src/python/layouts.c").read_text()
    row = re.search(rf"\[{version}\] = {{(.*?)}}", table, re.DOTALL)[1]
    shared = re.search(r"enum {(.*?)}", (TOP / "src/python/layout.h").read_text(), re.DOTALL)[1]
    ours = dict(re.findall(r"(\w+) = (\w+)", row + shared))
    assert {name: int(value, 0) for name, value in ours.items()} == {
        name: int(value) for name, value in map(str.split, lines)
    }


GUEST = """
mkdir lib
mv python311.zip lib
PYTHONHOME=/work PYTHONHASHSEED=0 dwell record -t all -F 250 -- python3.11 -S brief.py 1
"""


@pytest.mark.guest
def test_on_the_oldest_kernel(run_in_guest, brief):
    library = shutil.make_archive("python311", "zip", "/usr/lib/python3.11", "encodings")
    outcome = run_in_guest(GUEST, files=[Path(PYTHON).resolve(), brief, library])
    assert "no Python frames" not in outcome.output
    recording = Recording(outcome.directory / "profile.dwell")
    recording.stacks().assert_rooted("_start", "<module>", "brief")
    for measure in ("syscalls", "faults", "kmalloc-bytes", "allocs"):
        assert weights(recording, measure).through("_find_and_load"), measure

"""The heap: exact counts and whole stacks, and programs that behave as they do unprofiled."""

import json
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import PROGRAMS, PYTHON, SHARED, WORKLOADS, Recording, Stacks, finish, run, wait_until

JEMALLOC = "/usr/lib/x86_64-linux-gnu/libjemalloc.so.2"


@pytest.fixture
def heap(build):
    return build("heap.c")


@pytest.fixture
def record(dwell):
    """Records the heap, and checks that nothing was lost."""

    def record_heap(*command, options=(), **run_options):
        recording = dwell.record(*command, options=("-t", "heap", *options), **run_options)
        assert not any(recording.info()["lost"].values())
        return recording

    return record_heap


def measure(recording, name, *filters):
    return Stacks.parse(recording.read("export", "--format", "folded", "--measure", name, *filters))


def allocations(recording, function):
    return [
        event
        for event in recording.events()
        if event["type"] == "heap_alloc" and function in functions(event)
    ]


def functions(event):
    return [frame["function"] for frame in event["stack"]]


def notes(dwell, recording):
    return dwell.run("report", "heap", recording.path).stderr


# Calls and figures


def test_every_call_is_seen_once(record, heap):
    recording = record(heap, "calls")
    direct = [event for event in allocations(recording, "calls") if "churn" not in functions(event)]
    assert [(event["call"], event["size_bytes"]) for event in direct] == [
        ("posix_memalign", 1001),
        ("aligned_alloc", 1024),
        ("memalign", 1003),
        ("valloc", 1004),
        ("pvalloc", 1005),
        ("calloc", 1006),
        ("malloc", 7),
        ("realloc", 1007),
        ("realloc", 1008),
        ("malloc", 9),
        ("malloc", 1009),
    ]
    leaked = sum(event["size_bytes"] for event in direct if event["size_bytes"] > 1000)
    assert measure(recording, "leaked-bytes").total == leaked
    assert measure(recording, "allocs").through("_start", "calls", "churn").total == 100000


def test_peak_leaks_and_short_lived(record, heap):
    recording = record(heap, "peak")
    keys = ("allocations", "bytes", "peak_bytes", "leaked_bytes", "leaks", "short_lived")
    assert [(row["function"], *map(row.get, keys)) for row in recording.report("heap")] == [
        ("at_peak", 2, 6000000, 6000000, 0, 0, 1),
        ("leak", 2, 4000000, 1000000, 4000000, 2, 0),
        ("churn", 500, 12000, 0, 0, 0, 500),
    ]
    assert measure(recording, "peak-bytes").total == 7000000
    assert measure(recording, "alloc-bytes").total == 10012000
    live = [row["live_bytes"] for row in recording.report("heap-timeline")]
    assert max(live) == 7000000 and 1000000 in live[live.index(7000000) :]
    assert "Heap: 504 allocations" in recording.read("report")


@pytest.mark.parametrize("name", ["malloc", "FREE", "all"])
def test_other_names_for_the_type(dwell, heap, name):
    recording = dwell.record(heap, "spawned", options=("-t", name))
    assert measure(recording, "alloc-bytes").total == 30


def test_measure_that_was_not_recorded(dwell):
    recording = dwell.record("true")
    assert "-t heap" in dwell.run("report", "heap", recording.path, status=1).stderr


@pytest.mark.parametrize("how", ["program", "jemalloc", "loaded by C"])
def test_new_and_exceptions(record, build, heap, how):
    command = [build("heap_new.cc", *([JEMALLOC] if how == "jemalloc" else []))]
    if how == "loaded by C":
        command = [heap, "libraries", build("heap_new.cc", *SHARED)]
    recording = record(*command)
    assert recording.stdout.split()[-3:] == ["handler", "bad_alloc", "null"]
    sizes = [event["size_bytes"] for event in allocations(recording, "every_form")]
    assert sizes == [8, 30, 512, 1536, 2001, 2002, 512, 1024]
    leaked = measure(recording, "leaked-bytes")
    assert leaked.through("every_form").total == 2001 + 2002 + 512 + 1024
    assert measure(recording, "allocs").through("throw_and_catch").total >= 3000
    # The loader allocates a thread's variables when they are first used.
    assert not leaked.through("throw_and_catch").where(lambda s: not s.has("__tls_get_addr"))


def test_site_is_not_the_inside_of_a_container(record, build):
    largest = record(build("heap_new.cc")).report("heap")[0]
    container, *callers = largest["stack"].split(" < ")
    assert largest["bytes"] == 777777 and container.startswith("std::vector<char")
    assert callers == ["fill_vector", "library_entry", "main"]


@pytest.mark.parametrize(
    "command",
    [
        ["sqlite3", ":memory:", "select count(distinct hex(value)) from generate_series(1, 50000)"],
        [PYTHON, "-c", "import json; json.dumps([str(i) * 999 for i in range(9999)])"],
    ],
    ids=["sqlite3", "python3"],
)
def test_totals_are_valgrinds(record, monkeypatch, command):
    monkeypatch.setenv("PYTHONHASHSEED", "0")
    # Debian's "valgrind" is a script that adds to the environment.
    report = run("valgrind.bin", "--run-libc-freeres=no", *command).stderr.replace(",", "")
    leaked, count, size = re.search(
        r"at exit: (\d+) bytes.*usage: (\d+) allocs \d+ frees (\d+) bytes", report, re.S
    ).groups()
    recording = record(*command)
    totals = [measure(recording, name).total for name in ("allocs", "alloc-bytes", "leaked-bytes")]
    assert totals == [int(count), int(size), int(leaked)]


@pytest.mark.parametrize(
    "command",
    [
        [PYTHON, WORKLOADS / "job.py", 1],
        ["g++", "-O1", "-c", WORKLOADS / "templates.cc"],
        ["node", "-e", "for (let i = 0; i < 5e4; i++) Buffer.alloc(9000)"],
    ],
    ids=["python3", "g++", "node"],
)
def test_real_programs_have_whole_stacks(dwell, record, command):
    recording = record(*command)
    stacks = recording.info()["stacks"]
    assert recording.info()["events"]["heap_alloc"] > 1000
    assert stacks["incomplete"] <= stacks["total"] / 1000
    assert all("JavaScript" in note for note in notes(dwell, recording).splitlines())


# Threads and processes


def test_free_comes_before_another_thread_gets_the_address(record, heap):
    recording = record(heap, "traders", 20000)
    live = set()
    for event in recording.events():
        if event["type"].startswith("heap_"):
            assert (event["address"] in live) == (event["type"] == "heap_free"), event
            live ^= {event["address"]}
    assert measure(recording, "allocs").through("trade").total == 4 * 2 * 20000
    assert not measure(recording, "leaked-bytes").through("trade")


def test_more_threads_than_rings_come_and_go(record, heap):
    recording = record(heap, "brief_threads", 17000)
    leaked = measure(recording, "leaked-bytes")
    assert leaked.through("start_thread", "at_thread_exit").total == 17000 * 10
    assert not leaked.through("live_briefly")


def test_fork_vfork_spawn_and_exec(dwell, record, heap):
    recording = record(heap, "family")
    assert len({event["pid"] for event in allocations(recording, "spawned")}) == 3
    assert len({event["pid"] for event in allocations(recording, "in_child")}) == 2
    assert len(allocations(recording, "live_briefly")) == 1
    leaked = measure(recording, "leaked-bytes")
    assert leaked.through("spawned").total == 3 * 30
    assert leaked.through("in_child").total == 2 * 200
    assert leaked.total < 4000, "an exec discards the heap"
    assert not notes(dwell, recording)


def test_thread_started_after_chroot_and_setuid(record, heap):
    assert measure(record(heap, "jailed"), "leaked-bytes").through("at_thread_exit").total == 10


@pytest.mark.parametrize("number", [0, signal.SIGSEGV, signal.SIGKILL])
def test_events_before_a_sudden_end_are_kept(record, heap, number):
    recording = record(heap, "die", int(number), status=128 + number if number else 0)
    assert measure(recording, "allocs").total == 1001
    assert measure(recording, "leaked-bytes").total == 77


def test_as_another_user_with_a_lone_copy_of_dwell(dwell, heap):
    copy = Path(shutil.copy(dwell.path, "dwell")).resolve()
    script = f"{heap} spawned; {heap} spawned"
    run(copy, "record", "-t", "heap", "--user", "nobody", "--", "sh", "-c", script)
    assert measure(Recording(Path("profile.dwell")), "allocs").through("spawned").total == 2


def test_pid_namespaces_with_equal_pids(record, heap):
    once = f"unshare --pid --fork {heap} die 0"
    recording = record("sh", "-c", f"{once} & {once}; wait")
    pids = [event["pid"] for event in allocations(recording, "churn")]
    assert sorted(map(pids.count, set(pids))) == [1000, 1000] and 1 not in pids


def test_only_ld_preload_differs(record):
    environment = os.environ | {"LD_PRELOAD": JEMALLOC}
    script = "env; ls /proc/self/fd"
    alone = run("sh", "-c", script, env=environment).stdout
    recorded = record("sh", "-c", script, env=environment).stdout
    assert re.sub(r"(LD_PRELOAD=)/proc/\d+/fd/\d+:", r"\1", recorded) == alone


def test_library_needs_no_particular_libc_and_exports_only_its_hooks(record):
    script = 'readelf -W --dynamic --dyn-syms "$LD_PRELOAD"'
    listing = record("sh", "-c", script).stdout
    assert "NEEDED" not in listing and "@GLIBC" not in listing
    assert re.search("WEAK .* _dl_find_object", listing)
    exports = re.findall(r"GLOBAL +\w+ +\d+ (\S+)", listing)
    assert "malloc" in exports
    hooks = "alloc$|memalign$|^free$|^_Z(nw|na|dl|da)|exec|spawn|^system$|^popen$|^dl_iterate"
    assert all(re.search(hooks, name) for name in exports)


STARTERS = "execl execle execlp execv execve execvp execvpe fexecve posix_spawn posix_spawnp system"


@pytest.mark.parametrize("uid, others", [(0, ""), (65534, ""), (65534, JEMALLOC)])
def test_library_is_passed_on_only_within_reach(record, build, uid, others):
    functions = [*STARTERS.split(), "popen"]
    script = "; ".join(f"{build('start_as_user.c')} {name} {uid}" for name in functions)
    recording = record("sh", "-ec", script, env=os.environ | {"LD_PRELOAD": others})
    line = rf"\[{others}\] word\n" if uid else r"\[/proc/\d+/fd/3:\] word\n"
    assert re.fullmatch(line * len(functions), recording.stdout)
    assert "ld.so" not in recording.stderr


def test_32_bit_programs_start_without_the_library(dwell, record, build):
    """The C library is a program too, which prints its version. Here it poses as the shell."""
    os.mkdir("bin")
    os.symlink("/usr/lib32/libc.so.6", "bin/sh")
    Path("script").write_text("#! bin/sh\n")
    os.chmod("script", 0o755)
    shell = Path("bin/sh").resolve()
    starts = [f"{build('start_as_user.c')} {name} 0 {shell}" for name in STARTERS.split()[:-1]]
    script = "; ".join([f"PATH=/missing::{Path('bin').resolve()}", "./script", *starts])
    recording = record("sh", "-ec", script)
    assert recording.stdout.count("GNU C Library") == len(starts) + 1
    assert "ld.so" not in recording.stderr + record("./script").stderr
    assert "lib32/libc.so.6 cannot be seen" in notes(dwell, recording)


def test_program_started_under_another_proc(dwell, record):
    recording = record("unshare", "--pid", "--fork", "--mount-proc", "/usr/bin/echo", "ran")
    assert recording.stdout == "ran\n" and "ld.so" not in recording.stderr
    assert "/usr/bin/echo cannot be seen" in notes(dwell, recording)


def test_musl_program_runs_and_is_noted(dwell, record):
    run("musl-gcc", "-D_GNU_SOURCE", PROGRAMS / "start_as_user.c", "-o", "musl")
    recording = record("./musl", "popen", 0)
    assert recording.stdout.endswith("] word\n")
    (note,) = notes(dwell, recording).splitlines()
    assert "musl cannot be seen" in note and "glibc" in note


@pytest.mark.guest
@pytest.mark.xdist_group("guest")
def test_oldest_kernel(run_in_guest, heap):
    script = "dwell record --only heap --user user -- sh -c 'heap family; heap traders 10000'"
    recording = Recording(run_in_guest(script, files=[heap]).directory / "profile.dwell")
    stacks = measure(recording, "allocs")
    assert stacks.where(lambda stack: stack.complete).through("trade").total == 4 * 2 * 10000
    assert stacks.through("_start", "spawned").total == 3


# Stacks


def test_each_stack_is_the_path_that_was_taken(record, heap):
    events = allocations(record(heap, "maze", 20000, 14), "wander")
    assert len(events) > 20000
    bits = {"turn_left": "0", "turn_right": "1"}
    for event in events:
        names = functions(event)[::-1]
        assert "1" + "".join(bits.get(name, "") for name in names) == f"{event['size_bytes']:b}"
        assert names[0] == "_start" and names[-1] == "wander"


def test_more_stacks_than_a_thread_remembers(record, heap):
    recording = record(heap, "maze", 250000, 19)
    assert recording.info()["events"]["heap_alloc"] > 2**19, "so that there are two segments"
    counts = {stack.frames: stack.count for stack in measure(recording, "allocs")}
    for stack in measure(recording, "alloc-bytes"):
        path = "".join(str(int(name == "turn_right")) for name in stack.frames if "turn_" in name)
        assert stack.complete and stack.count == counts[stack.frames] * int("1" + path, 2)


def test_deep_stacks_are_whole_up_to_the_limit(record, heap):
    stacks = measure(record(heap, "deep", 1018, 1019, 5000, 1018), "allocs")
    assert {(len(s.frames), s.complete) for s in stacks} == {(1024, True), (1024, False)}
    assert stacks.where(lambda stack: stack.complete).total == 2


@pytest.mark.parametrize("scene, inner", [("signals", "on_signal"), ("realigned", "leak")])
def test_unusual_frames(record, heap, scene, inner):
    stacks = measure(record(heap, scene), "allocs")
    stacks.assert_rooted("_start", "main", scene, inner, at_least=1)
    assert all(stack.frames[-1] == "leak" for stack in stacks)


def test_handlers_that_interrupt_the_library(dwell, heap):
    recording = dwell.record(heap, "interrupted", options=("-t", "heap"))
    stacks = measure(recording, "allocs")
    assert stacks.where(lambda stack: stack.frames[-1] == "churn").total == int(recording.stdout)
    assert not measure(recording, "leaked-bytes").through("churn")


def test_bad_frames_end_the_stack_and_not_the_program(record, heap):
    stacks = measure(record(heap, "bad_frames"), "allocs").through("leak")
    assert stacks.total == 12
    assert {(stack.complete, stack.frames[-2:]) for stack in stacks} == {
        (False, ("call_with_frame", "leak"))
    }


def test_coroutine_with_little_stack(record, heap):
    recording = record(heap, "coroutine")
    assert int(recording.stdout) < 1024
    assert measure(recording, "allocs").through("in_coroutine", "leak").total == 1


def test_samples_never_show_the_library(record, heap):
    recording = record(heap, "maze", 200000, 3, options=("-F", 10000))
    assert recording.stacks().share("_start", "maze") > 0.5
    modules = {row["module"] for row in recording.report("functions")}
    assert not any("dwell" in module for module in modules)


def test_the_librarys_syscalls_are_not_the_programs(dwell, record, heap):
    def counts(recording):
        return {row["name"]: row["count"] for row in recording.report("syscalls")}

    options = ("-t", "syscall")
    alone = counts(dwell.record(heap, "maze", 20000, 9, options=options))
    recorded = counts(record(heap, "maze", 20000, 9, options=options))
    by_the_loader = {"openat", "read", "pread64", "newfstatat", "mmap", "mprotect", "close"}
    assert {name for name in recorded if recorded[name] != alone.get(name)} <= by_the_loader


# Libraries and allocators


def test_library_replaced_at_the_same_address(record, build, heap):
    first, second = (
        build("heap_library.c", *SHARED, f"-DNAME={name}", f"-DSIZE={size}")
        for name, size in (("in_first", 1000), ("in_other", 2000))
    )
    recording = record(heap, "libraries", first, second, first)
    assert len(set(recording.stdout.split())) == 1, "they must share an address"
    stacks = measure(recording, "alloc-bytes")
    for name, total in (("in_first", 2 * 1000), ("in_other", 2000)):
        stacks.assert_rooted("_start", "libraries", name)
        assert stacks.through("library_entry", name).total == total
        assert stacks.through("when_loaded", name).total == total


def test_constructor_that_runs_before_the_librarys(record, build):
    program = build("heap.c", "-Wl,--no-as-needed", build("heap_library.c", *SHARED))
    stacks = measure(record(program, "spawned"), "alloc-bytes")
    stacks.assert_rooted("_dl_init", "when_loaded", "in_library", at_least=1000)


def test_plugin_is_found_through_runpath(record, build, heap):
    Path("sub").mkdir()
    shutil.copy(build("heap_library.c", *SHARED, "-DNAME=in_plugin", "-DSIZE=123"), "sub/plugin.so")
    flags = ('-DPLUGIN="plugin.so"', "-Wl,--enable-new-dtags,-rpath,$ORIGIN/sub")
    shutil.copy(build("heap_library.c", *SHARED, *flags), "host.so")
    recording = record(heap, "libraries", "./host.so")
    assert measure(recording, "alloc-bytes").through("library_entry", "in_plugin").total == 123


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_jemalloc_stays_in_use(record, build, heap, how):
    if how == "linked":
        recording = record(build("heap.c", JEMALLOC), "large")
    else:
        recording = record(heap, "large", env=os.environ | {"LD_PRELOAD": JEMALLOC})
    assert int(recording.stdout) >= 10**8
    assert measure(recording, "leaked-bytes").through("leak").total == 10**8


@pytest.mark.parametrize("options_in", ["environment", "program"])
def test_address_sanitizers_allocator(record, build, options_in):
    """The program leaks, so it fails unless its options are heeded."""
    environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0" * (options_in == "environment")}
    sources = (PROGRAMS / "asan_options.c",) if options_in == "program" else ()
    recording = record(build("heap.c", "-fsanitize=address", *sources), "spawned", env=environment)
    assert measure(recording, "leaked-bytes").through("main", "spawned").total == 30


@pytest.mark.parametrize(
    "flags, reason",
    [
        (["-static"], "static"),
        (["-DOWN_ALLOCATOR=malloc", "-DOWN_FREE=free"], "malloc of its own"),
        (["-DOWN_ALLOCATOR=je_malloc", "-DOWN_FREE=je_free"], "je_malloc"),
    ],
)
def test_heap_that_cannot_be_seen_is_noted(dwell, record, build, flags, reason):
    program = build("heap.c", *flags)
    recording = record("sh", "-c", f"{program} spawned; {program} spawned")
    (note,) = notes(dwell, recording).splitlines()
    assert f"{program} cannot be seen" in note and reason in note


def test_set_id_program_is_noted(dwell, record, heap):
    shutil.copy(heap, "setuid")
    os.chmod("setuid", 0o4755)
    recording = record("./setuid", "spawned", options=("--user", "nobody"))
    assert "set-id" in notes(dwell, recording) and "ld.so" not in recording.stderr


def test_attaching(dwell, spinner):
    options = ("-p", spinner.pid, "-d", "100ms", "-t")
    assert "cannot be seen" in dwell.record(options=(*options, "heap")).stderr
    assert "cannot be seen" in notes(dwell, dwell.record(options=(*options, "all")))


# A recorder in trouble


class Rounds:
    """A recorded program that fills its ring many times over whenever it is told to."""

    CALLS = 200000

    def __init__(self, start_ready, dwell, heap, *options):
        command = (heap, "rounds", self.CALLS, "/bin/sh", "-c", f"{heap} spawned; echo $LD_PRELOAD")
        arguments = ("record", "--only", "heap", *options, "--", *command)
        self.recorder = start_ready(dwell.path, *arguments, stdin=subprocess.PIPE)
        self.recording = Recording(Path("profile.dwell"))

    def begin(self):
        self.recorder.stdin.write("\n")
        self.recorder.stdin.flush()

    def wait(self):
        assert self.recorder.stdout.readline() == "done\n"

    def finish(self, status=0):
        """The program must stay silent, and the keeper end."""
        result = finish(self.recorder, status, input=".")
        assert "ld.so" not in result.stderr
        wait_until(lambda: not os.path.exists(result.stdout.strip()), "the keeper's end")


def test_program_waits_for_a_slow_recorder(start_ready, dwell, heap):
    rounds = Rounds(start_ready, dwell, heap)
    rounds.recorder.send_signal(signal.SIGSTOP)
    rounds.begin()
    run("sleep", "0.5")
    rounds.recorder.send_signal(signal.SIGCONT)
    rounds.wait()
    rounds.finish()
    assert measure(rounds.recording, "allocs").through("churn").total == Rounds.CALLS


def test_program_gives_up_on_a_stopped_recorder_and_the_loss_is_counted(start_ready, dwell, heap):
    rounds = Rounds(start_ready, dwell, heap)
    rounds.recorder.send_signal(signal.SIGSTOP)
    rounds.begin()
    rounds.wait()
    rounds.recorder.send_signal(signal.SIGCONT)
    # Or the shell that follows could lose some too.
    wait_until(lambda: rounds.recording.info()["events"]["heap_alloc"] > 1000, "the recorder")
    rounds.finish()
    lost = json.loads(rounds.recording.read("info", "--json"))["lost"]["heap_alloc"]
    kept = measure(rounds.recording, "allocs").through("churn").total
    assert lost > 0 and lost + kept == Rounds.CALLS


def test_program_outlives_a_killed_recorder(start_ready, dwell, heap):
    rounds = Rounds(start_ready, dwell, heap)
    rounds.recorder.kill()
    run("sleep", "1.5")
    rounds.begin()
    rounds.wait()
    rounds.finish(-signal.SIGKILL)


def test_program_outlives_the_recording(start_ready, dwell, heap):
    rounds = Rounds(start_ready, dwell, heap, "-d", "100ms")
    wait_until(lambda: os.path.exists("profile.dwell"), "the file")
    wait_until(lambda: rounds.recording.info()["finished"], "the recording's end")
    rounds.begin()
    rounds.wait()
    rounds.finish()
    assert not measure(rounds.recording, "allocs").through("churn")


def test_keeper_ends_with_the_recording(record):
    assert not os.path.exists(record("sh", "-c", "echo $LD_PRELOAD").stdout.strip())


@pytest.mark.parametrize("seed", range(3))
def test_overwritten_rings_harm_only_the_heaps_events(dwell, heap, seed):
    recording = dwell.record(heap, "scribble", seed, options=("-t", "heap"))
    assert recording.stdout.count("scribbled") == 2
    assert recording.info()["finished"]
    assert recording.report("processes")[0]["exit_code"] == 0
    assert sum(row["allocations"] for row in recording.report("heap")) > 100, "junk was read"

"""Go programs, built by Debian's compiler and by a current one."""

import functools
import os
import random
import re
import tempfile
from pathlib import Path

import pytest
from harness import DWELL, FOREVER_MS, PROGRAMS, TOP, Dwell, Stacks, run

pytestmark = pytest.mark.xdist_group("go")

SOURCE = PROGRAMS / "goroutines.go"
COMPILERS = {"debian": Path("/usr/bin/go"), "current": TOP / "build/go/bin/go"}
HANDLER_FRAMES = {"runtime.sigreturn", "runtime.sigreturn__sigaction", "__restore_rt"}
WORKER = ("runtime.goexit", "main.worker")


@pytest.fixture(scope="module", params=COMPILERS)
def build_go(request, scratch):
    compiler = COMPILERS[request.param]
    if not compiler.exists():
        pytest.skip(f"no {compiler}; scripts/test installs it, the current one with micromamba")
    directory = Path(tempfile.mkdtemp(dir=scratch))

    @functools.cache
    def build(name, *arguments, cgo="0"):
        settings = {"CGO_ENABLED": cgo, "CC": "gcc", "GOCACHE": str(directory / "cache")}
        command = (compiler, "build", "-o", directory / name, *arguments, SOURCE)
        run(*command, env=os.environ | settings)
        return directory / name

    return build


@pytest.fixture(scope="module")
def stripped(build_go):
    return build_go("stripped", "-buildmode=pie", "-ldflags=-s -w")


def record(program, *work, types="context_switch"):
    options = ("-t", types, "--verify-stacks", "-F", "2000")
    recording = Dwell().record(program, 120, *work, options=options, output=f"{program}.dwell")
    counts = re.search(r"(\d+) stacks were unwound both ways; (\d+) differed", recording.stderr)
    assert int(counts[1]) >= 200 and int(counts[2]) == 0
    assert "warning" not in recording.stderr
    return recording


@pytest.fixture(scope="module")
def pure(stripped):
    # Copies for all its switches too would be more than a sanitized recorder can take in.
    work = ("calls", "clock", "allocate", "grow", "signals", "signals")
    return record(stripped, *work, types="sample")


@pytest.fixture(scope="module")
def with_c(build_go):
    program = build_go("with_c", "-ldflags=-w", PROGRAMS / "goroutines_cgo.go", cgo="1")
    return record(program, "c", "callback", "foreign", "signals")


def folded(recording, measure):
    return Stacks.parse(recording.read("export", "--format=folded", "--measure", measure))


def line_of(comment):
    lines = SOURCE.read_text().split("\n")
    return next(number for number, line in enumerate(lines, 1) if line.endswith(comment))


def test_nearly_all_stacks_are_complete(pure, with_c):
    for recording in (pure, with_c):
        counts = recording.info()["stacks"]
        assert counts["incomplete"] <= counts["total"] / 100, recording.stacks()


def test_prologues_and_frameless_leaves_keep_their_callers(pure):
    pure.stacks().assert_rooted(*WORKER, "main.calls", "main.middle", "main.leaf")
    pure.stacks().assert_rooted(*WORKER, "main.calls", "main.middle")


def test_lines_and_inlined_calls_of_a_stripped_program(pure):
    stacks = [event["stack"] for event in pure.samples()]
    inlined = [stack for stack in stacks if stack and stack[0]["function"] == "main.mix"]
    places = {tuple((f["function"], f["file"], f["line"]) for f in stack[:2]) for stack in inlined}
    assert places == {
        (
            ("main.mix", str(SOURCE), line_of("the line of mix")),
            ("main.leaf", str(SOURCE), line_of("the call of mix")),
        )
    }


def test_through_the_vdso(pure):
    clock = pure.stacks().through("time.now", "clock_gettime")
    assert clock.total >= 20
    assert clock.share(*WORKER, "main.clock", "time.Now") > 0.95, clock


def test_from_the_system_stack_to_the_goroutine(pure):
    stacks = pure.stacks()
    assert stacks.through(*WORKER, "main.allocate", "runtime.systemstack").total, stacks
    grown = stacks.through("runtime.morestack", "runtime.copystack")
    assert grown.total >= 20
    assert grown.share("runtime.goexit", "main.deepen", "main.descend") > 0.9, grown


def test_signal_handlers_lead_to_what_they_interrupted(pure, with_c):
    for recording in (pure, with_c):
        handlers = recording.stacks().where(lambda stack: HANDLER_FRAMES & set(stack.frames))
        assert handlers.through(*WORKER, "main.signals").total >= 5, handlers
        assert handlers.where(lambda stack: stack.complete).total > 0.9 * handlers.total
    assert pure.stacks().through(*WORKER, "main.signals", "runtime.sigtramp")


def test_into_c_and_back(with_c):
    stacks = with_c.stacks()
    stacks.assert_rooted(*WORKER, "main.intoC", "runtime.asmcgocall", "spin_in_c")
    once = ("call_back", "runtime.cgocallback", "main.calledBack")
    twice = stacks.through(*WORKER, "main.throughC", *once, *once, "main.leaf")
    foreign = stacks.through("start_thread", "foreign_thread", *once, "main.leaf")
    assert twice.total >= 20 and foreign.total >= 20, stacks
    assert twice.total + foreign.total == stacks.through("main.leaf").total


def test_waits(dwell, stripped):
    recording = dwell.record(stripped, 120, "calls", options=("-t", "context_switch"))
    assert folded(recording, "blocked").through(*WORKER, "main.nap").total >= 90e6


def test_syscalls_of_a_short_program_from_its_first(dwell, build_go):
    recording = dwell.record(build_go("plain"), 1, "spawn", options=("-t", "syscall"))
    calls = folded(recording, "syscalls")
    calls.assert_rooted(*WORKER, "main.nap", at_least=2)
    calls.assert_rooted(*WORKER, "main.spawn", "syscall.rawVforkSyscall", at_least=1)
    assert calls.through("runtime.main", "runtime.systemstack", "runtime.clone").total, calls
    assert not calls.where(lambda stack: not stack.complete)


def test_attaching(dwell, stripped, start_ready):
    process = start_ready(stripped, FOREVER_MS, "calls")
    options = ("-p", process.pid, "-d", "300ms", "-t", "context_switch")
    recording = dwell.record(options=options)
    recording.stacks().assert_rooted(*WORKER, "main.calls", "main.middle", at_least=5)
    # The stack of a thread that wakes just then is marked.
    blocked = folded(recording, "blocked")
    assert blocked.where(lambda stack: stack.complete).total > 0.9 * blocked.total, blocked


def table_span(program):
    found = re.search(r"gopclntab +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", program).stdout)
    return int(found[1], 16), int(found[2], 16)


def test_unknown_tables_are_said_to_be(dwell, stripped):
    image = bytearray(stripped.read_bytes())
    image[table_span(stripped)[0]] = 0xFA  # Go 1.16's, which this runtime refuses to start with
    Path("other").write_bytes(image)
    Path("other").chmod(0o755)
    recording = dwell.record("./other", options=("-t", "syscall"), status=None)
    assert "other: its Go tables are not those of Go 1.18 or later" in recording.stderr
    assert not folded(recording, "syscalls").matching("runtime.")


@pytest.mark.unprivileged
def test_damaged_tables_are_survived(stripped):
    start, size = table_span(stripped)
    addresses = "".join(f"{0x401000 + 997 * step:x}\n" for step in range(400))
    chance, outputs = random.Random(1), set()
    for _ in range(6):
        image = bytearray(stripped.read_bytes())
        for _ in range(chance.choice([300, 30000])):
            image[start + chance.randrange(72, size)] = chance.choice([0, 0x80, 0xFF, 0x7F, 1])
        Path("damaged").write_bytes(image)
        outputs.add(run(DWELL.parent / "tests/unit/rules", "damaged").stdout)
        outputs.add(run(DWELL.parent / "tests/unit/locate", "damaged", input=addresses).stdout)
    assert len(outputs) > 8, "the damage must have mattered"

"""Runtimes that generate code, and name it in perf maps."""

import os
import tempfile
from pathlib import Path

import pytest
from harness import FOREVER_MS, PROGRAMS, Stacks, run, wait_until, with_private_mounts

pytestmark = pytest.mark.xdist_group("node_java")

PERF_MAP = "--perf-basic-prof"
INTERPRETED = "--interpreted-frames-native-stack"
FRAME_POINTERS = "-XX:+PreserveFramePointer"
DUMP = ("-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit")
NO_INLINING = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,Hot::*")

# As in a container: the process is pid 1, and its /tmp ends with it. So no map is left behind.
CONTAINER = ("unshare", "--pid", "--fork", "--mount-proc")


def contained(dwell, *command, cwd=PROGRAMS, **options):
    """Runs in its /tmp, with the scripts and classes of `cwd`."""
    setup = "mount -t tmpfs none /tmp; cp $(ls | grep -E '[.](js|class)$') /tmp; cd /tmp"
    command = (*CONTAINER, *with_private_mounts(setup), *command)
    return dwell.record(*command, output=Path("profile.dwell").resolve(), cwd=cwd, **options)


def renamed(stacks, rename):
    return Stacks(
        type(stack)(stack.thread, tuple(map(rename, stack.frames)), stack.complete, stack.count)
        for stack in stacks
    )


def javascript(stacks):
    """Drops the tier and the place from names such as JS:*outer calls.js:17:15."""
    return renamed(
        stacks, lambda f: f.split(":")[1].split(" ")[0].lstrip("~^+*") if ".js:" in f else f
    )


def assert_mostly(stacks, *functions, share=0.97):
    """Only a few samples lack a caller: those in stubs, and while a frame changes its tier."""
    sampled = stacks.through(functions[-1])
    whole = sampled.through(*functions).where(lambda stack: stack.complete)
    assert sampled.total >= 20, stacks
    assert whole.total >= share * sampled.total, sampled


def test_node_in_a_container(dwell):
    command = ("node", PERF_MAP, INTERPRETED, "--no-turbo-inlining")
    recording = contained(dwell, *command, "calls.js", 500, options=("-F", "4000"))
    stacks = javascript(recording.stacks())
    assert recording.stdout == "1\n"
    assert_mostly(stacks, "_start", "work", "outer", "middle", "leaf")
    assert stacks.through("middle", "lookUp").total >= 20
    caches = stacks.through("middle").matching("LoadIC_Megamorphic")
    assert caches.through("lookUp").total >= 0.9 * caches.total, caches
    assert "warning" not in recording.stderr


def test_node_in_its_interpreter(dwell):
    tiers = ("--no-opt", "--no-sparkplug")
    environment = os.environ | {"NODE_OPTIONS": f"{PERF_MAP} {INTERPRETED}"}
    recording = contained(
        dwell, "node", *tiers, "calls.js", 400, options=("-F", "4000"), env=environment
    )
    stacks = javascript(recording.stacks())
    # These functions are little more than the interpreter's long prologue.
    assert_mostly(stacks, "_start", "work", "outer", "middle", "leaf", share=0.7)
    # No other function multiplies.
    handlers = renamed(stacks.through("work"), lambda f: "multiply" if "_MulSmi" in f else f)
    if handlers.through("multiply"):  # Debian's build has no names for its builtins
        assert handlers.through("multiply").share("leaf", "multiply") > 0.7
    assert "warning" not in recording.stderr


@pytest.mark.parametrize(
    "flags, advice",
    [((), f"with {PERF_MAP} {INTERPRETED}\n"), ((PERF_MAP,), f"with {INTERPRETED}\n")],
)
def test_the_summary_names_the_flags_that_node_lacks(dwell, flags, advice):
    recording = contained(dwell, "node", *flags, "calls.js", 100)
    summary = dwell.run("report", recording.path)
    assert (summary.stdout + summary.stderr).count(advice) == 1
    counts = recording.info()["stacks"]
    assert counts["incomplete"] <= counts["total"] / 20


@pytest.fixture(scope="module")
def classes(scratch):
    directory = Path(tempfile.mkdtemp(dir=scratch))
    run("javac", "-J-XX:TieredStopAtLevel=1", "-d", directory, *PROGRAMS.glob("*.java"))
    return directory


METHODS = ("void Hot.outer()", "long Hot.middle(long)", "long Hot.leaf(long)")


def test_java_in_a_container(dwell, classes):
    environment = os.environ | {"JAVA_TOOL_OPTIONS": FRAME_POINTERS}
    options = ("--verify-stacks", "-F", "2000")
    command = ("java", *DUMP, *NO_INLINING, "Hot", 400)
    recording = contained(dwell, *command, cwd=classes, options=options, env=environment)
    assert recording.stdout == "1\n"
    assert_mostly(recording.stacks(), "start_thread", "Interpreter", *METHODS)
    assert "; 0 differed" in recording.stderr
    assert "warning" not in recording.stderr


def test_java_without_frame_pointers_is_marked(dwell, classes):
    recording = contained(dwell, "java", *DUMP, *NO_INLINING, "Hot", 200, cwd=classes)
    methods = recording.stacks().matching("Hot.")
    assert methods.total >= 20
    assert not methods.where(lambda stack: stack.complete or "Hot." not in stack.frames[0])
    assert f"run java with {FRAME_POINTERS}\n" in recording.stderr
    assert "DumpPerfMapAtExit" not in recording.stderr


def test_java_code_keeps_its_name_when_its_memory_is_reused(dwell, classes):
    only_ours = ("-XX:CompileCommand=quiet", "-XX:CompileCommand=compileonly,Reuse$*::work")
    flags = (FRAME_POINTERS, *DUMP, *only_ours, "-XX:-TieredCompilation", "-XX:SweeperThreshold=0")
    command = ("java", *flags, "-XX:+SegmentedCodeCache", "-Xbatch", "Reuse")
    stacks = contained(dwell, *command, cwd=classes).stacks()
    for name in ("First", "Second"):
        frames = {frame for stack in stacks if stack.thread == name for frame in stack.frames}
        methods = {frame for frame in frames if "Reuse$" in frame}
        assert methods == {f"void Reuse${name}.work(int[][], java.lang.String, boolean)"}


def test_attaching_to_java(dwell, classes, start_ready):
    """Names need no map, and are spelt as in one."""
    process = start_ready("java", FRAME_POINTERS, *NO_INLINING, "-cp", classes, "Hot", FOREVER_MS)
    perf_map = Path(f"/tmp/perf-{process.pid}.map")
    ask = ("jcmd", process.pid, "Compiler.perfmap")
    try:
        wait_until(lambda: run(*ask) and METHODS[0] in perf_map.read_text(), "compiled code")
    finally:
        perf_map.unlink(missing_ok=True)
        Path(f"/tmp/.java_pid{process.pid}").unlink(missing_ok=True)
    recording = dwell.record("sleep", 1, options=("-p", process.pid, "-F", "4000"))
    assert_mostly(recording.stacks(), "start_thread", METHODS[2], share=0.9)
    assert recording.stacks().through("start_thread", *METHODS[1:])
    assert "warning" not in recording.stderr

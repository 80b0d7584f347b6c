"""Stacks are complete without frame pointers, and marked where they cannot be."""

import pytest
from harness import SHARED, WORKLOADS

MAX_FRAMES = 1024


@pytest.mark.parametrize(
    "flags",
    [(), ("-no-pie",), ("-static",), ("-fno-omit-frame-pointer",), ("-O0",), ("-g0",)],
    ids=" ".join,
)
def test_stacks_reach_the_entry_point(dwell, build, flags):
    stacks = dwell.record(build("spin.c", *flags), 400).stacks()
    stacks.assert_rooted("_start", "main", "work", "heavy")
    stacks.assert_rooted("_start", "main", "work", "light")
    assert stacks.share("heavy") == pytest.approx(0.75, abs=0.12)


@pytest.mark.parametrize("arguments", [(), ("present",)], ids=["absent pages", "present pages"])
def test_very_large_frames(dwell, build, arguments):
    stacks = dwell.record(build("big_frames.c"), *arguments).stacks()
    for function in ("frame_40k", "frame_128k", "frame_1m"):
        stacks.assert_rooted("main", function)


def test_cfa_expression_is_followed_and_missing_cfi_is_not_guessed(dwell, build):
    stacks = dwell.record(build("realigned.c")).stacks()
    stacks.assert_rooted("main", "realigned")
    undescribed = stacks.through("undescribed")
    assert undescribed.total >= 20
    for stack in undescribed:
        callers = stack.frames[: stack.frames.index("undescribed")]
        assert callers[-1:] == (("main",) if stack.complete else ()), stack


@pytest.mark.parametrize("flags", [(), ("-Wl,-z,ibtplt",), ("-fuse-ld=lld",)], ids=" ".join)
def test_plt_stubs_are_unwound_and_named(dwell, build, flags):
    library = build("library.c", *SHARED, name="libspin.so")
    # How often the CPU takes an interrupt in a stub varies widely from one process to the next.
    five_times = ("sh", "-c", "$0; $0; $0; $0; $0")
    stacks = dwell.record(*five_times, build("plt_caller.c", library, *flags)).stacks()
    assert stacks.through("main", "call_often", "nothing@plt"), stacks
    assert stacks.through("main", "call_often", "nothing"), stacks
    assert not stacks.matching("nothing").where(lambda stack: not stack.complete)


@pytest.mark.parametrize("arguments", [(), ("alternate",)], ids=["same stack", "alternate stack"])
def test_signal_handler_leads_back_to_the_interrupted_function(dwell, build, arguments):
    stacks = dwell.record(build("signal_handler.c"), *arguments).stacks()
    stacks.assert_rooted("main", "interrupted", "busy_handler")


def test_deep_stack_within_the_limit_is_whole(dwell, build):
    stacks = dwell.record(build("recurse.c"), 1000).stacks()
    stacks.assert_rooted("main", "descend", "bottom")
    assert {stack.frames.count("descend") for stack in stacks.through("bottom")} == {1000}


def test_deep_stack_beyond_the_limit_is_marked_and_counted(dwell, build):
    recording = dwell.record(build("recurse.c"), 2000)
    cut = recording.stacks().through("bottom")
    assert cut.total >= 20
    assert not cut.where(lambda stack: stack.complete)
    for stack in cut:
        assert MAX_FRAMES - 10 <= stack.frames.count("descend") < MAX_FRAMES
    assert recording.info()["stacks"]["incomplete"] >= cut.total


def test_forked_child_outlives_its_parent(dwell, build):
    # cat keeps the command going until the child has closed the pipe.
    recording = dwell.record("sh", "-c", f"{build('orphan.c')} | cat")
    child = int(recording.stdout)
    recording.stacks("--pid", child).assert_rooted("main", "child_spinner")


def test_short_lived_processes(dwell, build):
    loop = ("sh", WORKLOADS / "short_processes.sh", 500, build("spin.c"), 5)
    recording = dwell.record(*loop)
    stacks = recording.stacks("--comm", "spin")
    stacks.assert_rooted("main", "work", "heavy", at_least=1000)
    assert stacks.share("work") > 0.5
    assert len({sample["pid"] for sample in recording.samples("--comm", "spin")}) >= 450


def test_kernel_frames_sit_on_top_of_user_frames(dwell, build):
    stacks = dwell.record(build("read_zeros.c"), 300).stacks()
    stacks.assert_rooted("main", "read_often", "do_syscall_64_[k]", "vfs_read_[k]")
    for stack in stacks:
        in_kernel = [frame.endswith("_[k]") for frame in stack.frames]
        assert in_kernel == sorted(in_kernel), stack


def test_vdso_is_unwound_and_named(dwell, build):
    recording = dwell.record(build("read_clock.c"))
    in_vdso = [s["stack"] for s in recording.samples() if "vdso" in (s["stack"][0]["module"] or "")]
    assert len(in_vdso) >= 20
    for stack in in_vdso:
        assert "main" in [frame["function"] for frame in stack]
    # The vDSO's symbols cover only its entry points, which may jump to code that has no name.
    names = {stack[0]["function"] for stack in in_vdso}
    assert all("clock_gettime" in name or "vdso" in name for name in names), names

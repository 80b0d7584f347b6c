"""SerenityOS's profiles, in and out."""

import json
import os
import shutil
from collections import Counter
from pathlib import Path

import pytest
from harness import Recording, run
from importing import exported, folded, saved, self_costs
from importing import perfcore_event as event

written_here = pytest.mark.unprivileged

BASE = 0x1234560000
KERNEL = 0x2003400000
MS = 1_000_000


def address_of(program, function):
    lines = [line.split() for line in run("nm", "--defined-only", program).stdout.splitlines()]
    return next(int(address, 16) for address, _, name in lines if name == function)


def install(program, path):
    Path("root", path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(program, Path("root", path))


def imported(dwell, profile, *options):
    result = dwell.run("import", *options, saved(profile).path)
    return Recording(Path("profile.dwell").resolve(), stderr=result.stderr)


def modern(*events, strings=()):
    start = [event("process_create", tid=0, parent_pid=5, executable="/bin/app")]
    return {"strings": list(strings), "events": [*start, event("thread_create"), *events]}


def mmap(name, ptr, size=0x100000, **common):
    return event("mmap", tid=0, ptr=ptr, size=size, name=name, **common)


def functions(recording):
    """Of each sample, innermost first, without those inlined."""
    stacks = (sample["stack"] for sample in recording.samples())
    return [[frame["function"] for frame in stack if "inlined" not in frame] for stack in stacks]


@written_here
def test_names_come_from_the_sysroot(dwell, build):
    program = build("spin.c")
    heavy, main = (address_of(program, name) for name in ("heavy", "main"))
    places = {"/bin/app": BASE, "libbare.so": 2 * BASE % 2**36, "liblocal.so": 0xC8000000}
    for path in "bin/app", "usr/lib/libbare.so", "usr/local/lib/liblocal.so", "usr/lib/Loader.so":
        install(program, path)
    install(program, "boot/Kernel.debug")
    events = [mmap("/usr/lib/Loader.so", 0x8000000)]
    for name, base in places.items():
        events += [mmap(f"{name}: .text", base + 0x1000), mmap(f"{name}: .rodata", base, 0x1000)]
    events += [mmap("ELF_DYN: /bin/app", 0x100000), mmap("malloc: ChunkedBlock", 0x200000)]
    # Only the first entry is an instruction; the byte before a function is not in it.
    stacks = [[base + heavy, base + main + 1] for base in (*places.values(), 0x8000000)]
    stacks += [[KERNEL + heavy, BASE + heavy], [0xDEADC0DE, 0x100000 + heavy, 0x200000 + heavy]]
    profile = modern(*events, *(event("sample", stack) for stack in stacks))

    recording = imported(dwell, profile, "--sysroot", "root")
    *named, into_kernel, unmapped = functions(recording)
    assert named == [["heavy", "main"]] * 4
    assert into_kernel[0] == "[kernel]" and into_kernel[1] != "heavy"
    assert unmapped == ["[kernel]", "[unknown]", "[unknown]"]
    assert "--kernel-base" in recording.stderr

    recording = imported(dwell, profile, "--sysroot", "root", "--kernel-base", hex(KERNEL))
    assert functions(recording)[4][0] == "heavy"
    assert recording.samples()[4]["stack"][0]["kernel"]

    recording = imported(dwell, profile)
    assert functions(recording)[0] == [f"app+{heavy:#x}", f"app+{main:#x}"]
    assert "--sysroot" in recording.stderr


@written_here
def test_no_name_comes_from_outside_the_sysroot(dwell, build):
    program = build("spin.c")
    os.mkdir("root")
    os.symlink(program, "root/link")
    for name in "/link", f"/../..{program}", str(program):
        sample = event("sample", [BASE + address_of(program, "heavy")])
        recording = imported(
            dwell, modern(mmap(f"{name}: .text", BASE), sample), "--sysroot", "root"
        )
        assert "+0x" in functions(recording)[0][0]
        assert "not found under root" in recording.stderr


@written_here
def test_code_is_what_was_mapped_at_the_time():
    sample = event("sample", [BASE + 0x2010])
    source = saved(
        modern(
            *(mmap("a.so: .text", BASE), sample),
            *(mmap("b.so: .text", BASE + 0x2000, 0x1000), sample, event("sample", [BASE + 0x3010])),
            *(event("munmap", ptr=BASE, size=0x100000), sample),
            *(mmap("a.so: .text", BASE + 0x1000), sample, {**sample, "pid": 6, "tid": 6}),
            *(event("process_exec", tid=0, executable="/bin/next"), sample),
        )
    )
    assert [stack[0] for stack in functions(source)] == [
        *("a.so+0x2010", "b.so+0x10", "a.so+0x3010", "[unknown]"),
        *("a.so+0x1010", "[unknown]", "[unknown]"),
    ]
    assert [sample["comm"] for sample in source.samples()] == ["app"] * 5 + ["", "next"]


@written_here
def test_every_type_of_event(dwell):
    stack = [BASE + 0x10, BASE + 0x21]

    def file_call(call, **extra):
        return event(
            "filesystem", stack, fs_event_type=call, durationNs=50, filename_index=1, **extra
        )

    source = saved(
        modern(
            mmap("/bin/app: .text", BASE),
            event("thread_create", tid=6, parent_tid=5),
            event("context_switch", pid=0, tid=0, next_pid=5, next_tid=5),
            event("sample", stack),
            event("sample", stack, timestamp=1004, lost_samples=3),
            event("context_switch", timestamp=1007, next_pid=5, next_tid=6),
            *(
                {**each, "timestamp": 1008, "tid": 6}
                for each in [
                    event("page_fault", stack),
                    event("syscall", stack),
                    event("malloc", stack, ptr=16, size=100),
                    event("malloc", stack, ptr=2**63 + 16, size=30),
                    event("free", stack, ptr=16),
                    event("kmalloc", stack, ptr=KERNEL, size=64),
                    event("kmalloc", stack, ptr=KERNEL + 64, size=8),
                    event("kfree", stack, ptr=KERNEL, size=0),
                    event("signpost", stack, arg1=0, arg2=-2),
                    event("signpost", stack, arg1=99, arg2=2**64 - 1),
                    file_call("open", dirfd=-100, options=1, mode=0),
                    *(file_call(call, fd=3) for call in ("read", "readv", "preadv", "close")),
                    file_call("pread", fd=3, buffer_ptr=1, size=512, offset=0),
                    event("read", size=8, filename_index=1, start_timestamp=1006, success=True),
                    event("telepathy"),
                ]
            ),
            event("thread_exit", tid=6, timestamp=1010),
            event("thread_exit", timestamp=1011),
            event("process_exit", tid=0, timestamp=1012),
            strings=["frame", "/etc/motd"],
        )
    )
    for measure, amount in {"samples": 2, "cpu": 2 * MS, "faults": 1, "syscalls": 1}.items():
        assert folded(source, "-m", measure) == {"app;app+0x20;app+0x10": amount}
    for measure, amount in {
        "alloc-bytes": 130,
        "leaked-bytes": 30,
        "kmalloc-live-bytes": 8,
    }.items():
        assert folded(source, "-m", measure) == {"app;app+0x20;app+0xf": amount}
    assert sum(folded(source).values()) == 2
    assert source.info()["lost"]["sample"] == 3
    running = {row["tid"]: row["running_ns"] for row in source.report("threads")}
    assert (running[5], running[6]) == (7 * MS, 3 * MS)
    (row,) = source.report("files")
    assert (row["path"], row["opens"], row["read_bytes"]) == ("/etc/motd", 1, 520)
    assert row["total_ns"] == 6 * 50 + 2 * MS
    markers = [(e["name"], e["value"]) for e in source.events() if e["type"] == "marker"]
    assert markers == [("frame", -2), ("signpost 99", -1)]
    process = next(row for row in source.report("processes") if row["pid"] == 5)
    assert (process["label"], process["duration_ns"], process["exit_code"]) == (
        "app",
        12 * MS,
        None,
    )
    assert "'telepathy'" in dwell.run("info", source.path).stderr


def old_shapes(heavy, main):
    """Each holds one sample in heavy(), called from main(), of a program that is not relocated."""
    frame_pointer = 0xBFFF00
    sample = {"type": "sample", "tid": 5, "timestamp": 9, "stack": [heavy, main]}
    named = zip((frame_pointer, heavy, main), ("", "heavy", "main"))
    frames = [{"address": address, "symbol": symbol, "offset": 1} for address, symbol in named]
    process = {"pid": 5, "executable": "/bin/app"}
    regions = [{"base": heavy & ~0xFFF, "size": 0x1000, "name": "/bin/app: .text"}]
    events = modern(mmap("/bin/app: .text", heavy & ~0xFFF), event("sample", [heavy, main]))[
        "events"
    ]
    return {
        "samples": [{"pid": 5, "tid": 5, "timestamp": 9, "samples": frames}],
        "frames": [{"pid": 5, "tid": 5, "timestamp": 9, "frames": frames}],
        "frame pointer": {**process, "events": [{**sample, "stack": [frame_pointer, heavy, main]}]},
        "instruction": {**process, "events": [sample]},
        "regions": {**process, "regions": regions, "events": [{**sample, "tid": 6}]},
        "processes": {
            "processes": [
                {"pid": 4, "executable": "/bin/sh", "regions": []},
                {**process, "regions": regions},
            ],
            "events": [sample],
        },
        "events alone": {"events": events},
        "strings by id": {"strings": {"0": "a"}, "events": events},
    }


@written_here
@pytest.mark.parametrize("shape", old_shapes(0, 0))
@pytest.mark.parametrize("sort_keys", [False, True])
def test_older_shapes(dwell, build, shape, sort_keys):
    program = build("spin.c", "-no-pie")
    install(program, "bin/app")
    profile = old_shapes(*(address_of(program, name) + 4 for name in ("heavy", "main")))[shape]
    text = "\ufeff# saved by hand\n" + json.dumps(profile, sort_keys=sort_keys, indent=1)
    recording = imported(dwell, text, "--sysroot", "root")
    assert functions(recording) == [["heavy", "main"]]
    assert recording.samples()[0]["pid"] == 5


@written_here
def test_the_first_shape_with_a_heap():
    events = [
        {"type": "malloc", "ptr": 64, "size": 10, "timestamp": 1, "stack": [0x8048101]},
        {"type": "malloc", "ptr": 96, "size": 7, "timestamp": 1, "stack": [0x8048101]},
        {"type": "free", "ptr": 64, "timestamp": 2, "stack": []},
    ]
    source = saved({"pid": 5, "executable": "/bin/app", "events": events})
    assert self_costs(source) == {"app+0x8048100": 17}
    assert self_costs(source, "--measure", "leaked-bytes") == {"app+0x8048100": 7}


@written_here
def test_strings_by_id_and_after_the_events():
    source = saved({"events": [event("signpost", arg1=7, arg2=0)], "strings": {"7": "late"}})
    assert [row["name"] for row in source.report("markers")] == ["late"]


@written_here
def test_kernel_frames_and_cut_stacks():
    for address, other, is_kernel in (0xC0101234, 8, True), (0xC0101234, BASE, False):
        source = saved(modern(event("sample", [other]), event("sample", [address])))
        assert ("kernel" in source.samples()[1]["stack"][0]) == is_kernel
    source = saved(modern(event("sample", [8] * 64), event("sample", [8] * 63)))
    assert [sample["incomplete"] for sample in source.samples()] == [True, False]


@written_here
def test_running_time_holds_across_segments():
    events = [event("context_switch", pid=0, tid=0, next_pid=5, next_tid=5, timestamp=0)]
    events += [event("sample", [8], timestamp=1000 * i) for i in range(400)]
    events += [event("context_switch", next_pid=0, next_tid=0, timestamp=400_000)]
    source = saved({"strings": [], "events": events})
    for options, seconds in ((), 400), (("--from", "300s"), 100):
        (row,) = source.report("threads", "--tid", "5", *options)
        assert row["running_ns"] == seconds * 1000 * MS


@written_here
@pytest.mark.parametrize(
    "bad, reason",
    [
        (event("sample", timestamp="soon"), "'timestamp' is not"),
        (event("sample", [1.5]), "not an address"),
        (event("sample", [2**64]), "not an address"),
        ({"pid": 1}, "no 'type'"),
        (7, "object is expected"),
    ],
)
def test_a_bad_event_is_named_by_its_line(dwell, bad, reason):
    lines = ",\n".join(json.dumps(each) for each in (event("sample"), event("sample"), bad))
    message = dwell.run("import", saved(f'{{"events": [\n{lines}]}}').path, status=1).stderr
    assert "line 4," in message and reason in message


def read_as_the_profiler(path):
    """Fails where SerenityOS's Profiler would. Returns the events that it keeps, by type."""
    profile = json.loads(path.read_text())
    assert all(isinstance(string, str) for string in profile["strings"])
    processes, kept = set(), Counter()
    for each in profile["events"]:
        assert all(0 <= each[key] < 2**64 for key in ("pid", "tid", "timestamp", "lost_samples"))
        if each["type"] == "process_create":
            processes.add(each["pid"])
        assert each["pid"] in processes
        if each["type"] == "process_exit":
            processes.remove(each["pid"])
        elif each["type"] == "filesystem":
            assert each["fs_event_type"] in ("open", "close", "read", "pread", "preadv")
            assert each["filename_index"] < len(profile["strings"])
        if each["type"] in ("sample", "kmalloc", "kfree", "signpost", "filesystem"):
            kept[each["type"]] += len(each["stack"]) >= 2
        else:
            assert each["type"].startswith(("process_", "thread_")) or each["type"] == "mmap"
    return kept


def without_kernel(recording, *options):
    stacks = Counter()
    for stack in recording.stacks(*options):
        frames = tuple(frame for frame in stack.frames if not frame.endswith("_[k]"))
        if "main" in frames and not any("vdso" in frame or "clock" in frame for frame in frames):
            stacks[stack.thread, frames, len(stack.frames)] += stack.count
    return stacks


def test_a_real_recording_goes_there_and_back(dwell, build):
    spin, fixed = build("spin.c"), build("spin.c", "-no-pie", name="fixed")
    script = f"{dwell.path} mark start; cat /etc/passwd; {spin} 60; {fixed} 60"
    recording = dwell.record("sh", "-c", script, options=("-t", "all"), output="real.dwell")
    counts = recording.info()["events"]
    profile = exported(recording, "perfcore")
    kept = read_as_the_profiler(profile.path)
    assert (kept["sample"], kept["kmalloc"]) == (counts["sample"], counts["kmalloc"])
    assert kept["signpost"] == 1 and kept["filesystem"] > 0

    dwell.run("import", "--sysroot", "/", profile.path)
    back = Recording(Path("profile.dwell"))
    assert back.stacks().total == counts["sample"]
    for name in "spin", "fixed":
        assert (
            without_kernel(back, "--comm", name) == without_kernel(recording, "--comm", name) != {}
        )
    passwd = [
        [row["read_bytes"] for row in r.report("files") if row["path"] == "/etc/passwd"]
        for r in (recording, back)
    ]
    assert passwd[0] == passwd[1] != []

    for measure in "kmalloc-bytes", "alloc-bytes", "faults", "syscalls":
        there = exported(recording, "perfcore", "--measure", measure)
        assert (
            sum(folded(there, "-m", measure).values())
            == sum(folded(recording, "-m", measure).values())
            > 0
        )
    only = exported(recording, "perfcore", "--comm", "fixed")
    assert read_as_the_profiler(only.path)["sample"] == recording.stacks("--comm", "fixed").total
    assert "/etc/passwd" not in only.path.read_text()


@written_here
def test_the_profiler_keeps_every_exported_sample(dwell):
    source = saved("a 2\na;b 3\n" + ";".join("f" * 64) + " 1\n")
    profile = exported(source, "perfcore")
    assert read_as_the_profiler(profile.path) == {"sample": 6}
    assert [(len(s["stack"]), s["incomplete"]) for s in profile.samples()] == [
        *[(1, False)] * 2,
        *[(2, False)] * 3,
        (64, False),
    ]
    weights = saved("a 1000000000\n")
    assert "no weights" in dwell.run("export", "-f", "perfcore", weights.path, status=1).stderr


@written_here
def test_a_run_lasts_to_the_last_event_of_any_type(dwell):
    switch = dict(type="context_switch", pid=0, tid=0, next_pid=5, next_tid=5, timestamp=0)
    # Enough for several chunks, after the first of which a report decodes only what it needs.
    calls = [dict(type="syscall", pid=5, tid=5, timestamp=i // 100) for i in range(150_001)]
    recording = imported(dwell, {"strings": [], "events": [switch, *calls]})
    (thread,) = json.loads(dwell.run("report", "threads", "--json", recording.path).stdout)
    assert (thread["running_ns"], thread["unknown_ns"]) == (1500 * MS, 0)

"""Addresses get the names of the code that was really there."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import FOREVER_MS, PROGRAMS, SHARED, run, with_private_mounts


def library(build, function, *flags):
    return build("library.c", *SHARED, f"-DNAME={function}", *flags, name=f"lib{function}.so")


def test_lld_segment_layout(dwell, build):
    linked = library(build, "spinner", "-fuse-ld=lld")
    segments = run("readelf", "-lW", linked).stdout
    offset, address = re.search(r"LOAD +(\w+) (\w+) .* R E", segments).groups()
    assert int(offset, 16) != int(address, 16)

    stacks = dwell.record(build("load_libraries.c"), 200, linked).stacks()
    stacks.assert_rooted("main", "use_library", "library_entry", "spinner")
    assert not stacks.matching("neighbour")


def test_exec_changes_name_and_symbols(dwell, build):
    first = build("spin_then_exec.c", "-no-pie", "-DNAME=spin_in_a", name="program_a")
    second = build("spin_then_exec.c", "-no-pie", "-DNAME=spin_in_b", name="program_b")
    stacks = dwell.record(first, second).stacks()
    for function, thread in (("spin_in_a", "program_a"), ("spin_in_b", "program_b")):
        stacks.assert_rooted("main", function)
        assert {stack.thread for stack in stacks.through(function)} == {thread}


@pytest.mark.parametrize("fate", ["deleted", "replaced"])
def test_library_gone_from_disk_before_attaching(dwell, build, start_ready, fate):
    shutil.copy(library(build, "mapped"), "lib.so")
    process = start_ready(build("load_libraries.c"), FOREVER_MS, "./lib.so")
    os.unlink("lib.so")
    if fate == "replaced":
        shutil.copy(library(build, "impostor"), "lib.so")

    stacks = dwell.attach(process.pid).stacks()
    stacks.assert_rooted("main", "library_entry", "mapped")
    assert not stacks.through("impostor")


def test_library_loaded_where_another_was(dwell, build):
    first, second = library(build, "spin_in_a"), library(build, "spin_in_b")
    recording = dwell.record(build("load_libraries.c"), 150, first, second, first)
    assert len(set(recording.stdout.split())) == 1, "the libraries must share an address"

    runs = []
    for sample in recording.samples():
        name = sample["stack"][0]["function"]
        if name in ("spin_in_a", "spin_in_b") and runs[-1:] != [name]:
            runs.append(name)
    assert runs == ["spin_in_a", "spin_in_b", "spin_in_a"]
    stacks = recording.stacks()
    # A stack that the kernel walked before it heard of the new mapping is cut, and marked.
    in_b = stacks.through("spin_in_b")
    assert in_b.share("main", "library_entry", "spin_in_b") > 0.5
    assert not in_b.where(lambda stack: stack.complete and not stack.has("main", "library_entry"))
    assert stacks.share("spin_in_b") == pytest.approx(1 / 3, abs=0.12)


@pytest.mark.parametrize(
    "places",
    [
        {"beside": "real"},
        {"build-id": "real"},
        {"beside": "mismatched", "subdirectory": "real"},
        {"beside": "mismatched", "build-id": "real"},
        {"build-id": "mismatched", "beside": "real"},
        {"build-id": "stripped", "beside": "real"},
    ],
    ids=lambda places: ", ".join(f"{kind} {place}" for place, kind in places.items()),
)
def test_separate_debug_file(dwell, build, places):
    program = build("spin_then_exec.c", "-DNAME=genuine")
    for directory in ("files", ".debug"):
        os.mkdir(directory)
    run("objcopy", "--only-keep-debug", program, "files/real")
    run(
        "objcopy",
        "--only-keep-debug",
        build("spin_then_exec.c", "-DNAME=decoy"),
        "files/mismatched",
    )
    run("objcopy", "--strip-all", program, "files/stripped")
    shutil.copy("files/real", "files/program.debug")
    link = ["--add-gnu-debuglink=files/program.debug"] if "beside" in places else []
    run("objcopy", "--strip-all", *link, program, "program")

    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]
    os.makedirs(f"system/.build-id/{build_id[:2]}")
    paths = {
        "beside": "program.debug",
        "subdirectory": ".debug/program.debug",
        "build-id": f"system/.build-id/{build_id[:2]}/{build_id[2:]}.debug",
    }
    for place, kind in places.items():
        shutil.copy(f"files/{kind}", paths[place])

    prefix = with_private_mounts("mount --bind system /usr/lib/debug")
    recording = dwell.record("./program", prefix=prefix)
    recording.stacks().assert_rooted("main", "genuine")
    frames = [frame for sample in recording.samples() for frame in sample["stack"]]
    files = {Path(frame["file"]).name for frame in frames if frame["function"] == "genuine"}
    assert files == {"spin_then_exec.c"}


def test_mini_debug_info(dwell, build):
    program = build("spin.c")
    run("objcopy", "--only-keep-debug", program, "mini")
    run("objcopy", "--strip-debug", "mini")
    run("xz", "mini")
    run("objcopy", "--strip-all", "--add-section", ".gnu_debugdata=mini.xz", program, "program")
    dwell.record("./program", 200).stacks().assert_rooted("main", "work", "heavy")


@pytest.mark.parametrize("method", ["zlib", "zstd"])
def test_compressed_debug_sections(dwell, build, method):
    run("objcopy", f"--compress-debug-sections={method}", build("inlines.c"), "program")
    assert method.upper() in run("readelf", "-tW", "program").stdout
    dwell.record("./program").stacks().assert_rooted("main", "outer", "middle", "inner")


def test_symbol_without_a_size_does_not_name_its_neighbour(dwell, build):
    program = build("sizeless.c", "-g0")
    stacks = dwell.record(program).stacks()
    stacks.assert_rooted("main", "first")
    stacks.assert_rooted("main", "second")

    start = int(re.search(r"(\w+) t second", run("nm", program).stdout)[1], 16)
    run("objcopy", "--strip-symbol=second", program, "program")
    stacks = dwell.record("./program").stacks()
    stacks.assert_rooted("main", "first")
    stacks.assert_rooted("main", f"program+{start:#x}")


@pytest.mark.parametrize("delay", [0, 0.02, 0.1])
def test_debug_file_truncated_while_it_is_read(dwell, build, delay):
    run("objcopy", "--only-keep-debug", build("spin.c"), "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", build("spin.c"), "program")
    script = f"./program 300 & sleep {delay}; truncate -s 5000 program.debug; wait"
    stacks = dwell.record("sh", "-c", script).stacks("--comm", "program")
    named, unnamed = stacks.through("main", "work"), stacks.matching("program+0x")
    assert max(named.total, unnamed.total) > 0.9 * stacks.total > 100


def test_stripped_function_is_named_by_its_start(dwell, build):
    program = build("spin.c")
    start = int(re.search(r"(\w+) t heavy", run("nm", program).stdout)[1], 16)
    run("strip", program, "-o", "stripped")
    dwell.record("./stripped", 300).stacks().assert_rooted(f"stripped+{start:#x}", at_least=100)


def test_names_outlive_the_binaries(dwell, build):
    shutil.copy(build("load_libraries.c"), "program")
    shutil.copy(library(build, "spinner"), "lib.so")
    recording = dwell.record("./program", 200, "./lib.so")
    os.unlink("program")
    os.unlink("lib.so")
    recording.stacks().assert_rooted("main", "use_library", "library_entry", "spinner")


def test_cpp_and_rust_v0_names_in_one_program(dwell, build):
    stacks = dwell.record(build("anonymous.cc")).stacks()
    assert stacks.matching("(anonymous namespace)::Mill<long>::grind").total >= 20, stacks
    stacks.assert_rooted("main", "mycrate::engine::turn")


@pytest.mark.parametrize("flags", [(), ("-Csymbol-mangling-version=v0",)], ids=["default", "v0"])
def test_generic_rust_function(dwell, build, flags):
    stacks = dwell.record(build("generic.rs", *flags)).stacks()
    churning = stacks.matching("generic::engine::churn")
    assert churning.share("generic::main") == 1
    assert churning.total > stacks.total / 2
    frames = {frame for stack in stacks for frame in stack.frames}
    assert not [frame for frame in frames if re.search(r"^_R|^_ZN|::h[0-9a-f]{16}$", frame)]


def test_inlined_functions_are_frames_with_file_and_line(dwell, build):
    source = (PROGRAMS / "inlines.c").read_text().splitlines()
    expected = [
        (name, "inlines.c", next(n for n, line in enumerate(source, 1) if f"in {name} */" in line))
        for name in ("inner", "middle", "outer", "main")
    ]
    recording = dwell.record(build("inlines.c"))
    recording.stacks().assert_rooted("main", "outer", "middle", "inner")
    places = [
        [(frame["function"], Path(frame["file"]).name, frame["line"]) for frame in stack[:4]]
        for stack in (sample["stack"] for sample in recording.samples())
        if stack[0]["function"] == "inner"
    ]
    assert places.count(expected) > 0.9 * len(places), places[:3]


def test_jit_code_replaced_at_the_same_address(dwell, build):
    recording = dwell.record(build("jit.c"))
    os.unlink(recording.stdout.strip())
    stacks = recording.stacks()
    assert stacks.through("main", "second_run", "jitted_b").total >= 20, stacks
    # A map file has no times, so the change is dated only as well as dwell's reading of it.
    assert stacks.through("second_run").share("jitted_b") > 0.5, stacks
    assert stacks.through("first_run").matching("jitted_").total >= 20, stacks
    assert not stacks.matching("jitted_").where(lambda stack: not stack.complete)


def test_node_with_a_perf_map(dwell):
    recording = dwell.record("node", "--perf-basic-prof", PROGRAMS / "hot.js")
    os.unlink(f"/tmp/perf-{int(recording.stdout)}.map")
    stacks = recording.stacks()
    hot = stacks.matching("hotLoop")
    assert hot.total > stacks.total / 4, stacks
    assert hot.where(lambda stack: stack.complete).total > 0.95 * hot.total, hot

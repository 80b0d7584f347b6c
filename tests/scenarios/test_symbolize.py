"""Names checked against other tools, and names added to a recording afterwards."""

import functools
import http.server
import os
import re
import shutil
import threading
from pathlib import Path

import pytest
from harness import DWELL, PROGRAMS, WORKLOADS, run


def locate(program, addresses):
    """The (function, line) pairs of each address, innermost first."""
    text = "".join(f"{address:x}\n" for address in addresses)
    lines = run(DWELL.parent / "tests/unit/locate", program, input=text).stdout.splitlines()
    rows = [line.split("\t") for line in lines]
    return [list(zip(row[2::3], map(int, row[4::3]))) for row in rows]


def code_addresses(program):
    functions = re.findall(r"^(\w+) (\w+) [tTW] ", run("nm", "-S", program).stdout, re.M)
    addresses = [int(at, 16) + i for at, size in functions for i in range(int(size, 16))]
    return addresses[:: len(addresses) // 3000 + 1]


@pytest.mark.parametrize(
    "compiler, source",
    [
        ("gcc -O2 -gdwarf-4 -gz", PROGRAMS / "inlines.c"),
        ("clang -O2 -gdwarf-5", PROGRAMS / "inlines.c"),
        ("g++ -O2 -g", WORKLOADS / "templates.cc"),
        ("rustc -O -g", WORKLOADS / "words.rs"),
    ],
)
def test_inlined_calls_and_lines_agree_with_llvm(compiler, source):
    run(*compiler.split(), source, "-o", "app")
    addresses = code_addresses("app")
    text = "".join(f"{address:#x}\n" for address in addresses)
    blocks = run("llvm-symbolizer", "-e", "app", input=text).stdout.strip().split("\n\n")
    theirs = [[int(n) for n in re.findall(r":(\d+):\d+$", block, re.M)] for block in blocks]
    ours = [[line for _, line in names] for names in locate("app", addresses)]
    wrong = [row for row in zip(addresses, ours, theirs, strict=True) if row[1] != row[2]]
    assert max(map(len, ours)) >= 3
    assert not wrong, f"{len(wrong)} of {len(ours)}: {wrong[:5]}"


def test_names_shared_by_dwz(build):
    for name in ("one", "two"):
        shutil.copy(build("inlines.c"), name)
    addresses = code_addresses("one")
    before = locate("one", addresses)
    run("dwz", "-m", "shared", "one", "two")
    assert Path("shared").exists() and locate("one", addresses) == before


@pytest.mark.parametrize("flag", ["-fuse-ld=bfd", "-fuse-ld=lld", "-Wl,-z,ibtplt"])
def test_plt_stubs_agree_with_objdump(build, flag):
    program = build("spin.c", flag)
    stubs = re.findall(r"^(\w+) <(\w+@plt)>:", run("objdump", "-d", program).stdout, re.M)
    assert stubs
    assert locate(program, [int(at, 16) + 5 for at, _ in stubs]) == [[(n, 0)] for _, n in stubs]


@pytest.fixture
def stripped(dwell, build):
    run("strip", build("inlines.c"), "-o", "app")
    recording = dwell.record("./app")
    assert not recording.stacks().through("outer")
    return recording


@pytest.mark.parametrize("layout", ["flat", "mirror", "tree"])
def test_debug_dir(dwell, build, stripped, layout):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    tree = f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
    place = Path("debug", {"flat": "any", "mirror": f"./{Path.cwd()}/app", "tree": tree}[layout])
    place.parent.mkdir(parents=True)
    shutil.copy(build("inlines.c"), place)
    os.mkfifo("debug/fifo")
    os.unlink("app")
    os.chown(stripped.path, 1234, 1234)
    stripped.path.chmod(0o640)
    assert re.search(r"[1-9]\d* gained names", dwell.run("symbolize", "--debug-dir=debug").stderr)
    status = stripped.path.stat()
    assert (status.st_uid, status.st_mode & 0o777) == (1234, 0o640)
    assert stripped.stacks().share("main", "outer", "middle", "inner") > 0.8


def test_other_build_at_the_recorded_path_changes_nothing(dwell, build, stripped):
    before = stripped.path.read_bytes()
    shutil.copy(build("spin.c"), "app")
    assert " 0 gained names" in dwell.run("symbolize").stderr
    assert stripped.path.read_bytes() == before


def test_debuginfod(dwell, build, stripped, monkeypatch):
    build_id = re.search(r"Build ID: (\w+)", run("readelf", "-n", "app").stdout)[1]
    Path("served/buildid", build_id).mkdir(parents=True)
    shutil.copy(build("inlines.c"), f"served/buildid/{build_id}/debuginfo")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory="served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", str(Path("cache").resolve()))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert " 0 gained names" in dwell.run("symbolize", "--no-debuginfod").stderr
        dwell.run("symbolize")
        server.shutdown()
    assert stripped.stacks().share("main", "outer", "middle", "inner") > 0.8

"""dwell annotate: cost by line and by instruction, and which files it will read."""

import csv
import io
import json
import os
import pwd
import re
import shutil
import time
from pathlib import Path

import pytest
from harness import PROGRAMS, run

pytestmark = pytest.mark.xdist_group("annotate")

SOURCE = (PROGRAMS / "inlines.c").read_text()


def line_of(comment):
    return next(n for n, text in enumerate(SOURCE.split("\n"), 1) if f"/* {comment} */" in text)


def annotate(recording, function, *options):
    return json.loads(recording.read("annotate", "--json", *options, function))


def costliest(rows, key):
    return max(rows, key=lambda row: row[key])


def objdump_offsets(path, *options):
    listing = run("objdump", "-d", "--insn-width=16", *options, path).stdout
    return [int(offset, 16) for offset in re.findall(r"^ *([0-9a-f]+):\t", listing, re.M)]


@pytest.fixture(scope="module")
def inlines(dwell, build, scratch):
    return dwell.record(build("inlines.c"), output=scratch / "annotate.dwell")


@pytest.fixture
def record_own(dwell):
    """Builds and records a copy of inlines.c that the test may change."""

    def compile_and_record(*flags):
        Path("app.c").write_text(SOURCE.replace("SPIN(200)", "SPIN(40)"))
        run("gcc", "-O2", "-g", "-I", PROGRAMS, "app.c", "-o", "app", *flags)
        return dwell.record("./app")

    return compile_and_record


def test_lines_follow_inlined_calls_and_agree_with_the_report(inlines):
    rows = annotate(inlines, "outer", "--source")
    functions = {row["function"]: row for row in inlines.report("functions")}

    for name in ("outer", "middle", "inner"):
        own = [row for row in rows if row["function"] == name]
        assert costliest(own, "total")["line"] == line_of(f"in {name}")
        assert f"/* in {name} */" in costliest(own, "total")["text"]
        assert sum(row["self"] for row in own) == functions[name]["self"]
        assert sum(row["total"] for row in own) == functions[name]["total"]
        assert {row["inlined"] for row in own} == {name != "outer"}
    assert rows[0]["function"] == "outer"


def test_instructions_are_those_of_objdump_and_hold_each_sample(inlines, build):
    halves = {half["section"]: half["rows"] for half in annotate(inlines, "outer", "-m", "samples")}
    rows = halves["instructions"]
    leaves = [s["stack"][0] for s in inlines.samples() if s["stack"]]
    offsets = [int(str(frame["offset"]), 0) for frame in leaves if frame["function"] == "inner"]
    expected = objdump_offsets(build("inlines.c"), "--disassemble=outer")

    assert [row["offset"] for row in rows] == expected
    for row in rows:
        if row["function"] == "inner":
            assert row["self"] == offsets.count(row["offset"])
    assert costliest(rows, "self")["line"] == line_of("in inner")
    assert sum(row["self"] for row in rows) == sum(row["self"] for row in halves["lines"])


def test_an_inlined_function_shows_only_its_part_of_its_host(inlines):
    rows = annotate(inlines, "inner", "--asm")

    assert {row["symbol"] for row in rows} == {"outer"}
    assert {row["function"] for row in rows} == {"inner", "thread_cpu_us"}
    assert len(rows) < len(annotate(inlines, "outer", "--asm"))


def test_a_call_carries_what_it_called(inlines):
    table = inlines.read("annotate", "--asm", "--intel", "--csv", "main")
    call = max(csv.DictReader(io.StringIO(table)), key=lambda row: int(row["total"]))

    assert re.fullmatch(r"call +0x[0-9a-f]+ <outer>", call["text"])
    assert (call["self"], call["line"]) == ("0", str(line_of("in main")))


def test_a_limit_keeps_the_costliest_rows(inlines):
    text = inlines.read("annotate", "--limit", "3", "outer")

    assert "/* in inner */" in text and "more rows" in text
    assert "inlines.c: inner, inlined" in text


def test_an_imported_profile_has_the_lines_alone(dwell, inlines):
    inlines.read("export", "--format", "pprof", "-o", "inlines.pb.gz")
    (half,) = json.loads(dwell.run("annotate", "--json", "outer", "inlines.pb.gz").stdout)

    assert half["section"] == "lines"
    assert costliest(half["rows"], "self") == costliest(
        annotate(inlines, "outer", "--source"), "self"
    )


def test_recursion_counts_once(dwell, build):
    recording = dwell.record(build("recurse.c"), "50")
    function = next(row for row in recording.report("functions") if row["function"] == "descend")

    for half in annotate(recording, "descend"):
        assert costliest(half["rows"], "total")["total"] == function["total"]


def test_other_measures_and_filters(dwell):
    recording = dwell.record("sleep", "0.1", options=("-t", "context_switch"))
    rows = annotate(recording, "clock_nanosleep", "--asm", "--measure", "blocked")
    sleep = next(w for w in recording.report("waits", "--slowest", "9") if w["kind"] == "sleep")
    first_part = ("--to", f"{sleep['from_ns'] + 50_000_000}ns")
    early = annotate(recording, "clock_nanosleep", "--asm", "-m", "blocked", *first_part)
    place = rows.index(costliest(rows, "total"))

    assert "syscall" in (rows[place]["text"], rows[place - 1]["text"])
    assert rows[place]["total"] >= 0.09e9 and early[place]["total"] == 50_000_000


def test_vector_instructions_keep_their_lengths(dwell, build):
    program = build("vectors.c")
    rows = annotate(dwell.record(program), "vectors", "--asm")

    assert [row["offset"] for row in rows] == objdump_offsets(program, "--disassemble=vectors")


@pytest.mark.parametrize("flag", ["-Wl,--build-id", "-Wl,--build-id=none"])
def test_a_changed_binary_is_refused(dwell, record_own, flag):
    recording = record_own(flag)
    assert costliest(annotate(recording, "outer", "--asm"), "self")["text"]

    run("gcc", "-O1", "-g", "-I", PROGRAMS, "app.c", "-o", "app", flag)
    result = dwell.run("annotate", "outer", status=1)

    assert "build id" in result.stderr and not result.stdout
    assert "/* in inner */" in recording.read("annotate", "--source", "outer")


def test_missing_and_doubtful_files_are_named(dwell, record_own):
    record_own()
    source = Path("app.c")

    def read(warning):
        result = dwell.run("annotate", "--json", "outer")
        assert warning in result.stderr
        return [costliest(half["rows"], "self") for half in json.loads(result.stdout)]

    assert not dwell.run("annotate", "outer").stderr
    source.write_bytes(b"\xef\xbb\xbf" + source.read_bytes().replace(b"\n", b"\r\n"))
    assert read("app.c is newer than the recording")[0]["text"].endswith("/* in inner */")
    source.write_text("short\n")
    os.utime(source, (0, time.time() - 3600))
    assert read("app.c has no line")[0]["text"] is None
    source.write_bytes(b"\0")
    read("app.c is not text")
    source.write_text("\n" * 3_000_000)
    read("app.c has more than")
    os.truncate(source, 1 << 30)
    read("app.c is larger than 64 MiB")
    source.unlink()
    os.mkfifo(source)
    read("app.c is not a regular file")
    source.unlink()
    Path("app").unlink()
    line, instruction = read("app.c: No such file")
    assert line["line"] == instruction["line"] == line_of("in inner")
    assert instruction["text"] is None and read("app: No such file")


def test_source_text_is_inert(dwell, record_own):
    record_own()
    Path("app.c").write_bytes(SOURCE.encode().replace(b"in inner", b"\x1b[2J \xff"))

    assert "?[2J \ufffd" in dwell.run("annotate", "outer").stdout


def test_under_sudo_it_reads_only_what_the_invoker_could(dwell, record_own):
    nobody = pwd.getpwnam("nobody")
    sudo = os.environ | {"SUDO_UID": str(nobody.pw_uid), "SUDO_GID": str(nobody.pw_gid)}
    record_own()
    for name in ("app", "app.c"):
        shutil.chown(name, "root", "root")
        os.chmod(name, 0o644)
    allowed = dwell.run("annotate", "outer", env=sudo).stdout
    for name in ("app", "app.c"):
        os.chmod(name, 0o640)
    denied = dwell.run("annotate", "outer", env=sudo)

    assert "/* in inner */" in allowed and "callq" in allowed
    assert "/* in inner */" not in denied.stdout and "callq" not in denied.stdout
    assert "app.c: Permission denied" in denied.stderr and "app: Permission denied" in denied.stderr


def test_namesakes_are_told_apart_by_module(dwell, build):
    first, second = build("spin.c"), build("spin.c", name="other")
    dwell.record("sh", "-c", f"{first} 120; {second} 40")
    chosen = dwell.run("annotate", "heavy")

    assert chosen.stdout.startswith("heavy in spin:") and "--module" in chosen.stderr
    assert dwell.run("annotate", "--module", "other", "heavy").stdout.startswith("heavy in other:")
    assert "but in: " in dwell.run("annotate", "--module", "x", "heavy", status=1).stderr


def test_bad_usage(dwell, inlines):
    assert "name a function" in dwell.run("annotate", status=2).stderr
    assert "no stack has" in dwell.run("annotate", "absent", inlines.path, status=1).stderr
    assert "-t heap" in dwell.run("annotate", "-m", "allocs", "main", inlines.path, status=1).stderr

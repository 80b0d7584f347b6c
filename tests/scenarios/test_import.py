"""How input reaches the importers, and folded stacks, the simplest of them."""

import gzip
import json
import os
import random
import re
import signal
import stat
import subprocess
from pathlib import Path

import pytest
from harness import Recording, run
from importing import Pprof, folded, perf_sample, perfcore_event, saved, self_costs
from test_server import Server

pytestmark = pytest.mark.unprivileged

FOLDED = "main;parse;read_[k] 3\nmain;parse 5\nmain;draw it 4\nmain;parse 2\n"
STACKS = {"main;parse;read_[k]": 3, "main;parse": 7, "main;draw it": 4}

INPUTS = {
    "folded": FOLDED.encode(),
    "perf script": "".join(perf_sample(["f", "main"], time=i) for i in range(14)).encode(),
    "pprof": bytes(Pprof(("samples", "count")).sample(["f", "main"], 14)),
    "perfcore": json.dumps({"events": [perfcore_event("sample", [1, 2])] * 14}).encode(),
}
each_format = pytest.mark.parametrize("origin", INPUTS)


def total(recording):
    return sum(folded(recording).values())


def piped(dwell, path, *arguments, **options):
    return run("sh", "-c", 'cat "$0" | "$@"', path, dwell.path, *arguments, **options)


@each_format
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_from_a_file_or_a_pipe(dwell, origin, pack):
    source = saved(pack(INPUTS[origin]))
    assert origin in dwell.run("import", "-o", "file.dwell", source.path).stderr
    piped(dwell, source.path, "import", "-")
    expected = source.read("export", "--format", "folded")
    for recording in Recording(Path("file.dwell")), Recording(Path("profile.dwell")):
        assert recording.info()["imported_from"] == origin
        assert total(recording) == 14
        assert recording.read("export", "--format", "folded") == expected
    assert piped(dwell, source.path, "export", "--format", "folded", "-").stdout == expected


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_recording_from_a_pipe(dwell, pack):
    dwell.run("import", saved(FOLDED).path)
    packed = saved(pack(Path("profile.dwell").read_bytes()))
    assert "14 samples" in piped(dwell, packed.path, "report", "-").stdout


def test_gzip_files_that_were_joined():
    assert total(saved(gzip.compress(INPUTS["folded"]) * 3)) == 42


@each_format
def test_every_view_works_or_says_why(dwell, origin):
    source = saved(INPUTS[origin])
    views = re.findall(r"^  (\S+)  ", dwell.run("report", "--help").stdout.split("Views:")[1], re.M)
    formats = re.findall(
        r"^  (\S+) ", dwell.run("export", "--help").stdout.split("Formats:")[1], re.M
    )
    commands = [("report", view) for view in views if view != "callers"]
    commands += [("export", "-o", "out", "--format", name) for name in formats if name != "dwell"]
    assert len(commands) > 20
    for command in [*commands, ("info",), ("events",), ("why",), ("diff", source.path)]:
        result = dwell.run(*command, source.path, status=None)
        if result.returncode:
            assert result.returncode == 1 and re.search(
                "this (import|file)", result.stderr
            ), command
        else:
            assert result.stdout or os.path.getsize("out"), command


@each_format
def test_the_viewer_and_sql_take_it(origin):
    source = saved(INPUTS[origin])
    assert source.read("sql", "--csv", "select sum(samples) from sample").split()[-1] == "14"
    with Server(source.path) as server:
        assert server.ask("overview")["measures"][0]["name"] == "samples"
        assert sum(row["self"] for row in server.rows("functions")) == 14


def test_output_is_private_and_keeps_the_earlier_one(dwell):
    Path("profile.dwell").write_text("earlier")
    dwell.run("import", saved("nothing of use").path, status=1)
    assert sorted(os.listdir()) == ["input", "profile.dwell"]
    dwell.run("import", saved(FOLDED).path)
    assert Path("profile.dwell.old").read_text() == "earlier"
    assert stat.S_IMODE(os.stat("profile.dwell").st_mode) == 0o600


def test_input_is_never_replaced(dwell):
    for name in "a", "a.old":
        saved(FOLDED, name)
        assert "the input" in dwell.run("import", "-o", "a", name, status=1).stderr
        assert Path(name).read_text() == FOLDED


def test_folded_stacks_come_back_as_they_were():
    source = saved(FOLDED)
    assert folded(source) == folded(source, "--measure", "samples") == STACKS
    assert self_costs(source) == {"parse": 7, "draw it": 4, "read": 3}
    assert source.samples()[0]["stack"][0]["kernel"]


def test_the_first_name_of_a_folded_stack_may_be_a_thread():
    source = saved("server;main;parse 5\nworker;main;server 2\nserver;main 1\n")
    assert folded(source, "--comm", "server") == {"server;main;parse": 5, "server;main": 1}
    assert folded(source, "--comm", "main") == {}
    assert "[unknown]" not in source.read("export", "--format", "svg")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_import_leaves_nothing(dwell, number):
    with subprocess.Popen([dwell.path, "import", "-"], stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so it has begun to read.
        process.stdin.write(FOLDED.encode() * 10_000)
        process.stdin.flush()
        process.send_signal(number)
        assert process.wait(60) == -number
    assert not os.listdir()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, None])
def test_a_draft_that_needs_a_name_is_removed_or_placed(dwell, build, number):
    command = [build("without_tmpfile.c"), dwell.path, "import", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        process.stdin.write(FOLDED.encode() * 10_000)
        process.stdin.flush()
        assert [name[:14] for name in os.listdir()] == ["profile.dwell."]
        process.send_signal(number) if number else process.stdin.close()
        assert process.wait(60) == -(number or 0)
    assert os.listdir() == ([] if number else ["profile.dwell"])


def test_an_export_beyond_the_limit_on_files_leaves_nothing(dwell):
    script = 'ulimit -f 64; exec "$0" export --format folded -o out "$1"'
    dwell.run("import", saved(FOLDED.replace("draw it", "x" * 200_000)).path)
    assert "too large" in run("bash", "-c", script, dwell.path, "profile.dwell", status=1).stderr
    assert sorted(os.listdir()) == ["input", "profile.dwell"]


def test_folded_values_can_be_given_a_measure(dwell):
    dwell.run("import", "--measure", "alloc-bytes", saved("a;b 2048\na;c 1024\n").path)
    recording = Recording(Path("profile.dwell"))
    assert "3.00 KiB of heap allocations" in recording.read("report", "functions")
    assert self_costs(recording, "--measure", "alloc-bytes") == {"b": 2048, "c": 1024}


def test_what_a_file_lacks_is_refused_by_name(dwell):
    path = saved(FOLDED).path
    assert "it has samples" in dwell.run("report", "tree", "-m", "cpu", path, status=1).stderr
    assert "it has samples" in dwell.run("report", "tree", "-m", "cylces", path, status=2).stderr
    assert "no times" in dwell.run("report", "tree", "--to", "1s", path, status=1).stderr
    assert "for perfcore" in dwell.run("import", "--sysroot", ".", path, status=1).stderr


SAVED_FORMS = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last newline": lambda text: text.rstrip(),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\n"),
    "comments": lambda text: "# run 3\n// by hand 7\n" + text + "#a;b 1\n",
    "trailing blanks": lambda text: text.replace("\n", " \t\n"),
    "tabs as spaces": lambda text: text.expandtabs(4),
}


@pytest.mark.parametrize("origin", ["folded", "perf script"])
@pytest.mark.parametrize("form", SAVED_FORMS)
def test_text_as_people_save_it(dwell, origin, form):
    expected = saved(INPUTS[origin]).read("export", "--format", "folded")
    variant = saved(SAVED_FORMS[form](INPUTS[origin].decode()))
    result = dwell.run("export", "--format", "folded", variant.path)
    assert (result.stdout, result.stderr) == (expected, "")


@pytest.mark.parametrize("first", ["{main}", "[unknown]", "//tools:app", "12", "a 1.5: b: c"])
def test_folded_stacks_that_begin_like_something_else(first):
    assert folded(saved(f"{first};f 3\n")) == {f"{first};f": 3}


@pytest.mark.parametrize("first", ["#<Class:A>", "#1"])
def test_folded_stacks_that_begin_like_a_comment(first):
    rows = saved(f"{first};f 3\n").report("functions")
    assert {row["function"]: row["total"] for row in rows} == {first: 3, "f": 3}


def test_a_bad_line_is_named_now_and_later(dwell):
    source = saved("Title\na;b 1\n\na;c\na;\0 2\na;d 4\nx 1\nx 1\n")
    for command in ("import", source.path), ("report", "functions"):
        assert re.findall(r"line (\d+)", dwell.run(*command).stderr) == ["1", "4", "5"]
    assert total(source) == 7


def test_many_bad_lines_are_counted(dwell):
    assert "25 bad lines" in dwell.run("info", saved("a 1\na 1\nb\n" * 25).path).stderr
    assert (
        "line 2 " in dwell.run("info", saved("Chapter 1\n" + "prose\n" * 9).path, status=1).stderr
    )


@pytest.mark.parametrize(
    "value", ["1.5", "-3", "1,234", "1.000", "1e6", str(2**64), str(2**63)]
)
def test_a_value_that_cannot_be_kept_is_refused(dwell, value):
    assert "line 2:" in dwell.run("import", saved(f"a 1.0\nb {value}\n").path, status=1).stderr


@pytest.mark.parametrize(
    "contents, advice",
    [
        (b"PERFILE2" + bytes(99), "perf script"),
        (FOLDED.encode("utf-16"), "UTF-16"),
        (gzip.compress(INPUTS["folded"])[:-9], "cut off"),
        (gzip.compress(INPUTS["folded"])[:-8] + bytes(8), "damaged"),
        (INPUTS["pprof"][:-2], "cut off"),
        (INPUTS["perfcore"][:-9], "cut off"),
        (b'{"traceEvents": []}', "only perfcore"),
        (b"# only this\n", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_no_use_gets_its_reason(dwell, contents, advice):
    message = dwell.run("import", saved(contents).path, status=1).stderr
    assert advice in message and message.count("\n") == 1
    assert os.listdir() == ["input"]


def test_a_fifo_that_nobody_writes_is_not_waited_for(dwell):
    os.mkfifo("fifo")
    assert "empty" in dwell.run("info", "fifo", status=1).stderr


DEEP = {
    "folded": lambda depth: ";".join("f" * depth) + " 1",
    "perf script": lambda depth: perf_sample("f" * depth),
    "pprof": lambda depth: bytes(Pprof(("samples", "count")).sample("f" * depth, 1)),
    "perfcore": lambda depth: {"events": [perfcore_event("sample", [8] * depth)]},
}


@each_format
def test_the_deepest_stack(dwell, origin):
    (stack,) = folded(saved(DEEP[origin](65536)))
    assert stack.count(";") == 65536 - (origin == "folded")
    assert "65,536" in dwell.run("import", saved(DEEP[origin](65537)).path, status=1).stderr


@each_format
def test_damaged_input_is_read_or_refused(dwell, origin):
    rng = random.Random(origin)
    for _ in range(40):
        damaged = bytearray(INPUTS[origin][:600])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(damaged))
            damaged[at : at + rng.randint(0, 3)] = rng.choice([rng.randbytes(1), b"9" * 20, b" "])
        result = dwell.run("report", saved(bytes(damaged)).path, status=None)
        assert result.returncode == 0 or (result.returncode == 1 and result.stderr), damaged

"""Bad input gets one clear message, starts nothing and touches no earlier file."""

import os
import random
from pathlib import Path

import pytest
from harness import TOP, finish, run, with_private_mounts
from importing import saved

NO_SUCH_PID = str(2**22 + 1)  # above the kernel's largest pid_max

READING_COMMANDS = [("info",), ("events",), ("report", "functions"), ("export", "--format=folded")]


def assert_record_refuses(start, command, mention):
    Path("profile.dwell").write_text("earlier")
    Path("profile.dwell.old").write_text("earlier still")
    before = sorted(os.listdir())

    process = start(*command, "--", "touch", "marker")
    result = finish(process, status=125)
    assert mention in result.stderr
    assert len(result.stderr.splitlines()) <= 3, result.stderr
    assert result.stdout == ""
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert sorted(os.listdir()) == before
    assert Path("profile.dwell").read_text() == "earlier"
    assert Path("profile.dwell.old").read_text() == "earlier still"
    return result.stderr


@pytest.mark.parametrize(
    "option, value",
    [
        ("-t", "nonsense"),
        ("--only", "nonsense"),
        ("-F", "0"),
        ("-F", "-5"),
        ("-F", "fast"),
        ("-F", "99999999999"),
        ("-d", "soon"),
        ("-d", "-1s"),
        ("-p", NO_SUCH_PID),
        ("-p", "twelve"),
        ("-o", "missing/profile.dwell"),
        ("-o", "/proc/profile.dwell"),
        ("--user", "no-such-user"),
    ],
)
def test_record_names_a_bad_value(dwell, start, option, value):
    assert_record_refuses(start, (dwell.path, "record", option, value), value)


def test_record_names_an_unknown_option(dwell, start):
    assert_record_refuses(start, (dwell.path, "record", "--frobnicate"), "--frobnicate")


def test_unknown_type_lists_the_known_ones(dwell, start):
    assert_record_refuses(start, (dwell.path, "record", "-t", "smaple"), "sample")


def test_output_is_a_directory(dwell, start):
    os.mkdir("results")
    assert_record_refuses(start, (dwell.path, "record", "-o", "results"), "results")


def test_output_on_a_read_only_file_system(dwell, start):
    prefix = with_private_mounts('mount --bind -o ro . .; cd "$PWD"')
    assert_record_refuses(start, (*prefix, dwell.path, "record"), "profile.dwell")


def test_missing_permission(dwell, start):
    without = ("setpriv", "--bounding-set=-bpf,-perfmon,-sys_admin")
    assert_record_refuses(start, (*without, dwell.path, "record", "-t", "io"), "CAP_BPF")


def test_kernel_without_btf(dwell, start):
    prefix = with_private_mounts("mount -t tmpfs none /sys/kernel/btf")
    assert_record_refuses(start, (*prefix, dwell.path, "record", "-t", "io"), "BTF")


def test_too_few_descriptors(dwell):
    outcome = run("prlimit", "--nofile=40", dwell.path, "record", "--", "true", status=125)
    assert outcome.stderr.endswith("Too many open files; raise 'ulimit -n'\n")


@pytest.mark.unprivileged
def test_record_without_a_target(dwell):
    assert dwell.run("record", status=125).stderr
    assert not os.listdir()


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", READING_COMMANDS, ids=lambda command: command[0])
@pytest.mark.parametrize("kind", ["missing", "empty", "text", "noise", "directory"])
def test_file_that_is_not_a_recording(dwell, command, kind):
    contents = {
        "empty": b"",
        "text": b"no profile here\n" * 9,
        "noise": random.Random(1).randbytes(999),
    }
    if kind == "directory":
        os.mkdir("input.dwell")
    elif kind in contents:
        Path("input.dwell").write_bytes(contents[kind])
    result = dwell.run(*command, "input.dwell", status=1)
    assert "input.dwell" in result.stderr
    assert len(result.stderr.splitlines()) == 1
    assert result.stdout == ""


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", READING_COMMANDS, ids=lambda command: command[0])
def test_cut_or_damaged_recording(dwell, command):
    """tests/unit/test_damage.c tries every byte."""
    sound = (TOP / "tests/fixtures/format1_heap.dwell").read_bytes()
    events = sound.rindex(b"DWCK\2")

    def flipped(at):
        return sound[:at] + bytes([sound[at] ^ 1]) + sound[at + 1 :]

    def read(contents, status=0):
        return dwell.run(*command, saved(contents).path, status=status)

    whole = read(sound)
    assert "first bytes are damaged" in read(flipped(8), status=1).stderr
    assert "header is damaged" in read(flipped(70), status=1).stderr
    assert "header is damaged" in read(sound[:70], status=1).stderr
    assert "cut off after" in read(sound[: events + 50]).stderr
    assert f"damage near byte {events} took the events" in read(flipped(events + 50)).stderr
    assert "took some names" in read(flipped(sound.index(b"DWCK\3") + 50)).stderr
    # The index has a copy of each chunk's header, and can itself be done without.
    for harmless in (events + 20, len(sound) - 20):
        result = read(flipped(harmless))
        assert (result.stdout, result.stderr) == (whole.stdout, whole.stderr)


@pytest.mark.unprivileged
def test_failed_export_keeps_the_earlier_output(dwell):
    Path("flame.svg").write_text("earlier")
    dwell.run("export", "--format", "svg", "-o", "flame.svg", "missing.dwell", status=1)
    assert Path("flame.svg").read_text() == "earlier"


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "arguments",
    [
        ("frobnicate",),
        ("info", "--frobnicate"),
        ("report", "--pid", "twelve"),
        ("report", "--from", "soon"),
        ("report", "functions", "--measure", "nonsense"),
        ("export", "--format", "nonsense"),
    ],
    ids=" ".join,
)
def test_bad_usage(dwell, arguments):
    assert arguments[-1] in dwell.run(*arguments, status=2).stderr


@pytest.mark.unprivileged
@pytest.mark.parametrize("command", ["record", "info", "report", "events", "export", "symbolize"])
def test_help_has_examples(dwell, command):
    assert command in dwell.run("--help").stdout
    assert f"dwell {command}" in dwell.run(command, "--help").stdout.split("Examples")[1]

"""A full disk or another failure to write: its cause is told, and nothing is lost."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import FOREVER_MS, Recording, finish, run, wait_until, with_private_mounts
from test_background import background  # noqa: F401

EARLIER = "an earlier file"
NO_SPACE = "No space left"


class Disk:
    """A small tmpfs. Only the process that holds it has it mounted, so it ends with the test."""

    def __init__(self, start_ready):
        os.mkdir("disk")
        mounted = with_private_mounts("mount -t tmpfs -o size=4m none disk")
        holder = start_ready(*mounted, "sh", "-c", "echo ready; exec sleep 600")
        self.path = Path(f"/proc/{holder.pid}/cwd/disk")

    def fill(self):
        with open(self.path / "filler", "ab", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(1 << 20))

    def empty(self):
        (self.path / "filler").unlink()

    def names(self):
        return sorted(set(os.listdir(self.path)) - {"filler"})


@pytest.fixture
def disk(start_ready):
    return Disk(start_ready)


def await_samples(dwell, path):
    wait_until(lambda: "heavy" in dwell.run("report", "tree", path, status=None).stdout, "samples")


def assert_kept(dwell, path):
    report = dwell.run("report", "tree", path)
    assert "heavy" in report.stdout and "cut off" in report.stderr


@pytest.mark.parametrize("cause", [NO_SPACE, "File too large", "Input/output error"])
def test_recording_stops_and_the_command_goes_on(dwell, build, disk, start, start_ready, cause):
    path = disk.path / "out.dwell"
    path.write_text(EARLIER)
    script = f"""{build('spin.c')} {FOREVER_MS} & read go; kill $!
        {build('heap.c')} spawned && echo finished; exit 3"""
    arguments = ("record", "-t", "heap", "-F", 4000, "-o", path, "--", "sh", "-c", script)
    process = start_ready(dwell.path, *arguments, stdin=subprocess.PIPE)
    await_samples(dwell, path)
    if cause == NO_SPACE:
        disk.fill()
    elif cause == "File too large":
        run("prlimit", "--pid", process.pid, f"--fsize={path.stat().st_size + 100}")
    else:
        # It had no name when it was opened, and the kernel still calls it by its inode.
        name = f"{Path('disk').resolve()}/#{path.stat().st_ino}"
        writes = ("-f", "-P", name, "-e", "inject=write:error=EIO:when=1")
        tracer = start("strace", "-q", "-o", "/dev/null", *writes, "-p", process.pid)

    message = process.stderr.readline()
    assert cause in message and "keeps what came before" in message
    if cause == "Input/output error":
        tracer.terminate()
        tracer.wait()
    assert process.poll() is None
    result = finish(process, 125, input="\n")
    assert result.stdout == "finished\n" and "ld.so" not in result.stderr
    assert_kept(dwell, path)
    assert disk.names() == ["out.dwell", "out.dwell.old"]
    assert (disk.path / "out.dwell.old").read_text() == EARLIER


def test_failure_of_the_last_write_is_told(dwell):
    limit = "prlimit --pid $PPID --fsize=1"
    result = dwell.run("record", "--", "sh", "-c", limit, status=125)
    assert "File too large" in result.stderr


def test_disk_that_is_full_from_the_start(dwell, disk):
    path = disk.path / "out.dwell"
    path.write_text(EARLIER)
    disk.fill()
    result = dwell.run("record", "-o", path, "--", "echo", "ran", status=125)
    assert NO_SPACE in result.stderr and not result.stdout
    assert disk.names() == ["out.dwell"] and path.read_text() == EARLIER


def test_messages_that_nobody_reads_do_not_end_the_recording(dwell, build):
    reader, writer = os.pipe()
    os.close(reader)
    command = ("sh", "-c", f"{build('spin.c')} 100; exit 3")
    recording = dwell.record(*command, options=("--user", "nobody"), stderr=writer, status=3)
    os.close(writer)
    assert recording.info()["finished"] and recording.stacks().through("heavy")


def test_in_the_background(dwell, background, disk, spinner):  # noqa: F811
    path = disk.path / "out.dwell"
    background.start("-p", spinner.pid, "-F", 4000, "-o", path)
    await_samples(dwell, next(disk.path.iterdir()))
    disk.fill()
    background.await_status(lambda status: status["state"] != "recording")
    assert NO_SPACE in json.dumps(background.status())
    assert NO_SPACE in dwell.run("stop", status=1).stderr
    assert_kept(dwell, path)
    assert disk.names() == ["out.dwell"] and spinner.poll() is None


def test_flight_recorder_keeps_all_until_there_is_room(dwell, background, disk, spinner):  # noqa
    path = disk.path / "out.dwell"
    path.write_text(EARLIER)
    background.start("-p", spinner.pid, "--keep", "60s", "-o", path)
    background.await_status(lambda status: status["events"] > 200)
    disk.fill()
    for command in (("dump", "-o", path), ("stop",)):
        assert NO_SPACE in dwell.run(*command, status=1).stderr
        assert disk.names() == ["out.dwell"] and path.read_text() == EARLIER
    disk.empty()
    dwell.run("stop")
    assert Recording(path).stacks().through("heavy")


@pytest.mark.parametrize("cause", [NO_SPACE, "File too large"])
def test_commands_that_replace_a_file_keep_it_instead(dwell, build, disk, cause):
    run("objcopy", "--strip-all", build("spin.c"), "program")
    source = dwell.record("./program", 100).path
    path = Path(shutil.copy(source, disk.path))
    Path("stacks").write_text("main;work 3\n")
    prefix = ("prlimit", "--fsize=100")
    if cause == NO_SPACE:
        prefix = ()
        disk.fill()
    for command in (
        ("import", "-o", path, "stacks"),
        ("export", "--format", "svg", "-o", path, source),
        ("export", "--format", "pprof", "-o", path, source),
        ("diff", "--svg", path, source, source),
        ("symbolize", "--debug-dir", build("spin.c").parent, path),
    ):
        assert cause in run(*prefix, dwell.path, *command, status=1).stderr
        assert disk.names() == [path.name] and path.read_bytes() == source.read_bytes()

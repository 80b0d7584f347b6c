"""Scenario tests profile small programs whose answers are known, on the running kernel.

Run some by hand, as root: DWELL=build/dwell /usr/bin/python3 -m pytest -k NAME
"""

import functools
import os
import signal
import tempfile
from pathlib import Path

import guest
import pytest

pytest.register_assert_rewrite("harness", "tracing")

import harness  # noqa: E402

COMPILERS = {
    ".c": ["gcc", "-std=gnu17", "-D_GNU_SOURCE"],
    ".cc": ["g++"],
}
# As distributions build, but tail calls stay calls, so that stacks can be read off the source.
C_FLAGS = ["-O2", "-g", "-fomit-frame-pointer", "-fno-optimize-sibling-calls", "-pthread"]


# A shell's `&` and nohup ignore these, and the programs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_runtest_setup(item):
    rootless = item.get_closest_marker("unprivileged") or item.get_closest_marker("guest")
    if os.geteuid() != 0 and not rootless:
        pytest.skip("recording needs root")


@pytest.fixture(scope="session", autouse=True)
def scratch():
    """Holds all files of the run. Unlike pytest's own, other users can pass through it."""
    with tempfile.TemporaryDirectory(prefix="dwell-test-") as directory:
        os.chmod(directory, 0o711)
        yield Path(directory)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_logs(scratch):
    """Sets the environment of every dwell that the tests run."""
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER", "DEBUGINFOD_URLS", "NO_COLOR", "COLUMNS"):
        os.environ.pop(name, None)
    logs = scratch / "sanitizers"
    logs.mkdir()
    logs.chmod(0o1733)
    os.environ["ASAN_OPTIONS"] = f"log_path={logs}/report"
    os.environ["UBSAN_OPTIONS"] = f"log_path={logs}/report:print_stacktrace=1"
    os.environ["G_SLICE"] = "always-malloc"
    os.environ["G_DEBUG"] = "fatal-criticals"
    return logs


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Fails a test on any sanitizer report, which record's exit status need not show."""
    report = (yield).get_result()
    logs = (item.funcargs or {}).get("sanitizer_logs")
    for log in list(logs.iterdir()) if logs and logs.exists() else ():
        report.outcome = "failed"
        report.longrepr = f"{log.read_text(errors='replace')}\n{report.longrepr or ''}"
        log.unlink()


@pytest.fixture(autouse=True)
def workdir(scratch, monkeypatch):
    """Each test runs in an empty directory of its own."""
    directory = Path(tempfile.mkdtemp(dir=scratch))
    directory.chmod(0o755)
    monkeypatch.chdir(directory)
    return directory


@pytest.fixture(scope="session")
def dwell():
    return harness.Dwell()


@pytest.fixture(scope="session")
def installed(scratch):
    """The root of a tree that `meson install` has filled. Its users share a worker's group."""
    root = Path(tempfile.mkdtemp(dir=scratch))
    root.chmod(0o755)
    harness.run("meson", "install", "-C", harness.DWELL.parent, "--no-rebuild", "--destdir", root)
    return root


@pytest.fixture(scope="session")
def build(scratch):
    """build(SOURCE, FLAG..., name=) compiles a file of tests/programs, once, and gives its path.

    Tests share the result: copy it before changing or deleting it.
    """

    @functools.cache
    def compile_program(source, *flags, name=None):
        source = harness.PROGRAMS / source
        program = Path(tempfile.mkdtemp(dir=scratch), name or source.stem)
        if source.suffix == ".rs":
            harness.run("rustc", "-O", source, *flags, "-o", program)
        else:
            harness.run(*COMPILERS[source.suffix], *C_FLAGS, source, *flags, "-o", program)
        program.parent.chmod(0o755)
        program.chmod(0o755)
        return program

    return compile_program


@pytest.fixture
def cgroup():
    """A new one, with a child named inner."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((Path(mount[1]) for mount in mounts if mount[2] == "cgroup2"), None)
    if not top or not os.access(top, os.W_OK):
        pytest.skip("no cgroup2 file system can be written")
    folder = Path(tempfile.mkdtemp(prefix="dwell-test-", dir=top))
    (folder / "inner").mkdir()
    yield folder
    for group in (folder / "inner", folder):
        harness.wait_until(lambda: not (group / "cgroup.procs").read_text(), "the cgroup to empty")
        group.rmdir()


@pytest.fixture
def start():
    """start(COMMAND...) runs in the background, at most until the end of the test."""
    processes = []

    def start_process(*command, **options):
        processes.append(harness.spawn(command, **options))
        return processes[-1]

    yield start_process
    for process in processes:
        harness.stop(process)


@pytest.fixture
def start_ready(start):
    """Like start, and waits for the first line that the program prints."""

    def start_and_wait(*command, **options):
        process = start(*command, **options)
        assert process.stdout.readline(), process.stderr.read()
        return process

    return start_and_wait


@pytest.fixture
def spinner(build, start_ready):
    """A running process to attach to, busy in heavy() and light()."""
    return start_ready(build("spin.c"), harness.FOREVER_MS)


@pytest.fixture(scope="session")
def run_in_guest(scratch):
    """run_in_guest(SCRIPT, files=, cpus=) boots Debian's kernel; see tests/guest/guest.py."""
    if not guest.KERNEL.exists():
        pytest.skip("no guest kernel; scripts/test downloads it")

    def run_script(script, **options):
        outcome = guest.run(harness.DWELL, script, Path(tempfile.mkdtemp(dir=scratch)), **options)
        assert outcome.status == 0, outcome.output
        return outcome

    return run_script

"""What `meson install` leaves: the program, its manual pages, and completions in the real shells.

scripts/test-package tries the Debian package.
"""

import os
import pty
import re
import select
import urllib.request
from pathlib import Path

import pytest
from harness import TIMEOUT_S, TOP, finish, run, spawn, stop

# As for test_library.py: `meson install` writes its log into the build directory.
pytestmark = pytest.mark.xdist_group("library")

# What is typed before Tab, and what that adds.
COMPLETIONS = [
    ("dwell symb", "olize"),
    ("dwell help anno", "tate"),
    ("dwell record --verif", "y-stacks"),
    ("dwell record -t sysc", "all"),
    ("dwell record -at heap,page_", "fault"),
    ("dwell record --only=kmal", "loc"),
    ("dwell record -o nigh", "tly.dwell"),
    ("dwell record --user nobod", "y"),
    ("dwell record -- zzz-progr", "am"),
    ("dwell record -F 99 zzz-progr", "am"),
    ("dwell record --only=io -- dwell why --chai", "n"),
    ("dwell record -- dwell report --inver", "t"),
    ("dwell top --view overv", "iew"),
    ("dwell report --json heap-t", "imeline"),
    ("dwell report nigh", "tly.dwell"),
    ("dwell report tree nigh", "tly.dwell"),
    ("dwell report tree heap-t", ""),
    ("dwell report --measure=leaked", "-bytes"),
    ("dwell report --comm nigh", ""),
    ("dwell annotate nigh", ""),
    ("dwell annotate main nigh", "tly.dwell"),
    ("dwell diff --by stac", "k"),
    ("dwell diff old nigh", "tly.dwell"),
    ("dwell export -f speeds", "cope"),
    ("dwell export --format svg nigh", "tly.dwell"),
    ("dwell export --output=nigh", "tly.dwell"),
    ("dwell symbolize --debug-dir unstr", "ipped/"),
    ("dwell stop --nam", "e"),
    ("dwell nonsense --nam", ""),
]


@pytest.fixture(scope="module")
def prefix(installed):
    (program,) = installed.rglob("bin/dwell")
    return program.parents[1]


@pytest.fixture(scope="module")
def commands(dwell):
    listing = dwell.run("--help").stdout.split("Commands:\n")[1].split("\n\n")[0]
    return [line.split()[0] for line in listing.splitlines()]


def options_in(text):
    return set(re.findall(r"^ +(?:-., )?(--[\w-]+)(?:=\S+)?(?:  |$| [A-Z])", text, re.MULTILINE))


def test_records_reports_and_serves(prefix, build, start):
    program = prefix / "bin/dwell"
    run(program, "record", "-t", "all", "--", build("spin.c"), 300)
    assert "heavy" in run(program, "report", "functions", "--limit", 0).stdout
    assert "exit_group" in run(program, "report", "syscalls", "--limit", 0).stdout

    viewer = start(program, "view", "--no-open")
    address = viewer.stdout.readline().strip()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    assert b"preact" in direct.open(f"{address}viewer.js", timeout=TIMEOUT_S).read()


@pytest.mark.unprivileged
def test_units_name_the_program_and_are_off(installed, prefix):
    units = list(installed.rglob("*.service"))
    assert {unit.parent for unit in units} == {prefix / "lib/systemd/system"}
    for unit in units:
        assert f"ExecStart=/{prefix.relative_to(installed)}/bin/dwell " in unit.read_text()


@pytest.mark.unprivileged
def test_manual_pages_have_every_option(dwell, prefix, commands):
    def read(page):
        environment = os.environ | {"MANWIDTH": "200", "LC_ALL": "C.UTF-8"}
        result = run("man", "--warnings", "-M", prefix / "share/man", page, env=environment)
        assert not result.stderr
        return result.stdout

    overview = read("dwell")
    assert "record" in commands
    for command in commands:
        assert f"dwell-{command}(1)" in overview
        options = options_in(dwell.run(command, "--help").stdout)
        assert "--help" in options
        assert options_in(read(f"dwell-{command}")) == options
    assert re.search(r"^ +faults-mappings\s+page faults", read("dwell-report"), re.MULTILINE)


@pytest.mark.unprivileged
def test_every_option_is_completed(dwell, commands):
    for command in commands:
        lines = dwell.run("--complete-words", command, "-").stdout.splitlines()
        options = options_in(dwell.run(command, "--help").stdout) - {"--usage"}
        assert {line.split("\t")[0] for line in lines} == options


@pytest.fixture
def shell_environment(prefix, workdir):
    Path("nightly.dwell").touch()
    Path("unstripped").mkdir()
    Path("unstripped.txt").touch()
    Path("bin").mkdir()
    Path("bin/zzz-program").symlink_to("/bin/true")
    sanitizers = {name: value for name, value in os.environ.items() if "SAN_" in name}
    return sanitizers | {
        "HOME": str(workdir),
        "PATH": f"{prefix}/bin:{workdir}/bin:/usr/bin:/bin",
        "XDG_DATA_DIRS": f"{prefix}/share:/usr/share",
        "TERM": "xterm",
    }


def type_with_tab(command, environment):
    """Completes each line on a terminal, and has the shell write down the result."""
    master, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    shell = spawn(("setsid", "--wait", "--ctty", *command), env=environment, **streams)
    os.close(terminal)

    def await_prompt():
        """The line editor turns bracketed paste on once the terminal is its own."""
        seen = b""
        while b"\x1b[?2004h" not in seen:
            assert select.select([master], [], [], TIMEOUT_S)[0], seen
            seen += os.read(master, 4096)

    try:
        await_prompt()
        for typed, _ in COMPLETIONS:
            os.write(master, f"{typed}\t' >>lines\x01echo '\r".encode())
            await_prompt()
        os.write(master, b"exit\r")
        finish(shell)
    finally:
        stop(shell)
        os.close(master)
    return [line.rstrip() for line in Path("lines").read_text().splitlines()]


def in_bash(prefix, environment):
    Path(".bashrc").write_text("source /usr/share/bash-completion/bash_completion\n")
    return type_with_tab(("bash", "-i"), environment)


def in_zsh(prefix, environment):
    (script,) = prefix.rglob("_dwell")
    Path(".zshrc").write_text(
        f"fpath+={script.parent}; autoload compinit; compinit -u -D\n"
        "bindkey -e; unsetopt auto_remove_slash\n"
    )
    return type_with_tab(("zsh", "-i"), environment)


def in_fish(prefix, environment):
    lines = []
    for typed, _ in COMPLETIONS:
        output = run("fish", "-c", "complete -C $argv[1]", typed, env=environment).stdout
        before, word = typed.rsplit(" ", 1)
        choices = [line.split("\t")[0] for line in output.splitlines()]
        lines.append(f"{before} {os.path.commonprefix(choices) or word}")
    return lines


@pytest.mark.unprivileged
@pytest.mark.parametrize("complete", [in_bash, in_zsh, in_fish])
def test_completion(complete, prefix, shell_environment):
    assert complete(prefix, shell_environment) == ["".join(case) for case in COMPLETIONS]


@pytest.mark.unprivileged
def test_package_has_the_version_of_the_program(dwell):
    name, version = dwell.run("--version").stdout.split()
    assert (TOP / "debian/changelog").read_text().startswith(f"{name} ({version}) ")


@pytest.mark.unprivileged
def test_package_depends_on_the_libraries_that_are_opened_later():
    sources = "".join(path.read_text() for path in (TOP / "src").rglob("*.c"))
    calls = re.findall(r"(?<!\*)dw_library_load\((.*?)imports\)", sources, re.DOTALL)
    packages = {re.findall(r'"(lib[a-z]+)', call)[-1] for call in calls}
    control = (TOP / "debian/control").read_text()
    depends = re.search(r"^Package: dwell\n.*?^Depends:(.*?)^\S", control, re.M | re.S)[1]
    assert packages == set(re.findall(r"\blib[a-z]+", depends))

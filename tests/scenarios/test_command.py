"""`dwell record -- COMMAND` runs the command as it would run without dwell."""

import os
import pwd
import resource
import shutil
import signal
from pathlib import Path

import pytest
from harness import FOREVER_MS, PYTHON, run

NOBODY = pwd.getpwnam("nobody")


@pytest.mark.parametrize("script, status", [("exit 0", 0), ("exit 3", 3), ("kill -SEGV $$", 139)])
def test_exit_status_is_the_commands(dwell, script, status):
    recording = dwell.record("sh", "-c", script, status=status)
    assert recording.info()["finished"]
    (end,) = [event for event in recording.events() if event["type"] == "process_exit"]
    assert (128 + end["signal"] if end["signal"] else end["code"]) == status


@pytest.mark.parametrize("command", ["no-such-program", "./no-such-program"])
def test_command_not_found(dwell, command):
    Path("profile.dwell").write_text("earlier")
    assert "no-such-program" in dwell.record(command, status=127).stderr
    assert os.listdir() == ["profile.dwell"]
    assert Path("profile.dwell").read_text() == "earlier"


def test_standard_streams_are_the_commands(dwell):
    recording = dwell.record("sh", "-c", "cat; echo complaint >&2", input="one\ntwo\n")
    assert recording.stdout == "one\ntwo\n"
    assert recording.stderr.startswith("complaint\n")
    assert "\r" not in recording.stderr and "\x1b" not in recording.stderr


def test_arguments_arrive_untouched(dwell):
    arguments = ["", "two words", "-o", "--", "--help", "$HOME", "*"]
    assert dwell.record("printf", r"%s\n", *arguments).stdout.split("\n")[:-1] == arguments


def set_unusual_state():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
    for limit, soft in ((resource.RLIMIT_NOFILE, 200), (resource.RLIMIT_MEMLOCK, 65536)):
        resource.setrlimit(limit, (soft, resource.getrlimit(limit)[1]))
    os.umask(0o027)
    os.nice(1)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


INHERITED = {
    "environment": ["env"],
    "limits": ["cat", "/proc/self/limits"],
    "signals": ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"],
    "attributes": ["grep", "-E", "^(Umask|Cpus_allowed|Cap|NoNewPrivs)", "/proc/self/status"],
    "priority": ["nice"],
    "descriptors": ["ls", "/proc/self/fd"],
}


@pytest.mark.parametrize("setup", [None, set_unusual_state], ids=["usual", "unusual"])
@pytest.mark.parametrize("what", INHERITED)
def test_command_inherits_what_dwell_did(dwell, what, setup):
    with open(os.devnull) as extra:
        options = {"preexec_fn": setup, "pass_fds": [extra.fileno()] if setup else []}
        expected = run(*INHERITED[what], **options).stdout
        assert dwell.record(*INHERITED[what], **options).stdout == expected


def test_closed_standard_streams_stay_closed(dwell):
    script = "test ! -e /proc/self/fd/0 && test ! -e /proc/self/fd/1 && test ! -e /proc/self/fd/2"
    closing = ("sh", "-c", 'exec "$@" <&- >&- 2>&-', "sh")
    assert dwell.record("sh", "-c", script, prefix=closing).info()["finished"]


def test_descendants_are_followed_and_others_are_not(dwell, build, spinner):
    program = build("spin_then_exec.c")
    recording = dwell.record("sh", "-c", f"sh -c '{program}; true' & setsid {program} & wait")
    stacks = recording.stacks()
    stacks.assert_rooted("main", "spinner")
    assert not stacks.through("heavy")
    spinning = [s for s in recording.samples() if s["stack"][0]["function"] == "spinner"]
    assert len({sample["pid"] for sample in spinning}) == 2
    assert spinner.pid not in {event["pid"] for event in recording.events()}


def test_recording_stops_when_the_command_has_ended(dwell, build):
    recording = dwell.record("sh", "-c", f"{build('spin.c')} {FOREVER_MS} >&- 2>&- & echo $!")
    background = int(recording.stdout)
    state = Path(f"/proc/{background}/stat").read_text().split()[2]
    os.kill(background, signal.SIGKILL)
    assert state in "RSD", "what the command left running is left alone"
    assert recording.info()["finished"]


def test_earlier_recording_is_kept_as_old(dwell):
    first = dwell.record("true").path.read_bytes()
    second = dwell.record("sh", "-c", ":").path.read_bytes()
    assert Path("profile.dwell.old").read_bytes() == first != second
    dwell.record("true")
    assert Path("profile.dwell.old").read_bytes() == second
    assert sorted(os.listdir()) == ["profile.dwell", "profile.dwell.old"]


def test_default_file_is_private(dwell):
    dwell.run("record", "--", "true", umask=0)
    assert os.stat("profile.dwell").st_mode & 0o7777 == 0o600
    assert dwell.run("info").stdout


@pytest.fixture
def sudo_environment(workdir):
    os.chown(workdir, NOBODY.pw_uid, NOBODY.pw_gid)
    ids = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid), "SUDO_USER": "nobody"}
    return os.environ | ids


def test_under_sudo_command_and_file_are_the_users(dwell, sudo_environment):
    recording = dwell.record("id", env=sudo_environment, extra_groups=[0])
    assert recording.stdout == run("id", "nobody").stdout
    owner = recording.path.stat()
    assert (owner.st_uid, owner.st_gid) == (NOBODY.pw_uid, NOBODY.pw_gid)
    assert owner.st_mode & 0o7777 == 0o600
    (notice,) = [line for line in recording.stderr.splitlines() if "nobody" in line]
    assert shutil.which("id") in notice


def test_under_sudo_the_users_program_is_profiled(dwell, build, sudo_environment):
    recording = dwell.record(build("spin.c"), 200, env=sudo_environment)
    recording.stacks().assert_rooted("main", "work", "heavy")


def test_user_option_overrides_sudo(dwell, sudo_environment):
    recording = dwell.record("id", "-un", options=("--user", "root"), env=sudo_environment)
    assert recording.stdout == "root\n"


def test_user_option_without_sudo(dwell):
    assert dwell.record("id", options=("--user", "nobody")).stdout == run("id", "nobody").stdout


def decompressed(recording):
    """The file's bytes, and the contents of every zstd frame in it."""
    data = recording.path.read_bytes()
    magic = b"\x28\xb5\x2f\xfd"
    frames = [magic + rest for rest in data.split(magic)[1:]]
    assert frames
    unpacked = [run("zstd", "-dcq", input=f, status=None, errors=None).stdout for f in frames]
    return b"".join([data, *unpacked])


@pytest.mark.parametrize("options", [(), ("--args",)], ids=["default", "--args"])
def test_label_names_the_script_and_only_args_stores_the_rest(dwell, options):
    Path("job.py").write_text("sum(range(3_000_000))")
    command = (PYTHON, "-B", "job.py", "--password=argument-secret", "positional-secret")
    recording = dwell.record(*command, options=options, env=os.environ | {"KEY": "env-secret"})
    assert "python3 job.py" in recording.read("report", "processes")

    stored = decompressed(recording)
    assert b"job.py" in stored
    assert b"env-secret" not in stored
    for secret in ("argument-secret", "positional-secret"):
        assert (secret.encode() in stored) == bool(options)
        assert (secret in recording.read("events")) == bool(options)


def test_compiler_is_labelled_by_its_source_file(dwell):
    Path("big.c").write_text("int answer = 42;\n")
    recording = dwell.record("gcc", "-O2", "-DTOKEN=secret", "-c", "big.c")
    assert "cc1 big.c" in recording.read("report", "processes")
    assert "secret" not in recording.read("events")

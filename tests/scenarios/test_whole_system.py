"""-a and --cgroup, in pid namespaces and cgroups of the tests' own."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from harness import (
    FOREVER_MS,
    NEW_PID_NAMESPACE,
    Recording,
    finish,
    in_pid_namespace,
    inside,
    run,
    wait_until,
)
from tracing import of_type, rows_by


def recorded(name="profile.dwell"):
    recording = Recording(Path(name).resolve())
    assert not any(recording.info()["lost"].values())
    return recording


def labels(recording):
    return [row["label"] for row in recording.report("processes")]


def test_running_sleeping_and_new_processes(build):
    script = f"""
        mkfifo started
        spin {FOREVER_MS} >started &
        read line <started
        sleep 1000 &
        dwell record -a -- sh -c 'sleep 0.3; many_threads 3 50 0'
    """
    in_pid_namespace(script, build("spin.c"), build("many_threads.c"))
    recording = recorded()
    assert recording.info()["scope"] == "all processes"
    assert sorted(labels(recording)) == ["many_threads", "sh", "sh", "sleep", "sleep", "spin"]
    recording.stacks("--comm", "spin").assert_rooted("_start", "main", "work", "heavy")
    recording.stacks("--comm", "many_threads").assert_rooted("worker")
    asleep = max(row["blocked_ns"] for row in recording.report("threads", "--comm", "sleep"))
    assert asleep > 0.9 * recording.info()["duration_ns"]


def test_short_processes_have_names_after_they_have_gone(build):
    script = "dwell record -a -- sh -c 'for i in $(seq 500); do spin 5; done' >/dev/null"
    in_pid_namespace(script, build("spin.c"))
    recording = recorded()
    assert labels(recording).count("spin") == 500
    recording.stacks("--comm", "spin").assert_rooted("_start", "main", "heavy", at_least=1000)


def test_processes_and_threads_that_start_while_dwell_does(build):
    """strace holds it up between attaching its hooks and watching for mappings."""
    script = """
        thread_churn flicker &
        (while [ ! -e profile.dwell ]; do sleep 1000 & sleep 0.01; done) &
        export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
        strace -o /dev/null -e inject=perf_event_open:delay_enter=100ms:when=1..3 \
            dwell record -a -d 500ms
    """
    in_pid_namespace(script, build("thread_churn.c"))
    recording = recorded()
    events = recording.events("--comm", "sleep,thread_churn")
    unmapped = {event["pid"] for event in events if event.get("incomplete_reason") == "no_rule"}
    ended = {event["pid"] for event in of_type(recording, "process_exit")}
    assert {"sleep", "thread_churn"} <= set(labels(recording))
    assert unmapped <= ended


def test_only_the_commands_heap_is_missed(build):
    script = f"""
        (while :; do sleep 0.05; done) &
        dwell record -a -t heap -- sh -c 'sleep 0.3; {build("spin.c", "-static")} 1; true'
    """
    (warning,) = re.findall("the heap of .* cannot", in_pid_namespace(script).stderr)
    assert "spin" in warning


def test_dwell_does_not_feed_on_itself():
    in_pid_namespace("dwell record -a -t all -- sleep 2")
    recording = recorded()
    assert sorted(labels(recording)) == ["sh", "sleep"]
    idle = recording.events("--from", "500ms", "--to", "1900ms")
    # Block requests are the whole machine's.
    assert {event["type"] for event in idle if event["pid"]} <= {"thread_state"}


def test_idle_is_kept_apart():
    in_pid_namespace("dwell record -a -- sh -c 'for i in 1 2 3 4 5; do sleep 0.2; done'")
    recording = recorded()
    duration_ns = recording.info()["duration_ns"]
    assert all(row["pid"] for row in recording.report("threads"))
    assert sum(row["running_ns"] for row in recording.report("threads")) < duration_ns / 4
    for row in recording.report("cpus"):
        assert row["busy_ns"] + row["other_ns"] + row["idle_ns"] == duration_ns


def test_a_process_that_enters_from_outside(dwell, build, start):
    recorder = start(*NEW_PID_NAMESPACE, "sh", "-c", f"exec {dwell.path} record -a")
    wait_until(Path("profile.dwell").exists, "the recording")
    (pid,) = Path(f"/proc/{recorder.pid}/task/{recorder.pid}/children").read_text().split()
    run("nsenter", "--target", pid, "--pid", build("spin.c"), 300)
    os.kill(int(pid), signal.SIGINT)
    finish(recorder)
    assert labels(recorded()) == ["spin"]
    recorded().stacks().assert_rooted("_start", "main", "work", "heavy")


@pytest.fixture
def container(build):
    """A command prefix for a root that exists only in its own mount and pid namespaces.

    There /bin/sleep is our spinner, stripped, and its debug file is where a package would put it.
    """
    os.mkdir("root")
    run("objcopy", "--only-keep-debug", build("spin.c"), "sleep.debug")
    run("strip", "-o", "stripped", build("spin.c"))
    needed = [word for word in run("ldd", "stripped").stdout.split() if word.startswith("/")]
    (build_id,) = re.findall(r"Build ID: (..)(\w+)", run("readelf", "-n", "stripped").stdout)
    setup = f"""
        mount -t tmpfs none root
        cp --parents -L {' '.join(needed)} root
        install -D stripped root/bin/sleep
        install -D sleep.debug root/usr/lib/debug/.build-id/{'/'.join(build_id)}.debug
        install -D {shutil.which('busybox')} root/bin/sh
        exec chroot root "$@"
    """
    Path("container").write_text(setup)
    return "unshare --mount --pid --fork sh -e container"


def test_container_that_is_running(container):
    script = f"""
        mkfifo started
        {container} /bin/sleep {FOREVER_MS} >started &
        read line <started
        grep -lx sleep /proc/[0-9]*/comm | cut -d/ -f3
        dwell record -a -d 1s
    """
    pid = int(in_pid_namespace(script).stdout)
    recorded().stacks("--pid", pid).assert_rooted("_start", "main", "work", "heavy")


def test_container_whose_processes_are_gone_before_dwell_looks(container):
    script = f"""
        mkfifo go done
        {container} /bin/sh -c 'echo; read line; /bin/sleep 200 >&2; echo; read line' <go >done &
        exec 3>go 4<done
        read line <&4
        dwell record -a -o profile.dwell & recorder=$!
        until [ -e profile.dwell ]; do sleep 0.05; done
        kill -STOP $recorder
        echo >&3; read line <&4
        kill -CONT $recorder
        kill $recorder; wait $recorder
    """
    in_pid_namespace(script)
    recorded().stacks("--comm", "sleep").assert_rooted("_start", "main", "work", "heavy")


def test_cgroup_has_its_members_and_no_others(build, cgroup):
    script = f"""
        mkfifo started
        enter() {{ sh -c 'echo $$ >$0/cgroup.procs; exec "$@"' "$@"; }}
        recurse 5 {FOREVER_MS} >/dev/null &
        enter {cgroup} spin {FOREVER_MS} >started &
        read line <started
        dwell record --cgroup {cgroup} & recorder=$!
        until [ -e profile.dwell ]; do sleep 0.05; done
        enter {cgroup}/inner many_threads 2 200 0
        kill $recorder; wait $recorder
    """
    in_pid_namespace(script, *map(build, ("spin.c", "recurse.c", "many_threads.c")))
    recording = recorded()
    assert {row["label"]: row["cgroup"] for row in recording.report("processes")} == {
        "spin": f"/{cgroup.name}",
        "many_threads": f"/{cgroup.name}/inner",
    }
    recording.stacks().assert_rooted("main", "work", "heavy")
    recording.stacks().assert_rooted("worker")
    assert f"/{cgroup.name}/inner" in recording.read("report", "processes")


def test_a_process_that_enters_and_execs_before_dwell_looks(dwell, build, cgroup, start):
    """As a container starts. What /proc says by then is of the second program."""
    recorder = start(dwell.path, "record", "--cgroup", cgroup)
    wait_until(Path("profile.dwell").exists, "the recording")
    recorder.send_signal(signal.SIGSTOP)
    start(*inside(cgroup, build("spin.c"), FOREVER_MS)).stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    recorder.send_signal(signal.SIGINT)
    finish(recorder)

    (arrival,), (exec,) = (of_type(recorded(), f"process_{what}") for what in ("start", "exec"))
    assert (arrival["label"], exec["label"]) == ("sh", "spin")
    assert all(event["time_ns"] >= exec["time_ns"] for event in of_type(recorded(), "mapping"))


def test_a_process_that_moves_on_or_ends_before_dwell_looks(dwell, build, cgroup, start):
    recorder = start(dwell.path, "record", "--cgroup", cgroup)
    wait_until(Path("profile.dwell").exists, "the recording")
    recorder.send_signal(signal.SIGSTOP)
    run(*inside(cgroup, *inside(cgroup / "inner", "true")))
    (cgroup / "brief").mkdir()
    run(*inside(cgroup, *inside(cgroup / "brief", "true")))
    (cgroup / "brief").rmdir()
    start(*inside(cgroup, *inside(cgroup / "inner", build("spin.c"), FOREVER_MS))).stdout.readline()
    recorder.send_signal(signal.SIGCONT)
    recorder.send_signal(signal.SIGINT)
    finish(recorder)

    starts, moves = (of_type(recorded(), f"process_{what}") for what in ("start", "move"))
    assert [event["cgroup"] for event in starts] == [f"/{cgroup.name}"] * 3
    is_first_namespace = Path("/proc/self/ns/cgroup").stat().st_ino == 0xEFFFFFFB
    inner, brief = f"/{cgroup.name}/inner", f"/{cgroup.name}/brief" if is_first_namespace else ""
    assert [event["cgroup"] for event in moves] == [inner, brief, inner]


def test_moves_into_within_and_out_of_a_cgroup(dwell, build, cgroup, start_ready):
    pid = start_ready(build("many_threads.c"), 3, 0, FOREVER_MS).pid
    places = (cgroup, cgroup / "inner", cgroup.parent)
    script = "".join(f"echo {pid} >{place}/cgroup.procs; sleep 0.7; " for place in places)
    options = ("-t", "context_switch", "--cgroup", cgroup.name)
    recording = dwell.record("sh", "-c", f"sleep 0.7; {script}", options=options)

    (process,) = recording.report("processes")
    assert (process["pid"], process["exit_code"]) == (pid, None)
    assert process["start_ns"] > 600_000_000
    assert process["start_ns"] + process["duration_ns"] < recording.info()["duration_ns"] - 300e6
    assert " left " in recording.read("report", "processes")
    assert len(rows_by("tid", recording, "threads")) == 4
    assert len(of_type(recording, "thread_exit")) == 4
    (move,) = of_type(recording, "process_move")
    assert move["cgroup"] == f"/{cgroup.name}/inner"
    recording.stacks().assert_rooted("main", "main_spinner")


@pytest.mark.parametrize(
    "options, words",
    [
        (("--cgroup", "no/such/group"), "cgroup"),
        (("--cgroup", "/etc"), "cgroup"),
        (("--cgroup", ""), "cgroup"),
        (("-a", "-p", "1"), "only one of"),
    ],
)
def test_bad_targets(dwell, options, words):
    assert words in dwell.run("record", *options, "--", "touch", "marker", status=125).stderr
    assert not os.listdir()

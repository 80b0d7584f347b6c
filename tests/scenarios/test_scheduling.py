"""Scheduling, waits and the critical path, on programs whose answers are known.

Other load on the machine adds runnable time, so the checks are on running and blocked time.
"""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import harness
import pytest
from harness import ON_ONE_CPU, Recording, Stacks
from tracing import loop_device

MS = 10**6
WITH_SWITCHES = ("-t", "context_switch")
STATES = ("running_ns", "runnable_ns", "blocked_ns", "unknown_ns")


def about(ms):
    """From four fifths to twice as long: a virtual machine's host can stretch any time."""
    return pytest.approx(1.4 * ms * MS, abs=0.6 * ms * MS)


def stolen_ns(rounding=0):
    """What a virtual machine's host has taken so far, which the kernel tells in whole ticks."""
    ticks = int(Path("/proc/stat").read_text().split()[8])
    return (ticks + rounding) * 10**9 // os.sysconf("SC_CLK_TCK")


def where(rows, **values):
    return [row for row in rows if values.items() <= row.items()]


def only(rows, **values):
    found = where(rows, **values)
    assert len(found) == 1, f"{values} in {json.dumps(rows, indent=1)}"
    return found[0]


def total(rows, **values):
    return sum(row["total_ns"] for row in where(rows, **values))


def why(recording, *arguments):
    return json.loads(recording.read("why", "--json", *arguments))


def wakers(wait):
    return {(waker["kind"], waker["name"]) for waker in wait["wakers"]}


@pytest.fixture(scope="module")
def schedules(build):
    return build("schedules.c")


@pytest.fixture
def record(dwell):
    return lambda *command: dwell.record(*command, options=WITH_SWITCHES)


@pytest.fixture
def attach(dwell, start):
    """Starts to record a process, and returns once that is under way."""

    def start_recorder(process, *options):
        path = Path("attached.dwell").resolve()
        recorder = start(dwell.path, "record", "-o", path, "-p", process.pid, *options)
        harness.wait_until(path.exists, "the recording")
        return recorder, Recording(path)

    return start_recorder


@pytest.fixture(scope="module")
def lock(dwell, schedules, scratch):
    return dwell.record(schedules, "lock", options=WITH_SWITCHES, output=scratch / "lock.dwell")


@pytest.fixture(scope="module")
def tcp(dwell, schedules, scratch):
    return dwell.record(schedules, "tcp", options=WITH_SWITCHES, output=scratch / "tcp.dwell")


def test_lock_held_while_computing(lock):
    assert total(why(lock), state="running", on="audit", via="ledger_lock") == about(300)
    assert "ran audit(), while 3 threads waited for ledger_lock" in lock.read("why")
    wait = only(lock.report("waits"), kind="mutex", name="ledger_lock")
    assert wait["count"] >= 3 and wait["total_ns"] > 900 * MS
    assert wait["stacks"][0]["function"] == "transfer"
    assert wakers(wait) == {("thread", "schedules"), ("thread", "teller")}


def test_summary_is_not_drowned_by_idle_threads(lock):
    assert lock.report("waits")[0]["name"] == "pause"
    summary = lock.read("report")
    assert "ledger_lock" in summary and "pause" not in summary
    assert len(summary.splitlines()) <= 24


def test_everything_adds_up(lock):
    process = only(lock.report("processes"))
    threads = lock.report("threads")
    assert total(why(lock)) == total(why(lock, "--chain")) == process["duration_ns"]

    events = lock.events()
    for thread in threads:
        start = only(events, type="thread_start", tid=thread["tid"])["time_ns"]
        end = only(events, type="thread_exit", tid=thread["tid"])["time_ns"]
        assert sum(thread[state] for state in STATES) == end - start

    def measured(measure):
        return Stacks.parse(lock.read("export", "-f", "folded", "-m", measure)).total

    running, runnable, blocked, _ = (sum(row[state] for row in threads) for state in STATES)
    assert measured("blocked") == total(lock.report("waits")) == blocked
    assert measured("runnable") == runnable
    assert measured("wall") == running + runnable + blocked
    assert measured("critical") == process["duration_ns"]
    assert sum(cpu["busy_ns"] for cpu in lock.report("cpus")) == running


def test_producer_and_consumer(record, schedules):
    recording = record(schedules, "queue")
    assert total(why(recording), name="producer", on="produce", via="not_empty") == about(300)
    assert total(why(recording), on="consume") < 50 * MS
    wait = only(recording.report("waits"), kind="condvar")
    assert wait["name"] == "not_empty" and wakers(wait) == {("thread", "producer")}


def test_pipeline_of_processes(record, schedules):
    recording = record("sh", "-c", f"{schedules} generate | {schedules} relay | wc -l")
    assert total(why(recording), on="generate") == about(300)
    pipes = where(recording.report("waits"), kind="pipe")
    assert len(pipes) == 2 and all(pipe["total_ns"] > 200 * MS for pipe in pipes)
    assert only(recording.report("waits", "--by-name"), kind="pipe")["name"] == "read pipe:[*]"

    reader = only(recording.report("threads"), name="wc")["tid"]
    assert total(why(recording, "--tid", reader), on="generate", via_kind="pipe") > 200 * MS


def test_tcp_client_and_server(tcp):
    path = why(tcp)
    assert total(path, name="server", on="handle_request", via_kind="socket") == about(285)
    # Of 50 ms. A nap is off the path if the server has not had a CPU to begin its wait.
    assert total(path, state="blocked", kind="sleep", function="ask") > 20 * MS
    # Loopback delivers in a softirq, on behalf of the sender.
    wait = where(tcp.report("waits"), kind="socket")[0]
    assert re.fullmatch(r"recvfrom tcp 127.0.0.1:\d+ <-> 127.0.0.1:\d+", wait["name"])
    assert wakers(wait) == {("thread", "server")}


def test_slowest_cases_can_be_pasted_into_why(tcp):
    stall = only(tcp.report("stalls", "--slowest", "1"))
    assert stall["running_ns"] == about(150) and stall["function"] == "handle_request"
    for view in ("stalls", "waits"):
        text = tcp.read("report", view, "--slowest", "1")
        tid, start, end = re.search(r"(\d+) +([\d.]+s) +([\d.]+s)", text).groups()
        path = why(tcp, "--tid", tid, "--from", start, "--to", end)
        assert total(path) == only(tcp.report(view, "--slowest", "1"))["duration_ns"]
        assert total(path, on="handle_request") == about(150)


def test_more_threads_than_cores_agree_with_schedstat(record, schedules):
    stolen = -stolen_ns()
    recording = record(*ON_ONE_CPU, schedules, "crowd")
    stolen += stolen_ns(rounding=1)
    path = why(recording)
    assert total(path, state="runnable") > 2 * total(path, on="crunch") > 300 * MS

    lines = recording.stdout.splitlines()
    if not lines:
        pytest.skip("the kernel has no schedstat")
    for tid, running, runnable, _ in (map(int, line.split()) for line in lines):
        thread = only(recording.report("threads"), tid=tid)
        assert thread["preemptions"] > 10
        # The thread read schedstat between its marker and its end, and can be preempted there.
        marked_ns = only(recording.events("--tid", tid), type="marker")["time_ns"]
        before = only(recording.report("threads", "--to", f"{marked_ns}ns"), tid=tid)
        for state, theirs in ("running_ns", running), ("runnable_ns", runnable):
            assert before[state] <= theirs * 1.02 + stolen
            # Only what the kernel did not tell the recorder may be missing.
            assert thread[state] >= theirs * 0.98 - thread["unknown_ns"]
        assert thread["unknown_ns"] < 0.1 * (running + runnable)


def test_sleep_is_ended_by_a_timer_and_never_a_bystander(record, schedules):
    beside = f"{schedules} crowd & {schedules} tick; wait"
    sleep = only(record(*ON_ONE_CPU, "sh", "-c", beside).report("waits"), kind="sleep")
    assert sleep["count"] == 20 and sleep["median_ns"] == about(25)
    assert wakers(sleep) == {("timer", "timer")}


def test_sleep(record, schedules):
    first = why(record(schedules, "sleep"))[0]
    assert (first["state"], first["kind"], first["function"]) == ("blocked", "sleep", "doze")
    assert first["total_ns"] == about(300)


def test_joining_a_thread_and_waiting_for_a_child(record, schedules):
    recording = record(schedules, "join")
    path = why(recording)
    assert total(path, on="crunch", via_kind="thread", via="worker") == about(200)
    assert total(path, kind="sleep", via_kind="child", via="schedules") == about(300)
    chain = why(recording, "--chain")
    steps = [step["function"] for step in chain]
    assert steps.index("crunch") < steps.index("doze")
    assert all(a["from_ns"] + a["total_ns"] == b["from_ns"] for a, b in zip(chain, chain[1:]))


def test_parallel_make_with_one_long_job(record, build, schedules):
    os.symlink(build("spin.c"), "short")
    Path("Makefile").write_text(
        f"all: long a b c\n\t./short 20\nlong:\n\t{schedules} generate\n\t{schedules} generate\n"
        "a b c:\n\t./short 30\n"
    )
    recording = record("env", "-u", "MAKEFLAGS", "make", "-j2")
    path = why(recording)
    assert total(path, on="generate") == about(600)
    assert total(path, name="short", state="running") < 70 * MS
    text = recording.read("why")
    assert re.search(
        r"Parallelism: [\d.]+ of \d+ cores; from .* only schedules ran \(pid \d+\)", text
    )
    assert re.search(r"Process\n.* 2  schedules\n", text)


LOCKS = [
    ("mutex", "mutex", "a_mutex"),
    ("condvar", "condvar", "a_condvar"),
    ("timed", "condvar", "a_condvar"),
    ("rwlock", "rwlock", "a_rwlock"),
    ("barrier", "barrier", "a_barrier"),
    ("semaphore", "semaphore", "a_semaphore"),
    ("member", "semaphore", r"a_struct\+0x100"),
    ("heap", "semaphore", r"0x\w+ in on_heap"),
    ("futex", "futex", "a_word"),
]


@pytest.mark.parametrize(
    "scenario, kind, name",
    [
        *LOCKS,
        ("kernel", "kernel", r"\w*semtimedop"),
        ("kernel_lock", "kernel_lock", r"mutex in \w*pipe_read"),
        ("pipe", "pipe", r"read pipe:\[\d+\]"),
        ("socket", "socket", "recvfrom unix .*"),
        ("poll", "poll", r"p?poll pipe:\[\d+\]"),
        ("file", "file", "flock /.*/locked"),
        ("signal", "signal", "rt_sigtimedwait"),
        ("page_fault", "page_fault", "page fault"),
        ("timeout", "poll", "p?poll timed out"),
        ("stopped", "stopped", "stopped"),
    ],
)
def test_kinds_of_wait(record, build, scenario, kind, name):
    wait = where(record(build("wait_kinds.c"), scenario).report("waits"), kind=kind)[0]
    assert re.fullmatch(name, wait["name"])
    assert wait["count"] == 1 and wait["total_ns"] > 50 * MS
    waker = {"timeout": "timer", "stopped": "wait_kinds", "kernel_lock": "writer"}
    assert only(wait["wakers"])["name"] == waker.get(scenario, "helper")


@pytest.mark.parametrize("scenario, kind, name", LOCKS)
def test_kinds_of_lock_without_libcs_debug_file(dwell, build, scenario, kind, name):
    hidden = harness.with_private_mounts("mount -t tmpfs none /usr/lib/debug")
    recording = dwell.record(build("wait_kinds.c"), scenario, options=WITH_SWITCHES, prefix=hidden)
    wait = recording.report("waits", "--comm", "wait_kinds", "--slowest", "1")[0]
    # sem_wait() jumps to a function that only the debug file names.
    assert wait["kind"] == kind.replace("semaphore", "futex") and re.fullmatch(name, wait["name"])
    assert "libc.so.6+0x" in recording.read("export", "-f", "folded", "-m", "blocked")


def test_why_follows_repeated_timeouts_to_the_last_waker(record, build):
    recording = record(build("wait_kinds.c"), "timed")
    wait = where(recording.report("waits", "--slowest", "3"), kind="condvar")[0]
    # Within the first try, which a timer ended.
    window = ("--from", f"{wait['from_ns']}ns", "--to", f"{wait['from_ns'] + 1000}ns")
    path = why(recording, "--tid", wait["tid"], *window)
    assert total(path, name="helper", via="a_condvar") == total(path) == 1000


def test_disk_wait_is_ended_by_an_interrupt(record):
    with loop_device() as loop:
        harness.run("mkfs.ext4", "-q", loop.path)
        os.mkdir("mounted")
        recording = record("unshare", "--mount", "mount", loop.path, "mounted")
    disk = where(recording.report("waits"), kind="disk")
    assert ("interrupt", "block") in set().union(*map(wakers, disk))
    assert re.search(r"woken by .*block interrupt", recording.read("report", "waits"))


@pytest.mark.parametrize(
    "source, mutex, condvar",
    [
        ("locks.cc", "bank::ledger", "bank::changed"),
        ("locks.rs", "locks::LEDGER", "locks::CHANGED"),
    ],
)
def test_locks_of_standard_libraries(record, build, source, mutex, condvar):
    waits = record(build(source)).report("waits")
    assert where(waits, kind="mutex")[0]["name"].startswith(mutex)
    assert only(waits, kind="condvar")["name"] == condvar
    assert re.match(r"0x\w+ in \w+::transfer", only(waits, kind="rwlock")["name"])


def test_waits_straddling_the_recording(start_ready, attach, schedules):
    program = start_ready(schedules, "straddle", stdin=subprocess.PIPE)
    others = [t for t in Path(f"/proc/{program.pid}/task").iterdir() if t.name != str(program.pid)]
    harness.wait_until(lambda: all(") S " in (t / "stat").read_text() for t in others), "the waits")
    recorder, recording = attach(program)
    time.sleep(1)
    print(file=program.stdin, flush=True)
    time.sleep(1)
    recorder.send_signal(signal.SIGINT)
    harness.finish(recorder)

    duration = recording.info()["duration_ns"]
    early, late, always = (
        recording.report("waits", "--comm", name)[0] for name in ("early", "late", "always")
    )
    assert early["partial"] == late["partial"] == always["partial"] == 1
    assert min(early["total_ns"], late["total_ns"]) > 800 * MS
    assert early["total_ns"] + late["total_ns"] == pytest.approx(duration, rel=0.1)
    assert always["total_ns"] == pytest.approx(duration, rel=0.05)
    assert always["stacks"][0]["function"] == "idle"

    waker = only(early["wakers"], kind="outside", pid=os.getpid(), tid=None, function=None)
    assert waker["name"] == Path("/proc/self/comm").read_text().strip()
    assert "the busiest thread" in recording.read("why")
    assert total(why(recording, "--comm", "early"), kind="pipe") == early["total_ns"]

    window = recording.report("waits", "--comm", "always", "--from", "0.5s", "--to", "0.7s")
    assert total(window) == 200 * MS


def test_idle_time_is_apart_from_every_total(record, schedules):
    recording = record(schedules, "tick")
    thread = only(recording.report("threads"))
    cpus = recording.report("cpus")
    duration = recording.info()["duration_ns"]
    assert sum(cpu["busy_ns"] for cpu in cpus) == thread["running_ns"] < 50 * MS
    assert len(cpus) == os.cpu_count()
    assert all(cpu["busy_ns"] + cpu["other_ns"] + cpu["idle_ns"] == duration for cpu in cpus)


def test_stopped_recorder_makes_time_unknown_and_never_wrong(start_ready, attach, schedules):
    program = start_ready(*ON_ONE_CPU, schedules, "ping", stdin=subprocess.PIPE)
    recorder, recording = attach(program)
    program.stdout.readline()
    recorder.send_signal(signal.SIGSTOP)
    stopped_at = time.monotonic_ns()
    for _ in range(2):  # more round trips than the ring holds
        program.stdout.readline()
    stopped_for = time.monotonic_ns() - stopped_at
    recorder.send_signal(signal.SIGCONT)
    time.sleep(0.5)
    recorder.send_signal(signal.SIGINT)
    harness.finish(recorder)

    info = recording.info()
    assert info["lost"]["context_switch"] > 0
    threads = recording.report("threads")
    for thread in threads:
        assert thread["unknown_ns"] > stopped_for / 10
        assert sum(thread[state] for state in STATES) == pytest.approx(info["duration_ns"], 0.05)
    # They share a CPU, and never wait for long.
    assert sum(thread["running_ns"] for thread in threads) < info["duration_ns"]
    assert recording.report("waits", "--slowest", "1")[0]["duration_ns"] < stopped_for / 4
    assert total(why(recording), state="unknown") > stopped_for / 10


def test_running_time_without_samples(dwell, schedules):
    dwell.run("record", "--only", "context_switch", "--", schedules, "lock")
    recording = Recording(Path("profile.dwell"))
    assert total(why(recording), on="[unsampled]", via="ledger_lock") == about(300)
    rows = recording.report("functions", "--measure", "wall")
    assert only(rows, function="[unsampled]")["self"] == about(300)


@pytest.mark.parametrize(
    "command",
    ["why", "report threads", "report waits", "report cpus", "report stalls"]
    + [f"report tree -m {measure}" for measure in ("blocked", "runnable", "wall", "critical")],
)
def test_recording_without_switches_names_the_type(dwell, command):
    result = dwell.run(*command.split(), dwell.record("true").path, status=1)
    assert "-t context_switch" in result.stderr

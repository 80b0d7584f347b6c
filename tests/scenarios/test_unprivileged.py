"""Recording as an ordinary user: with perf events alone, and with capabilities for BPF."""

import json
import os
import shutil
import tempfile
from pathlib import Path

import harness
import pytest
from harness import FOREVER_MS, PYTHON, STRACE, Stacks, inside, run

MS = 1_000_000
USER, OTHER_USER = 61000, 61001
SWITCHES = ("-t", "context_switch")
BPF_CAPABILITIES = ("bpf", "perfmon", "syslog")
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())

pytestmark = pytest.mark.skipif(PARANOID > 2, reason="plain users have no perf events here")


def as_user(*capabilities, uid=USER):
    """A prefix for a command, with the usual limit of locked memory."""
    granted = ",".join(f"+{name}" for name in capabilities) or "-all"
    identity = (f"--reuid={uid}", f"--regid={uid}", "--clear-groups")
    grants = (f"--inh-caps={granted}", f"--ambient-caps={granted}")
    return ("prlimit", f"--memlock={8 << 20}", "setpriv", *identity, *grants)


class UserDwell(harness.Dwell):
    def record(self, *command, prefix=as_user(), **options):
        return super().record(*command, prefix=prefix, **options)

    def refusal(self, *arguments, prefix=as_user()):
        result = run(*prefix, self.path, "record", *arguments, status=125)
        assert not os.path.exists("profile.dwell")
        (message,) = result.stderr.splitlines()
        return message


@pytest.fixture(scope="module")
def dwell(scratch):
    """A copy that other users can reach."""
    copy = UserDwell()
    copy.path = Path(tempfile.mkdtemp(dir=scratch), "dwell")
    copy.path.parent.chmod(0o755)
    shutil.copy(harness.DWELL, copy.path)
    return copy


@pytest.fixture(autouse=True)
def own_workdir(workdir):
    os.chown(workdir, USER, USER)


def of_type(recording, name):
    return [event for event in recording.events() if event["type"] == name]


def folded(recording, measure):
    return Stacks.parse(recording.read("export", "--format", "folded", "--measure", measure))


def set_id_copy(program):
    copy = Path(shutil.copy(program, "borrowed")).resolve()
    os.chown(copy, OTHER_USER, OTHER_USER)
    copy.chmod(0o4755)
    if os.statvfs(copy).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder is mounted nosuid")
    return copy


# Samples


def test_samples_and_one_line_on_what_is_missing(dwell, build):
    recording = dwell.record(build("spin.c"), 500, options=SWITCHES)
    stacks = recording.stacks()
    stacks.assert_rooted("_start", "main", "work", "heavy")
    assert 2 < stacks.share("heavy") / stacks.share("light") < 4.5
    warning, _ = recording.stderr.splitlines()[-2:]
    assert "without BPF" in warning and "sudo" in warning and "dwell doctor" in warning
    assert recording.stderr.count("BPF") == 1
    assert "without BPF" in run(harness.DWELL, "report", recording.path).stderr
    assert (recording.path.stat().st_uid, recording.path.stat().st_mode & 0o777) == (USER, 0o600)


def test_time_in_the_kernel_is_not_given_to_the_program(dwell, build):
    recording = dwell.record(build("read_zeros.c"), 300)
    stacks = folded(recording, "cpu")
    assert 250 * MS < stacks.total < 1.1 * recording.info()["duration_ns"]
    assert stacks.share("[unsampled]") + stacks.share("[kernel]_[k]") > 0.7
    assert not any(stack.complete for stack in stacks.through("[unsampled]"))
    assert "100.0% user" not in recording.read("report")


def test_processes_shorter_than_a_sample_add_up(dwell):
    script = "for i in $(seq 200); do /bin/true; done"
    recording = dwell.record("sh", "-c", script, options=("-F", 100))
    processes = recording.report("processes")
    assert len(processes) == 202
    cpu_ns = sum(row["cpu_ns"] for row in processes)
    assert cpu_ns > 20 * MS
    assert folded(recording, "cpu").total == pytest.approx(cpu_ns, abs=25 * MS)


def test_stacks_beyond_the_copy_are_marked(dwell, build):
    stacks = dwell.record(build("big_frames.c"), "present").stacks()
    stacks.assert_rooted("main", "frame_40k")
    for function in ("frame_128k", "frame_1m"):
        cut = stacks.through(function)
        assert cut.total > 20 and not any(stack.complete for stack in cut)


def test_with_no_locked_memory_of_its_own(dwell, build):
    prefix = (*as_user(uid=USER + 2), "prlimit", "--memlock=0")
    os.chmod(".", 0o777)
    recording = dwell.record(build("spin.c"), 300, options=("-t", "all"), prefix=prefix)
    recording.stacks().assert_rooted("main", "work", "heavy")


def test_labels_and_statuses(dwell):
    Path("job.py").write_text("import time; time.sleep(0.5)")
    recording = dwell.record("sh", "-c", f"{PYTHON} job.py; exit 3", status=3)
    shell, python = recording.report("processes")
    assert (shell["label"], shell["exit_code"]) == ("sh", 3)
    assert python["label"] == "python3 job.py" and python["exit_code"] in (0, None)


def test_status_that_the_kernel_hides_is_not_shown_as_success(dwell):
    undumpable = "import ctypes, os; ctypes.CDLL(None).prctl(4, 0); os._exit(5)"
    (process,) = dwell.record(PYTHON, "-c", undumpable, status=5).report("processes")
    assert process["exit_code"] in (5, None)


def test_exec_from_a_second_thread(dwell, build):
    recording = dwell.record(build("thread_churn.c"), "exec", options=SWITCHES)
    recording.stacks().assert_rooted("main", "after_exec")
    assert len(recording.report("processes")) == 1
    assert len(recording.report("threads")) == 2


# Waits


@pytest.mark.parametrize(
    "scenario, kind, name",
    [
        ("mutex", "mutex", "a_mutex"),
        ("pipe", "pipe", "read pipe:["),
        ("file", "file", "/locked"),
        ("timeout", "poll", "poll"),
        ("stopped", "stopped", "stopped"),
    ],
)
def test_long_waits_have_names_and_stacks(dwell, build, scenario, kind, name):
    recording = dwell.record(build("wait_kinds.c"), scenario, options=SWITCHES)
    (wait,) = (row for row in recording.report("waits") if row["kind"] == kind)
    assert name in wait["name"] and wait["total_ns"] > 90 * MS
    blocked = folded(recording, "blocked")
    blocked.assert_rooted("_start", "main", f"on_{scenario}", at_least=90 * MS)


def test_states_add_up_and_latency_is_not_made_up(dwell, build):
    recording = dwell.record(build("wait_kinds.c"), "pipe", options=SWITCHES)
    main = next(row for row in recording.report("threads") if row["pid"] == row["tid"])
    (process,) = recording.report("processes")
    states = [main[f"{state}_ns"] for state in ("running", "runnable", "blocked")]
    assert sum(states) == pytest.approx(process["duration_ns"], rel=0.2)
    assert main["unknown_ns"] == 0 and main["latency_max_ns"] is None
    assert "latency" not in recording.read("report", "threads")


def test_why_follows_a_child(dwell, build):
    recording = dwell.record("sh", "-c", f"{build('spin.c')} 300; true", options=SWITCHES)
    rows = json.loads(recording.read("why", "--json"))
    assert sum(row["total_ns"] for row in rows if row["on"] == "heavy") > 150 * MS


def test_joined_thread_is_the_waker(dwell, build):
    recording = dwell.record(build("schedules.c"), "join", options=SWITCHES)
    wakers = [event["waker_kind"] for event in of_type(recording, "wakeup")]
    assert wakers.count("thread") == 2, "the joined thread, then the child"


def test_losses_are_counted_and_their_time_is_unknown(dwell, build):
    recording = dwell.record(build("thread_churn.c"), "flood", options=SWITCHES)
    lost = recording.info()["lost"]
    assert lost["sample"] > 100 and lost["context_switch"] > 1000
    (thread,) = recording.report("threads")
    assert thread["unknown_ns"] > 300 * MS
    assert folded(recording, "blocked").through("flood", "nanosleep").total > 290 * MS


# Other types


def test_faults(dwell):
    Path("touch.py").write_text(
        "import mmap, time\n"
        "with open('data', 'w+b') as file:\n"
        "    file.truncate(50 * 4096)\n"
        "    memory = mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE)\n"
        "time.sleep(0.3)\n"
        "for page in range(50):\n"
        "    memory[page * 4096] = 1\n"
        # Slowly, since the burst of faults as Python starts can overflow the buffer.
        "kept = []\n"
        "for _ in range(20):\n"
        "    time.sleep(0.02)\n"
        "    kept += [b'x' * (60000 + len(kept)), mmap.mmap(-1, 4096, mmap.MAP_PRIVATE)]\n"
        "    kept[-1][0] = 1\n"
    )
    recording = dwell.record(PYTHON, "touch.py", options=("-t", "page_fault"))
    rows = {row["mapping"]: row for row in recording.report("faults-mappings")}
    data = rows[str(Path("data").resolve())]
    assert (data["count"], data["total_ns"], data["writes"]) == (50, None, None)
    assert {"[heap]", "[anon]"} <= rows.keys()
    faults = [e for e in of_type(recording, "page_fault") if e["mapping"] == data["mapping"]]
    assert not any(fault["incomplete"] for fault in faults)
    refusal = dwell.run("report", "faults", "--slowest", 3, status=1).stderr
    assert "no durations" in refusal


def test_heap_is_as_for_root(dwell, build):
    def allocations(**options):
        recording = dwell.record(
            build("many_threads.c"), 3, 1, 1, options=("-t", "heap"), **options
        )
        return folded(recording, "allocs").through("main")

    ours = allocations()
    assert ours.total >= 3 and set(ours) == set(allocations(prefix=()))


def test_all_is_what_can_be_had(dwell):
    recording = dwell.record("true", options=("-t", "all"))
    assert "no events of syscall,filesystem,io,kmalloc" in recording.stderr
    assert recording.info()["events"]["heap_free"] == 0
    assert "-t syscall" in dwell.run("report", "syscalls", status=1).stderr


@pytest.mark.parametrize("options", [("-t", "io"), ("-t", "all,io"), ("--only", "sample,io")])
def test_named_type_that_needs_bpf(dwell, options):
    message = dwell.refusal(*options, "--", "touch", "marker")
    assert "cannot record io" in message and "sudo" in message
    assert not os.listdir()


# Markers


def test_markers(dwell, build):
    recording = dwell.record(build("markers.c"), "requests", options=SWITCHES)
    rows = {row["name"]: row for row in recording.report("markers")}
    assert [rows[name]["count"] for name in ("request", "query", "depth", "first")] == [5, 5, 5, 1]
    assert rows["request"]["total_ns"] >= rows["query"]["total_ns"] + 500 * MS
    assert [rows["depth"][key] for key in ("last", "min", "max")] == [0, -1, 1]
    for event in of_type(recording, "marker"):
        assert event["incomplete"] and event["stack"][-1]["function"] == "requests"
    assert not any("marker " in event["path"] for event in of_type(recording, "mapping"))


def test_marker_names_are_as_for_root(dwell, build):
    def names(**options):
        recording = dwell.record(build("markers.c"), "names", **options)
        return [event["name"] for event in of_type(recording, "marker")]

    Path("name").write_text(" " * 4090 + "a/b (deleted)")
    ours = names()
    assert ours[0] == "a/b (deleted)" and ours == names(prefix=())


def test_marker_without_a_descriptor_is_counted_as_lost(dwell, build):
    recording = dwell.record(build("markers.c"), "harmless")
    assert {event["name"] for event in of_type(recording, "marker")} == {
        "child",
        "handler",
        "parent",
    }
    assert recording.info()["lost"]["marker"] == 1


def test_custom_allocator(dwell, build):
    recording = dwell.record(build("markers.c"), "pool", options=("-t", "heap"))
    assert folded(recording, "leaked-bytes").through("use_pool").total == 3 * 64


def test_mark_from_a_script(dwell):
    script = f"{dwell.path} mark --begin nap; sleep 0.2; {dwell.path} mark --end nap; true"
    (row,) = dwell.record("sh", "-c", script).report("markers")
    assert (row["name"], row["count"]) == ("nap", 1) and row["total_ns"] >= 200 * MS


# Running processes


def test_attach_to_sleepers_and_a_spinner(dwell, build, start_ready):
    target = start_ready(*as_user(), build("many_threads.c"), 20, 0, FOREVER_MS)
    recording = dwell.record(options=("-p", target.pid, "-d", "500ms", *SWITCHES))
    recording.stacks().assert_rooted("main", "main_spinner")
    threads = recording.report("threads")
    assert len(threads) == 21
    assert sum(row["blocked_ns"] > 450 * MS for row in threads) == 20
    assert target.poll() is None


def test_attach_follows_new_threads_once(dwell, build, start_ready):
    target = start_ready(*as_user(), build("thread_churn.c"), "spawn")
    recording = dwell.record(options=("-p", target.pid, "-d", "700ms", *SWITCHES))
    recording.stacks().assert_rooted("spin_briefly")
    brief = [row for row in recording.info()["threads"] if row["name"] == "brief"]
    assert len(brief) >= 3
    assert all(row["samples"] <= row["expected_samples"] + 5 for row in brief)


def test_too_many_threads_for_the_descriptors(dwell, build, start_ready):
    target = start_ready(*as_user(), build("many_threads.c"), 400, 0, FOREVER_MS)
    message = dwell.refusal("-p", target.pid, prefix=("prlimit", "--nofile=1024", *as_user()))
    assert "401" in message and "ulimit" in message and "sudo" in message


# Who may be watched


@pytest.fixture(params=[(), BPF_CAPABILITIES], ids=["plain", "capable"])
def anyone(request):
    return as_user(*request.param)


def test_other_users_process_is_refused(dwell, build, start_ready, anyone):
    target = start_ready(*as_user(uid=OTHER_USER), build("spin.c"), FOREVER_MS)
    assert "may not inspect" in dwell.refusal("-p", target.pid, "-d", "1s", prefix=anyone)


def test_all_processes_are_refused(dwell, anyone):
    alone = ("unshare", "--pid", "--fork", "--mount-proc")
    assert "sudo" in dwell.refusal("-a", "-d", "1s", prefix=(*alone, *anyone))


def test_set_id_program_runs_as_ever_and_unseen(dwell, build, anyone):
    script = f"{set_id_copy(build('spin.c'))} 200 && {build('read_zeros.c')} 50"
    recording = dwell.record("sh", "-c", script, options=("-t", "page_fault"), prefix=anyone)
    assert "borrowed and all that it starts are left out" in recording.stderr
    (hidden,) = (event for event in of_type(recording, "process_exit") if event["left"])
    events = recording.events("--pid", hidden["pid"])
    renamed_ns = next(e["time_ns"] for e in events if e["type"] == "thread_rename")
    later = [event for event in events if event["time_ns"] > renamed_ns]
    assert not {"mapping", "page_fault", "process_exec"} & {event["type"] for event in later}
    assert not recording.stacks().through("heavy")
    assert len(recording.report("processes")) == 3


def test_dwell_does_not_run_set_id(dwell):
    stderr = run(*as_user(), set_id_copy(dwell.path), "--version", status=1).stderr
    assert "chmod ug-s" in stderr


# Capabilities


def test_capabilities_give_all_but_are_not_passed_on(dwell, build):
    prefix = as_user(*BPF_CAPABILITIES, "net_bind_service")
    script = f"{build('read_zeros.c')} 200; grep CapEff /proc/self/status"
    recording = dwell.record("sh", "-c", script, options=("-t", "syscall"), prefix=prefix)
    assert "BPF" not in recording.stderr
    assert int(recording.stdout.split()[-1], 16) == 1 << 10, "only the one that is not for dwell"
    assert recording.stacks().through("main", "read_often", "vfs_read_[k]").total >= 20


def test_perfmon_alone_samples_the_kernel(dwell, build):
    stacks = dwell.record(build("read_zeros.c"), 300, prefix=as_user("perfmon")).stacks()
    assert stacks.share("main", "read_often", "[kernel]_[k]") > 0.5


# dwell doctor


def checkups(dwell, prefix):
    return {
        row["name"]: row for row in json.loads(run(*prefix, dwell.path, "doctor", "--json").stdout)
    }


def test_doctor_agrees_with_record(dwell):
    rows = checkups(dwell, as_user())
    for name in "sample context_switch syscall filesystem page_fault io kmalloc heap".split():
        status = 125 if rows[name]["works"] == "no" else 0
        run(*as_user(), dwell.path, "record", "--only", name, "--", "true", status=status)
    assert [rows[name]["works"] for name in ("record", "sample", "bpf")] == ["yes", "partly", "no"]
    assert all(row["fix"] for row in rows.values() if row["works"] == "no")
    assert run(*as_user(), dwell.path, "doctor").stdout.count(rows["bpf"]["fix"] + "\n") == 1


def test_doctor_for_root_and_with_capabilities(dwell):
    assert {row["works"] for row in checkups(dwell, ()).values()} == {"yes"}
    rows = checkups(dwell, as_user(*BPF_CAPABILITIES))
    assert {name for name, row in rows.items() if row["works"] == "no"} == {"all_processes"}


def test_doctor_notices_a_filter_on_openat2(dwell):
    rows = checkups(dwell, (*STRACE, "-o", "/dev/null", "-e", "inject=openat2:error=ENOSYS"))
    assert {name for name, row in rows.items() if row["works"] == "no"} == {"brief_programs"}


def test_a_move_to_another_cgroup_is_seen_at_the_next_exec(dwell, cgroup):
    cgroup.chmod(0o755)
    for group in (cgroup, cgroup / "inner"):
        os.chown(group / "cgroup.procs", USER, USER)
    command = inside(cgroup / "inner", "sleep", 1)
    recording = dwell.record(*command, prefix=inside(cgroup, *as_user()))
    (process,) = recording.report("processes")
    assert process["cgroup"] == f"/{cgroup.name}/inner"

"""A plain user on Debian's kernel, from its default settings to each fix that dwell names."""

import shutil

import pytest
from guest import FEW
from harness import FOREVER_MS, Recording, Stacks

pytestmark = [pytest.mark.guest, pytest.mark.xdist_group("privileges_guest")]

# Each step leaves NAME.out, NAME.err and NAME.status. Fixes are run as doctor gives them.
SCRIPT = f"""
chmod 777 .
sudo() {{ "$@"; }}
step() {{
    status=0
    su user -c "export PATH=$PATH; cd /work; $2" >$1.out 2>$1.err || status=$?
    echo $status >$1.status
}}
record() {{
    step $1 "dwell record -F 250 -o $1.dwell $2"
}}
fix() {{
    step $1 'dwell doctor'
    number=$(sed -n "s/^$2 .*\\\\[\\\\([0-9]\\\\)\\\\]$/\\\\1/p" $1.out)
    eval "$(sed -n "s/^\\\\[$number\\\\] //p" $1.out)"
}}
as_installed() {{
    setcap -r /bin/dwell
    sysctl -q kernel.perf_event_paranoid=3
}}

record refused '-- touch marker'
fix level_3 record
record plain '-t all -- sh -c "spin 1500; wait_kinds pipe; dwell mark done"'
sysctl -q kernel.yama.ptrace_scope=1
su user -c '/work/many_threads 1 0 {FOREVER_MS}' >ready &
until [ -s ready ]; do sleep 0.1; done
record yama "-d 2s -p $!"
fix level_2 sleepers
record attached "-d 2s -p $!"
kill $!

sysctl -q kernel.perf_event_paranoid=3
setcap cap_bpf,cap_perfmon=ep /bin/dwell
record capable_at_3 '-- true'
setcap cap_sys_admin=ep /bin/dwell
record admin_at_3 '-t syscall -- read_zeros 500'

as_installed
fix no_bpf bpf
cp spin borrowed
chmod u+s borrowed
record capable '-t syscall -- sh -c "read_zeros 500; borrowed 300"'
record of_init '-d 1s -p 1'
step inherited 'TMPDIR=/kept dwell record -o inherited.dwell -- sh -c "env; cat /proc/self/status"'

sysctl -q kernel.kptr_restrict=2
record restricted '-- read_zeros 300'
fix no_names kernel_names
record named '-- read_zeros 500'
step fixed 'dwell doctor'
"""


class Step(Recording):
    def __init__(self, directory, name):
        outputs = [(directory / f"{name}.{stream}").read_text() for stream in ("out", "err")]
        super().__init__(directory / f"{name}.dwell", *outputs)
        self.status = int((directory / f"{name}.status").read_text())

    def verdicts(self):
        rows = self.stdout.split("\n\n")[0].splitlines()
        return dict(row.split()[:2] for row in rows)

    def blocked(self):
        return Stacks.parse(self.read("export", "--format", "folded", "--measure", "blocked"))


@pytest.fixture(scope="module")
def step(run_in_guest, build):
    names = ("spin.c", "read_zeros.c", "wait_kinds.c", "many_threads.c")
    files = [*map(build, names), shutil.which("setcap", path="/usr/sbin:/sbin")]
    directory = run_in_guest(SCRIPT, files=files).directory
    return lambda name: Step(directory, name)


def test_level_3_has_a_way_forward(step):
    refused = step("refused")
    (message,) = refused.stderr.splitlines()
    assert refused.status == 125 and not refused.path.with_name("marker").exists()
    assert "with sudo" in message and "sudo sysctl kernel.perf_event_paranoid=2" in message
    assert step("level_3").status == 1 and set(step("level_3").verdicts().values()) == {"no"}


def test_level_2_after_that_fix(step):
    plain = step("plain")
    assert plain.status == 0 and "without BPF" in plain.stderr
    plain.stacks().assert_rooted("_start", "main", "work", "heavy", at_least=FEW)
    plain.blocked().assert_rooted("main", "on_pipe")
    assert [row["name"] for row in plain.report("markers")] == ["done"]
    events = plain.info()["events"]
    assert events["page_fault"] > 100 and events["heap_alloc"] > 0


def test_yama_hides_what_attached_threads_wait_for(step):
    assert step("level_2").verdicts()["sleepers"] == "partly"
    step("yama").stacks().assert_rooted("main", "main_spinner", at_least=FEW)
    assert step("yama").blocked().share("[unsampled]") == 1
    step("attached").blocked().assert_rooted("worker")


def test_level_3_wants_more_than_bpf_and_perfmon(step):
    assert step("capable_at_3").status == 125
    assert "perf_event_paranoid=2" in step("capable_at_3").stderr
    step("admin_at_3").stacks().assert_rooted("main", "read_often", at_least=FEW)


def test_file_capabilities_after_that_fix(step):
    capable = step("capable")
    assert capable.status == 0 and "without BPF" not in capable.stderr
    assert capable.stacks().through("main", "read_often", "vfs_read_[k]").total >= FEW
    assert capable.info()["events"]["syscall"] > 10


def test_file_capabilities_show_nothing_of_root(step):
    assert step("of_init").status == 125 and "may not inspect" in step("of_init").stderr
    assert "borrowed and all that it starts are left out" in step("capable").stderr
    assert not step("capable").stacks().through("heavy")


def test_command_has_its_environment_and_no_capabilities(step):
    lines = step("inherited").stdout.splitlines()
    assert "TMPDIR=/kept" in lines
    assert {f"Cap{name}:\t{0:016}" for name in ("Inh", "Prm", "Eff", "Amb")} <= set(lines)


def test_hidden_kernel_names_and_their_fix(step):
    assert "kptr_restrict" in step("restricted").stderr
    assert step("no_names").verdicts()["kernel_names"] == "no"
    assert step("named").stacks().through("main", "read_often", "vfs_read_[k]").total >= FEW
    gaps = {name for name, verdict in step("fixed").verdicts().items() if verdict != "yes"}
    assert gaps == {"all_processes"}

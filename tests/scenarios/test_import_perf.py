"""The text of `perf script`: written here, and from the real perf."""

import re
import shutil
from collections import Counter

import pytest
from harness import ON_ONE_CPU, Recording, run
from importing import folded, perf_sample, saved, self_costs

written_here = pytest.mark.unprivileged


@written_here
def test_events_are_kept_apart():
    source = saved(
        perf_sample(["a"], period=100, event="cycles:u") * 2
        + perf_sample(["b"], period=7, event="instructions")
        + perf_sample(["c"], period=5000, event="cpu-clock:pppH")
        + perf_sample(["d"], event="sched:sched_switch")
        + perf_sample(["e"], period=3, event="cycles:k")
    )
    for measure, costs in {
        "cycles:u": {"a": 200},
        "cycles:u-samples": {"a": 2},
        "cycles:k": {"e": 3},
        "instructions": {"b": 7},
        "cpu": {"c": 5000},
        "cpu-clock": {"c": 5000},
        "sched:sched_switch": {"d": 1},
        "samples": {"a": 2, "b": 1, "c": 1, "d": 1, "e": 1},
    }.items():
        assert self_costs(source, "--measure", measure) == costs
    assert self_costs(source) == {"a": 200}
    source.read("report", "functions", "--measure", "cycles", status=2)


@written_here
@pytest.mark.parametrize(
    "header, expected",
    [
        ("my thr 12   893 5.000001:         20 cycles: ", ("my thr 12", 893, 893, None, 20)),
        ("cc1     7/9       [003] K     5.000000001: 4 a:b: x=1", ("cc1", 7, 9, 3, 4)),
        ("a:b 1.5: 8 [001] 5.000001: cpu/event=0x3c/u:", ("a:b 1.5:", 8, 8, 1, 1)),
        ("w  2061 2027-01-02 13:23:29.556600 5.735253: 25 e: ", ("w", 2061, 2061, None, 25)),
        (":-1    -1/-1    [002] 5.000001:          3 cycles: ", (":-1", 0, 0, 2, 3)),
        ("#1 5 5.000001: cycles:", ("#1", 5, 5, None, 1)),
        ("node-v011 31912 cpu-clock: ", ("node-v011", 31912, 31912, None, 1)),
        ("w    2000000 cycles: ", ("w", 0, 0, None, 2000000)),
        ("pool 3   892 ", ("pool 3", 892, 892, None, 1)),
        ("", ("", 0, 0, None, 1)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_fields_of_a_first_line(header, expected):
    samples = saved(f"{header}\n\t{0x1324:16x} work+0x24 (/bin/w)\n\n" * 2).samples()
    assert len(samples) == 2
    assert tuple(samples[1][key] for key in ("comm", "pid", "tid", "cpu", "weight")) == expected
    assert [frame["function"] for frame in samples[1]["stack"]] == ["work"]


@written_here
def test_frames():
    chain = """\
ffffffffc0a01000 ext4_read+0x1 (/lib/modules/6.1/kernel/fs/ext4.ko.xz)
ffffffff81000010 [unknown] ([kernel.kallsyms])
          3d6b4c vfs_read (/lib/modules/4.1/build/vmlinux)
            1335 small (inlined)
            1335 n::f(void (*)(int)) const+0x35 (/tmp/a (1)/w (deleted))
             643 _Z4betav (/bin/w)
            5e70 [unknown] (/bin/dd)
     c6d7895aac9 LazyCompile:~f a.js:1 (/tmp/perf-7.map)
               0 [unknown] ([unknown])
"""
    (sample,) = saved("w 1 5.000001: cycles:\n" + re.sub("(?m)^(?=.)", "\t", chain)).samples()
    assert [
        (f["function"], f["module"], *f.keys() & {"kernel", "inlined"}) for f in sample["stack"]
    ] == [
        ("ext4_read", "[ext4]", "kernel"),
        ("[kernel]", "[kernel]", "kernel"),
        ("vfs_read", "[kernel]", "kernel"),
        ("small", "w (deleted)", "inlined"),
        ("n::f(void (*)(int)) const", "w (deleted)"),
        ("beta()", "w"),
        ("[dd]", "dd"),
        ("LazyCompile:~f a.js:1", "perf-7.map"),
        ("[unknown]", ""),
    ]


@written_here
def test_frames_of_a_bad_sample_join_no_other(dwell):
    good = perf_sample(["f", "main"])
    source = saved(good * 2 + good.replace("1.000000:", "soon") + good)
    assert folded(source) == {"app;main;f": 3}
    assert re.findall(r"line (\d+)", dwell.run("info", source.path).stderr) == ["9", "10", "11"]


@written_here
def test_threads_are_reported_from_their_samples():
    source = saved(
        perf_sample("f", comm="idle", ids="7/7", period=500, event="cpu-clock")
        + perf_sample("f", comm="busy", ids="7/8", period=1000, event="cpu-clock") * 3
    )
    rows = [(t["tid"], t["name"], t["samples"], t["cpu_ns"]) for t in source.report("threads")]
    assert rows == [(8, "busy", 3, 3000), (7, "idle", 1, 500)]


@written_here
def test_losses_and_disorder_are_shown(dwell):
    lost = "app     7     2.000000: PERF_RECORD_LOST lost 41\n"
    source = saved(perf_sample("f", time=2) + lost + perf_sample("f", time=1))
    assert source.info()["lost"]["sample"] == 41
    assert "out of order" in dwell.run("info", source.path).stderr
    assert self_costs(source) == {"f": 2}


@written_here
def test_filters_hold_across_segments():
    """A segment ends after two minutes, and the next must know the threads."""
    source = saved(
        "".join(
            perf_sample([f"f{i % 2}"], comm=f"t{i % 2}", ids=f"7/{8 + i % 2}", time=5 + i)
            for i in range(600)
        )
    )
    assert folded(source, "--from", "500s", "--to", "520s", "--tid", "9") == {"t1;f1": 10}
    assert folded(source, "--from", "300s", "--comm", "t0", "--pid", "7") == {"t0;f0": 150}
    assert len(source.info()["threads"]) == 2


@pytest.fixture(scope="module")
def perf_data(build, scratch):
    if not shutil.which("perf"):
        pytest.skip("perf is not installed")
    path = scratch / "import-perf.data"
    options = ("-N", "--no-bpf-event", "-F", 400, "--call-graph", "dwarf", "--sample-cpu")
    events = ("-e", "cpu-clock", "-e", "page-faults")
    # With --show-round-events, perf prints each CPU's events in turn, and not by time.
    run(*ON_ONE_CPU, "perf", "record", *options, *events, "-o", path, build("spin.c"), 150)
    return path


def perf_script(perf_data, *options):
    return run("perf", "script", "-i", perf_data, *options).stdout


@pytest.mark.parametrize(
    "options",
    [
        "",
        "--header --ns -F +pid,+misc",
        "-G",
        "-G -F +addr",
        "-F +srcline",
        "-F +srccode,+insn",
        "-F comm,period,event,ip,sym",
        "--show-task-events --show-mmap-events --show-round-events",
    ],
)
def test_real_perf_in_each_shape(dwell, perf_data, options):
    periods, counts = Counter(), Counter()
    for line in perf_script(perf_data, "-F", "period,event").splitlines():
        period, event = line.split()
        periods[event.split(":")[0]] += int(period)
        counts[event.split(":")[0]] += 1

    assert (
        "warning"
        not in dwell.run("import", "-", input=perf_script(perf_data, *options.split())).stderr
    )
    recording = Recording("profile.dwell")
    for event, measure in ("cpu-clock", "cpu"), ("page-faults", "faults"):
        assert sum(self_costs(recording, "-m", measure).values()) == periods[event] > 0
        assert sum(self_costs(recording, "-m", f"{measure}-samples").values()) == counts[event]
    stacks = recording.stacks()
    assert stacks.through("heavy").total > 10
    assert {stack.thread for stack in stacks.through("heavy")} == {"spin"}
    if "-G" not in options:
        stacks.assert_rooted("main", "heavy", at_least=10)
    if "srcline" in options:
        frames = (frame for sample in recording.samples() for frame in sample["stack"])
        assert any(f["function"] == "main" and f["file"] == "spin.c" and f["line"] for f in frames)

"""What goes out and comes back keeps its totals, its depths and the harmlessness of its names."""

import random
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
from harness import Recording
from importing import Pprof, exported, folded, perf_sample, perfcore_event, saved, self_costs

pytestmark = pytest.mark.unprivileged

each_seed = pytest.mark.parametrize("seed", range(8))

AWKWARD = [
    "a;b",
    "two  words",
    "line\nbreak",
    "ends in 12",
    "ends ",
    " begins",
    "#hash",
    "// x",
    "7",
]
HOSTILE = [
    "a&b<c>\"d'",
    "</script><script>alert(1)</script>",
    "]]></style><image onload=alert(1)/>",
    "bell\a\x1b[2J\r",
    "bad \udcff\udcc0 bytes",
    "&<é" * 200,
]


def random_stacks(rng, names):
    def stack():
        return tuple(rng.choices(names, k=rng.choice([1, 2, 3, 8, 63, 64, 65, 200])))

    return [(stack(), rng.randint(1, 30)) for _ in range(rng.randint(1, 60))]


def by_depth(stacks):
    depths = Counter()
    for stack, value in stacks.items():
        depths[stack.count(";")] += value
    return depths


@each_seed
def test_folded(seed):
    rng = random.Random(seed)
    names = ["main", "f(int, char)", "読む", "read_[k]", "[incomplete]", "x_[j]", "a b"]
    lines = [
        (";".join(stack), n * 10 ** rng.randint(0, 14)) for stack, n in random_stacks(rng, names)
    ]
    expected = Counter()
    for stack, value in lines:
        expected[stack] += value
    source = saved("".join(f"{stack} {value}\n" for stack, value in lines))
    assert folded(source) == folded(exported(source, "folded")) == expected

    through_pprof = folded(exported(source, "pprof"))
    assert through_pprof == {f"[unknown];{stack}": value for stack, value in expected.items()}


@each_seed
def test_pprof(seed):
    rng = random.Random(seed)
    profile = Pprof(("samples", "count"), ("cpu", "nanoseconds"), ("space", "bytes"))
    expected = {"samples": Counter(), "cpu": Counter(), "space": Counter()}
    for stack, count in random_stacks(rng, ["main", "f", "g<int>", *AWKWARD, *HOSTILE]):
        values = (count, count * rng.randint(1, 10**9), rng.choice([0, rng.randrange(2**50)]))
        profile.sample(stack, *values, thread=rng.choice(["one", *AWKWARD]))
        for depths, value in zip(expected.values(), values):
            depths[len(stack)] += value
    rng.shuffle(samples := profile.fields[3:])
    profile.fields[3:] = samples

    source = saved(bytes(profile))
    for measure, depths in expected.items():
        stacks = folded(source, "--measure", measure)
        assert by_depth(stacks) == +depths
        assert folded(exported(source, "pprof", "--measure", measure)) == stacks
        assert folded(exported(source, "folded", "--measure", measure)) == stacks
    back = exported(source, "pprof", "--measure", "cpu")
    assert folded(back, "--measure", "samples") == folded(source, "--measure", "samples")


@each_seed
def test_perfcore(seed):
    rng = random.Random(seed)
    bases = [0x10000000, 0x1200000000, 0x1300000000]
    events, counts = [], Counter()
    for pid in 5, 6, 7:
        events.append(perfcore_event("process_create", pid=pid, tid=0, executable=f"/bin/p{pid}"))
        for base, name in zip(rng.sample(bases, 3), "abc"):
            events.append(
                perfcore_event(
                    "mmap", pid=pid, ptr=base, size=2**20, name=f"{name}: .text", tid=0
                )
            )
    addresses = [base + rng.randrange(1, 2**20) for base in bases * 3] + [
        0x2000001000,
        0xDEADC0DE,
        64,
    ]
    for i, (stack, count) in enumerate(random_stacks(rng, addresses)):
        pid, lost = rng.randint(5, 7), rng.choice([0, 0, 2])
        common = {"pid": pid, "tid": pid + rng.choice([0, 10]), "timestamp": 1000 + 3 * i}
        events += [perfcore_event("sample", stack, lost_samples=lost, **common)] * count
        events.append(perfcore_event("kmalloc", stack, ptr=i, size=count, **common))
        counts.update(samples=count, lost=lost * count)

    source = saved({"strings": [], "events": events})
    back = exported(source, "perfcore")
    assert sum(folded(source).values()) == counts["samples"]
    assert back.info()["lost"]["sample"] == counts["lost"]
    for options in (), ("-m", "cpu"), ("-m", "kmalloc-bytes"), ("--tid", "16"), ("--from", "20ms"):
        assert folded(back, *options) == folded(source, *options)


def test_separators_in_names(dwell):
    profile = Pprof(("samples", "count"))
    for count, name in enumerate(AWKWARD, 1):
        profile.sample([name, "middle", name], count, thread=name)
    text = exported(saved(bytes(profile)), "folded")
    assert dwell.run("import", text.path).stderr.count("\n") == 1
    written = [
        "a:b",
        "two  words",
        "line?break",
        "ends in_12",
        "ends_",
        "_begins",
        "#hash",
        "// x",
        "7",
    ]
    first = [*written[:6], "_hash", "_/ x", "7"]
    assert folded(Recording(Path("profile.dwell"))) == {
        f"{thread};{name};middle;{name}": count
        for count, (thread, name) in enumerate(zip(first, written), 1)
    }


@pytest.mark.parametrize("title", HOSTILE, ids=range(len(HOSTILE)))
def test_hostile_names_stay_text(dwell, title):
    def picture(names, title):
        profile = Pprof((title, "count"))
        for name in names:
            profile.sample([name, "main"], 5, thread=name)
        source = saved(bytes(profile))
        return source, ElementTree.parse(exported(source, "svg").path).getroot()

    def shape(svg):
        return Counter((element.tag, *sorted(element.attrib)) for element in svg.iter())

    source, svg = picture(HOSTILE, title)
    _, harmless = picture([f"f{i}" for i in range(len(HOSTILE))], "things")
    assert shape(svg) == shape(harmless)
    scripts = [
        [e.text for e in s.iter() if e.tag.endswith(("script", "style"))] for s in (svg, harmless)
    ]
    assert scripts[0] == scripts[1]
    tooltips = [element.text for element in svg.iter() if element.tag.endswith("title")]
    for name in *HOSTILE[:3], HOSTILE[-1]:
        assert any(tooltip.startswith(name) for tooltip in tooltips)
    for command in ("report",), ("report", "tree"), ("info",), ("import",):
        result = dwell.run(*command, source.path)
        assert all(line.isprintable() for line in (result.stdout + result.stderr).split("\n"))


@pytest.mark.parametrize(
    "contents, amount",
    [
        (perf_sample("A", period=1) * 9 + perf_sample("B", period=91), "100 cycles"),
        (
            perf_sample("A", period=1, event="cpu-clock") * 9
            + perf_sample("B", period=91, event="cpu-clock"),
            "100 ns of CPU time",
        ),
        (
            bytes(
                Pprof(("samples", "count"), ("space", "bytes")).sample("A", 9, 9).sample("B", 1, 91)
            ),
            "100 B of space",
        ),
    ],
    ids=["cycles", "cpu-clock", "pprof"],
)
def test_weights_are_not_counts(contents, amount):
    source = saved(contents)
    assert self_costs(source) == {"A": 9, "B": 91}
    assert self_costs(source, "--measure", "samples") == {"A": 9, "B": 1}
    report = source.read("report", "functions")
    assert report.startswith(amount) and "91.0%" in report and " 9.0%" in report
    assert source.read("report", "functions", "--measure", "samples").startswith("10 samples")
    assert source.info()["threads"][0]["samples"] == 10

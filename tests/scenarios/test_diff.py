"""dwell diff: matching, the test against noise, the flame graph and the check for CI."""

import json
import random
import shutil
import xml.etree.ElementTree as ElementTree
from collections import Counter
from pathlib import Path

import pytest
from importing import exported, perf_sample, perfcore_event, saved

pytestmark = pytest.mark.xdist_group("diff")
unprivileged = pytest.mark.unprivileged

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def diff(dwell):
    """Compares two dictionaries of stacks, as folded files."""

    def run_diff(before, after, *options, status=0):
        for name, stacks in (("before", before), ("after", after)):
            Path(name).write_text("".join(f"{s} {n}\n" for s, n in stacks.items()))
        return dwell.run("diff", *options, "before", "after", status=status)

    return run_diff


def by_function(result):
    return {row["function"]: row for row in json.loads(result.stdout)}


def changed(result, key="verdict"):
    return {name: row[key] for name, row in by_function(result).items() if row[key] != "noise"}


def draw(generator, samples, factors=None):
    """A profile of 300 functions under 30 callers, whose weights fall as 1/n."""
    stacks = [f"main;part{n % 30};f{n}" for n in range(1, 301)]
    weights = [1 / n for n in range(1, 301)]
    scaled = [w * (factors or {}).get(n, 1) for n, w in enumerate(weights, 1)]
    mean = samples * sum(scaled) / sum(weights)
    return Counter(generator.choices(stacks, scaled, k=round(generator.gauss(mean, mean**0.5))))


@pytest.fixture(scope="module")
def runs(dwell, build, scratch):
    """Two runs of one build, and one of another in which checksum() does twenty times the work."""
    programs = [build("stages.c")] * 2 + [build("stages.c", "-DCHECKSUM_TURNS=200", name="new")]
    return [dwell.record(p, output=scratch / f"stages{n}.dwell") for n, p in enumerate(programs)]


def test_a_planted_regression_is_found_across_builds(dwell, runs):
    paths = (runs[0].path, runs[2].path)
    result = dwell.run("diff", "--json", "--fail-above", "5%", *paths, status=1)
    first = json.loads(result.stdout)[0]
    stack = json.loads(dwell.run("diff", "--json", "--by", "stack", *paths).stdout)[0]

    assert (first["function"], first["verdict"], first["module"]) == ("checksum", "grew", "new")
    assert "checksum grew by more than 5%" in result.stderr
    assert stack["stack"].startswith("checksum < load < main < ") and stack["verdict"] == "grew"
    assert changed(dwell.run("diff", "--json", *reversed(paths)))["checksum"] == "shrank"


def test_figures_are_those_of_the_report(dwell, runs):
    filters = ("--from", "20ms", "--measure", "samples")
    rows = by_function(dwell.run("diff", "--json", *filters, runs[0].path, runs[1].path))

    for side, run in (("before", runs[0]), ("after", runs[1])):
        report = run.report("functions", *filters)
        for row in report:
            # Matching is by name, so libc's clock_gettime and the vDSO's are one.
            namesakes = [other for other in report if other["function"] == row["function"]]
            assert rows[row["function"]][side] == sum(other["self"] for other in namesakes)
            if len(namesakes) == 1:
                assert rows[row["function"]][f"total_{side}"] == row["total"]


def test_a_second_run_keeps_its_proportions(dwell, runs):
    """Normalized, since a loaded machine may well be slower in one of them."""
    assert not changed(dwell.run("diff", "--json", "--normalize", runs[0].path, runs[1].path))


def test_a_recording_equals_its_exports(dwell, runs):
    runs[0].read("export", "--format", "folded", "--measure", "samples", "-o", "run.folded")
    rows = by_function(dwell.run("diff", "--json", runs[0].path, "run.folded"))

    assert rows["parse"]["before"] == rows["parse"]["after"] > 0


def test_counts_that_mean_different_things_are_refused(dwell, runs):
    runs[0].read("export", "--format", "folded", "-o", "ns.folded")
    slow = dwell.record("true", options=("-F", "100"))
    weights = dwell.run("diff", runs[0].path, "ns.folded", status=1)
    rates = dwell.run("diff", "-m", "samples", runs[0].path, slow.path, status=1)
    dwell.run("import", "--measure", "cpu", "-o", "ns.dwell", "ns.folded")

    assert "ns.folded are weights" in weights.stderr and "1000 Hz and 100 Hz" in rates.stderr
    assert "+0.0%, within noise" in dwell.run("diff", runs[0].path, "ns.dwell").stdout


def test_unnamed_functions_of_another_build_are_one(dwell, build):
    for side, flags in (("a", ()), ("b", ("-O1", "-falign-functions=512"))):
        shutil.copy(build("stages.c", "-s", *flags), "app")
        dwell.record("./app", output=side)

    def names(*paths):
        return [name for name in by_function(dwell.run("diff", "--json", *paths)) if "app+" in name]

    assert names("a", "b") == ["app+?"]
    assert len(names("a", "a")) > 3


def test_traced_measures(dwell):
    for name, count in (("few", 100), ("many", 300)):
        command = ("dd", "if=/dev/zero", "of=/dev/null", f"count={count}")
        dwell.record(*command, options=("-t", "syscall"), output=name)
    rows = json.loads(dwell.run("diff", "--json", "-m", "syscalls", "few", "many").stdout)

    assert [row["change"] for row in rows if row["verdict"] != "noise"] == [200, 200]
    assert "few: 'allocs'" in dwell.run("diff", "-m", "allocs", "few", "many", status=1).stderr


@unprivileged
def test_noise_alone_marks_nothing(diff):
    generator = random.Random(1)
    pairs = [(draw(generator, n), draw(generator, n)) for n in (500, 5000, 20000) * 10]
    results = [diff(*pair, "--json", "--tolerance", "0") for pair in pairs]

    assert sum(bool(changed(r) or changed(r, "total_verdict")) for r in results) <= 1


@unprivileged
def test_small_real_changes_stand_out_among_hundreds(diff):
    generator = random.Random(2)
    result = diff(draw(generator, 20000), draw(generator, 20000, {2: 1.4, 40: 3, 9: 0.4}), "--json")

    assert changed(result) == {"f2": "grew", "f40": "grew", "f9": "shrank"}
    assert list(by_function(result))[:3] == ["f2", "f9", "f40"]


@unprivileged
def test_a_slower_machine_changes_only_the_whole(diff):
    generator = random.Random(3)
    before, after = draw(generator, 50000), draw(generator, 62000, {5: 2})

    assert changed(diff(before, after, "--json")) == {"f5": "grew"}
    assert "beyond noise\n" in diff(before, after).stdout
    assert "slower machine" in diff(before, after).stdout


@unprivileged
def test_weights_in_place_of_counts_are_not_taken_for_samples(diff):
    generator = random.Random(4)
    before, after, worse = (
        {stack: count * 1003009 for stack, count in draw(generator, 1000, factors).items()}
        for factors in (None, None, {1: 3})
    )

    assert not changed(diff(before, after, "--json"))
    assert changed(diff(before, worse, "--json")) == {"f1": "grew"}


@unprivileged
def test_interrupts_and_faults_get_slack_that_syscalls_do_not(diff):
    def verdict(entry, samples):
        sides = ({"main": 5000, f"main;{entry}_[k];zero_[k]": n} for n in (10, samples))
        return by_function(diff(*sides, "--json"))["zero"]["verdict"]

    assert verdict("asm_exc_page_fault", 300) == "noise"
    assert verdict("asm_exc_page_fault", 1000) == verdict("do_syscall_64", 300) == "grew"


@unprivileged
def test_recursion_and_code_on_one_side_only(diff):
    rows = by_function(diff({"a;a;a;b": 40, "gone": 50}, {"a;b": 40, "a;new": 60}, "--json"))

    assert (rows["a"]["total_before"], rows["a"]["total_after"]) == (40, 100)
    assert (rows["gone"]["change"], rows["gone"]["verdict"]) == (-50, "shrank")
    assert (rows["new"]["change"], rows["new"]["verdict"]) == (60, "grew")


@unprivileged
def test_normalize_compares_shares(diff):
    before, longer = {"a": 700, "b": 300}, {"a": 2101, "b": 899}
    result = diff(before, longer, "--json", "--normalize")

    assert len(changed(diff(before, longer, "--json"))) == 2 and not changed(result)
    assert by_function(result)["a"]["before"] == 2100


@unprivileged
@pytest.mark.parametrize(
    "after, limit, culprit",
    [
        ({"a": 90000, "b": 10000}, "0%", None),
        ({"a": 90000, "b": 14000}, "5%", None),
        ({"a": 90000, "b": 14000}, "3.5", "b grew"),
        ({"a": 80000, "b": 20000}, "5%", "b grew"),
        ({"a": 97200, "b": 10800}, "5%", "the whole grew"),
        ({"a": 40000}, "5%", None),
    ],
)
def test_fail_above(diff, after, limit, culprit):
    result = diff({"a": 90000, "b": 10000}, after, "--fail-above", limit, status=int(bool(culprit)))

    assert "Before" in result.stdout and (culprit or "") in result.stderr


@unprivileged
def test_fail_above_ignores_noise_and_refuses_to_check_nothing(diff):
    diff({"a": 50}, {"a": 60}, "--fail-above", "5%")
    result = diff({"a": 50}, {"a": 60}, "--fail-above", "5%", "--comm", "absent", status=1)

    assert "no samples to check" in result.stderr


@unprivileged
def test_the_flame_graph_colours_real_changes_and_keeps_names_inert(diff):
    hostile = '</title><script>"&'
    before = {"main;same": 500, "main;gone": 200, f"main;{hostile}": 100}
    diff(before, {"main;same": 520, f"main;{hostile}": 300}, "--svg", "diff.svg")
    frames = ElementTree.parse("diff.svg").find(f"{SVG}g")
    fills = {f.find(f"{SVG}text").text: f.find(f"{SVG}rect").get("fill") for f in frames}
    titles = [frame.find(f"{SVG}title").text for frame in frames]

    assert fills[hostile].startswith("hsl(8,") and fills["gone"].startswith("hsl(212,")
    assert fills["same"] == fills["main"] == "#e0e0e0"
    assert "same (500 to 520, +4.0%, within noise)" in titles
    assert diff(before, before, "--svg", "-").stdout.endswith("</svg>\n")


@unprivileged
def test_bad_usage(dwell, diff):
    one = {"a": 1}

    assert "two files" in dwell.run("diff", "before", status=2).stderr
    assert "not a percentage" in diff(one, one, "--fail-above", "-5%", status=2).stderr
    assert "being compared" in diff(one, one, "--svg", "before", status=2).stderr
    assert "absent" in dwell.run("diff", "before", "absent", status=1).stderr


@unprivileged
def test_a_warning_names_its_file(dwell):
    saved(perf_sample("f") + "app 7 2.000000: PERF_RECORD_LOST lost 41\n", "lossy")
    saved(perf_sample("f"), "whole")
    for paths in ("lossy", "whole"), ("whole", "lossy"):
        (warning,) = dwell.run("diff", *paths).stderr.splitlines()
        assert "lossy: 41 sample events were lost" in warning


@unprivileged
@pytest.mark.parametrize("format", ["folded", "pprof"])
def test_a_file_does_not_differ_from_its_export(dwell, format):
    text = perf_sample(["f", "main"], comm="one") * 200 + perf_sample(["g"], comm="two") * 200
    source = saved(text + perf_sample([], comm="two") * 200)
    paths = (source.path, exported(source, format, "--measure", "samples").path)
    for order in paths, paths[::-1]:
        result = dwell.run("diff", "--json", "--fail-above", "1%", "-m", "samples", *order)
        assert {row["total_change"] for row in by_function(result).values()} == {0}


@unprivileged
def test_an_incomplete_stack_matches_its_export(dwell):
    source = saved({"events": [perfcore_event("sample", [8] * 64)] * 200})
    assert "[incomplete]" in source.read("export", "--format", "folded")
    paths = (source.path, exported(source, "folded").path)
    rows = json.loads(dwell.run("diff", "--json", "--by", "stack", *paths).stdout)
    assert [row["change"] for row in rows] == [0]

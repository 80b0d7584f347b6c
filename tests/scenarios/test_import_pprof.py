"""pprof files, as its schema allows them."""

import pytest
from importing import Pprof, folded, saved, self_costs

pytestmark = pytest.mark.unprivileged

HEAP = [
    ("alloc_objects", "count"),
    ("alloc_space", "bytes"),
    ("inuse_objects", "count"),
    ("inuse_space", "bytes"),
]


def test_each_sample_type_is_a_measure():
    profile = (
        Pprof(*HEAP).sample(["a", "main"], 3, 3072, 0, 0).sample(["b", "main"], 1, 2048, 1, 2048)
    )
    source = saved(bytes(profile))
    assert self_costs(source) == {"b": 2048}
    assert "2.00 KiB of inuse_space" in source.read("report", "functions")
    for names, costs in [
        (("allocs", "alloc_objects"), {"a": 3, "b": 1}),
        (("alloc-bytes", "alloc_space"), {"a": 3072, "b": 2048}),
        (("inuse_objects",), {"b": 1}),
    ]:
        assert all(self_costs(source, "--measure", name) == costs for name in names)

    profile.fields.append((14, profile.string("alloc_objects")))
    assert self_costs(saved(bytes(profile))) == {"a": 3, "b": 1}


def test_units_are_converted_or_named():
    profile = Pprof(("energy", "joules"), ("wall", "milliseconds"), ("wall", "seconds"))
    source = saved(bytes(profile.sample(["a"], 5, 2, 3)))
    assert self_costs(source, "--measure", "wall") == {"a": 2_000_000}
    assert self_costs(source) == {"a": 3_000_000_000}
    assert "5 joules of energy" in source.read("report", "functions", "--measure", "energy")


def test_inlines_lines_threads_and_bare_addresses():
    profile = Pprof(("samples", "count"), ("cpu", "nanoseconds"))
    profile.add(3, (1, 9), (2, 0x7000), (3, 0x9000), (4, 0x1000), (5, profile.string("/lib/x.so")))
    profile.add(4, (1, 77), (2, 9), (3, 0x7230))
    profile.sample([77, profile.location("small", "host")], 2, 20, thread="one")
    profile.sample([], 1, 10, thread="two").sample(["host"], 4, 0, thread="one")
    source = saved(bytes(profile))
    assert folded(source) == {"one;host;small;x.so+0x1230": 20, "two;[unknown]": 10}
    assert folded(source, "-m", "samples", "--comm", "one") == {
        "one;host;small;x.so+0x1230": 2,
        "one;host": 4,
    }
    frames = source.samples()[0]["stack"][1:]
    assert [(f["file"], f["line"], "inlined" in f) for f in frames] == [
        ("a.go", 10, True),
        ("a.go", 11, False),
    ]


def test_a_profile_without_samples_is_empty():
    assert folded(saved(bytes(Pprof(("cpu", "nanoseconds"))))) == {}


@pytest.mark.parametrize(
    "frames, values, reason",
    [
        ([5], [1], "location"),
        (["a"], [1, 2], "number of values"),
        (["a"], [-1], "negative"),
        (["a"], [2**62], "63 bits"),
    ],
)
def test_a_bad_sample_is_refused(dwell, frames, values, reason):
    source = saved(bytes(Pprof(("cpu", "seconds")).sample(frames, *values)))
    assert reason in dwell.run("import", source.path, status=1).stderr

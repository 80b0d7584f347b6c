"""Input past each stated limit is refused, within a cap on CPU time and memory."""

import contextlib
import ctypes
import gzip
import os
import random
import struct
from pathlib import Path

import pytest
from harness import DWELL, TOP, run
from importing import Pprof, message, perf_sample, saved, self_costs, varint
from test_server import Server

pytestmark = pytest.mark.unprivileged

MIB = 2**20
IS_SANITIZED = b"AddressSanitizer" in DWELL.read_bytes()
CPU_SECONDS = 60 if IS_SANITIZED else 15


def capped(memory_mib):
    """A prefix. ASan reserves terabytes and pads every block, so it watches the memory itself."""
    if not IS_SANITIZED:
        return ("prlimit", f"--cpu={CPU_SECONDS}", f"--data={memory_mib * MIB}")
    options = f"{os.environ['ASAN_OPTIONS']}:hard_rss_limit_mb={2 * memory_mib + 512}"
    return ("prlimit", f"--cpu={CPU_SECONDS}", "env", f"ASAN_OPTIONS={options}")


def complaint(contents, status=1, memory_mib=300, command=("info",)):
    return run(*capped(memory_mib), DWELL, *command, saved(contents).path, status=status).stderr


def repeated(filler, mib):
    """A few kilobytes of gzip."""
    return gzip.compress(filler * (MIB // len(filler)), 9) * mib


def field_head(number, size):
    return varint(number << 3 | 2) + varint(size)


def ballast(size):
    """It does not shrink, so other limits are reached before that on gzip."""
    return random.Random(1).randbytes(size).hex().encode()


PPROF = bytes(Pprof(("samples", "count")).sample(["main"], 1))


@pytest.mark.parametrize(
    "head, filler, limit",
    [
        (ballast(200_000), b"x", "line 1 is longer than the limit of 64 MiB"),
        (b"a 1\n", b"#" * 7 + b"\n", "500 times"),
        (b'{"events":["', b"x", "4 MiB"),
        (b'{"other":', b"[", "deeper than the limit of 64"),
        (b'{"events":[{"stack":[', b"1,", "65,536"),
        (b"app 7 1.000: cycles:\n", b"\t10 main (/app)\n", "65,536"),
        (b"\x0a\x00" * 9, b"\x2a\x00", "5 million"),
        (PPROF + field_head(6, 2**62), b"x", "field above the limit of 64 MiB"),
    ],
    ids=["line", "ratio", "value", "nesting", "addresses", "frames", "entries", "declared size"],
)
def test_ten_gigabytes_of_gzip(head, filler, limit):
    assert limit in complaint(gzip.compress(head) + repeated(filler, 10_000))


def test_a_line_that_never_ends():
    result = run(*capped(300), DWELL, "import", "/dev/zero", status=1)
    assert "64 MiB" in result.stderr


def test_a_stack_of_a_million_frames():
    assert "65,536" in complaint(repeated(b"f;", 2) + gzip.compress(b"f 1\n"))


def test_pprof_tables_of_too_many_bytes():
    string = gzip.compress(field_head(6, 8 * MIB)) + repeated(b"x", 8)
    contents = gzip.compress(PPROF + message((6, ballast(MIB)))) + string * 100
    assert "256 MiB" in complaint(contents, memory_mib=700)


def test_pprof_tables_that_swell_as_they_are_unpacked():
    location = gzip.compress(field_head(4, MIB)) + repeated(b"\x22\x00", 1)  # of empty lines
    assert "1 GiB" in complaint(gzip.compress(PPROF) + location * 60, memory_mib=1300)


def test_a_pprof_sample_that_swells_as_it_is_unpacked():
    sample = gzip.compress(field_head(2, 60 * MIB)) + repeated(b"\x1a\x00", 60)  # of empty labels
    assert "sample above the limit" in complaint(gzip.compress(PPROF) + sample)


def test_a_pprof_location_that_repeats_a_long_name():
    profile = Pprof(("samples", "count"))
    profile.add(5, (1, 1), (2, profile.string("x" * MIB)))
    profile.add(4, (1, 1), *[(4, message((1, 1)))] * 4096)
    assert "names above the limit" in complaint(bytes(profile.sample([1], 1)))


def test_a_stack_whose_names_fit_no_chunk():
    profile = Pprof(("samples", "count"))
    for number in range(1, 71):
        path, build_id = profile.string("/" * MIB), profile.string(str(number))
        profile.add(3, (1, number), (5, path), (6, build_id))
        profile.add(4, (1, number), (2, number))
    contents = bytes(profile.sample(range(1, 71), 1))
    assert "limit of 64 MiB" in complaint(contents, memory_mib=500)


def test_a_long_name_is_cut():
    for contents in ("x" * 20 * MIB + " 1", bytes(Pprof(("a", "b")).sample(["x" * 20 * MIB], 1))):
        assert [len(name) for name in self_costs(saved(contents))] == [MIB]


def test_too_many_kinds_of_sample():
    def events(count):
        return "".join(perf_sample(["main"], event=f"e{number}") for number in range(count))

    assert not complaint(events(4096), status=0)
    assert "4096 kinds" in complaint(events(4097))
    assert "4096 kinds" in complaint(bytes(Pprof(*((f"t{i}", "count") for i in range(4097)))))


def test_a_total_beyond_63_bits():
    assert not complaint(f"a {2**63 - 2}\nb 1\n", status=0)
    assert "63 bits" in complaint(f"a {2**63 - 1}\nb 1\n")


def test_perfcore_repeats():
    assert "ten million" in complaint(f"a {2**62}\n", command=("export", "--format=perfcore"))


HEADER, EVENTS, NAMES, NOTE, END = range(1, 6)


def checksum(data):
    hash = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    hash.restype = ctypes.c_uint64
    return hash(data, ctypes.c_size_t(len(data))) % 2**32


def chunk(kind, columns={}, payload=None, raw_size=None, stored_size=None):
    """As docs/format.md describes it, with sound checks whatever it claims."""
    if payload is None:
        directory = b"".join(varint(id + 1) + varint(len(data)) for id, data in columns.items())
        payload = directory + b"\0" + b"".join(columns.values())
    Path("payload").write_bytes(payload)
    run("zstd", "-qf1", "payload")
    stored = Path("payload.zst").read_bytes()
    sizes = (stored_size or len(stored), raw_size or len(payload))
    head = struct.pack("<4s3I2Q3I", b"DWCK", kind, 0, 0, 0, 0, *sizes, checksum(stored))
    return head + struct.pack("<I", checksum(head)) + stored


def recording_of(chunks):
    return b"\x89DWELL\r\n" + struct.pack("<Ii", 1, ~1) + chunk(HEADER) + chunks + chunk(END)


def test_the_largest_chunk():
    def note(size):
        return recording_of(chunk(NOTE, payload=b"\1\3\0hi\0".ljust(size, b"\0")))

    assert complaint(note(64 * MIB), status=0) == "dwell: warning: hi\n"
    assert "damaged bytes were skipped" in complaint(note(64 * MIB + 1), status=0)


def test_chunks_that_claim_what_they_do_not_hold():
    for lie, warning in (
        (chunk(EVENTS, raw_size=2**32 - 1), "damaged bytes were skipped"),
        (chunk(EVENTS, stored_size=2**32 - 1), "damaged bytes were skipped"),
        (chunk(EVENTS, stored_size=60 * MIB), "cut off"),
        (chunk(EVENTS, raw_size=64 * MIB), "took the events"),
        (chunk(EVENTS, payload=bytes(100 * MIB), raw_size=100), "took the events"),
        (chunk(EVENTS, payload=b"\1" + varint(2**63) + b"\0"), "took the events"),
        (chunk(NAMES, {1: b"\1", 2: b"\0", 3: b"\0", 4: varint(2**32)}), "took some names"),
    ):
        assert warning in complaint(recording_of(lie), status=0)


def test_a_recorded_stack_of_millions_of_frames():
    frames = 20 * MIB
    columns = {1: b"\1\1\0\0", 2: b"\0", 3: b"\0", 4: bytes(frames), 5: b"\0" + b"\1" * frames}
    assert "took the events" in complaint(recording_of(chunk(EVENTS, columns)), status=0)


def test_requests_to_the_viewer():
    with Server(TOP / "tests/fixtures/format1.dwell", prefix=capped(1000)) as server:
        view = {"from": 0, "to": 2**63 - 1}
        assert server.ask("timeline", **view, width=8192, tracks="0-9")["lanes"]
        assert len(server.ask("events", limit=1000)["events"]) == 1000
        for name, parameters, limit in (
            ("timeline", view | {"width": 8193}, "8192"),
            ("timeline", view | {"width": 9, "tracks": "0-256"}, "256"),
            ("events", {"limit": 1001}, "1000"),
            ("table", {"view": "waits", "limit": 10_001}, "10000"),
            ("table", {"view": "waits", "slowest": 10_001}, "10000"),
            ("table", {"view": "waits", "tid": "0-2000000000"}, "65,536"),
            ("table", {"view": "waits", "tid": ",".join(["0-65000"] * 20_000)}, "65,536"),
        ):
            assert limit in server.ask(name, 400, **parameters)["error"]

        # The rest of the request is left unread, so a reset may overtake the refusal.
        with contextlib.suppress(ConnectionError):
            assert server.get(server.url.path + "x" * 260 * 1024).status == 414
        assert server.ask("overview")["tracks"]

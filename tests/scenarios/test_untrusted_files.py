"""Root records and reads files, and writes to paths, that another user controls."""

import lzma
import os
import shutil
import struct
import zlib
from pathlib import Path

import pytest
from harness import PROGRAMS, PYTHON, Recording, run, with_private_mounts

USER = 61000
AS_USER = ("--user", USER)
MIB = 1 << 20
# What a file claims to hold. It is within the limits that hold for every file.
CLAIM = 900 * MIB


def give(*paths):
    for path in paths:
        os.lchown(path, USER, USER)


def link(name, target):
    os.symlink(target, name)
    give(name)


def functions(recording):
    return {row["function"] for row in recording.report("functions")}


# What the user could not read

BARRIERS = ["none", "file", "folder"]


def put_in_vault(path, barrier):
    """Moves a file into a folder of root's, where only a barrier keeps the user from it."""
    os.mkdir("vault")
    os.chmod("vault", 0o700 if barrier == "folder" else 0o755)
    os.chmod(path, 0o600 if barrier == "file" else 0o644)
    return Path(shutil.move(path, "vault")).resolve()


@pytest.fixture
def stripped(build):
    """The user's program, whose debug file would be program.debug."""
    run("objcopy", "--only-keep-debug", build("spin.c"), "program.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=program.debug", build("spin.c"), "program")
    give("program")
    return "./program"


@pytest.mark.parametrize("barrier", BARRIERS)
def test_debuglink_leads_only_where_its_owner_may_go(dwell, stripped, barrier):
    link("program.debug", put_in_vault("program.debug", barrier))
    recording = dwell.record(stripped, 100, options=AS_USER)
    assert ("heavy" in functions(recording)) == (barrier == "none")


@pytest.mark.parametrize("barrier", BARRIERS)
def test_dwz_link_leads_only_where_its_owner_may_go(dwell, build, barrier):
    for name in ("one", "two"):
        shutil.copy(build("inlines.c"), name)
    run("dwz", "-m", "shared", "-M", Path("vault/shared").resolve(), "one", "two")
    put_in_vault("shared", barrier)
    give("one")
    assert ("inner" in functions(dwell.record("./one", options=AS_USER))) == (barrier == "none")


@pytest.mark.parametrize("barrier", BARRIERS)
def test_symbolize_adds_only_what_the_recordings_owner_could(dwell, build, stripped, barrier):
    os.unlink("program.debug")
    recording = dwell.record(stripped, 100)
    os.unlink(stripped)
    link(stripped, put_in_vault(shutil.copy(build("spin.c"), "whole"), barrier))
    give(recording.path)
    dwell.run("symbolize")
    assert ("heavy" in functions(recording)) == (barrier == "none")
    assert recording.path.stat().st_uid == USER


def test_annotate_shows_only_what_the_recordings_owner_could(dwell):
    source = shutil.copy(PROGRAMS / "inlines.c", ".")
    run("gcc", "-O2", "-g", "-I", PROGRAMS, source, "-o", "program")
    os.chmod(source, 0o600)
    recording = dwell.record("./program")
    assert "/* in inner */" in dwell.run("annotate", "outer").stdout
    give(recording.path)
    denied = dwell.run("annotate", "outer")
    assert "/* in inner */" not in denied.stdout and "Permission denied" in denied.stderr


# Odd and damaged files


def record_in_little_memory(dwell, *command, prefix=()):
    """A sanitized dwell takes about 200 MiB."""
    measured = (*prefix, "time", "--format=%M", "--output=peak")
    recording = dwell.record(*command, options=AS_USER, prefix=measured)
    assert int(Path("peak").read_text()) * 1024 < CLAIM * 0.7
    assert recording.info()["finished"]
    return recording


class Elf:
    """Changes what a copy of a program says of its sections. The loader does not look at that."""

    FIELDS = {"flags": 8, "offset": 24, "size": 32}
    COMPRESSED = 0x800

    def __init__(self, path):
        self.path = Path(path)
        self.bytes = bytearray(self.path.read_bytes())
        (self.table,) = struct.unpack_from("<Q", self.bytes, 40)
        self.count, names = struct.unpack_from("<HH", self.bytes, 60)
        (strings,) = struct.unpack_from("<Q", self.bytes, self.table + 64 * names + 24)
        self.headers = {}
        for at in range(self.table, self.table + 64 * self.count, 64):
            name = self.bytes[strings + struct.unpack_from("<I", self.bytes, at)[0] :]
            self.headers[name[: name.index(0)].decode()] = at

    def change(self, section, **fields):
        for field, value in fields.items():
            struct.pack_into("<Q", self.bytes, self.headers[section] + self.FIELDS[field], value)

    def replace(self, section, contents, flags=0):
        self.bytes += bytes(-len(self.bytes) % 8)
        self.change(section, flags=flags, offset=len(self.bytes), size=len(contents))
        self.bytes += contents

    def save(self, sparse_size=0):
        self.path.write_bytes(self.bytes)
        os.truncate(self.path, max(sparse_size, len(self.bytes)))


def zlib_bomb():
    """A compressed section of CLAIM zeros. After a full flush, a block can be repeated."""
    packer = zlib.compressobj(wbits=-15)
    block = packer.compress(bytes(MIB)) + packer.flush(zlib.Z_FULL_FLUSH)
    checksum = struct.pack(">HH", CLAIM % 65521, 1)
    stream = b"\x78\x9c" + block * (CLAIM // MIB) + packer.flush() + checksum
    return struct.pack("<IIQQ", 1, 0, CLAIM, 1) + stream


def enormous(section):
    def damage(elf):
        elf.change(section, offset=MIB, size=CLAIM)
        elf.save(1 << 40)

    return damage


def bomb(section):
    def damage(elf):
        elf.replace(section, zlib_bomb(), Elf.COMPRESSED)
        elf.save()

    return damage


def millions_of_sections(elf):
    struct.pack_into("<H", elf.bytes, 60, 0)
    elf.change("", size=5_000_000)
    elf.save(1 << 40)


def overlapping_notes(elf):
    note = struct.pack("<IIQQQQIIQQ", 0, 7, 0, 0, MIB, 10 * MIB, 0, 0, 4, 0)
    start = elf.table + 64 * elf.count
    assert start == len(elf.bytes)
    elf.change(".note.gnu.build-id", size=0)
    elf.bytes += note * 90
    struct.pack_into("<H", elf.bytes, 60, elf.count + 90)
    elf.save(1 << 40)


DAMAGE = {
    **{f"enormous{s}": enormous(s) for s in (".symtab", ".eh_frame", ".debug_info", ".shstrtab")},
    **{f"bomb{s}": bomb(s) for s in (".debug_info", ".debug_frame", ".dynstr", ".shstrtab")},
    "enormous.note": enormous(".note.gnu.property"),
    "sections": millions_of_sections,
    "notes": overlapping_notes,
}


def test_programs_that_claim_too_much(dwell, build):
    Path("filler").write_text("filler")
    run("objcopy", "--add-section=.debug_frame=filler", build("spin.c"), "sound")
    for name, damage in DAMAGE.items():
        damage(Elf(shutil.copy("sound", name)))
    give(*DAMAGE)
    script = "".join(f"./{name} 30; " for name in DAMAGE) + "./sound 100"
    recording = record_in_little_memory(dwell, "sh", "-ec", script)
    assert recording.stdout == "ready\n" * (len(DAMAGE) + 1)
    recording.stacks("--comm", "sound").assert_rooted("main", "work", "heavy")
    # Only the damaged part is given up.
    assert recording.stacks("--comm", "bomb.debug_info").through("main", "work").total


@pytest.mark.parametrize("padding", [0, 32 * MIB])
def test_mini_debug_info_is_not_unpacked_without_end(dwell, build, padding):
    Path("packed").write_bytes(
        lzma.compress(build("spin.c").read_bytes() + bytes(padding), preset=0)
    )
    run("objcopy", "--strip-all", "--add-section=.gnu_debugdata=packed", build("spin.c"), "program")
    assert ("heavy" in functions(dwell.record("./program", 100))) == (not padding)


@pytest.mark.parametrize("kind", ["fifo", "device", "loop", "sparse"])
def test_odd_debug_file_is_passed_over(dwell, stripped, kind):
    os.mkdir(".debug")
    shutil.move("program.debug", ".debug")
    if kind == "fifo":
        os.mkfifo("program.debug")
    elif kind == "sparse":
        # Without a build id, only a checksum of all of it could tell.
        run("objcopy", "-R", ".note.gnu.build-id", ".debug/program.debug", "program.debug")
        os.truncate("program.debug", 1 << 40)
    else:
        link("program.debug", "/dev/zero" if kind == "device" else "program.debug")
    assert "heavy" in functions(record_in_little_memory(dwell, stripped, 100))


def test_split_dwarf_that_is_a_fifo(dwell):
    run("gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / "spin.c", "-o", Path("program").resolve())
    (split,) = Path().glob("*.dwo")
    split.unlink()
    os.mkfifo(split)
    assert "heavy" in functions(dwell.record("./program", 100))


TRUNCATE_WHILE_MAPPED = """
import ctypes, os, random, shutil, sys, time
random.seed(1)
for i in range(60):
    path = shutil.copy(sys.argv[1], f"./{i}.so")
    ctypes.CDLL(path)
    time.sleep(random.random() * 0.006)
    os.truncate(path, random.randrange(os.path.getsize(path)))
os._exit(0)
"""


def test_libraries_truncated_while_mapped(dwell, build):
    give(".")
    library = build("library.c", "-shared", "-fPIC", "-DNAME=spin_in_a")
    recording = record_in_little_memory(dwell, PYTHON, "-c", TRUNCATE_WHILE_MAPPED, library)
    mapped = [event["path"] for event in recording.events() if event["type"] == "mapping"]
    assert any(path.endswith("/59.so") for path in mapped)


# What is at $map, where dwell looks. /tmp/own.map names the program's code.
PERF_MAPS = {
    "own": "ln /tmp/own.map $map",
    "fifo": "mkfifo $map",
    "link": "ln -s /tmp/own.map $map",
    "sparse": "truncate -s 1T $map",
    "crowded": 'yes "10000000 10 planted" | head -n 3000000 >$map',
}


def record_generated_code(dwell, build, setup):
    """/tmp is a new one, so the programs are reached from the working directory."""
    shutil.copy(build("jit.c"), "program")
    shutil.copy(dwell.path, "dwell")
    script = f"""map=/tmp/perf-$$.map; echo 10000000 10 planted >/tmp/own.map; {setup}
        exec ./program {0x10000000}"""
    private = with_private_mounts("mount -t tmpfs none /tmp")
    run(*private, "./dwell", "record", "--only", "sample", "--", "sh", "-ec", script)
    return Recording(Path("profile.dwell")).stacks().through("main", "first_run")


@pytest.mark.parametrize("kind", PERF_MAPS)
def test_odd_perf_map(dwell, build, kind):
    stacks = record_generated_code(dwell, build, PERF_MAPS[kind])
    assert stacks.total >= 20
    assert bool(stacks.through("planted")) == (kind == "own")


def test_perf_map_of_another_user(dwell, build):
    stacks = record_generated_code(dwell, build, f"ln /tmp/own.map $map; chown {USER} $map")
    assert stacks.total >= 20 and not stacks.through("planted")


# Output in a shared folder

WRITERS = {
    "record": lambda path: ("record", "--only", "sample", "-o", path, "--", "true"),
    "import": lambda path: ("import", "-o", path, "stacks"),
    "export": lambda path: ("export", "--format", "svg", "-o", path, "stacks"),
    "diff": lambda path: ("diff", "--svg", path, "stacks", "stacks"),
}


@pytest.fixture
def shared():
    """Anyone can write in the working directory; only root in vault."""
    os.chmod(".", 0o1777)
    Path("stacks").write_text("main;work 3\n")
    os.mkdir("vault", 0o700)
    Path("vault/out").write_text("precious")


@pytest.mark.parametrize("writer", WRITERS)
@pytest.mark.parametrize(
    "planted, target, path",
    [
        ("out", "vault/out", "out"),
        ("out", "vault/new", "out"),
        ("folder", "vault", "folder/out"),
        ("out", "/dev/null", "out"),
        ("out", None, "out"),
    ],
    ids=["file", "dangling", "folder", "device", "fifo"],
)
def test_planted_output_is_refused(dwell, shared, writer, planted, target, path):
    if target:
        link(planted, target)
    else:
        os.mkfifo(planted)
        give(planted)
    result = dwell.run(*WRITERS[writer](path), status=125 if writer == "record" else 1)
    assert "link" in result.stderr or "FIFO" in result.stderr
    assert os.listdir("vault") == ["out"] and Path("vault/out").read_text() == "precious"


@pytest.mark.parametrize("writer", WRITERS)
def test_harmless_links_are_followed(dwell, shared, writer):
    os.mkdir("home")
    give("home")
    link("theirs", "home")
    os.symlink(Path("vault").resolve(), "ours")
    for path in ("theirs/new", "ours/../ours/new"):
        dwell.run(*WRITERS[writer](path))
    assert Path("home/new").stat().st_size and Path("vault/new").stat().st_size


def test_link_at_the_old_name_is_replaced_not_followed(dwell, shared):
    Path("out").write_text("earlier")
    link("out.old", "vault/out")
    dwell.run(*WRITERS["record"]("out"))
    assert Path("out.old").read_text() == "earlier" and Path("vault/out").read_text() == "precious"


def test_folder_swapped_while_recording(dwell, shared):
    os.mkdir("home")
    give("home", ".")
    swap = "mv home moved; ln -s vault home"
    command = ("record", "--keep", "10s", "-o", "home/out", *AS_USER, "--", "sh", "-ec", swap)
    assert "another user's symbolic link" in dwell.run(*command, status=125).stderr
    assert os.listdir("vault") == ["out"] and Path("vault/out").read_text() == "precious"

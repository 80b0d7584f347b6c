"""Calls on files, by absolute path."""

import os
from pathlib import Path

import pytest
from tracing import REAL_PROGRAMS, of_type, record, rows_by


@pytest.fixture
def recording(dwell, build):
    return record(dwell, "filesystem", "sh", "-c", '"$0" files >output', build("kernel_work.c"))


def test_paths_follow_descriptors_directories_and_renames(recording, workdir):
    events = [e for e in of_type(recording, "filesystem") if e["comm"] == "kernel_work"]
    own = [event for event in events if event["path"].startswith(str(workdir))]
    assert [(e["operation"], os.path.relpath(e["path"]), e["bytes"]) for e in own] == [
        ("open", "sub", 0),
        ("open", "sub/data", 0),
        ("write", "sub/data", 1),
        ("write", "sub/data", 2),
        ("write", "sub/data", 4),
        ("sync", "sub/data", 0),
        ("close", "sub/data", 0),
        ("write", "sub/data", 8),
        ("stat", "sub/data", 0),
        ("open", "sub/absent", 0),
        ("read", "sub/renamed", 16),
        ("open", "copy", 0),
        ("read", "sub/renamed", 32),
        ("write", "copy", 32),
        ("write", "output", 10),
    ]
    for event in own:
        assert event["path"] == os.path.normpath(event["path"])
        assert not event["incomplete"]
        assert {"files", "main", "_start"} <= {frame["function"] for frame in event["stack"]}


def test_table_and_tree(recording, workdir):
    rows = rows_by("path", recording, "files")
    data = rows[f"{workdir}/sub/data"]
    keys = ("opens", "write_bytes", "writes", "syncs", "stats", "closes", "errors")
    assert [data[key] for key in keys] == [1, 15, 4, 1, 1, 1, 0]
    assert rows[f"{workdir}/sub/absent"]["errors"] == 1

    tree = rows_by("path", recording, "files-tree")
    assert (tree[str(workdir)]["read_bytes"], tree[str(workdir)]["write_bytes"]) == (48, 57)
    for key in ("total_ns", "calls", "opens", "read_bytes"):
        assert tree["/"][key] == sum(row[key] for row in rows.values())


def test_descriptor_older_than_the_recording(dwell, workdir):
    Path("input").write_text("x" * 123)
    with open("input") as file:
        recording = record(dwell, "filesystem", "cat", stdin=file)
    row = rows_by("path", recording, "files")[f"{workdir}/input"]
    assert (row["opens"], row["read_bytes"]) == (0, 123)


def test_tar_reads_every_file_whole(dwell, workdir):
    rows = rows_by("path", record(dwell, "filesystem", *REAL_PROGRAMS["tar"]), "files")
    sizes = {
        str(path): path.stat().st_size
        for path in Path("/usr/include").rglob("*")
        if path.is_file() and not path.is_symlink() and path.stat().st_nlink == 1
    }
    assert len(sizes) > 1000
    assert {path: rows[path]["read_bytes"] for path in sizes} == sizes
    assert rows[f"{workdir}/headers.tar"]["write_bytes"] == Path("headers.tar").stat().st_size

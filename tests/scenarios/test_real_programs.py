"""Programs as Debian ships them give complete stacks, with nothing lost."""

import pytest
from harness import PYTHON, WORKLOADS

COMMANDS = {
    "python3": lambda build: (PYTHON, WORKLOADS / "job.py", 150),
    "sqlite3": lambda build: ("sqlite3", ":memory:", *[f".read {WORKLOADS}/queries.sql"] * 16),
    "rust": lambda build: (build(WORKLOADS / "words.rs"), 100),
    "g++": lambda build: ("g++", "-O2", "-c", WORKLOADS / "templates.cc"),
    "short processes": lambda build: ("sh", WORKLOADS / "short_processes.sh", 1500, "ls", "/usr"),
}
STEADY = ("python3", "sqlite3", "rust")


@pytest.mark.parametrize("name", COMMANDS)
def test_stacks_are_complete_and_none_is_lost(dwell, build, name):
    recording = dwell.record(*COMMANDS[name](build))
    info = recording.info()
    stacks = recording.stacks()
    incomplete = stacks.where(lambda stack: not stack.complete)

    assert not any(info["lost"].values())
    assert info["stacks"]["total"] == stacks.total >= 300
    assert info["stacks"]["incomplete"] == incomplete.total
    assert incomplete.total <= max(1, stacks.total / 1000), incomplete

    if name in STEADY:
        warm_ns = min(10**9, info["duration_ns"] // 2)
        warm = recording.info("--from", f"{warm_ns}ns")["stacks"]
        assert warm["in_kernel"] >= 0.95 * warm["total"] > 0

    # Nothing is called complete that starts in the middle.
    roots = {stack.frames[0] for stack in stacks if stack.complete}
    user_roots = {root for root in roots if not root.endswith("_[k]")}
    assert len(user_roots) <= 12, user_roots
    if name == "python3":
        assert stacks.share("_start", "<module>") > 0.95
        assert recording.stacks("--native").share("_start", "Py_BytesMain") > 0.95

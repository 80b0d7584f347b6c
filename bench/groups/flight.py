"""A flight recorder, `dwell start -a --keep 30s`, in a pid namespace where two CPUs are busy: for
60 times as long as other runs under churn.sh, and for 15 times under storm.sh. Memory is the
recorder's resident size, plus its BPF maps, plus what it keeps; maps that it has mapped count
twice. CPU is that of all its threads, with its start-up."""

import contextlib
import json
import os
import re
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

from bench.process import run
from bench.profilers import DWELL
from bench.settings import Settings
from bench.table import print_columns

WORKLOADS = Path(__file__).parents[1] / "workloads"
LOOKS = 10
MIB = 1 << 20


def children_of(pid: int) -> list[int]:
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


@contextlib.contextmanager
def busy_namespace(script: Path) -> Iterator[int]:
    """Gives the pid of its first process."""
    command = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", str(script)]
    with subprocess.Popen(command) as unshare:
        try:
            time.sleep(1)
            yield children_of(unshare.pid)[0]
        finally:
            unshare.kill()


def sum_of(key: str, files: list[Path]) -> int:
    total = 0
    for file in files:
        with contextlib.suppress(FileNotFoundError):
            total += sum(map(int, re.findall(rf"^{key}:\s+(\d+)", file.read_text(), re.M)))
    return total


def cpu_s(process: Path) -> float:
    return sum(int(file.read_text().split()[0]) for file in process.glob("task/*/schedstat")) / 1e9


def fly(script: Path, duration_s: float) -> None:
    step_s = duration_s / LOOKS
    lines = [
        [
            f"{script.name}, after s",
            "memory, MiB",
            "BPF",
            "kept",
            "descriptors",
            "CPU, %",
            "events/s",
            "lost",
        ]
    ]
    os.environ["DWELL_CONTROL_DIR"] = os.path.abspath("control")
    with busy_namespace(script) as first:
        dwell = ["nsenter", f"--target={first}", "--pid", "--mount", "--wd", str(DWELL)]
        run([*dwell, "start", "-a", "--keep", "30s"])
        process = Path(f"/proc/{first}/root/proc") / str(
            json.loads(run([*dwell, "status", "--json"]).stdout)["pid"]
        )
        used_s, events = 0.0, 0
        for look in range(1, LOOKS + 1):
            time.sleep(step_s)
            status = json.loads(run([*dwell, "status", "--json"]).stdout)
            descriptors = list(process.glob("fdinfo/*"))
            maps = sum_of("memlock", descriptors)
            memory = 1024 * sum_of("VmRSS", [process / "status"]) + maps + status["size_bytes"]
            lines.append(
                [
                    f"{look * step_s:.0f}",
                    *(f"{size / MIB:.1f}" for size in (memory, maps, status["size_bytes"])),
                    str(len(descriptors)),
                    f"{100 * (cpu_s(process) - used_s) / step_s:.2f}",
                    f"{(status['events'] - events) / step_s:.0f}",
                    str(status["lost"]),
                ]
            )
            used_s, events = cpu_s(process), status["events"]
        dump = run([*dwell, "dump", "-o", "flight.dwell"])
        run([*dwell, "discard"])
    print_columns(lines)

    info = json.loads(run([DWELL, "info", "--json", "flight.dwell"]).stdout)
    complete = 1 - info["stacks"]["incomplete"] / info["stacks"]["total"]
    print(
        f"The dump took {dump.elapsed_s:.2f} s. It has {info['duration_ns'] / 1e9:.1f} s of "
        f"{info['process_count']} processes, and {complete:.2%} of its stacks are complete.\n"
    )


def measure(settings: Settings) -> None:
    fly(WORKLOADS / "churn.sh", 60 * settings.seconds)
    fly(WORKLOADS / "storm.sh", 15 * settings.seconds)

"""Runs a program and measures it."""

import os
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | int | Path]


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class Finished:
    stdout: str
    cpu_s: float  # of the process and every descendant that was waited for
    started_s: float  # on CLOCK_MONOTONIC
    ended_s: float

    @property
    def elapsed_s(self) -> float:
        return self.ended_s - self.started_s


def run(command: Command) -> Finished:
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+", errors="replace") as stdout:
        with tempfile.TemporaryFile("w+", errors="replace") as stderr:
            started_s = time.monotonic()
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=stdout, stderr=stderr)
            _, child.returncode, usage = os.wait4(child.pid, 0)
            ended_s = time.monotonic()
            if child.returncode:
                stderr.seek(0)
                raise BenchError(f"{' '.join(words)} failed:\n{stderr.read()}")
        stdout.seek(0)
        return Finished(stdout.read(), usage.ru_utime + usage.ru_stime, started_s, ended_s)

"""Stands in for the viewer's page."""

import contextlib
import json
import os
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from bench.profilers import DWELL
from bench.scaling import Cost

VISIBLE_TRACKS = 40
WIDTH = 1400


class Page:
    """Asks what the viewer's page would."""

    def __init__(self, url: str, pid: int) -> None:
        self._pid = pid
        self._url = url
        self._web = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        overview = self.ask("overview")
        self.duration_ns: int = overview["duration_ns"]
        self.tracks = overview["tracks"][:VISIBLE_TRACKS]

    def ask(self, query: str) -> Any:
        with self._web.open(f"{self._url}api/{query}") as response:
            return json.load(response)

    def time_s(self, *queries: str) -> float:
        started_s = time.monotonic()
        with ThreadPoolExecutor(len(queries)) as pool:
            list(pool.map(self.ask, queries))
        return time.monotonic() - started_s

    def middle(self, part: int) -> str:
        length_ns = self.duration_ns // part
        from_ns = (self.duration_ns - length_ns) // 2
        return f"from={from_ns}&to={from_ns + length_ns}"

    def timeline(self, part: int) -> str:
        tracks = ",".join(track["id"] for track in self.tracks)
        return f"timeline?{self.middle(part)}&width={WIDTH}&tracks={tracks}"

    def path(self) -> str:
        return f"path?view_from=0&view_to={self.duration_ns}&width={WIDTH}"

    def cost(self) -> Cost:
        """The server's, so far."""
        ticks = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        (peak_kib,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{self._pid}/status").read_text())
        return Cost(sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(peak_kib) / 1024)


def panels(selection: str) -> list[str]:
    views = ("functions", "waits&by_name=1")
    tables = [f"table?view={view}&limit=8&{selection}" for view in views]
    return [*tables, f"flame?width={WIDTH}&{selection}"]


@contextlib.contextmanager
def viewing(recording: Path) -> Iterator[Page]:
    command = [str(DWELL), "view", "--no-open", str(recording)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            yield Page(server.stdout.readline().strip(), server.pid)
        finally:
            server.terminate()

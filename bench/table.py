"""Collects repeated measurements, and prints their medians, spread and ratios."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    label: str
    decimals: int = 2
    higher_is_better: bool = False


def print_columns(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())
    print(flush=True)


class Table:
    def __init__(self, title: str) -> None:
        self._title = title
        self._rows: dict[Row, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._not_peers = {"dwell"}

    def leave_out_of_ratios(self, tool: str) -> None:
        self._not_peers.add(tool)

    def add(self, row: Row, tool: str, value: float) -> None:
        self._rows[row][tool].append(value)

    def median(self, row: Row, tool: str) -> float:
        return median(self._rows[row][tool])

    def print(self) -> None:
        tools = list(dict.fromkeys(tool for row in self._rows.values() for tool in row))
        lines = [[self._title, *tools, "dwell / better peer"]]
        for row in self._rows:
            lines.append([row.label, *(self._cell(row, tool) for tool in tools), self._ratio(row)])
        print_columns(lines)

    def _cell(self, row: Row, tool: str) -> str:
        values = self._rows[row].get(tool)
        if not values:
            return "-"
        middle, low, high = (
            f"{value:.{row.decimals}f}" for value in (median(values), min(values), max(values))
        )
        return f"{middle} ({low}..{high})" if len(values) > 1 else middle

    def _ratio(self, row: Row) -> str:
        peers = {tool: self.median(row, tool) for tool in self._rows[row].keys() - self._not_peers}
        if not peers or "dwell" not in self._rows[row]:
            return "-"
        better = (max if row.higher_is_better else min)(peers, key=peers.__getitem__)
        if peers[better] <= 0:
            return "-"
        return f"{self.median(row, 'dwell') / peers[better]:.2f} ({better})"

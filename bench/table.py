"""Collects repeated measurements, and prints their medians, spread and ratios."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median


@dataclass(frozen=True)
class Row:
    label: str
    decimals: int = 2
    higher_is_better: bool = False
    has_ratio: bool = True


def print_columns(lines: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*lines)]
    for line in lines:
        print("  ".join(cell.ljust(width) for cell, width in zip(line, widths)).rstrip())
    print(flush=True)


def _spread(values: list[float], decimals: int) -> str:
    if not values:
        return "-"
    middle, low, high = (f"{x:.{decimals}f}" for x in (median(values), min(values), max(values)))
    return f"{middle} ({low}..{high})" if len(values) > 1 else middle


class Table:
    def __init__(self, title: str) -> None:
        self._title = title
        self._rows: dict[Row, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        self._not_peers = {"dwell"}

    def leave_out_of_ratios(self, tool: str) -> None:
        self._not_peers.add(tool)

    def add(self, row: Row, tool: str, value: float) -> None:
        self._rows[row][tool].append(value)

    def add_run(self, tool: str, figures: dict[Row, float], flaw: str | None = None) -> None:
        if flaw:
            print(f"{self._title}: a run of {tool} does not count, as it {flaw}")
            return
        for row, value in figures.items():
            self.add(row, tool, value)

    def median(self, row: Row, tool: str) -> float:
        return median(self._rows[row][tool])

    def print(self) -> None:
        tools = list(dict.fromkeys(tool for row in self._rows.values() for tool in row))
        lines = [[self._title, *tools, "dwell / better peer"]]
        for row in self._rows:
            lines.append([row.label, *(self._cell(row, tool) for tool in tools), self._ratio(row)])
        print_columns(lines)

    def _cell(self, row: Row, tool: str) -> str:
        return _spread(self._rows[row].get(tool, []), row.decimals)

    def _better_peer(self, row: Row) -> str | None:
        peers = {tool: self.median(row, tool) for tool in self._rows[row].keys() - self._not_peers}
        better = max if row.higher_is_better else min
        return better(peers, key=peers.__getitem__) if peers else None

    def ratios(self, row: Row) -> list[float]:
        """Of each run of dwell's to the better peer's run beside it."""
        peer, runs = self._better_peer(row), self._rows[row]
        pairs = zip(runs.get("dwell", []), runs[peer]) if peer and row.has_ratio else ()
        return [ours / theirs for ours, theirs in pairs if theirs > 0]

    def _ratio(self, row: Row) -> str:
        ratios = self.ratios(row)
        return f"{_spread(ratios, 2)} {self._better_peer(row)}" if ratios else "-"

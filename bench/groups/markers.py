"""The CPU time that a marker takes in the program, four frames deep.

Any other recording on the machine raises the first figure to the second.
"""

import json

from bench.process import BenchError, run
from bench.profilers import DWELL
from bench.programs import built
from bench.settings import Settings
from bench.table import Row, Table

UNHEARD = Row("nothing records, ns", 1)
IGNORED = Row("another program is recorded, ns", 0)
RECORDED = Row("recorded, ns", 0)

COUNT = 500_000


def measure(settings: Settings) -> None:
    program = built("mark.c")
    record = [str(DWELL), "record", "-o", "markers.dwell"]
    table = Table("a marker")
    for _ in range(settings.repeats):
        table.add(UNHEARD, "dwell", float(run([program, 100 * COUNT]).stdout))
        beside = f"sleep 1 && {program} {COUNT} & {' '.join(record)} -- sleep 2 >/dev/null; wait"
        table.add(IGNORED, "dwell", float(run(["sh", "-c", beside]).stdout))
        recording = run([*record, "--", program, COUNT])
        (row,) = json.loads(run([DWELL, "report", "markers", "--json", "markers.dwell"]).stdout)
        if row["count"] != COUNT:
            raise BenchError(f"dwell counted {row['count']} of {COUNT} markers")
        table.add(RECORDED, "dwell", float(recording.stdout.split()[0]))
    table.print()

"""dwell sql: the manual's queries against the reports, and any plan against plain SQLite."""

import csv
import io
import json
import random
import re
import sqlite3
from collections import Counter
from pathlib import Path

import pytest
from harness import DWELL, STRACE, TOP, Recording, run

pytestmark = pytest.mark.xdist_group("sql")

MANUAL = (TOP / "docs/sql.md").read_text()
EXAMPLES = re.findall(r"```sql\n(.*?)```", MANUAL, re.S)


def sql(recording, query, *options):
    return json.loads(recording.read("sql", "--json", *options, query))


def sums(rows, value, *keys):
    totals = Counter()
    for row in rows:
        totals[tuple(row[key] for key in keys)] += row[value]
    return +totals


@pytest.fixture(scope="module")
def errands(dwell, build, scratch):
    types = ("-t", "context_switch,syscall,filesystem,page_fault,heap")
    return dwell.record(build("errands.c"), options=types, output=scratch / "errands.dwell")


def check_hot_functions(rows, recording):
    report = recording.report("functions")
    assert sums(rows, "cpu_ns", "function") == sums(report, "self", "function")


def check_function_totals(rows, recording):
    totals = sums(rows, "total_ns", "function")
    totals.pop(("[incomplete]",), None)
    report = [row for row in recording.report("functions") if row["function"] != "[incomplete]"]
    assert totals == sums(report, "total", "function")


def check_hot_lines(rows, recording):
    lines = json.loads(recording.read("annotate", "--source", "--json", "run_errands"))
    hottest = max(lines, key=lambda line: line["self"])
    assert (rows[0]["line"], rows[0]["cpu_ns"]) == (hottest["line"], hottest["self"])


def check_steps(rows, recording):
    for (from_ms,), cpu_ns in sums(rows, "cpu_ns", "from_ms").items():
        step = recording.report("functions", f"--from={from_ms}ms", f"--to={from_ms + 100}ms")
        assert cpu_ns == sum(row["self"] for row in step)
    assert "errands" in {row["label"] for row in rows}


def check_states(rows, recording):
    totals = sums(rows, "total_ns", "tid", "state")
    for thread in recording.report("threads"):
        for state in ("running", "runnable", "blocked", "unknown"):
            assert totals[thread["tid"], state] == thread[f"{state}_ns"]


def check_waits(rows, recording):
    report = sums(recording.report("waits"), "total_ns", "kind", "name")
    assert sums(rows, "total_ns", "wait_kind", "wait_name") == report
    assert any(row["wait_kind"] == "mutex" and row["waker_name"] == "errands" for row in rows)


def check_failures(rows, recording):
    assert sums(rows, "failures", "name") == sums(recording.report("syscalls"), "errors", "name")
    assert {"name": "openat", "errno": 2, "path": "/absent", "failures": 40} in rows


def check_small_reads(rows, recording):
    report = sums(recording.report("files"), "read_bytes", "path")
    assert rows[0]["path"].endswith("/errands") and 95 < rows[0]["mean_bytes"] <= 100
    assert all(row["read_bytes"] == report[(row["path"],)] for row in rows)


def check_allocations(rows, recording):
    folded = recording.read("export", "--format", "folded", "--measure", "alloc-bytes")
    report = Counter()
    for stack, size in re.findall(r"^[^;]*;(.*) (\d+)$", folded, re.M):
        report[(stack,)] += int(size)
    assert sums(rows, "bytes", "folded") == report and rows[0]["bytes"] == 40000


def check_spans(rows, recording):
    report = recording.report("functions", "--marker", "errand")
    assert sums(rows, "cpu_ns", "function") == sums(report, "self", "function")


CHECKS = [value for name, value in list(globals().items()) if name.startswith("check_")]


@pytest.mark.parametrize(
    "query, check", zip(EXAMPLES, CHECKS, strict=True), ids=[check.__name__ for check in CHECKS]
)
def test_the_manuals_queries_agree_with_the_reports(errands, query, check):
    rows = sql(errands, query)

    assert rows
    check(rows, errands)


def test_the_manual_has_the_columns_that_the_tables_have(errands):
    schema = json.loads(errands.read("sql", "--schema", "--json"))
    columns = {row["table"]: set(row["columns"].split()) for row in schema}

    for table in ("threads", "states", "stacks", "frames"):
        section = MANUAL.split(f"### {table}\n")[1].split("###")[0]
        first_cells = "".join(re.findall(r"^\| (`.*?) \|", section, re.M))
        assert set(re.findall(r"`(\w+)`", first_cells)) == columns[table]
    assert "syscall" in columns and "io" not in columns


def test_event_tables_hold_what_dwell_events_prints(errands):
    events = errands.events()

    for kind in {event["type"] for event in events}:
        expected = [event for event in events if event["type"] == kind]
        rows = sql(errands, f"SELECT * FROM {kind}")
        assert len(rows) == len(expected)
        for row, event in zip(rows, expected):
            for key, value in event.items():
                if isinstance(value, str) and isinstance(row.get(key), int):
                    assert row[key] % 2**64 == int(value, 16)
                elif not isinstance(value, list) and not re.match("type|incomplete", key):
                    assert row[key] == value, (kind, key)
    counts = sql(errands, "SELECT type, count(*) AS n FROM events GROUP BY type")
    assert sums(counts, "n", "type") == Counter((event["type"],) for event in events)


def test_reports_are_tables_under_the_same_filters(errands):
    options = ("--from", "30ms", "--measure", "blocked")
    wakers = sql(errands, "SELECT value ->> 'name' AS name FROM report_waits, json_each(wakers)")

    for view in ("functions", "tree"):
        assert sql(errands, f"SELECT * FROM report_{view}", *options) == errands.report(
            view, *options
        )
    assert sql(errands, "SELECT * FROM report_files_tree") == errands.report("files-tree")
    assert {"name": "errands"} in wakers


def test_threads_are_those_of_info(errands):
    keys = ("pid", "tid", "name", "cpu_ns")
    expected = [{key: thread[key] for key in keys} for thread in errands.info()["threads"]]
    query = f"SELECT {', '.join(keys)} FROM threads"
    one = expected[-1]

    assert len(expected) == 3
    assert sorted(sql(errands, query), key=str) == sorted(expected, key=str)
    assert sql(errands, query, "--tid", one["tid"]) == [one]


def random_condition(generator, database, table, alias):
    def comparison():
        times = ["start_ns", "end_ns"] if table == "states" else ["time_ns"]
        column = generator.choice(times * 2 + ["tid", "pid"])
        (value,) = generator.choice(database.execute(f"SELECT {column} FROM {table}").fetchall())
        operator = generator.choice(["=", "=", "<", "<=", ">", ">="])
        number = generator.choice(["{}", "{}", "{}", "{}.5", "'{}'", "(SELECT {})", "-{}", "{}e30"])
        return f"{alias}.{column} {operator} {number.format(value)}"

    return generator.choice(["{}", "{} AND {}", "({} OR {})"]).format(comparison(), comparison())


def random_query(generator, database):
    a, b = generator.choices(["sample", "states", "marker", "wakeup", "page_fault"], k=2)
    a_time, b_time = ("start_ns" if table == "states" else "time_ns" for table in (a, b))
    on = generator.choice(
        [
            "a.thread = b.thread",
            f"a.tid = b.tid AND b.{b_time} BETWEEN a.{a_time} - 2e6 AND a.{a_time}",
            f"(b.{b_time} = a.{a_time} OR b.tid = a.tid + 1)",
            f"b.{b_time} > a.{a_time} AND a.comm = b.comm",
        ]
    )
    on += " AND " + random_condition(generator, database, b, "b")
    where = random_condition(generator, database, a, "a")
    join = generator.choice(["JOIN", "CROSS JOIN", "LEFT JOIN", "FULL JOIN"])
    return generator.choice(
        [
            f"SELECT count(*), sum(a.{a_time}) FROM {a} a WHERE {where}",
            f"SELECT count(*), sum(b.{b_time}) FROM {a} a {join} {b} b ON {on} WHERE {where}",
            f"SELECT count(*), sum(a.{a_time}) FROM {a} a {join} {b} b ON {on}",
            f"SELECT count(*) FROM {a} a WHERE EXISTS (SELECT 1 FROM {b} b WHERE {on})",
        ]
    )


def test_every_plan_gives_what_plain_tables_give(errands):
    tables = ("sample", "states", "marker", "wakeup", "page_fault")
    copies = "".join(f"CREATE TABLE copy.{t} AS SELECT * FROM main.{t};" for t in tables)
    errands.read("sql", f"ATTACH 'copy.db' AS copy; {copies}")
    database, generator = sqlite3.connect("copy.db"), random.Random(1)

    for _ in range(80):
        query = random_query(generator, database)
        (row,) = sql(errands, query)
        assert tuple(row.values()) == database.execute(query).fetchone(), query


def test_a_join_does_not_read_the_file_for_each_row(errands):
    query = """SELECT count(*) FROM syscall a CROSS JOIN syscall b
               ON a.time_ns = b.time_ns AND a.tid = b.tid CROSS JOIN threads t ON t.tid = b.tid"""
    tracer = (*STRACE, "-f", "-qq", "-e", "pread64", "-P")

    def count_reads(query):
        return run(*tracer, errands.path, DWELL, "sql", query, errands.path).stderr.count("pread")

    assert 0 < count_reads(query) <= 5 * count_reads("SELECT count(*) FROM syscall")


@pytest.fixture
def many():
    """More rows than one batch holds."""
    Path("many").write_text("".join(f"main;f{n % 7};g{n} {n % 5 + 1}\n" for n in range(40000)))
    return Recording(Path("many"))


@pytest.mark.unprivileged
def test_several_readings_take_turns_and_stop_early(many):
    query = """SELECT count(*) AS n, sum(samples) AS samples FROM frames a
               CROSS JOIN stacks b ON b.stack = a.stack CROSS JOIN sample c ON c.stack = b.stack
               WHERE a.function = 'main' AND b.folded LIKE 'main;f_;' || c.function"""

    assert sql(many, query) == [{"n": 40000, "samples": 120000}]
    assert len(sql(many, "SELECT * FROM sample a, frames b LIMIT 2")) == 2
    assert sql(many, "SELECT * FROM frames WHERE stack IN (-1, 1e9, NULL, 'x', 20.5)") == []
    assert many.read("sql", "SELECT function FROM sample").count("\n") == 1002


@pytest.mark.unprivileged
def test_values_keep_their_types_and_names_stay_text():
    name = '=1+1\'); DROP TABLE "x",\x1b[2J'
    Path("odd").write_text(f"{name.replace(';', ':')} 3\n")
    odd = Recording(Path("odd"))
    query = "SELECT function, -1 AS n, 1.5 AS n, NULL AS none, 1e999 AS huge FROM sample"
    shown = name.replace(";", ":")

    assert sql(odd, query) == [
        {"function": shown, "n": -1, "n_2": 1.5, "none": None, "huge": "Inf"}
    ]
    assert list(csv.reader(io.StringIO(odd.read("sql", "--csv", query)))) == [
        ["function", "n", "n_2", "none", "huge"],
        ["'" + shown.replace("\x1b", "?"), "-1", "1.5", "", "Inf"],
    ]
    assert "\x1b" not in odd.read("sql", query)


@pytest.mark.unprivileged
@pytest.mark.parametrize(
    "query, message",
    [
        ("SELEC 1", "syntax error"),
        ("SELECT * FROM samples", "--schema"),
        ("SELECT * FROM syscall", "syscall"),
        ("SELECT * FROM report_waits", "context_switch"),
        ("SELECT 1; SELECT 2", "only the last"),
        ("/* */", "empty"),
        ("SELECT ?", "parameter"),
        ("SELECT x'00'", "hex()"),
        ("DELETE FROM sample", "may not be modified"),
    ],
)
def test_bad_queries(dwell, query, message):
    Path("one").write_text("main 1\n")
    result = dwell.run("sql", "--json", query, "one", status=1)

    assert message in result.stderr and not result.stdout

"""`dwell events --flat`, loaded into a real ClickHouse server with the schema that we ship."""

import json
import os
import re
import socket
from collections import Counter

import pytest
from harness import TOP, run, spawn, stop, wait_until

pytestmark = pytest.mark.xdist_group("clickhouse")

SERVER = TOP / "build/clickhouse/usr/sbin/clickhouse-server"
HOSTILE = os.fsdecode(b"'\"\\\n\x01\xff);--")
CONFIGURATION = """<yandex>
    <listen_host>127.0.0.1</listen_host><tcp_port>{port}</tcp_port>
    <path>{folder}/data/</path><timezone>UTC</timezone>
    <logger><level>warning</level><log>{folder}/log</log></logger>
    <mark_cache_size>10000000</mark_cache_size><users_config>{folder}/config.xml</users_config>
    <profiles><default/></profiles><quotas><default/></quotas>
    <users><default>
        <password/><networks><ip>127.0.0.1</ip></networks>
        <profile>default</profile><quota>default</quota>
    </default></users>
</yandex>"""


@pytest.fixture(scope="module")
def client(scratch):
    """client(QUERY) runs it on a server of our own, which has the table."""
    if not SERVER.exists():
        pytest.skip("no ClickHouse server; scripts/test unpacks it")
    folder = scratch / "clickhouse"
    folder.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (folder / "config.xml").write_text(CONFIGURATION.format(port=port, folder=folder))

    def query(text, **options):
        address = ("--host", "127.0.0.1", "--port", port)
        unquoted = "--output_format_json_quote_64bit_integers=0"
        return run("clickhouse-client", *address, unquoted, "--query", text, **options)

    def is_up():
        assert server.poll() is None, (folder / "output").read_text()
        return not query("SELECT 1", status=None).returncode

    with open(folder / "output", "w") as output:
        command = (SERVER, f"--config-file={folder}/config.xml")
        server = spawn(command, cwd=folder, stdout=output, stderr=output)
    try:
        wait_until(is_up, "ClickHouse to start")
        query((TOP / "clickhouse/schema.sql").read_text())
        yield query
    finally:
        stop(server)


@pytest.fixture(scope="module")
def recordings(dwell, build, scratch):
    """By host: each has a UTS namespace of its own."""
    commands = {
        "web-1": (build("markers.c"), "requests"),
        "db-2": ("sh", "-c", '"$0" "$1"; sleep 0.05', build("named_threads.c"), HOSTILE),
    }
    return {
        host: dwell.record(
            *command,
            options=("-t", "all"),
            output=scratch / f"{host}.dwell",
            prefix=("unshare", "--uts", "sh", "-ec", f'hostname {host}; exec "$@"', "sh"),
        )
        for host, command in commands.items()
    }


@pytest.fixture(scope="module")
def select(client, recordings):
    """select(QUERY) gives its rows, once both recordings are loaded."""
    for recording in recordings.values():
        lines = recording.read("events", "--flat", "--states")
        client("INSERT INTO dwell_events FORMAT JSONEachRow", input=lines)

    def rows(query):
        return json.loads(client(f"{query} FORMAT JSONCompact").stdout)["data"]

    return rows


def test_the_schema_has_every_field(dwell, client):
    listing = dwell.run("events", "--help").stdout.split("own fields:")[1].split("Examples:")[0]
    fields = set(re.sub(r"^  \w+", "", listing, flags=re.M).split())
    columns = client("SELECT name FROM system.columns WHERE table = 'dwell_events'").stdout
    assert "period_ns" in fields and not fields - {name.split(".")[0] for name in columns.split()}


def test_each_host_has_its_events(recordings, select):
    for host, recording in recordings.items():
        rows = select(
            f"SELECT type, count() FROM dwell_events WHERE host = '{host}' "
            "AND type != 'state' GROUP BY type"
        )
        assert dict(rows) == Counter(event["type"] for event in recording.events())


@pytest.mark.parametrize(
    "measure, amount, where",
    [
        ("cpu", "period_ns", "type = 'sample'"),
        ("blocked", "duration_ns", "type = 'state' AND state = 'blocked'"),
        ("syscall-time", "duration_ns", "type = 'syscall'"),
        ("alloc-bytes", "size_bytes", "type = 'heap_alloc'"),
    ],
)
def test_functions_have_the_same_totals(recordings, select, measure, amount, where):
    found = select(
        f"SELECT host, stack.function[1] AS leaf, sum({amount}) FROM dwell_events "
        f"WHERE {where} GROUP BY host, leaf"
    )
    expected = Counter()
    for host, recording in recordings.items():
        for row in recording.report("functions", "--measure", measure):
            expected[host, row["function"]] += row["self"]
    assert Counter({(host, leaf or "[unknown]"): n for host, leaf, n in found}) == +expected
    assert {host for host, _ in +expected} == set(recordings)


def test_stacks_and_names_arrive_unchanged(recordings, select):
    keys = ["function", "module", "offset", "file", "line"]
    found = select(
        f"SELECT time_ns, comm, {', '.join('stack.' + key for key in keys)} FROM dwell_events "
        "WHERE type = 'sample' AND host = 'db-2'"
    )
    assert sorted(found) == sorted(
        [event["time_ns"], event["comm"], *([frame[k] for frame in event["stack"]] for k in keys)]
        for event in recordings["db-2"].samples()
    )
    assert HOSTILE.replace("\udcff", "\ufffd") in {row[1] for row in found}


def test_the_manuals_queries_have_answers(select):
    queries = re.findall(r"```sql\n(.*?)```", (TOP / "docs/fleets.md").read_text(), re.S)
    assert queries
    for query in queries:
        assert select(query), query

"""The server of `dwell view`: who gets an answer, and that its figures are the command line's."""

import base64
import http.client
import json
import os
import pwd
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from harness import DWELL, PROGRAMS, PYTHON, TIMEOUT_S, finish, run, spawn, stop, wait_until

NOBODY = pwd.getpwnam("nobody")
SUDO = {"SUDO_UID": str(NOBODY.pw_uid), "SUDO_GID": str(NOBODY.pw_gid)}
MS = 1_000_000


class Server:
    def __init__(self, path, *options, prefix=(), **spawn_options):
        command = [*prefix, DWELL, "view", *(options or ["--no-open"]), path]
        self.process = spawn(command, **spawn_options)
        self.line = self.process.stdout.readline()
        assert self.line, self.process.stderr.read()
        self.url = urlsplit(self.line.strip())

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        """It ends by itself, so that a sanitized build checks for leaks."""
        try:
            self.process.send_signal(signal.SIGINT)
            finish(self.process)
        finally:
            stop(self.process)

    def get(self, path, method="GET", **headers):
        connection = http.client.HTTPConnection(self.url.netloc, timeout=TIMEOUT_S)
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def ask(self, name, status=200, **parameters):
        response = self.get(f"{self.url.path}api/{name}?{urlencode(parameters)}")
        assert response.status == status, response.body
        return json.loads(response.body.decode())

    def rows(self, view, **parameters):
        return keyed_rows(self.ask("table", view=view, **parameters))

    def track(self, kind, name=None):
        tracks = self.ask("overview")["tracks"]
        return next(t for t in tracks if t["kind"] == kind and name in (None, t["name"]))

    def lane(self, track, from_ns, to_ns, width=100):
        viewport = {"from": from_ns, "to": to_ns, "width": width}
        lane = self.ask("timeline", tracks=track["id"], **viewport)["lanes"][track["id"]]
        return {k: base64.b64decode(v) if isinstance(v, str) else v for k, v in lane.items()}

    def point(self, track, time_ns, **more):
        return self.ask("point", track=track["id"], **{"from": time_ns, "to": time_ns + 1}, **more)


def keyed_rows(table):
    """As --json prints them."""
    return [
        {
            column["key"]: keyed_rows(cell) if column["type"] == "table" else cell
            for column, cell in zip(table["columns"], row["cells"])
            if column["key"]
        }
        for row in table["rows"]
    ]


def as_options(parameters):
    for name, value in parameters.items():
        yield "--" + name.replace("_", "-")
        if name not in ("fold", "invert", "by_name"):
            yield f"{value}ns" if name in ("from", "to") else value


def functions(stack):
    return [frame["function"] for frame in stack]


@pytest.fixture(scope="module")
def recording(dwell, build, scratch):
    script = "{} lock; {} requests; {} 30".format(
        *map(build, ("schedules.c", "markers.c", "recurse.c"))
    )
    return dwell.record("sh", "-c", script, options=("-t", "all"), output=scratch / "served.dwell")


@pytest.fixture(scope="module")
def server(recording):
    with Server(recording.path) as server:
        yield server


@pytest.fixture(scope="module")
def duration_ns(recording):
    return recording.info()["duration_ns"]


@pytest.fixture(scope="module")
def lock_wait(recording):
    return recording.report("waits", "--slowest", 1, "--on", "ledger_lock")[0]


def test_the_first_line_is_the_address_of_the_page(server):
    page = server.get(server.url.path)

    assert server.line == f"http://127.0.0.1:{server.url.port}{server.url.path}\n"
    assert page.status == 200 and b"viewer.js" in page.body
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert server.get(server.url.path + "viewer.js").headers["Content-Type"].startswith("text/java")
    assert server.get(server.url.path.rstrip("/")).headers["Location"] == server.url.path
    assert f" 0100007F:{server.url.port:04X} 00000000:0000 0A " in Path("/proc/net/tcp").read_text()


def test_a_request_without_the_token_gets_nothing(server, recording):
    token = server.url.path.strip("/")
    with Server(recording.path) as other:
        foreign = other.url.path.strip("/")
    assert len(token) == 32 and foreign != token

    for prefix in ("", "/", f"/{token[:-1]}", f"/{token}0", f"/{foreign}", f"/x/{token}", "/%00"):
        for path in ("/", "/viewer.js", "/api/overview", "/api/progress"):
            response = server.get(prefix + path)
            assert response.status == 403, prefix + path
            assert token not in f"{response.headers}{response.body}" and len(response.body) < 100


def test_only_local_host_names_are_answered_on_any_port(server):
    for host in ("localhost:9000", "127.0.0.1:1", "[::1]:8080", "LOCALHOST"):
        assert server.get(server.url.path, Host=host).status == 200, host
    for host in ("example.test", "127.0.0.1.example.test", "localhost:1@example.test", "", "\xff"):
        assert server.get(server.url.path + "api/overview", Host=host).status == 403, host


def test_it_serves_no_file_but_its_own(server):
    for path in ("../../etc/passwd", "%2e%2e/served.dwell", "/etc/passwd", "index.html"):
        assert server.get(server.url.path + path).status == 404
    assert server.get(server.url.path + "api/overview", "POST").status == 405
    assert "no stack has" in server.ask("annotate", 400, function="/etc/passwd")["error"]
    assert "parameter 'file'" in server.ask("annotate", 400, file="/etc/passwd")["error"]
    assert "not in" in server.ask("annotate", 400, function="audit", module="/bin/sh")["error"]


@pytest.mark.parametrize(
    "query, complaint",
    [
        ("tabel", "unknown query 'tabel'"),
        ("table", "needs the parameter 'view'"),
        ("table?view=wait", "unknown view 'wait'"),
        ("table?view=waits&view=io", "given twice"),
        ("table?view=waits&tdi=1", "unknown parameter 'tdi'"),
        ("table?view=waits&tid=x", "tid: 'x'"),
        ("table?view=waits&from=9&to=9", "'to' must be later than 'from'"),
        ("table?view=waits&from=-1", "from: '-1'"),
        ("table?view=waits&sort=99", "no column 99"),
        ("table?view=waits&limit=99999999", "limit:"),
        ("table?view=waits&marker=absent", "no span is named 'absent'"),
        ("table?view=callers", "needs the parameter 'function'"),
        ("table?view=tree&measure=%ff", "unknown measure '\ufffd'"),
        ("table?view=tree&on=x", "--on goes with"),
        ("flame?width=0", "width: '0'"),
        ("flame?width=9&zoom=99999999", "no node 99999999"),
        ("timeline?from=0&width=9", "needs the parameter 'to'"),
        ("timeline?from=0&to=9&width=999999", "width:"),
        ("timeline?from=0&to=9&width=9&tracks=99999", "no track 99999"),
        ("timeline?from=0&to=9&width=9&tracks=0-9999", "at most 256"),
        ("point?from=0&to=1&track=99999", "track:"),
        ("events?types=samples", "unknown event type 'samples'"),
    ],
)
def test_a_bad_query_gets_a_clear_error(server, query, complaint):
    response = server.get(f"{server.url.path}api/{query}")

    assert response.status == 400
    assert complaint in json.loads(response.body.decode())["error"]


def test_every_view_has_the_rows_of_the_command_line(server, recording, duration_ns, lock_wait):
    views = [view["name"] for view in server.ask("overview")["views"]]
    flat = [view for view in views if view not in ("why", "callers", "tree", "files-tree")]
    filters = [
        {},
        {"from": duration_ns // 7, "to": duration_ns // 2},
        {"tid": lock_wait["tid"], "to": lock_wait["to_ns"] - MS},
        {"comm": "markers", "marker": "query"},
    ]
    cases = [(view, one) for view in flat for one in filters]

    assert {"summary", "waits", "heap", "why"} <= set(views)
    with ThreadPoolExecutor(4) as pool:
        served = list(pool.map(lambda case: server.rows(case[0], **case[1]), cases))
    for (view, one), rows in zip(cases, served):
        assert rows == recording.report(view, *as_options(one)), (view, one)


def test_every_measure_has_the_figures_of_the_command_line(server, recording, duration_ns):
    for measure in server.ask("overview")["measures"]:
        asked = {"measure": measure["name"], "from": 10 * MS, "to": duration_ns - 10 * MS}
        rows = recording.report("functions", *as_options(asked))
        flame = server.ask("flame", width=8192, **asked)

        assert server.rows("functions", **asked) == rows
        assert flame["whole"] == flame["nodes"][0]["total"] == sum(row["self"] for row in rows)


def test_why_has_the_time_of_the_command_line(server, recording, lock_wait):
    asked = {"tid": lock_wait["tid"], "from": lock_wait["from_ns"], "to": lock_wait["to_ns"]}
    printed = json.loads(recording.read("why", "--json", *as_options(asked)))
    rows = server.rows("why", section="path", **asked)
    steps = server.ask("path", view_from=0, view_to=2 * asked["to"], width=8192, **asked)["steps"]
    longest = max(steps, key=lambda step: step["to_ns"] - step["from_ns"])

    assert sum(row["total_ns"] for row in rows) == sum(row["total_ns"] for row in printed)
    assert "audit" in [row["function"] for row in rows]
    assert (steps[0]["from_ns"], steps[-1]["to_ns"]) == (asked["from"], asked["to"])
    assert longest["track"] == server.track("thread", "schedules")["id"]


def test_stacks_can_be_folded_focused_and_searched(server, recording):
    def tree(**asked):
        rows = recording.report("tree", *as_options(asked))
        toggled = [r["index"] for r in server.ask("table", view="tree", **asked)["rows"]]
        assert [rows[index] for index in toggled] == server.rows("tree", **asked)
        return rows

    totals = {row["function"]: row["total"] for row in recording.report("functions")}
    plain, folded = tree(focus="descend"), tree(focus="descend", fold=1)
    found = tree(search="BOTTOM")

    assert functions(plain).count("descend") == 30 and functions(folded).count("descend") == 1
    assert plain[0]["total"] == folded[0]["total"] == totals["descend"]
    assert (folded[1]["function"], folded[1]["depth"]) == ("bottom", 1)
    assert sum(row["self"] for row in found) == totals["bottom"] and "main" in functions(found)
    assert sum(row["self"] for row in tree(search="bottom", invert=1)) == totals["bottom"]
    assert server.rows("tree", focus="descen") == []


def test_a_row_leads_to_its_own_stacks(server):
    for view, measure, key in (
        ("waits", "blocked", "name"),
        ("syscalls", "syscall-time", "name"),
        ("files-tree", "file-time", "path"),
    ):
        rows = server.rows(view)
        row = next((row for row in rows if row[key] in ("ledger_lock", "/usr")), rows[0])
        flame = server.ask("flame", width=1, measure=measure, on=row[key])
        assert 0 < row["total_ns"] == flame["whole"], view
        assert flame["whole"] < server.ask("flame", width=1, measure=measure)["whole"]


def test_a_flame_graph_zooms_to_a_node(server):
    nodes = server.ask("flame", width=1000)["nodes"]
    audit = next(node for node in nodes if node["function"] == "audit")
    zoomed = server.ask("flame", width=1, zoom=audit["node"])["nodes"]

    assert [node["depth"] for node in zoomed] == list(range(len(zoomed)))
    assert zoomed[audit["depth"]] == audit
    for before, node in zip(nodes, nodes[1:]):
        assert node["total"] >= nodes[0]["total"] // 1000
        assert (
            node["start"] >= before["start"] + (node["depth"] <= before["depth"]) * before["total"]
        )


def test_tables_are_sorted_searched_paged_and_opened(server):
    table = server.ask("table", view="syscalls")
    rows, keys = keyed_rows(table), [column["key"] for column in table["columns"]]
    by_name = sorted(rows, key=lambda row: row["name"])
    tree = server.ask("table", view="processes")["rows"]
    closed = server.ask("table", view="processes", toggled=0)["rows"]

    assert server.rows("syscalls", sort=keys.index("name"), ascending=1) == by_name
    assert server.rows("syscalls", sort=keys.index("count")) == sorted(
        rows, key=lambda r: -r["count"]
    )
    assert server.rows("syscalls", offset=2, limit=3) == rows[2:5]
    assert [row["name"] for row in server.rows("syscalls", search="EXECVE")] == ["execve"]
    assert len(tree) > 2 and tree[0]["is_open"] and [row["is_open"] for row in closed] == [False]
    assert [row["depth"] for row in server.rows("processes", search="markers")][:2] == [0, 1]


def test_events_are_those_of_the_command_line(server, recording, lock_wait):
    events = recording.events("--tid", lock_wait["tid"])
    page = server.ask("events", tid=lock_wait["tid"], offset=1, limit=3)
    counters = server.ask("events", types="marker", search="KIND=counter")

    assert [event | {"text": ""} for event in page["events"]] == [
        event | {"text": ""} for event in events[1:4]
    ]
    assert page["has_more"] and not counters["has_more"]
    assert [event["value"] for event in counters["events"]] == [1, 0, -1, 1, 0]


def test_the_timeline_shows_the_time_of_each_state(server, recording, duration_ns):
    track = server.track("thread", "markers")
    (row,) = recording.report("threads", "--tid", track["tid"])
    lane = server.lane(track, 0, duration_ns, 1000)

    def drawn_ns(*names):
        return sum(sum(lane.get(name, b"")) for name in names) / 255 * duration_ns / 1000

    slack_ns = duration_ns / 255
    assert drawn_ns("user", "kernel") == pytest.approx(row["running_ns"], abs=slack_ns)
    assert drawn_ns("runnable") == pytest.approx(row["runnable_ns"], abs=slack_ns)
    assert drawn_ns("blocked") == pytest.approx(row["blocked_ns"], abs=slack_ns)
    assert drawn_ns("user") > drawn_ns("kernel")
    assert "clock_nanosleep" in [span["label"] for span in lane["spans"]]


def test_a_wait_shows_its_object_stack_and_waker(server, lock_wait):
    tracks = server.ask("overview")["tracks"]
    teller = next(track for track in tracks if track.get("tid") == lock_wait["tid"])
    wait = server.point(teller, lock_wait["from_ns"] + MS)
    waker = next(track for track in tracks if track["id"] == wait["waker"]["track"])
    viewport = {"from": 0, "to": 2 * lock_wait["to_ns"], "width": 100, "tracks": teller["id"]}
    matches = server.ask("matches", measure="blocked", on="ledger_lock", **viewport)["lanes"]

    assert (wait["from_ns"], wait["to_ns"]) == (lock_wait["from_ns"], lock_wait["to_ns"])
    assert wait["wait"] == {"kind": "mutex", "name": "ledger_lock"}
    assert "transfer" in functions(wait["stack"]) and waker["name"] == lock_wait["waker"]
    assert server.point(waker, wait["waker"]["time_ns"])["title"] == "running"
    assert server.point(teller, wait["to_ns"])["waker"] == wait["waker"]
    assert base64.b64decode(matches[teller["id"]]).rfind(255) in (49, 50)
    assert not server.ask("matches", measure="blocked", function="audit", **viewport)["lanes"]


def test_markers_counters_and_the_heap_have_tracks(server, recording, duration_ns):
    (slowest,) = recording.report("markers", "--slowest", 1)
    markers, counter = server.track("markers"), server.track("counter", "depth")
    spans = server.lane(markers, slowest["from_ns"], slowest["to_ns"], 8192)["spans"]
    query = next(span for span in spans if span["label"] == "query")
    levels = server.lane(counter, 0, duration_ns, 1000)
    heap = server.lane(server.track("heap"), 0, duration_ns)

    assert {(span["label"], span["depth"]) for span in spans} == {("request", 0), ("query", 1)}
    assert "requests" in functions(server.point(markers, slowest["to_ns"] - MS)["stack"])
    assert server.point(markers, query["from_ns"] + MS)["title"] == "query"
    assert server.point(markers, query["from_ns"] + MS, depth=0)["title"] == "request"
    assert (levels["floor"], levels["peak"], set(levels["level"])) == (-1, 1, {0, 128, 255})
    assert heap["peak"] == max(row["live_bytes"] for row in recording.report("heap-timeline"))
    assert max(heap["level"]) == 255


def test_source_is_that_of_the_command_line(server, recording):
    printed = json.loads(recording.read("annotate", "--json", "audit"))
    annotation = server.ask("annotate", function="audit")

    assert {part["section"]: part["rows"] for part in printed} == {
        half: annotation[half] for half in ("lines", "instructions")
    }
    assert any("SPIN(300)" in line["text"] for line in annotation["lines"])


def test_what_was_not_recorded_names_its_option(dwell, build):
    with Server(dwell.record(build("spin.c"), 50).path) as server:
        overview = server.ask("overview")
        missing = {choice["name"]: choice["missing"] for choice in overview["views"]}
        lane = server.lane(server.track("thread"), 0, overview["duration_ns"])

        assert missing["functions"] is None and "-t context_switch" in missing["why"]
        assert missing["heap"] == server.ask("table", 400, view="heap")["error"]
        assert [m["name"] for m in overview["measures"] if not m["missing"]] == ["cpu", "samples"]
        assert max(lane["user"]) > 0 and "blocked" not in lane


def test_an_interpreter_s_own_frames_can_be_shown(dwell, server):
    script = "import threading as t\ndef work(): sum(i for i in range(2_000_000))\n"
    script += "t.Thread(target=work).start(); work()"
    recording = dwell.record(PYTHON, "-c", script, options=("-t", "context_switch"))
    with Server(recording.path) as python:
        assert python.ask("overview")["has_interpreter_frames"]
        for view in ("functions", "waits", "summary"):
            assert python.rows(view) == recording.report(view)
            assert python.rows(view, native=1) == recording.report(view, "--native")
        assert python.rows("functions") != python.rows("functions", native=1)
    assert not server.ask("overview")["has_interpreter_frames"]


@pytest.mark.unprivileged
def test_an_imported_file_has_stacks_and_no_timeline():
    Path("stacks.folded").write_bytes(b'app;main;<b>"\xff 3\napp;main;other 1\n')
    with Server("stacks.folded") as server:
        overview = server.ask("overview")
        nodes = server.ask("flame", width=100)["nodes"]

    assert (overview["duration_ns"], overview["tracks"]) == (0, [])
    assert [(n["function"], n["total"]) for n in nodes[-2:]] == [('<b>"\ufffd', 3), ("other", 1)]


def test_a_cut_off_recording_is_shown_with_a_warning(recording):
    whole = recording.path.read_bytes()
    Path("cut.dwell").write_bytes(whole[: len(whole) - 100])
    with Server("cut.dwell") as server:
        assert server.rows("functions")
    Path("cut.dwell").write_bytes(whole[: len(whole) // 2])
    with Server("cut.dwell") as server:
        assert any("cut off" in warning for warning in server.ask("overview")["warnings"])


def test_failures_to_start_name_their_cause(dwell, recording):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        busy = dwell.run("view", "--port", taken.getsockname()[1], recording.path, status=1)

    assert "--port" in busy.stderr and not busy.stdout
    assert "no profile.dwell" in dwell.run("view", status=1).stderr
    assert "--port" in dwell.run("view", "--port", "65536", status=2).stderr


def status_for(uid, url):
    """Of a request by that user, after any redirection."""
    script = f"""if True:
        import urllib.request as web
        try: print(web.build_opener(web.ProxyHandler({{}})).open({url!r}).status)
        except web.HTTPError as error: print(error.code)"""
    return int(run(PYTHON, "-c", script, user=uid, group=uid, extra_groups=[]).stdout)


def test_under_sudo_it_is_the_invoker_and_the_browser_gets_no_token(dwell, workdir):
    for name in ("spin.c", "spin.h"):
        shutil.copy(PROGRAMS / name, name)
        os.chmod(name, 0o644)
    run("gcc", "-O2", "-g", "-D_GNU_SOURCE", "spin.c", "-o", "spin")
    os.chmod("spin", 0o755)
    recording = dwell.record("./spin", 100)
    Path("xdg-open").write_text('#!/bin/sh\necho "$(id -u) $1" > opening; mv opening opened\n')
    os.chmod("xdg-open", 0o755)
    os.chown(workdir, NOBODY.pw_uid, NOBODY.pw_gid)
    environment = os.environ | SUDO | {"PATH": f"{workdir}:/usr/bin:/bin"}

    with Server(recording.path, "--port=0", env=environment) as server:
        wait_until(Path("opened").exists, "the browser")
        uid, url = Path("opened").read_text().split()
        readable = server.ask("annotate", function="heavy")
        os.chmod("spin.c", 0o600)
        private = server.ask("annotate", function="heavy")

        assert int(uid) == NOBODY.pw_uid and server.url.path not in url
        assert (status_for(NOBODY.pw_uid, url), status_for(12345, url)) == (200, 403)
    assert any("heavy" in (line["text"] or "") for line in readable["lines"])
    assert not any("heavy" in (line["text"] or "") for line in private["lines"])
    assert any("Permission denied" in note for note in private["notes"])

"""`dwell agent`, recording a cgroup or PID namespace of the test's own, and pushing on loopback."""

import base64
import os
import re
import signal
import ssl
import threading
from pathlib import Path

import pyroscope
import pytest
from harness import DWELL, FOREVER_MS, TOP, finish, inside, run, wait_until, with_private_mounts

UNIT = TOP / "systemd/dwell-agent.service.in"


@pytest.fixture
def server():
    server = pyroscope.Server()
    yield server
    server.close()
    assert not server.faults


@pytest.fixture
def agent(server, cgroup, start, monkeypatch):
    """agent(OPTION...) starts one on the cgroup, and waits until it records."""
    monkeypatch.delenv("DWELL_PUSH_CREDENTIALS", raising=False)

    def start_agent(*options, prefix=()):
        usual = (
            "--push",
            server.url,
            "--cgroup",
            cgroup,
            "--spool",
            "spool",
            "--interval",
            "300ms",
        )
        process = start(*prefix, DWELL, "agent", *usual, *options)
        await_line(process, "pushing to")
        return process

    return start_agent


def await_line(process, text):
    """Reads byte by byte, so that the rest is left for finish()."""
    line = b""
    while not (text.encode() in line and line.endswith(b"\n")):
        byte = os.read(process.stderr.fileno(), 1)
        assert byte, f"it ended without saying '{text}': {line}"
        line += byte
    return line.decode().splitlines()[-1]


def end(process):
    """Stops an agent, and returns its counts by their first word, and its log."""
    process.send_signal(signal.SIGTERM)
    log = finish(process).stderr
    counts = re.findall(r"(\d[\d,]*) (?:profiles? )?(\w+)", log.splitlines()[-1])
    return {word: int(count.replace(",", "")) for count, word in counts}, log


@pytest.fixture
def sleeper(cgroup, start):
    """Gives each interval a profile, at no cost."""
    process = start(*inside(cgroup, "sleep", FOREVER_MS))
    wait_until(lambda: Path(f"/proc/{process.pid}/comm").read_text() == "sleep\n", "the exec")


def total_ms(pushes, through):
    return sum(push.profile.total(through) for push in pushes) / 1e6


def spooled():
    return sorted(Path("spool").glob("*.push"))


def test_cpu_and_off_cpu_profiles_are_whole_and_labelled(server, agent, cgroup, build):
    spin, hostile = build("spin.c"), os.fsdecode(b'./a"\xff\x1b')
    os.symlink(spin, hostile)
    server.listen()
    name_host = ("unshare", "--uts", "sh", "-ec", 'hostname web-1; exec "$@"', "sh")
    process = agent("--label", "env=prod", "--tenant", "team-a", "-F", "1000", prefix=name_host)
    run(*inside(cgroup / "inner", "sh", "-c", f"sleep 0.7 & {spin} 800; wait"))
    run(*inside(cgroup, hostile, 50))
    run(spin, 50)
    counts, _ = end(process)

    assert counts == {"sent": len(server.pushes)}
    assert not spooled()
    assert all(push.headers["X-Scope-OrgID"] == "team-a" for push in server.pushes)
    assert not any("Authorization" in push.headers for push in server.pushes)
    assert server.taken(host="web-1", env="prod") == server.pushes

    cpu = server.taken(__name__="process_cpu", process="spin", service_name="spin")
    assert {push.labels["cgroup"].split(cgroup.name)[1] for push in cpu} == {"/inner"}
    assert {push.profile.types[0] for push in cpu} == {"cpu/nanoseconds"}
    assert len({push.profile.head["Time"] for push in cpu}) == len(cpu) >= 2
    assert total_ms(cpu, "main") == pytest.approx(800, rel=0.15)
    assert total_ms(cpu, "heavy") == pytest.approx(600, rel=0.15)
    assert server.taken(process='a"\ufffd?')

    asleep = server.taken(__name__="off_cpu", process="sleep")
    assert {push.profile.types[0] for push in asleep} == {"off_cpu/nanoseconds"}
    assert 690 < total_ms(asleep, "clock_nanosleep") < 1000


def test_by_default_it_records_every_process(server, build):
    """In a PID namespace, with the unit's capabilities and the default spool."""
    server.listen()
    capabilities = re.findall(r"CAP_(\w+)", UNIT.read_text())
    bounds = "-all" + "".join(f",+{name.lower()}" for name in capabilities)
    script = f"""
        mount -t tmpfs none /var/lib
        setpriv --reuid 65534 {build("spin.c")} {FOREVER_MS} >/dev/null &
        setpriv --no-new-privs --bounding-set {bounds} {DWELL} agent --push {server.url}/ -d 700ms
        stat -c %a /var/lib/dwell/spool-*
    """
    assert run("unshare", "--pid", "--fork", "--mount-proc", "sh", "-ec", script).stdout == "700\n"
    assert {"sh", "spin"} <= {push.labels["process"] for push in server.pushes}
    (cpu,) = server.taken(__name__="process_cpu", process="spin")
    assert cpu.profile.total("work") > 0 and int(cpu.profile.head["Period"]) // 10**6 == 10
    assert server.taken(process="sh")[0].profile.total("do_wait") > 0


@pytest.mark.guest
def test_the_unit_runs_under_systemd(run_in_guest, build, tmp_path):
    """With no server, so that the profiles stay in the spool. The names are in a user's file."""
    program, names = tmp_path / "spin", tmp_path / "spin.debug"
    run("objcopy", "--only-keep-debug", build("spin.c"), names)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={names}", build("spin.c"), program)
    options = "DWELL_OPTIONS=--push http://127.0.0.1:4040 --interval 2s\nLD_LIBRARY_PATH=/work\n"
    units = {
        "dwell-agent.service": UNIT.read_text().replace("@bindir@", "/bin"),
        "../../default/dwell-agent": options,
    }
    script = """
        until ls /var/lib/dwell/*/*.push; do sleep 1; done
        chown user /work/spin /work/spin.debug
        su user -c '/work/spin 500'
        agent=$(pidof dwell)
        kill $agent
        while kill -0 $agent; do sleep 0.2; done
        cp /var/lib/dwell/*/*.push .
    """
    files = [program, names, "/usr/lib/x86_64-linux-gnu/libcurl.so.4"]
    spool = run_in_guest(script, files=files, units=units).directory
    pushes = [pyroscope.Push({}, path.read_bytes(), 0) for path in spool.glob("*.push")]
    programs = {push.labels["process"] for push in pushes}
    assert "systemd" in programs and not {"dwell", "kswapd0"} & programs
    spinning = [push for push in pushes if push.labels["process"] == "spin"]
    for push in spinning:
        push.read()
    assert {push.labels["service_name"] for push in spinning} == {"script"}
    assert total_ms(spinning, "heavy") > 100


def test_a_service_is_named_after_its_unit(server, agent, cgroup):
    server.listen()
    process = agent()
    (cgroup / "db.service").mkdir()
    try:
        run(*inside(cgroup / "db.service", "sleep", "0.1"))
        end(process)
    finally:
        (cgroup / "db.service").rmdir()
    assert {push.labels["service_name"] for push in server.taken(process="sleep")} == {"db"}


def test_large_profiles_go_in_parts(server, agent, cgroup, build):
    program = build("many_stacks.c", "-fno-ipa-icf")
    server.listen()
    process = agent("--interval", "10m", "--only", "context_switch")
    run(*inside(cgroup, program, 15))
    end(process)
    parts = server.taken(process="many_stacks")
    assert len({push.profile.head["Time"] for push in parts}) == len(parts) > 1
    paths = {tuple(frames) for push in parts for *_, frames in push.profile.samples}
    assert len(paths) > 16000


def test_an_outage_loses_nothing(server, agent, cgroup, build):
    process = agent("-F", "1000")
    run(*inside(cgroup, build("spin.c"), 400))
    assert "wait in the spool" in await_line(process, "cannot push")
    assert spooled() and {path.stat().st_mode & 0o777 for path in spooled()} == {0o600}
    server.listen()
    await_line(process, "takes profiles again")
    counts, _ = end(process)
    assert counts == {"sent": len({push.body for push in server.pushes})}
    assert total_ms(server.taken(__name__="process_cpu"), "main") == pytest.approx(400, rel=0.15)


def test_a_server_that_never_answers_stalls_nothing(server, agent, sleeper):
    released = threading.Event()
    server.answer = lambda push: released.wait() and pyroscope.accept(push)
    server.listen()
    try:
        process = agent("--interval", "100ms")
        wait_until(lambda: len(spooled()) >= 10, "profiles to gather")
        assert not server.pushes
    finally:
        released.set()
    assert set(end(process)[0]) == {"sent"}


def test_a_full_spool_drops_the_oldest_and_counts_them(server, agent, sleeper):
    process = agent("--interval", "100ms", "--spool-size", "16K")
    await_line(process, "3 dropped from the full spool")
    counts, _ = end(process)
    assert sum(path.stat().st_blocks * 512 for path in spooled()) <= 16 << 10
    assert counts["waiting"] == len(spooled()) == 4
    assert int(spooled()[-1].stem, 16) + 1 == counts["dropped"] + counts["waiting"]
    assert int(spooled()[0].stem, 16) >= counts["dropped"] - 1  # one may have been under way


def test_a_restart_sends_what_was_left(server, agent, sleeper, dwell, cgroup):
    process = agent("--interval", "100ms")
    wait_until(lambda: len(spooled()) >= 6, "profiles to gather")
    second = ("agent", "--push", server.url, "--cgroup", cgroup, "--spool", "spool")
    assert "another agent" in dwell.run(*second, status=1).stderr
    process.kill()
    finish(process, status=-signal.SIGKILL)

    short, zeroed, *whole, last = spooled()
    last.unlink()  # which the kill may have cut short
    left = {path.read_bytes() for path in whole}
    short.write_bytes(short.read_bytes()[:-1])
    zeroed.write_bytes(bytes(100))
    Path("spool/notes.push").write_text("not ours")
    server.listen()
    counts, _ = end(agent())
    assert counts == {"sent": len(server.pushes), "damaged": 2}
    assert left < {push.body for push in server.pushes}
    assert os.listdir("spool") == ["notes.push"]


def test_a_full_disk_does_not_stop_it(server, agent, sleeper):
    server.listen()
    full = "mkdir spool; mount -t tmpfs -o size=4k,mode=700 none spool; echo >spool/filler"
    process = agent(prefix=with_private_mounts(full))
    assert "No space left" in await_line(process, "wait in memory")
    assert end(process)[0] == {"sent": len(server.taken(process="sleep"))} != {"sent": 0}


@pytest.mark.parametrize("status", [400, 413])
def test_a_refused_profile_is_counted_and_not_sent_again(server, agent, sleeper, status):
    reason = b'{"code":"invalid_argument","message":"too old\x1b[2J"}'
    server.answer = lambda push: (200, {}, b"") if server.pushes else (status, {}, reason)
    server.listen()
    process = agent()
    assert "too old?[2J" in await_line(process, f"refused: HTTP {status}")
    wait_until(server.taken, "the next profile")
    assert end(process)[0] == {"sent": len(server.taken()), "refused": 1}
    assert len({push.body for push in server.pushes}) == len(server.pushes)


@pytest.mark.parametrize(
    "status, headers, text",
    [
        (429, {"Retry-After": "1"}, b"rate limit"),
        (503, {}, b""),
        (307, {"Location": "/elsewhere"}, b""),
        (202, {"Content-Type": "text/html"}, b"<h1>Log in</h1>"),
    ],
)
def test_other_failures_are_tried_again(server, agent, sleeper, status, headers, text):
    server.answer = lambda push: (200, {}, b"") if server.pushes else (status, headers, text)
    server.listen()
    process = agent()
    await_line(process, f"HTTP {status}")
    failed = server.pushes[0]
    wait_until(lambda: failed.body in [push.body for push in server.taken()], "another try")
    assert end(process)[0] == {"sent": len(server.taken())}
    (again,) = [push for push in server.taken() if push.body == failed.body]
    assert again.at_s - failed.at_s >= int(headers.get("Retry-After", 0))


def test_a_profile_that_always_fails_holds_up_no_other(server, agent, sleeper):
    def fail_the_first(push):
        is_first = not server.pushes or push.body == server.pushes[0].body
        return 500 if is_first else 200, {}, b""

    server.answer = fail_the_first
    server.listen()
    process = agent("--interval", "200ms")
    await_line(process, "refused: HTTP 500")
    assert end(process)[0] == {"sent": len(server.taken()), "refused": 1}
    assert len(server.taken()) >= 10


def test_credentials_can_be_mended_while_it_runs(server, agent, sleeper):
    expected = "Basic " + base64.b64encode(b"42:s3cret word").decode()
    server.answer = lambda push: (
        200 if push.headers["Authorization"] == expected else 401,
        {},
        b"",
    )
    server.listen()
    Path("secret").write_text("wrong-token\n")
    process = agent("--credentials", "secret")
    complaint = await_line(process, "HTTP 401")
    Path("secret").write_bytes(b"\xef\xbb\xbf# for the test\r\n\r\n42:s3cret word\r\n")
    wait_until(server.taken, "a profile")
    counts, log = end(process)
    assert set(counts) == {"sent"} and "--credentials" in complaint
    assert server.pushes[0].headers["Authorization"] == "Bearer wrong-token"
    assert "wrong-token" not in complaint + log and "s3cret" not in log


def test_tls_is_verified(server, agent, sleeper, monkeypatch):
    subject = ("-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    key = ("-newkey", "ed25519", "-nodes", "-keyout", "key")
    run("openssl", "req", "-x509", *key, *subject, "-out", "certificate")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("certificate", "key")
    server.socket = context.wrap_socket(server.socket, server_side=True)
    server.prefix = "/behind/a/proxy"
    server.url = server.url.replace("http", "https") + server.prefix
    server.listen()
    monkeypatch.setenv("DWELL_PUSH_CREDENTIALS", "a-token")

    distrustful = agent()
    assert "certificate" in await_line(distrustful, "cannot push")
    assert end(distrustful)[0]["sent"] == 0
    assert set(end(agent("--ca-file", "certificate"))[0]) == {"sent"}
    assert {push.headers["Authorization"] for push in server.pushes} == {"Bearer a-token"}


def test_a_limited_run_fails_if_profiles_did_not_arrive(agent, sleeper):
    assert "0 profiles sent, 1 waiting" in finish(agent("-d", "200ms"), status=1).stderr


@pytest.mark.parametrize(
    "options, status, advice",
    [
        ("", 2, "--push is missing"),
        ("--push 127.0.0.1:{port}", 1, "http://HOST:4040"),
        ("--push http://me:s3cret@127.0.0.1:{port}", 1, "--credentials FILE"),
        ("--push http://0.0.0.0:{port} --credentials one", 1, "use https"),
        ("--push {url} --credentials two", 1, "has 2 lines"),
        ("--push {url} --credentials absent", 1, "No such file"),
        ("--push {url} --tenant a|b", 1, "is no tenant"),
        ("--push {url} --spool public", 1, "other users can write"),
        ("--push {url} --label __name__=x", 2, "NAME=VALUE"),
        ("--push {url} --interval 1ms", 2, "between"),
        ("--push {url} --only syscall", 2, "only the types"),
        ("--push {url} --args", 2, "unrecognized option"),
        ("--push {url} -- true", 2, "runs no command"),
    ],
)
def test_bad_options(dwell, server, cgroup, options, status, advice):
    Path("one").write_text("s3cret\n")
    Path("two").write_text("me\ns3cret\n")
    Path("public").mkdir()
    Path("public").chmod(0o777)
    words = options.format(url=server.url, port=server.server_port).split()
    message = dwell.run("agent", "--cgroup", cgroup, "--spool=spool", *words, status=status).stderr
    assert advice in message and "s3cret" not in message
    assert not os.path.exists("spool")

"""Other projects' programs, reading what dwell exports."""

import ast
import contextlib
import json
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from harness import TOP, run, wait_until


def pprof(path, *options):
    return run("go", "tool", "pprof", "-symbolize=none", *options, path).stdout


@dataclass
class Pprof:
    """What `pprof -raw` lists."""

    head: dict
    types: list
    samples: list = field(default_factory=list)  # of (values, labels, frames outermost first)

    @classmethod
    def read(cls, path):
        head, samples, locations, _ = re.split(
            r"^(?:Samples:|Locations|Mappings)$\n", pprof(path, "-raw"), flags=re.M
        )
        types, *lines = samples.split("\n")[:-1]
        profile = cls(dict(re.findall(r"(\w+): (.*)", head)), types.replace("[dflt]", "").split())
        frames = defaultdict(list)
        for line in locations.split("\n")[:-1]:
            if start := re.match(r" *(\d+): 0x\w+ (M=\d+ )?", line):
                number = start[1]
            name = line[start.end() if start else 13 :]
            frames[number].append(re.fullmatch(r"(.*?) (?:[./].*)?:\d+ s=0\(\)", name)[1])
        for line in lines:
            if sample := re.fullmatch(r"([ \d]+): ([ \d]*)", line):
                stack = [name for number in sample[2].split() for name in frames[number]]
                profile.samples.append(([int(v) for v in sample[1].split()], {}, stack[::-1]))
            else:
                key, value = re.fullmatch(r" +(\w+):\[(.*)\]", line).groups()
                profile.samples[-1][1][key] = value
        return profile

    def total(self, through=None):
        return sum(v[-1] for v, _, frames in self.samples if not through or through in frames)


def callgrind_totals(path, *options):
    """The last event's figure for each function."""
    report = run("callgrind_annotate", "--auto=no", "--threshold=100", *options, path)
    assert not report.stderr
    totals = Counter()
    rows = re.findall(r"^(?: *([\d,]+|\.)(?: \( ?[\d.]+%\))?)+ +(\S.*)$", report.stdout, re.M)
    for figure, where in rows:
        function = re.fullmatch(r"(?:[^:]*:)?(.*?)(?: \[(?:/.*|\[\w+\]|\?\?\?)\])?", where)[1]
        totals[function] += int(figure.replace(",", "").replace(".", "0"))
    return totals


def speedscope(*paths):
    """For each file, {profile's name: (unit, Counter of stacks)}, as speedscope saves it."""
    run("node", TOP / "viewer/tests/speedscope.js", *paths)
    for path in paths:
        saved = json.loads(Path(f"{path}.saved").read_text())
        profiles = {}
        for profile in saved["profiles"]:
            stacks, stack, at = Counter(), [], 0
            for event in profile["events"]:
                stacks[tuple(stack)] += event["at"] - at
                at = event["at"]
                if event["type"] == "O":
                    stack.append(saved["shared"]["frames"][event["frame"]]["name"])
                else:
                    stack.pop()
            profiles[profile["name"]] = (profile["unit"], +stacks)
        yield profiles


@contextlib.contextmanager
def firefox_profiler(path):
    """Gives a function that runs a command of the Firefox Profiler's CLI on the file."""
    environment = os.environ | {"PROFILER_CLI_SESSION_DIR": str(Path("sessions").resolve())}

    def command(*words, **options):
        program = TOP / "viewer/node_modules/.bin/profiler-cli"
        return run(program, *words, "--session", "test", env=environment, **options)

    try:
        # It has no cause to ask for names; if it did, it would ask nobody outside.
        load = command("load", path, "--symbol-server", "http://127.0.0.1:1", status=None)
        if load.returncode:  # it gives its daemon only half a second to start
            assert "still starting" in load.stderr
            wait_until(lambda: not command("status", status=None).returncode, "the profile to load")
        yield lambda *words: json.loads(command(*words, "--json").stdout)
    finally:
        command("stop", status=None)


def decode_protobuf(schema, message, path):
    """protoc's reading of a file, as dictionaries in which every field is a list."""
    with open(path, "rb") as encoded:
        command = ("protoc", f"-I{schema.parent}", f"--decode={message}", schema)
        text = run(*command, stdin=encoded).stdout
    nest = [defaultdict(list)]
    for line in text.splitlines():
        key, _, value = line.strip().partition(" ")
        if key == "}":
            nest.pop()
        elif value == "{":
            nest.append(defaultdict(list))
            nest[-2][key].append(nest[-1])
        elif value.startswith('"'):
            nest[-1][key[:-1]].append(ast.literal_eval("b" + value))
        else:
            nest[-1][key[:-1]].append(value if value[0].isalpha() else int(value))
    return nest[0]

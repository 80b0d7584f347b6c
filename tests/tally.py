"""Adds up the results of scripts/test, and exits 1 unless all is well.

Usage: tally.py RESULTS_DIRECTORY [FAILED_STEP...]
"""

import json
import os
import re
import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def unit_outcomes(log):
    """One outcome for each cmocka case, from the TAP output in Meson's log."""
    for program in map(json.loads, log.read_text().splitlines()):
        cases = re.findall(r"^(?:not )?ok \d+ .*", program.get("stdout", ""), re.MULTILINE)
        outcomes = [
            "skipped" if "# SKIP" in case else "passed" if case.startswith("ok") else "failed"
            for case in cases
        ]
        yield from outcomes
        if program["result"] == "SKIP":
            yield "skipped"
        elif program["result"] != "OK" and "failed" not in outcomes:
            yield "failed"  # a crash, or a leak found at exit


def scenario_outcomes(junit):
    for case in ElementTree.parse(junit).iter("testcase"):
        tags = {child.tag for child in case}
        yield "failed" if tags & {"failure", "error"} else (
            "skipped" if "skipped" in tags else "passed"
        )


def main(results, *failed_steps):
    counts = Counter(passed=0, failed=0, skipped=0)
    for log in Path(results).glob("*.json"):
        counts.update(unit_outcomes(log))
    for junit in Path(results).glob("*.xml"):
        counts.update(scenario_outcomes(junit))

    for step in failed_steps:
        print(f"FAILED: {step}")
    counts["failed"] = max(counts["failed"], len(failed_steps))
    if counts["skipped"] and os.environ.get("CI") == "true" and os.geteuid() == 0:
        print(f"FAILED: {counts['skipped']} skipped, but as root in CI every test can run")
        counts["failed"] += counts["skipped"]
        counts["skipped"] = 0

    print(", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return 1 if counts["failed"] or not counts["passed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

"""Counts the test cases of one `bazel test`, from its build events. Bazel itself reports a skipped case as passed."""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree


@dataclass
class Tally:
    passed: int = 0
    failed: int = 0
    skips: list[str] = field(default_factory=list)


def read_googletest(report: ElementTree.Element) -> Tally:
    tally = Tally()
    for case in report.iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        if case.find("failure") is not None:
            tally.failed += 1
        elif (skip := case.find("skipped")) is not None:
            tally.skips.append(f"{name}: {' '.join(skip.get('message', '').split())}")
        elif case.get("status") == "notrun":
            tally.skips.append(f"{name}: disabled")
        else:
            tally.passed += 1
    return tally


def read_log(log: str) -> Tally:
    """Reads Python's unittest, or else a program that is one test and may print `SKIPPED: reason`."""
    closing = re.search(r"^Ran (\d+) tests? in .*\n\n(.*)", log, re.MULTILINE)
    if not closing:
        skips = re.findall(r"^SKIPPED: (.*)", log, re.MULTILINE)
        return Tally(passed=0 if skips else 1, skips=skips)
    counts = {kind: int(count) for kind, count in re.findall(r"(\w+)=(\d+)", closing[2])}
    failed = counts.get("failures", 0) + counts.get("errors", 0)
    skips = re.findall(r"^.*\bskipped ['\"].*", log, re.MULTILINE)
    skips += ["no reason was printed"] * (counts.get("skipped", 0) - len(skips))
    return Tally(max(0, int(closing[1]) - failed - len(skips)), failed, skips)


def read_run(outputs: dict[str, Path], succeeded: bool) -> Tally:
    report = ElementTree.parse(outputs["test.xml"]).getroot() if "test.xml" in outputs else None
    if report is not None and report.get("name") == "AllTests":
        tally = read_googletest(report)
    else:
        tally = read_log(outputs["test.log"].read_text(errors="replace"))
    # A crash, a timeout or a leak fails a program without failing any of its cases. So does having no cases.
    if not tally.failed and not (succeeded and (tally.passed or tally.skips)):
        tally.passed, tally.failed = max(0, tally.passed - 1), 1
    return tally


def read_events(events: Path) -> Tally:
    total = Tally()
    for line in events.read_text().splitlines():
        event = json.loads(line)
        if result := event.get("testResult"):
            outputs = {file["name"]: Path(unquote(urlparse(file["uri"]).path)) for file in result["testActionOutput"]}
            run = read_run(outputs, result["status"] == "PASSED")
            total.passed += run.passed
            total.failed += run.failed
            total.skips += [f"{event['id']['testResult']['label']}: {skip}" for skip in run.skips]
        elif "completed" in event and not event["completed"].get("success"):
            total.failed += 1
    return total


def report(tally: Tally) -> int:
    """Prints the skips and the closing line, and returns the exit status."""
    for skip in tally.skips:
        print("Skipped", skip)
    if tally.skips and os.environ.get("CI") == "true":
        print("In CI a skip is a failure.")
        tally = Tally(tally.passed, tally.failed + len(tally.skips))
    print(f"{tally.passed} passed, {tally.failed} failed" + (f", {len(tally.skips)} skipped" if tally.skips else ""))
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(report(read_events(Path(sys.argv[1]))))

"""Counts the test cases of one `bazel test`, from its build events. Bazel itself reports a skipped case as passed."""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

EXCERPT_LINES = 4


@dataclass
class Failure:
    name: str
    excerpt: list[str]


@dataclass
class Tally:
    passed: int = 0
    failures: list[Failure] = field(default_factory=list)
    skips: list[str] = field(default_factory=list)


def nonblank_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def excerpt(message: str) -> list[str]:
    """The first line, which says what was expected or where, and the last few."""
    lines = nonblank_lines(message)
    return lines[:1] + lines[1:][1 - EXCERPT_LINES:]


def excerpt_of_traceback(text: str) -> list[str]:
    """Of the last exception, led by the test's own line, since the innermost frame is often the harness's."""
    traceback = text.rpartition("Traceback (most recent call last):\n")[2]
    places = re.findall(r'^  File ".*?(\w+_test\.py)", line (\d+)', traceback, re.MULTILINE)
    message = re.sub(r"\A(  .*\n)*", "", traceback)
    return excerpt(f"{':'.join(places[-1])}: {message}" if places else message)


def read_googletest(report: ElementTree.Element) -> Tally:
    tally = Tally()
    for case in report.iter("testcase"):
        name = f"{case.get('classname')}.{case.get('name')}"
        if (failure := case.find("failure")) is not None:
            tally.failures.append(Failure(name, excerpt(failure.get("message", ""))))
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
    sections = re.findall(r"^={70}\n(?:FAIL|ERROR): \S+ \((.*?)\)(.*)\n(?s:(.*?))(?=^={70}$|^-{70}\nRan )",
                          log[:closing.end()], re.MULTILINE)
    failures = [Failure(".".join(case.split(".")[-2:]) + subtest, excerpt_of_traceback(text))
                for case, subtest, text in sections[:failed]]
    failures += [Failure("no name was printed", [])] * (failed - len(failures))
    skips = re.findall(r"^.*\bskipped ['\"].*", log, re.MULTILINE)
    skips += ["no reason was printed"] * (counts.get("skipped", 0) - len(skips))
    return Tally(max(0, int(closing[1]) - failed - len(skips)), failures, skips)


def read_run(outputs: dict[str, Path], status: str) -> Tally:
    log = outputs["test.log"].read_text(errors="replace")
    report = ElementTree.parse(outputs["test.xml"]).getroot() if "test.xml" in outputs else None
    if report is not None and report.get("name") == "AllTests":
        tally = read_googletest(report)
    else:
        tally = read_log(log)
    # A crash, a timeout or a leak fails a program without failing any of its cases. So does having no cases.
    if not tally.failures and not (status == "PASSED" and (tally.passed or tally.skips)):
        tally.passed = max(0, tally.passed - 1)
        name = "it has no cases" if status == "PASSED" else f"the program, with status {status}"
        tally.failures.append(Failure(name, nonblank_lines(log)[-EXCERPT_LINES:]))
    return tally


def read_events(events: Path) -> Tally:
    total = Tally()
    for line in events.read_text().splitlines():
        event = json.loads(line)
        if result := event.get("testResult"):
            outputs = {file["name"]: Path(unquote(urlparse(file["uri"]).path)) for file in result["testActionOutput"]}
            run = read_run(outputs, result["status"])
            label = event["id"]["testResult"]["label"]
            total.passed += run.passed
            total.failures += [Failure(f"{label}: {failure.name}", failure.excerpt) for failure in run.failures]
            total.skips += [f"{label}: {skip}" for skip in run.skips]
        elif "completed" in event and not event["completed"].get("success"):
            label = event["id"].get("targetCompleted", {}).get("label", "//...")
            total.failures.append(Failure(f"{label}: it did not build", []))
    return total


def report(tally: Tally) -> int:
    """Prints the failures, the skips and the closing line, which .ci/run reads. Returns the exit status."""
    for failure in tally.failures:
        print(f"Failed {failure.name}", *failure.excerpt, sep="\n  | ")
    for skip in tally.skips:
        print("Skipped", skip)
    failed, skipped = len(tally.failures), len(tally.skips)
    if skipped and os.environ.get("CI") == "true":
        print("In CI a skip is a failure.")
        failed, skipped = failed + skipped, 0
    print(f"{tally.passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(report(read_events(Path(sys.argv[1]))))

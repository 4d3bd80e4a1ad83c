"""Runs a module's tests in private namespaces, and reports each to Bazel: `runner MODULE [unittest's options]`."""

import os
import re
import sys
import time
import unittest
from typing import Any
from xml.etree import ElementTree

from tests.support.harness import LabTest, isolate


class Result(unittest.TextTestResult):
    """Times each test, and shows what a failed one's processes said before the lab is reset."""

    seconds: dict[str, float] = {}

    def startTest(self, test: unittest.TestCase) -> None:
        self.seconds[test.id()] = -time.monotonic()
        super().startTest(test)

    def stopTest(self, test: unittest.TestCase) -> None:
        super().stopTest(test)
        self.seconds[test.id()] += time.monotonic()

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        super().addFailure(test, err)
        if isinstance(test, LabTest):
            print(test.lab.transcript(), file=sys.stderr)


def write_junit(result: unittest.TestResult, name: str, path: str) -> None:
    outcomes = {"failure": result.failures, "error": result.errors, "skipped": result.skipped}
    notes = {test.id(): (tag, text) for tag, entries in outcomes.items() for test, text in entries}
    tests = list(dict.fromkeys([*Result.seconds, *notes]))
    root = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(root, "testsuite", name=name, tests=str(len(tests)), errors=str(len(result.errors)),
                                   failures=str(len(result.failures)), skipped=str(len(result.skipped)))
    for test in tests:
        case = ElementTree.SubElement(suite, "testcase", name=test.removeprefix(f"{name}."), classname=name,
                                      time=f"{Result.seconds.get(test, 0):.3f}")
        if test in notes:
            tag, text = notes[test]
            ElementTree.SubElement(case, tag, message=re.sub(r"[\x00-\x08\x0b-\x1f]", "?", text))
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def main() -> None:
    isolate(privileged="FANFARE_LAB_PRIVILEGED" in os.environ)
    module, options = sys.argv[1], sys.argv[2:]
    for pattern in filter(None, os.environ.get("TESTBRIDGE_TEST_ONLY", "").split(",")):
        options += ["-k", pattern]
    runner = unittest.TextTestRunner(verbosity=2, resultclass=Result)
    result = unittest.main(module, argv=[module, *options], testRunner=runner, exit=False).result
    if "XML_OUTPUT_FILE" in os.environ:
        write_junit(result, module, os.environ["XML_OUTPUT_FILE"])
    if not result.testsRun and not result.skipped and result.wasSuccessful():
        sys.exit(f"no test of {module} matched")
    sys.exit(not result.wasSuccessful())


if __name__ == "__main__":
    main()

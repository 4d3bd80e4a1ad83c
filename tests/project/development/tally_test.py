"""What CI's closing line counts."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

GOOGLETEST = """<testsuites name="AllTests"><testsuite>
<testcase classname="A" name="Passes"/><testcase classname="A" name="AlsoPasses"/>{}</testsuite></testsuites>"""
SKIPPED_CASE = '<testcase classname="A" name="NeedsRoot"><skipped message="not root"/></testcase>'


class TallyTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory(suffix=" space")))

    def result(self, status="PASSED", xml="<testsuites/>", log=""):
        outputs = []
        for name, text in {"test.xml": xml, "test.log": log}.items():
            (self.folder / name).write_text(text)
            outputs.append({"name": name, "uri": (self.folder / name).as_uri()})
        return {"id": {"testResult": {"label": "//t"}}, "testResult": {"status": status, "testActionOutput": outputs}}

    def tally(self, event, ci=""):
        (self.folder / "events").write_text(json.dumps(event))
        done = subprocess.run([sys.executable, "-B", "-m", "tools.development.tally", self.folder / "events"],
                              env={"CI": ci}, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()

    def test_a_skip_shows_its_reason_and_fails_only_in_ci(self):
        event = self.result(xml=GOOGLETEST.format(SKIPPED_CASE))
        expected = ["Skipped //t: A.NeedsRoot: not root", "2 passed, 0 failed, 1 skipped"]
        self.assertEqual(self.tally(event), (0, expected))
        status, lines = self.tally(event, ci="true")
        self.assertEqual((status, lines[-1]), (1, "2 passed, 1 failed"))

    def test_reads_unittest(self):
        log = "test_a (m.T.test_a) ... skipped 'no qemu'\n\nRan 5 tests in 1.0s\n\nFAILED (failures=1, skipped=1)\n"
        status, lines = self.tally(self.result("FAILED", log=log))
        self.assertIn("no qemu", lines[0])
        self.assertEqual((status, lines[-1]), (1, "3 passed, 1 failed, 1 skipped"))

    def test_reads_a_plain_program(self):
        self.assertEqual(self.tally(self.result()), (0, ["1 passed, 0 failed"]))
        self.assertEqual(self.tally(self.result(log="SKIPPED: no tool\n"), ci="true")[0], 1)

    def test_a_leak_after_the_last_case_is_a_failure(self):
        self.assertEqual(self.tally(self.result("FAILED", GOOGLETEST.format(""))), (1, ["1 passed, 1 failed"]))

    def test_a_program_without_cases_is_a_failure(self):
        self.assertEqual(self.tally(self.result(xml='<testsuites name="AllTests"/>')), (1, ["0 passed, 1 failed"]))

    def test_a_target_that_did_not_build_is_a_failure(self):
        self.assertEqual(self.tally({"id": {}, "completed": {}}), (1, ["0 passed, 1 failed"]))

    def ci(self, dev):
        for name in (".ci", "tools"):
            (self.folder / name).mkdir(exist_ok=True)
        shutil.copy(".ci/run", self.folder / ".ci/run")
        (self.folder / "tools/dev").write_text(f'#!/bin/sh\ntest "$CI" = true || exit 9\n{dev}\n')
        (self.folder / "tools/dev").chmod(0o755)
        done = subprocess.run(["bash", self.folder / ".ci/run"],
                              env={"PATH": os.defpath}, capture_output=True, text=True)
        return done.returncode, done.stdout.splitlines()[-1], done.stdout.count("=== ")

    def test_ci_adds_up_its_steps(self):
        status, closing, steps = self.ci("echo 7 passed, 0 failed")
        self.assertEqual((status, closing), (0, f"{7 * steps} passed, 0 failed"))

    def test_ci_fails_for_a_step_that_dies_whatever_it_printed_and_carries_on(self):
        for last_words in ("0 passed, 0 failed", "crashed"):
            status, closing, steps = self.ci(f'test "$1" != lint || {{ echo {last_words}; exit 1; }}')
            self.assertEqual((status, closing), (1, f"{steps - 1} passed, 1 failed"))

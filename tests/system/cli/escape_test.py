"""Symbols as topics, from the command line: `fanfare escape`, `unescape`, and the refusals that spell the escape."""

import os
import pty
import re
import subprocess

from tests.support.harness import LabTest

FANFARE = "tools/fanfare"


class EscapeTest(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("host")

    def test_each_symbol_is_a_line_and_comes_back(self):
        symbols = ["ES H4", "BRK.B", ".SPX", "*", "AAPL", "", "-x", "5%", "7203.東"]
        segments = ["ES%20H4", "BRK%2EB", "%2ESPX", "%2A", "AAPL", "%", "-x", "5%25", "7203%2E東"]
        self.assertEqual(self.host.run(FANFARE, "escape", "--", *symbols).splitlines(), segments)
        self.assertEqual(self.host.run(FANFARE, "unescape", "--", *segments).splitlines(), symbols)

    def test_a_refusal_prints_no_half_answer(self):
        for words, message in [(["escape", "a", "." * 67], "200 bytes once it is escaped"),
                               (["escape", "-SPX"], "put -- before"), (["escape"], "SYMBOL is missing"),
                               (["unescape", "a", "BRK%2eB"], 'write "BRK%2EB"')]:
            process = self.host.start(FANFARE, *words).finish(2)
            self.assertIn(message, process.stderr)
            self.assertEqual(process.stdout, b"")

    def test_a_pipe_gets_the_bytes_and_a_terminal_nothing_to_obey(self):
        command = [FANFARE, "unescape", "%1B[2J%00%FF"]
        self.assertEqual(subprocess.check_output(command), b"\x1b[2J\x00\xff\n")
        terminal, far_end = pty.openpty()
        subprocess.run(command, stdout=far_end, check=True)
        self.assertEqual(os.read(terminal, 100).strip(), rb"\x1b[2J\x00\xff")
        os.close(terminal)
        os.close(far_end)

    def test_the_spelling_in_a_refusal_reaches_a_wildcard_as_the_symbol(self):
        config = "--config", self.lab.write("config.yaml", "topics: {md.*: {}}")
        for symbol in ["ES H4", "BRK.B", ".SPX", "BP.", "*", "ES#1"]:
            refusal = self.host.start(FANFARE, "pub", f"md.{symbol}", *config).finish(2).stderr
            spelling = re.search(r'write "(.*)", as `fanfare escape`', refusal)[1]
            sub = self.host.start(FANFARE, "sub", "md.*", "--count", 1, "--verbose", *config)
            sub.wait_for("^ready$")
            self.host.run(FANFARE, "pub", spelling, self.lab.write("line", "x\n"), "--wait-for", 1, *config)
            segment = re.search(r"(?m)^md\.(\S+) stream \w+ sequence 1", sub.finish().stderr)[1]
            self.assertEqual(self.host.run(FANFARE, "unescape", segment), f"{symbol}\n")

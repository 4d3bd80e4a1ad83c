"""Release 1.0 takes every escaped symbol as one segment of a topic."""

import json
import re

from tests.compat import release
from tests.compat.interop import TODAY
from tests.support.harness import LabTest


class SymbolNamesTest(LabTest):
    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def escaped(self, symbols):
        return self.source.run(TODAY, "escape", "--", *symbols).removesuffix("\n").split("\n")

    def test_1_0_accepts_the_escape_of_every_byte_and_character(self):
        lone_bytes = [bytes([byte]).decode(errors="surrogateescape") for byte in range(1, 256)]
        characters = "".join(chr(code) for code in [*range(0x80, 0xd800), *range(0xe000, 0x10100), 0x10ffff])
        symbols = ["", "**", *lone_bytes, *(characters[i:i + 20] for i in range(0, len(characters), 20))]
        topics = [f"md.{segment}" for segment in [*self.escaped(symbols), "%00"]]
        self.assertEqual(len(set(topics)), len(symbols) + 1)

        config = self.lab.write("config.yaml", "topics: {md.*: {channels: 1}}")
        report = self.source.run(release.COMMAND, "check", config, *topics)
        self.assertEqual(report.count(" md.*#0 "), len(topics) + 1)
        self.source.start(release.COMMAND, "check", config, "md.BRK.B").finish(2)

    def test_either_release_publishes_a_symbol_to_both(self):
        config = "--config", self.lab.write("config.yaml", json.dumps({"rails": [{"interface": "eth0"}]}))
        topics = [f"md.{segment}" for segment in self.escaped(["ES H4", "BRK.B", ".SPX", "*"])]
        programs = [release.COMMAND, TODAY]
        subscribers = [host.start(program, "sub", "md.*", "--count", 2 * len(topics), "--verbose", *config)
                       for program in programs for host in (self.source, self.sink)]
        for subscriber in subscribers:
            subscriber.wait_for("^ready$")
        line = self.lab.write("line", "x\n")
        for program in programs:
            publishers = [self.source.start(program, "pub", topic, line, "--wait-for", 4, *config) for topic in topics]
            for publisher in publishers:
                publisher.finish()
        for subscriber in subscribers:
            received = re.findall(r"(?m)^(\S+) stream \w+ sequence 1", subscriber.finish().stderr)
            self.assertCountEqual(received, 2 * topics)

"""Programs, command lines and YAML written against version 1."""

from tests.support.harness import LabTest

FANFARE = "tools/fanfare"
EVERY_KEY = "tests/compat/every_key_v1.yaml"
LAYOUTS = """\
message 8 16 32 40 48
event 4 8 24 32 40 48 56
sizes 1024 40
last enumerators 10 10 5
flags 1 1 2 4
"""


class Version1Test(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("user")

    def subscribe(self, *arguments):
        sub = self.host.start(FANFARE, "sub", *arguments, "--timeout", "30s")
        sub.wait_for(r"(?m)^ready$")
        return sub

    def test_the_cpp_program_runs(self):
        self.assertEqual(self.host.run("tests/compat/cpp_api_v1", EVERY_KEY), "ok\n")

    def test_the_c_program_relays_between_two_commands(self):
        sub = self.subscribe("out", "--count", "2")
        relay = self.host.start("tests/compat/c_api_v1")
        relay.wait_for(r"ready 1\.")
        self.host.run(FANFARE, "pub", "in", self.lab.write("message", "hello\n"), "--wait-for", "1")
        self.assertEqual(relay.finish().stdout.decode(), LAYOUTS)
        self.assertEqual(sub.finish().stdout, b"hello\nin\n")

    def test_each_format_keeps_its_framing(self):
        cases = [
            ("lines", b"a\r\n\nb", 3, b"a\r\n\nb\n"),
            ("u16", b"\0\2a\n\0\0", 2, b"\0\2a\n\0\0"),
            ("whole", b"a\n\0b", 1, b"a\n\0b"),
        ]
        for name, sent, count, received in cases:
            shared = ["--format", name, "--config", self.lab.write("v1.yaml", f"domain: {name}")]
            sub = self.subscribe("a.*", *shared, "--count", str(2 * count), "--from", "live")
            self.host.run(FANFARE, "pub", "a.b", self.lab.write("input", sent), *shared, "--repeat", "2",
                          "--rate", "1000", "--wait-for", "1", "--timeout", "30s")
            self.assertEqual(sub.finish().stdout, 2 * received)

    def test_exit_statuses(self):
        cases = [
            (0, "check", EVERY_KEY),
            (1, "sub", "a", "--count", "1", "--from", "oldest", "--timeout", "100ms"),
            (1, "pub", "a", self.lab.write("truncated", b"\0\2a"), "--format", "u16"),
            (2, "sub", "a", "--from", "nowhere"),
            (2, "check", self.lab.write("wrong.yaml", "qkey: 0x80000000")),
        ]
        for status, *arguments in cases:
            self.assertEqual(self.host.start(FANFARE, *arguments).wait(), status, arguments)

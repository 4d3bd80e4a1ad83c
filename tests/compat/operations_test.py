"""What operators' files and scripts depend on, against release 1.0's own command: YAML, flags and metrics."""

import re
from pathlib import Path

from tests.compat import release
from tests.compat.interop import TODAY
from tests.support.harness import LabTest

METRICS_ADDRESS = "127.0.0.1:9464"


class OperationsTest(LabTest):
    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("user")

    def test_a_file_has_the_same_settings_and_hash_in_both_releases(self):
        def checked(program, file):
            text = self.host.run(program, "check", file)
            return re.findall(r"\b[0-9a-f]{16}\b", text)[0], re.findall(r"(?m)^[^#\n].*", text)

        examples = sorted(release.SOURCE.glob("config/examples/*.yaml"))
        self.assertTrue(examples)
        for file in [Path("/dev/null"), release.SOURCE / "tests/compat/every_key_v1.yaml", *examples]:
            printed_today = self.lab.write("printed.yaml", self.host.run(TODAY, "check", file))
            self.assertEqual(checked(TODAY, file), checked(release.COMMAND, file), file)
            self.assertEqual(checked(release.COMMAND, printed_today), checked(release.COMMAND, file), file)

    def test_every_command_keeps_its_flags(self):
        def flags(program, name):
            return set(re.findall(r"--[a-z-]+", self.host.run(program, name, "--help")))

        for name in ["demo", "pub", "sub", "bench", "top", "check", "devices", "doctor"]:
            self.assertIn("--help", flags(release.COMMAND, name))
            self.assertEqual(flags(release.COMMAND, name) - flags(TODAY, name), set(), name)

    def metrics(self, program, verb):
        """The types, and each sample's name with its labels' names, of a node that has a peer."""
        settings = "shared_memory: false\n"
        watched = self.lab.write("watched.yaml", f"{settings}metrics: {{listen: '{METRICS_ADDRESS}'}}")
        peer = self.lab.write("peer.yaml", settings)
        sub = self.host.start(program, "sub", "a", "--config", watched if verb == "sub" else peer)
        self.host.start(program, "pub", "a", self.lab.write("line", "x\n"), "--wait-for", 1, "--rate", 100,
                        "--repeat", 100_000, "--config", watched if verb == "pub" else peer)
        sub.wait_for_bytes(1)
        page = self.host.run("curl", "--silent", "--fail", "--noproxy", "*", f"http://{METRICS_ADDRESS}/metrics")
        self.lab.reset()
        samples = re.findall(r"(?m)^(\w+)(\{.*\})? ", page)
        return {*re.findall(r"(?m)^# TYPE .*", page),
                *(" ".join([name, *sorted(re.findall(r'(\w+)="', labels))]) for name, labels in samples)}

    def test_every_metric_keeps_its_name_type_and_labels(self):
        for verb in ("pub", "sub"):
            promised = self.metrics(release.COMMAND, verb)
            self.assertIn("# TYPE fanfare_malformed_packets_total counter", promised)
            self.assertEqual(promised - self.metrics(TODAY, verb), set(), verb)

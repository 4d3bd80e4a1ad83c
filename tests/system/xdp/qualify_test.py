"""`fanfare qualify` on an XDP rail, between namespaces."""

import signal

from tests.support.harness import Direction, LabTest
from tests.support.scenarios import command, qualify

XDP = {"transport": "xdp"}


class Qualify(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hosts = cls.a, cls.b = cls.lab.namespaces("aldebaran", "betelgeuse")

    def test_it_passes_and_reports_the_mode_that_auto_chose(self):
        report = qualify.expect_pass(self.hosts, command.write_config(self.lab, [XDP]), secrets=["eth0"])
        rails = [host["rails"][0] for host in report["hosts"]]
        modes = [(rail["settings"]["xdp_mode"], rail["xdp_mode_used"]) for rail in rails]
        self.assertEqual(modes, [("auto", "native")] * 2)

    def test_it_tests_the_network_without_attaching_the_program(self):
        calls = self.a.ports[0].count(Direction.OUT, f"{command.MULTICAST} meta l4proto udp")
        process = qualify.start(self.a, command.write_config(self.lab, [XDP]))
        process.wait_until(lambda: calls.packets, "its first call")
        self.assertNotIn("xdp", self.a.run("ip", "link", "show", "eth0"))
        process.signal(signal.SIGINT)
        self.assertEqual(qualify.report_of(process, 1)["hosts"][0]["stopped_at"], "network")

    def test_it_names_what_xdp_lacks_without_waiting_for_the_other_host(self):
        alone = qualify.start(self.a, command.write_config(self.lab, [{**XDP, "queues": [99]}]))
        self.assertIn("eth0 has no receive queue 99", alone.finish(1).stderr)

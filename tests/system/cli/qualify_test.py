"""`fanfare qualify` on UDP rails. That its contract check can fail is tested on the double."""

import getpass
import signal

from tests.support.harness import Direction, LabTest, wait_until
from tests.support.scenarios import command, qualify

UDP = {"transport": "udp"}
CHECKS = ["multicast_sizes", "unicast_sizes", "bursts", "mixed_bursts", "loopback", "membership", "wake_up",
          "receive_capacity"]


class Qualify(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.hosts = cls.a, cls.b = cls.lab.namespaces("aldebaran", "betelgeuse")
        cls.secrets = ["aldebaran", "betelgeuse", "eth0", "eth1", "hedgefund", getpass.getuser()]

    def config(self, *rails, **settings):
        return command.write_config(self.lab, rails or [UDP], domain="hedgefund", name="hedgefund", **settings)

    def failure_of(self, process):
        report = qualify.report_of(process, 1, self.secrets)
        self.assertFalse(report["passed"])
        (host,) = report["hosts"]
        return host

    def test_default_settings_pass_and_send_nothing_to_the_domains_groups(self):
        ours = self.a.ports[0].count(Direction.BOTH, "ip daddr 239.192.0.0/14")
        domains = self.a.ports[0].count(Direction.BOTH, "meta l4proto udp ip daddr 239.10.0.0/16")
        report = qualify.expect_pass(self.hosts, self.config(group_base="239.10.0.0"), secrets=self.secrets)
        self.assertGreater(ours.packets, 2 * 1457)
        self.assertEqual(domains.packets, 0)

        leader, follower = (host["rails"][0] for host in report["hosts"])
        for rail in (leader, follower):
            self.assertEqual((rail["adapter"]["driver"], rail["adapter"]["mtu"]), ("veth", 1500))
            self.assertEqual(list(rail["contract"]), CHECKS)
            self.assertGreaterEqual(rail["contract"]["multicast_sizes"]["arrived"], 1472 - 15)
            self.assertGreater(rail["repair"]["repaired"], 0)
            self.assertAlmostEqual(rail["repair"]["dropped"] / rail["repair"]["packets"], 0.05, delta=0.04)
        speed = {figures["name"]: figures for figures in leader["speed"]}
        self.assertEqual(list(speed), ["bare", "with loss", "small messages", "large messages"])
        self.assertEqual(speed["with loss"]["paced_us"]["samples"], 300)
        self.assertGreater(speed["small messages"]["round_trip_us"]["p50"], 0)
        self.assertEqual(speed["large messages"]["throughput"]["delivered"],
                         speed["large messages"]["throughput"]["sent"])

    def test_each_rail_is_tested_by_itself_also_without_multicast_and_through_real_loss(self):
        peers = {**UDP, "peers": [host.ports[1].address for host in self.hosts]}
        lost = self.b.ports[0].lose(1)
        chosen = self.a.ports[0].count(Direction.OUT, "ip daddr 239.10.8.0/28")
        report = qualify.expect_pass(self.hosts, self.config(UDP, peers, threading="caller"),
                                     "--group-base", "239.10.8.0", secrets=self.secrets)
        self.assertGreater(min(lost.packets, chosen.packets), 0)
        lossy, clean = report["hosts"][0]["rails"]
        self.assertEqual((lossy["settings"]["multicast"], clean["settings"]["multicast"]), (True, False))
        self.assertGreater(clean["speed"][0]["round_trip_us"]["samples"], 0)
        sizes = lossy["contract"]["multicast_sizes"]
        self.assertLess(sizes["arrived"], sizes["sent"])

    def test_it_will_not_run_beside_a_node_and_sends_it_nothing(self):
        config = self.config()
        (subscriber,) = command.subscribe([self.b], config, "news")
        sent = self.a.ports[0].count(Direction.OUT, "meta l4proto udp")
        refused = qualify.start(self.a, config).finish(1)
        self.assertIn('the domain "hedgefund" has running nodes', refused.stderr)
        self.assertEqual((refused.stdout, sent.packets, subscriber.poll()), (b"", 0, None))

    def test_it_finds_a_node_without_multicast_too(self):
        config = self.config({**UDP, "peers": [host.ports[0].address for host in self.hosts]})
        command.subscribe([self.b], config, "news")
        self.assertIn("has running nodes", qualify.start(self.a, config).finish(1).stderr)

    def test_it_notices_a_node_that_started_while_it_waited(self):
        config = self.config()
        apart = self.b.ports[0].blackhole(Direction.BOTH, "meta l4proto udp")
        processes = [qualify.start(host, config) for host in self.hosts]
        for process in processes:
            process.wait_for("^waiting")
        command.subscribe([self.b], config, "news")
        apart.lift()
        for process in processes:
            self.assertEqual(self.failure_of(process)["stopped_at"], "network")
            self.assertIn("has running nodes", process.stderr)

    def test_alone_it_gives_up_and_names_the_addresses_to_open(self):
        alone = qualify.start(self.a, self.config(), "--timeout", "100ms")
        host = self.failure_of(alone)
        self.assertEqual((host["stopped_at"], host["rails"][0]["network"]), ("network", {"passed": False}))
        self.assertRegex(alone.stderr, r"no other host was heard.*carry 239\.19[2-5]\.\d+\.\d+ and the next 13")

    def test_a_network_problem_is_named_on_the_terminal_but_not_in_the_report(self):
        self.b.ports[0].blackhole(Direction.BOTH, "ip length > 1000")
        config = self.config()
        processes = [qualify.start(host, config) for host in self.hosts]
        self.assertEqual(self.failure_of(processes[0])["stopped_at"], "network")
        self.assertIn("betelgeuse answers small packets but not those of 1472", processes[0].stderr)

    def test_a_host_that_dies_ends_the_other_in_time_with_what_it_has(self):
        config = self.config()
        survivor = qualify.start(self.a, config, "--timeout", "30s")  # It limits the earlier steps too.
        victim = qualify.start(self.b, config)
        survivor.wait_for("^rail 0: bare")
        victim.kill()
        host = self.failure_of(survivor)
        self.assertEqual(list(host["rails"][0]["contract"]), CHECKS)
        self.assertIn(f"rail 0: {host['stopped_at']}\n", survivor.stderr)
        self.assertIn("did not end in time", survivor.stderr)

    def test_an_interrupted_one_reports_where_it_was(self):
        calls = self.a.ports[0].count(Direction.OUT, "meta l4proto udp")
        process = qualify.start(self.a, self.config())
        wait_until(lambda: calls.packets, "its first call")
        process.signal(signal.SIGINT)
        self.assertEqual(self.failure_of(process)["stopped_at"], "network")

    def test_bad_options_name_the_cause_and_the_cure(self):
        config = self.config(group_base="239.10.0.0")
        for options, complaint in [(["--group-base", "239.10.1.0"], "would share groups with the domain"),
                                   (["--group-base", "239.138.0.5"], "would share groups with the domain"),
                                   (["--group-base", "10.0.0.1"], "use one such as 239.10.8.0"),
                                   (["--timeout", "never"], "out of range; write 1ms to")]:
            self.assertIn(complaint, qualify.start(self.a, config, *options).finish(2).stderr)

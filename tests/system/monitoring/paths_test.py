"""Firewalls, a switch that forgets its groups, and a small MTU. Each must be named, with its direction and cure."""

import signal

from tests.support.harness import wait_until
from tests.support.harness.process import call
from tests.system.monitoring.deployment import FANFARE, Deployment, total

FIREWALL = """table inet wall {{
  chain input {{
    type filter hook input priority 0; policy drop;
    ct state established,related accept
    iifname lo accept
    meta l4proto {{ igmp, tcp }} accept
    udp dport {{ {ports} }} accept
  }}
}}
"""


def kinds(view):
    return {(problem["kind"], problem["detail"], problem["process"].split()[0]) for problem in view["problems"]}


class Paths(Deployment):
    rate = 500

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def firewall(self, host, ports="17380"):
        host.run("nft", "-f", self.lab.write("wall.nft", FIREWALL.format(ports=ports)))
        self.addCleanup(host.run, "nft", "delete", "table", "inet", "wall")

    def doctors(self, rail=""):
        config = self.config("doctor", rail=rail)
        return [host.start(FANFARE, "doctor", "--config", config, "--peers", 1, "--timeout", "60s")
                for host in (self.a, self.b)]


class Firewalls(Paths):
    def test_behind_stateful_firewalls_everything_names_the_blocked_direction(self):
        for host in (self.a, self.b):
            self.firewall(host)
        subscriber = self.subscribe(self.b, self.config("risk"))
        publisher = self.publish(self.a, self.config("feed"), wait_for=0)
        doctors = self.doctors()
        publisher.wait_for(r"unicast_blocked: unicast from risk \(b, pid \d+\) to this node on udp:eth0 is blocked.*"
                           r"`unicast_port`.*firewall of this host")
        subscriber.wait_for(r"unicast_blocked: unicast from this node to feed \(a, pid \d+\).*firewall of that host")

        both = {("unicast_blocked", "from", "feed"), ("unicast_blocked", "to", "risk")}
        view = self.watch(self.b, lambda view: kinds(view) >= both, "both ends")
        self.assertEqual([row["state"] for row in view["subscribers"]], ["unreachable"])
        self.assertEqual(total(self.scrape(self.b, self.a), "fanfare_problem_info", 'detail="from"'), 1)
        for doctor in doctors:
            self.assertRegex(doctor.finish(1).stdout.decode(), r"PROBLEM .*unicast is blocked in both.*`unicast_port`")
        alone = self.a.start(FANFARE, "doctor", "--config", self.config("doctor"), "--timeout", "2500ms").finish(1)
        self.assertRegex(alone.stdout.decode(),
                         r"PROBLEM +unicast_blocked: feed \(a, pid \d+\) says: unicast from risk")

        # The subscriber's departure must not turn the failure into a success.
        subscriber.signal(signal.SIGINT)
        subscriber.wait()
        wait_until(lambda: "subscriber_lag_bytes" not in self.scrape(self.b, self.a), "the publisher to learn of it")
        publisher.signal(signal.SIGINT)
        self.assertIn("0 complete, 0 lost, 1 evicted", publisher.finish(3).stderr)

    def test_both_doctors_name_the_one_host_that_has_a_firewall(self):
        self.firewall(self.a)
        here, there = (doctor.finish(1).stdout.decode() for doctor in self.doctors())
        self.assertRegex(here, r"unicast is blocked from b to this host.*firewall of this host")
        self.assertRegex(there, r"unicast is blocked from this host to a.*firewall of a")

    def test_the_cure_works(self):
        for host in (self.a, self.b):
            self.firewall(host, "17380-17389")
        rail = "unicast_port: 17381-17389"
        subscriber = self.subscribe(self.b, self.config("risk", rail=rail))
        self.publish(self.a, self.config("feed", rail=rail))
        subscriber.wait_for_bytes(1)
        for doctor in self.doctors(rail):
            self.assertIn("\n0 problems", doctor.finish().stdout.decode())


class Switches(Paths):
    def test_a_small_mtu_on_the_way(self):
        port = self.b.ports[0].switch_port
        call("ip", "link", "set", port, "mtu", "900")
        self.addCleanup(call, "ip", "link", "set", port, "mtu", "1500")
        subscriber = self.subscribe(self.b, self.config("risk"))
        publisher = self.publish(self.a, self.config("feed"))
        subscriber.wait_for(r"large_packets_blocked: full-sized packets from feed .*`packet_size`.*MTU")
        publisher.wait_for(r"large_packets_blocked: full-sized packets from this node to risk")

    def test_snooping_with_no_querier(self):
        # A Linux bridge floods unless it believes in a querier, so it is one whose queries are dropped.
        network = self.lab.networks[0]
        call("nft", "-f", "-", stdin="table bridge mute {\nchain own {\ntype filter hook output priority 0\n"
                                     "ip protocol igmp drop\n}\n}\n")
        self.addCleanup(call, "nft", "delete", "table", "bridge", "mute")
        call("ip", "address", "add", f"{network.prefix}.254/24", "dev", network.bridge)
        bridge = "ip", "link", "set", network.bridge, "type", "bridge"
        call(*bridge, "mcast_query_response_interval", "10", "mcast_membership_interval", "200")
        call(*bridge, "mcast_snooping", "1", "mcast_querier", "1")
        self.addCleanup(call, *bridge, "mcast_snooping", "0", "mcast_querier", "0")

        topic = "{buffer: 64KiB, evict_after: 1s}"
        subscriber = self.subscribe(self.b, self.config("risk", topic))
        publisher = self.publish(self.a, self.config("feed", topic))
        subscriber.wait_for(r"multicast_blocked: unicast works and multicast does not, from feed .*IGMP snooping")
        publisher.wait_for(r"multicast_blocked: unicast works and multicast does not, from this node to risk")
        view = self.watch(self.a, lambda view: view["subscribers"] and view["problems"], "the publisher")
        self.assertIn(("multicast_blocked", "to", "feed"), kinds(view))
        self.assertEqual([problem for problem in view["problems"] if "subscriber" in problem["kind"]], [])
        self.assertEqual([(row["process"], row["state"]) for row in view["subscribers"]],
                         [(f"risk (b, pid {subscriber.pid})", "unreachable")])

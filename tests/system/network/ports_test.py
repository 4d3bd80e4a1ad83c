"""The private port: `unicast_port`, firewalls, and other programs that want it."""

import re
import sys

from tests.support.harness import Direction
from tests.support.scenarios import command
from tests.system.network import case

PINNED = {"interface": "eth0", "unicast_port": "17381-17389"}

# Binds as a server that shares its port would, and says whether it could.
BIND = """
import errno, socket, sys
for address in sys.argv[2:]:
    with socket.socket(type=socket.SOCK_DGRAM) as own:
        own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        try:
            own.bind((address, int(sys.argv[1])))
            print("bound")
        except OSError as error:
            print(errno.errorcode[error.errno])
"""


class Ports(case.TwoHosts):
    networks = 2

    def open_only_what_check_prints(self, config):
        """Gives each host a firewall that drops the rest, answers included."""
        rules = ["iifname lo accept"]
        printed = self.source.run(command.FANFARE, "check", config)
        for protocol, ports, to in re.findall(r"(?m)^# +\d +(UDP|IGMP) +(\S+) +(this host|\S+) ", printed):
            match = "ip protocol igmp" if protocol == "IGMP" else f"udp dport {ports}"
            rules.append(f"{match} {'fib daddr type local' if to == 'this host' else f'ip daddr {to}'} accept")
        chain = "\n".join(["type filter hook input priority 0; policy drop;", *rules])
        file = self.lab.write("firewall.nft", f"table ip firewall {{\nchain input {{\n{chain}\n}}\n}}\n")
        for host in self.lab.hosts:
            host.run("nft", "-f", file)
            self.addCleanup(host.run, "nft", "delete", "table", "ip", "firewall")

    def test_the_ports_that_check_prints_are_enough_and_the_only_ones_used(self):
        config = self.config(PINNED)
        self.open_only_what_check_prints(config)
        others = self.source.ports[0].count(Direction.BOTH, "udp sport != 17381-17389")
        # On XDP the second subscriber also makes the kernel, and so the firewall, carry the multicast.
        on_sockets = self.config({**PINNED, "transport": "udp"})
        subscribers = [self.subscribe(self.sink, file) for file in (config, on_sockets)]
        self.assertEqual(case.private_ports(self.sink), [17381, 17382])
        self.deliver_through_loss(config, subscribers)
        self.assertEqual(others.packets, 0)

    def test_each_rail_takes_a_port_and_keeps_it_on_a_new_device(self):
        config = self.config(PINNED, {**PINNED, "interface": "eth1"})
        subscriber = self.subscribe(self.sink, config)
        self.sink.ports[1].remove_device()
        subscriber.wait_for(command.rail_down(1))
        self.sink.ports[1].add_device()
        subscriber.wait_for(command.rail_up(1))
        self.assertEqual(case.private_ports(self.sink), [17381, 17382])
        others = self.source.ports[1].count(Direction.BOTH, "udp sport != 17382")
        self.source.ports[0].blackhole()
        self.deliver_through_loss(config, [subscriber], rail=1)
        self.assertEqual(others.packets, 0)

    def test_a_killed_nodes_port_serves_its_successor(self):
        config = self.config({**PINNED, "unicast_port": 17381})
        self.subscribe(self.sink, config).kill()
        self.deliver_through_loss(config, [self.subscribe(self.sink, config)])

    def test_hosts_with_other_ranges_or_none_do_not_mismatch(self):
        for rail in ({**PINNED, "unicast_port": "20000-20009"}, {"interface": "eth0"}):
            subscriber = self.subscribe(self.sink, self.config(rail))
            publisher = self.deliver_through_loss(self.config(PINNED), [subscriber])
            self.assertNotIn("mismatch", publisher.stderr + subscriber.stderr)

    def test_no_other_socket_can_bind_the_private_port(self):
        subscriber = self.subscribe(self.sink, self.config({"interface": "eth0"}))
        (port,) = case.private_ports(self.sink)

        def bind(number):
            return self.sink.run(sys.executable, "-c", BIND, number, "0.0.0.0", self.sink.ports[0].address).split()

        self.assertEqual(bind(17380), ["bound"] * 2)
        self.assertEqual(bind(port), ["EADDRINUSE"] * 2)
        self.sink.ports[0].remove_device()
        subscriber.wait_for(command.rail_down(0))
        self.sink.ports[0].add_device()
        subscriber.wait_for(command.rail_up(0))
        self.assertEqual(bind(port), ["EADDRINUSE"] * 2)


class SharedRange(case.TwoHosts):
    def set_sysctl(self, name, value):
        before = self.sink.run("sysctl", "-n", name).strip()
        self.sink.run("sysctl", "-w", f"{name}={value}")
        self.addCleanup(self.sink.run, "sysctl", "-w", f"{name}={before}")

    def test_nodes_that_start_at_once_fill_the_range_and_one_more_is_told_the_cure(self):
        config = self.config(PINNED)
        subscribers = command.subscribe([self.sink] * 9, config, "t", "--count", len(case.MESSAGES))
        self.assertEqual(case.private_ports(self.sink), list(range(17381, 17390)))
        self.assertRegex(self.refusal(self.sink, config), "unicast_port: every port of 17381-17389 is in use.*widen")
        self.deliver_through_loss(config, subscribers)

    def test_a_loopback_node_and_a_network_node_share_a_range(self):
        self.subscribe(self.sink, self.config({"unicast_port": "17381-17382"}))
        self.subscribe(self.sink, self.config({**PINNED, "unicast_port": "17381-17382"}))
        self.assertEqual(case.private_ports(self.sink), [17381, 17382])
        said = self.refusal(self.sink, self.config({"unicast_port": 17382}))
        self.assertIn("unicast_port: port 17382 is in use", said)

    def test_the_kernel_never_chooses_udp_port(self):
        self.set_sysctl("net.ipv4.ip_local_port_range", "17380 17381")
        config = self.config({"interface": "eth0"})
        for _ in range(10):
            subscriber = self.subscribe(self.sink, config)
            self.assertEqual(case.private_ports(self.sink), [17381])
            subscriber.kill()

    def test_a_privileged_port_is_refused_with_the_cure(self):
        unprivileged = ["setpriv", "--bounding-set", "-net_bind_service"]
        config = self.config({"unicast_port": 999})
        node = self.sink.start(*unprivileged, command.FANFARE, "sub", "t", "--config", config)
        self.assertRegex(node.finish(1).stderr, "unicast_port: cannot bind UDP port 999.*above 1023")

    def test_ports_that_no_host_could_take_are_refused_with_their_place(self):
        for rails, message in [
            ([{"unicast_port": "17380-17389"}], r':1: rails\[0\].unicast_port: "17380-17389" includes udp_port 17380'),
            ([PINNED, {"udp_port": 17389}], r"rails\[0\].unicast_port: .* includes udp_port 17389"),
            ([{"unicast_port": 17381}] * 2, r"rails\[1\].unicast_port: .* is used up by the rails before"),
            ([{"unicast_port": "17389-17381"}], "rising range"),
            ([{"unicast_port": 0}], "from 1 to 65535"),
            ([{"unicast_port": "17381-65536"}], "from 1 to 65535"),
            ([{"transport": "verbs", "unicast_port": 17381}], "has no effect with transport: verbs"),
        ]:
            self.assertRegex(self.sink.start(command.FANFARE, "check", self.config(*rails)).finish(2).stderr, message)


class Check(case.TwoHosts):
    def check(self, *rails, **settings):
        return self.source.run(command.FANFARE, "check", self.config(*rails, **settings))

    @staticmethod
    def rows(printed):
        return [re.split(" {2,}", line)[1:5] for line in re.findall(r"(?m)^# +\S +(?:UDP|TCP|IGMP) .*", printed)]

    def test_it_lists_each_rails_ports_and_the_metrics_and_loads_back(self):
        printed = self.check(PINNED, {"transport": "xdp", "subnet": "10.2.0.0/24", "udp_port": 4000},
                             {"transport": "verbs"}, group_base="239.10.0.0", groups=16,
                             metrics={"listen": "0.0.0.0:9464-9479"})
        self.assertEqual(self.rows(printed), [
            ["0", "UDP", "17380", "239.10.0.0-239.10.0.16"],
            ["0", "UDP", "17381-17389", "this host"],
            ["0", "IGMP", "-", "224.0.0.0/4"],
            ["1", "UDP", "4000", "239.10.0.0-239.10.0.16"],
            ["1", "UDP", "ephemeral", "this host"],
            ["1", "IGMP", "-", "224.0.0.0/4"],
            ["2", "UDP", "4791", "239.10.0.0-239.10.0.16"],
            ["2", "UDP", "4791", "this host"],
            ["2", "IGMP", "-", "224.0.0.0/4"],
            ["-", "TCP", "9464-9479", "this host"],
        ])
        self.assertIn("Set unicast_port", printed)
        self.assertEqual(self.source.run(command.FANFARE, "check", self.lab.write("printed.yaml", printed)), printed)

    def test_groups_that_wrap_around_the_default_range_take_two_rows(self):
        # This domain's directory group is 239.195.241.15, and the range ends at 239.195.255.255.
        rows = self.rows(self.check(PINNED, domain="h", groups=16384))
        self.assertEqual([row[3] for row in rows if row[2] == "17380"],
                         ["239.195.241.15-239.195.255.255", "239.192.0.0-239.192.49.15"])

    def test_loopback_needs_nothing_opened(self):
        printed = self.check({}, metrics={"listen": "127.0.0.1:9464"})
        self.assertEqual(self.rows(printed), [["-", "TCP", "9464", "127.0.0.1"]])
        self.assertIn("Rail 0 is on loopback", printed)

"""Rails with `peers`, on networks that drop all multicast."""

import json
import re
import signal
import sys

from tests.support.harness import Direction, LabTest, wait_until
from tests.support.scenarios import command
from tests.support.scenarios.traffic import DATA, Traffic, lines

MESSAGES = range(1, 301)
ABSENT = "10.1.0.99"

# Learns the domain from a node's probe, and keeps asking that node for every group. It echoes the node's token only
# once the file exists. Each packet that comes is a line: its type, its size and whether the token had been echoed.
ASK_FOR_EVERYTHING = """
import os, select, socket, struct, sys
HEADER = struct.Struct("<3sBIQQQQII")
PEERING = bytes([0xfa, 1, 9])
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("", 17381))
print("ready", file=sys.stderr, flush=True)
probe, node = own.recvfrom(2000)
domain, token, echo = HEADER.unpack_from(probe)[2], 0, 0
while True:
    echo = token if os.path.exists(sys.argv[1]) else 0
    own.sendto(HEADER.pack(PEERING, 0, domain, 1, 0, 2, echo, 1, 0) + bytes([0xff]) * 33, node)
    while select.select([own], [], [], 0.01)[0]:
        packet = own.recv(2000)
        is_challenge = packet.startswith(PEERING) and HEADER.unpack_from(packet)[6] == 2
        token = HEADER.unpack_from(packet)[5] if is_challenge else token
        print("challenge" if is_challenge else packet[2], len(packet), bool(echo), flush=True)
"""


class NoMulticast(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.near, cls.far = cls.lab.namespaces("source", "near", "far")
        cls.input = cls.lab.write("lines", lines(MESSAGES))

    def setUp(self):
        super().setUp()
        self.multicast = [port.blackhole(Direction.OUT, f"{command.MULTICAST} meta l4proto udp")
                          for host in self.lab.hosts for port in host.ports]

    def rail(self, index=0, *more_peers):
        return {"transport": "udp", "peers": [*(host.ports[index].address for host in self.lab.hosts), *more_peers]}

    def config(self, *more_peers, **settings):
        return command.write_config(self.lab, [self.rail(0, *more_peers)], **settings)

    def subscribe(self, hosts, config, pattern="a.b", *options):
        return command.subscribe(hosts, config, pattern, "--count", len(MESSAGES), *options)

    def deliver(self, config, subscribers):
        """Returns the publisher's counters, once it has ended and every subscriber has everything."""
        publisher = command.publish(self.source, config, "a.b", self.input, "--wait-for", len(subscribers)).finish()
        for subscriber in subscribers:
            command.expect_output(subscriber.finish(), lines(MESSAGES))
        return command.counters(publisher)

    def know_only(self, names, name_server=None):
        """Gives every host these lines as its hosts file, and by default no name server. Returns the file."""
        sources = "files dns" if name_server else "files"
        files = {"/etc/hosts": self.lab.write("hosts", names),
                 "/etc/nsswitch.conf": self.lab.write("nsswitch.conf", f"hosts: {sources}\n")}
        if name_server:
            files["/etc/resolv.conf"] = self.lab.write("resolv.conf", f"nameserver {name_server}\n"
                                                                      "options timeout:30 attempts:5\n")
        for host in self.lab.hosts:
            for place, file in files.items():
                host.run("mount", "--bind", file, place)
                self.addCleanup(host.run, "umount", "--lazy", place)
        return files["/etc/hosts"]

    def test_one_file_serves_every_host_and_no_multicast_is_sent(self):
        config = self.config()
        counters = self.deliver(config, self.subscribe([self.near, self.far], config))
        self.assertGreaterEqual(counters["unicast_copies"], 2 * counters["data_packets_sent"])
        self.assertEqual([rule.packets for rule in self.multicast], [0] * 6)

    def test_a_wildcard_finds_topics_that_begin_later(self):
        config = self.config()
        (subscriber,) = command.subscribe([self.near], config, "a.*", "--count", 2 * len(MESSAGES))
        command.publish(self.source, config, "a.b", self.input, "--wait-for", 1).finish()
        command.publish(self.far, config, "a.c", self.input, "--wait-for", 1).finish()
        command.expect_output(subscriber.finish(), 2 * lines(MESSAGES))

    def test_several_nodes_share_a_host(self):
        for shared_memory in (True, False):
            config = self.config(shared_memory=shared_memory)
            subscribers = self.subscribe([self.source] * 2 + [self.near] * 3, config)
            self.deliver(config, subscribers)
            self.assertEqual([command.counters(one)["local_streams"] for one in subscribers],
                             [int(shared_memory)] * 2 + [0] * 3)

    def test_loss_is_repaired_for_each_subscriber(self):
        config = self.config()
        losses = [host.ports[0].blackhole(Direction.IN, f"{DATA} numgen inc mod {period} == 0")
                  for host, period in ((self.near, 10), (self.far, 7))]
        self.source.ports[0].lose(5)
        subscribers = self.subscribe([self.near, self.far], config)
        self.deliver(config, subscribers)
        for loss, subscriber in zip(losses, subscribers):
            self.assertGreater(loss.packets, 10)
            self.assertGreater(command.counters(subscriber)["repairs_received"], 10)

    def test_either_of_two_rails_may_be_cut(self):
        for redundancy, rail in (("mirror", 1), ("failover", 0)):
            traffic = Traffic(self.lab, [self.rail(0), self.rail(1)], self.source, [self.near, self.far], 1000,
                              redundancy=redundancy)
            cut = self.source.ports[rail].blackhole(Direction.BOTH, "meta l4proto udp")
            traffic.flows(0.3)
            traffic.finish()
            self.assertGreater(cut.packets, 0)
            cut.lift()

    def test_top_sees_every_node_and_the_channel(self):
        config = self.config()
        command.subscribe([self.near], config, "a.b")
        command.publish(self.source, config, "a.b", self.input, "--repeat", 1000, "--rate", 100)
        top = self.far.start(command.FANFARE, "top", "--json", "--config", config)

        def ends_of_the_channel():
            views = map(json.loads, top.stdout.split(b"\n")[:-1])
            ends = ([[member["host"] for member in channel[role]] for role in ("publishers", "subscribers")]
                    for view in views for channel in view["channels"] if channel["name"] == "a.b")
            return next(filter(all, ends), None)

        self.assertEqual(top.wait_until(ends_of_the_channel, "both ends of a.b"), [["source"], ["near"]])

    def test_doctors_find_each_other_on_both_rails_beside_a_running_node(self):
        config = command.write_config(self.lab, [self.rail(0), self.rail(1)])
        (node,) = command.subscribe([self.near], config, "a.b")
        doctors = [host.start(command.FANFARE, "doctor", "--config", config, "--peers", 1, "--timeout", "60s")
                   for host in (self.source, self.near)]
        for doctor, other in zip(doctors, ("near", "source")):
            report = doctor.finish().stdout.decode()
            self.assertEqual(re.findall(r"ok +(\w+): unicast both ways", report), [other] * 2)
            self.assertIn("\n0 problems", report)
        node.signal(signal.SIGINT)
        self.assertEqual(command.counters(node.finish())["malformed_packets"], 0)

    def test_a_doctor_that_hears_no_other_names_the_ports(self):
        doctor = self.near.start(command.FANFARE, "doctor", "--config", self.config(), "--peers", 1,
                                 "--timeout", "10ms")
        self.assertRegex(doctor.finish(1).stdout.decode(), "heard 0 other doctors of 1.*`peers`.*ports 17381-17396")

    def test_hosts_may_be_listed_by_name(self):
        # Debian gives a host's own name a loopback address.
        self.know_only("127.0.1.1 itself\n" + "".join(f"{host.ports[0].address} {host.name}.test\n"
                                                      for host in self.lab.hosts))
        config = command.write_config(self.lab, [{"peers": ["itself", "source.test", "near.test", "far.test"]}])
        self.deliver(config, self.subscribe([self.near, self.far], config))

    def test_names_that_a_mute_server_leaves_unanswered_delay_no_other(self):
        self.know_only("".join(f"{host.ports[0].address} {host.name}.test\n" for host in self.lab.hosts),
                       name_server=self.far.ports[0].address)
        queries = self.far.ports[0].blackhole(Direction.IN, "udp dport 53")
        unanswered = [f"unanswered{number}.test" for number in range(30)]
        config = command.write_config(self.lab, [{"peers": [*unanswered, "source.test", "near.test"]}])
        subscriber, = self.subscribe([self.near], config)
        pipe, feed = self.lab.open_pipe()
        publisher = command.publish(self.source, config, "a.b", "--wait-for", 1, stdin=pipe)
        publisher.wait_until(lambda: queries.packets >= 2 * len(unanswered), "each node to ask for every name")
        feed.write(lines(MESSAGES))
        feed.close()
        publisher.finish()
        command.expect_output(subscriber.finish(), lines(MESSAGES))
        self.assertNotIn("cannot look up", subscriber.stderr)

    def test_absent_dead_and_unresolvable_peers_are_reported_and_cost_the_others_nothing(self):
        hosts_file = self.know_only("")
        config = self.config(ABSENT, "late.test", topics={"a.b": {"delivery": "best_effort"}})
        survivor, victim = command.subscribe([self.near, self.far], config, "a.b")
        pipe, feed = self.lab.open_pipe()
        publisher = command.publish(self.source, config, "a.b", "--wait-for", 2, stdin=pipe)
        sent = 0

        # Nothing is repaired, so a packet that a missing peer cost the survivor would never arrive.
        def send_more():
            nonlocal sent
            feed.write(lines(range(sent + 1, sent + 21)))
            sent += 20
            survivor.wait_for_bytes(len(lines([1])) * sent)
            return publisher.stderr

        send_more()
        victim.wait_for_bytes(1)
        publisher.wait_for("cannot look up the peer late.test")
        with hosts_file.open("a") as names:
            names.write(f"{self.near.ports[0].address} late.test\n")
        # First its kernel refuses the packets. Then the whole host is gone, and they wait for ARP.
        victim.kill()
        send_more()
        outage = self.far.ports[0].blackhole()
        self.source.run("ip", "neighbour", "flush", "to", self.far.ports[0].address)
        wait_until(lambda: "the node at 10.1.0.3:17381 stopped answering" in send_more(), "the dead node's report")
        publisher.wait_for(f"no node answers at the peer {ABSENT}\\. ")
        publisher.wait_for("found the peer late.test")
        self.source.run("ip", "neighbour", "flush", "to", self.far.ports[0].address)
        outage.lift()
        wasted = self.far.ports[0].count(Direction.IN, f"meta l4proto udp {DATA}")
        send_more()
        self.assertEqual(wasted.packets, 0)
        feed.close()
        publisher.wait()
        counters = command.counters(publisher)
        self.assertEqual([counters[name] for name in ("messages_published", "send_drops")], [sent, 0])
        command.expect_output(survivor, lines(range(1, sent + 1)))
        self.assertEqual(publisher.stderr.count("cannot look up"), 1)

    def test_data_goes_only_to_nodes_that_asked_for_its_group(self):
        config = self.config(topics={"a.b": {"group": 1}, "other": {"group": 2}})
        (bystander,) = self.subscribe([self.far], config, "other")
        wanted, unwanted = (host.ports[0].count(Direction.IN, command.DATA_PACKET) for host in (self.near, self.far))
        directory = self.far.ports[0].count(Direction.IN, f"ip saddr 10.1.0.1 {command.DIRECTORY_PACKET}")
        counters = self.deliver(config, self.subscribe([self.near], config))
        self.assertGreaterEqual(wanted.packets, counters["data_packets_sent"])
        self.assertGreater(directory.packets, 0, "the publisher never knew the bystander")
        self.assertEqual((unwanted.packets, bystander.stdout), (0, b""))

    def test_a_request_gets_no_data_until_its_source_answers_the_probe(self):
        config = self.config()
        permission = self.lab.directory / "answer"
        asker = self.far.start(sys.executable, "-c", ASK_FOR_EVERYTHING, permission)
        asker.wait_for(command.READY)
        command.publish(self.source, config, "a.b", self.input, "--repeat", 1000, "--rate", 500, "--wait-for", 1)
        asker.wait_for_stdout("^challenge")
        (subscriber,) = command.subscribe([self.near], config, "a.b")
        subscriber.wait_for_bytes(len(lines(range(100))))
        permission.touch()
        asker.wait_for_stdout(r"^1 \d+ True")
        before = set(re.findall(r"(?m)^(\w+) (\d+) False", asker.stdout.decode()))
        self.assertEqual(before - {("9", "48")}, {("challenge", "48")})

    def test_a_node_on_a_multicast_rail_that_hears_nobody_suggests_peers(self):
        config = command.write_config(self.lab, [{"transport": "udp"}])
        (subscriber,) = command.subscribe([self.near], config, "a.b")
        publisher = command.publish(self.source, config, "a.b", self.input, "--wait-for", 1)
        for node in (subscriber, publisher):
            node.wait_for("no other node is heard.*may not carry multicast.*`peers`")
        self.assertGreater(self.multicast[0].packets, 0)

    def test_check_lists_the_only_ports_that_are_used(self):
        config = command.write_config(self.lab, [self.rail(0), {**self.rail(1), "unicast_port": "20000-20003"}])
        printed = self.source.run(command.FANFARE, "check", config)
        self.assertEqual(re.findall(r"(?m)^# +(\d) +(UDP|IGMP) +(\S+) +(this host|\S+)", printed),
                         [("0", "UDP", "17381-17396", "this host"), ("1", "UDP", "20000-20003", "this host")])
        others = [port.count(Direction.BOTH, f"udp dport != {ports}")
                  for port, ports in zip(self.source.ports, ("17381-17396", "20000-20003"))]
        self.deliver(config, self.subscribe([self.near], config))
        self.assertEqual([rule.packets for rule in others], [0, 0])

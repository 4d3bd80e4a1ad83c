"""`hop_limit: 0` keeps a rail to its host."""

import json

from tests.support.harness import Direction, wait_until
from tests.support.scenarios import command
from tests.system.network import case

CONFINED = {"interface": "eth0", "hop_limit": 0}
OPEN = {"interface": "eth0"}
SOCKETS = {"transport": "udp"}  # For all but one node of a host, since an XDP interface serves one.


class Confined(case.TwoHosts):
    def setUp(self):
        super().setUp()
        self.leaked = self.source.ports[0].count(Direction.OUT, case.UDP)

    def test_nothing_leaves_for_a_group_that_the_host_does_not_receive(self):
        self.subscribe(self.sink, self.config(OPEN))
        arriving = self.source.ports[0].count(Direction.IN, command.DIRECTORY_PACKET)
        publisher = command.publish(self.source, self.config(CONFINED), "t", self.lab.write("line", "x\n"),
                                    "--repeat", 300, "--rate", 200).finish()
        self.assertIn("reaches no other host", publisher.stderr)
        self.assertGreater(command.counters(publisher)["data_packets_sent"], 0)
        wait_until(lambda: arriving.packets, "the other host to announce itself")
        self.assertEqual(self.leaked.packets, 0)

    def test_another_hosts_publisher_is_neither_heard_nor_answered(self):
        confined = self.subscribe(self.source, self.config(CONFINED))
        arriving = self.source.ports[0].count(Direction.IN, command.DATA_PACKET)
        config = self.config({**OPEN, **SOCKETS})
        self.deliver(config, [self.subscribe(self.sink, config)], self.sink)
        self.assertGreater(arriving.packets, 0)
        # Its own host's stream comes later, so anything that it took from the other would show in its output.
        self.deliver(self.config({**CONFINED, **SOCKETS}), [confined])
        self.assertEqual(self.leaked.packets, 0)
        self.assertEqual(command.counters(confined)["receive_drops"], 0)

    def meet_on_the_host(self, shared_memory):
        for publishing, subscribing in (({}, SOCKETS), (SOCKETS, {})):
            subscriber = self.subscribe(self.source,
                                        self.config({**CONFINED, **subscribing}, shared_memory=shared_memory))
            self.deliver(self.config({**CONFINED, **publishing}, shared_memory=shared_memory), [subscriber])
            self.assertEqual(command.counters(subscriber)["local_streams"] > 0, shared_memory)
        self.assertEqual(self.leaked.packets, 0)

    def test_nodes_of_the_host_meet(self):
        self.meet_on_the_host(shared_memory=True)

    def test_nodes_of_the_host_meet_over_the_rail(self):
        self.meet_on_the_host(shared_memory=False)

    def test_a_node_of_the_host_that_is_not_confined_is_served_too(self):
        subscriber = self.subscribe(self.source, self.config({**OPEN, **SOCKETS}, shared_memory=False))
        data = self.source.ports[0].count(Direction.OUT, command.DATA_PACKET)
        self.deliver(self.config(CONFINED, shared_memory=False), [subscriber])
        self.assertEqual(data.packets, 0)

    def test_nothing_leaves_by_a_device_that_is_removed_and_added(self):
        publisher = command.publish(self.source, self.config(CONFINED), "t",
                                    self.lab.write("line", "x\n"), "--repeat", 10**6, "--rate", 2000)
        publisher.wait_for("reaches no other host")
        self.source.ports[0].remove_device()
        publisher.wait_for(command.rail_down(0))
        self.source.ports[0].add_device()
        publisher.wait_for(command.rail_up(0))
        command.subscribe([self.source], self.config({**CONFINED, **SOCKETS}, shared_memory=False), "t",
                          "--count", 100)[0].finish()
        self.assertEqual(self.leaked.packets, 0)


class Verbs(case.TwoHosts):
    def test_the_file_loads_with_a_warning_and_the_rail_is_refused(self):
        config = self.lab.write("verbs.yaml", json.dumps({"rails": [{"transport": "verbs", **CONFINED}, OPEN]}))
        self.assertIn("Warning: rail 0 will not open", self.source.run(command.FANFARE, "check", config))
        self.assertIn("`hop_limit` is 0, but an HCA cannot keep packets on this host. Write 1",
                      self.refusal(self.source, config, status=2))

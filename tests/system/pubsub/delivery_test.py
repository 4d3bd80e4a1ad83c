"""`fanfare pub` and `sub` over UDP, between namespaces."""

import random

from tests.harness import Direction, LabTest
from tests.system.scenarios import command, delivery

UDP = {"transport": "udp"}


class Delivery(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, *cls.sinks = cls.lab.namespaces("source", "sink1", "sink2", "sink3")

    def test_a_million_messages_reach_three_subscribers_through_loss(self):
        file = delivery.market_data(self.lab, 1_000_000)
        result = delivery.transfer(self.lab, UDP, self.source, self.sinks, [file], "u16", 1_000_000)
        delivery.expect_multicast_data_and_unicast_repairs(result)
        self.assertGreater(result.dropped_back, 0)

    def test_scans_reach_three_subscribers_through_loss(self):
        result = delivery.transfer(self.lab, UDP, self.source, self.sinks, delivery.scans(self.lab), "whole", 2)
        delivery.expect_multicast_data_and_unicast_repairs(result)


class NoConfiguration(LabTest):
    """On a host of its own: one that another test has used may still be repeating an IGMP leave."""

    def test_a_six_megabyte_file_crosses_and_stays_on_the_host(self):
        host, _ = self.lab.namespaces("host", "neighbour")
        content = random.Random(6).randbytes(6_000_000)
        escaped = host.ports[0].count(Direction.OUT, "ether type ip")
        subscriber = host.start(command.FANFARE, "sub", "frame", "--format", "whole", "--count", 1)
        subscriber.wait_for("^ready$")
        host.run(command.FANFARE, "pub", "frame", self.lab.write("frame", content), "--format", "whole")
        command.expect_output(subscriber.finish(), content)
        self.assertEqual(escaped.packets, 0)


class DeliveryWithOffloads(LabTest):
    """The switch now drops whole batches."""

    def test_scans_arrive_through_loss(self):
        source, *sinks = self.lab.namespaces("source", "sink1", "sink2", offloads=True)
        result = delivery.transfer(self.lab, UDP, source, sinks, delivery.scans(self.lab) * 8, "whole", 16)
        self.assertGreater(result.dropped_out, 0)
        self.assertGreater(result.publisher["unicast_repairs"], 0)

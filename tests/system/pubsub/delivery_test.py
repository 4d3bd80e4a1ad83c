"""`fanfare pub` and `sub` over UDP, between namespaces."""

import random

from tests.support.harness import Direction, LabTest
from tests.support.scenarios import command, delivery, samples

UDP = {"transport": "udp"}


class Delivery(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, *cls.sinks = cls.lab.namespaces("source", "sink1", "sink2", "sink3")

    def deliver(self, sample, **settings):
        return delivery.expect_delivery_through_loss(self.lab, UDP, self.source, self.sinks, sample, **settings)

    def test_default_market_data_reaches_every_subscriber_through_loss(self):
        self.deliver(samples.market_data(self.lab))

    def test_default_scans_reach_every_subscriber_through_loss(self):
        self.deliver(samples.scans(self.lab))

    def test_with_no_eviction_a_million_messages_reach_every_subscriber_through_loss(self):
        sample = samples.generate_market_data(self.lab, 1_000_000)
        self.assertGreater(self.deliver(sample, topics={"**": {"evict_after": "never"}}).dropped_back, 0)

    def test_without_shared_memory_scans_reach_every_subscriber_through_loss(self):
        self.deliver(samples.scans(self.lab), shared_memory=False)


class NoConfiguration(LabTest):
    """On a host of its own: one that another test has used may still be repeating an IGMP leave."""

    def test_a_six_megabyte_file_crosses_and_stays_on_the_host(self):
        host, _ = self.lab.namespaces("host", "neighbour")
        content = random.Random(6).randbytes(6_000_000)
        escaped = host.ports[0].count(Direction.OUT, "ether type ip")
        subscriber = host.start(command.FANFARE, "sub", "frame", "--format", "whole", "--count", 1)
        subscriber.wait_for("^ready$")
        host.run(command.FANFARE, "pub", "frame", self.lab.write("frame", content), "--format", "whole",
                 "--wait-for", 1)
        command.expect_output(subscriber.finish(), content)
        self.assertEqual(escaped.packets, 0)


class DeliveryWithOffloads(LabTest):
    """The switch now drops whole batches."""

    def test_scans_arrive_through_loss(self):
        source, *sinks = self.lab.namespaces("source", "sink1", "sink2", offloads=True)
        sample = samples.Sample([*samples.scans(self.lab).files] * 8, "whole")
        result = delivery.transfer(self.lab, UDP, source, sinks, sample)
        self.assertGreater(result.dropped_out, 0)
        self.assertGreater(result.publisher["unicast_repairs"], 0)

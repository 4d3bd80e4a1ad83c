"""Processes on one host, whose rail cannot bring them together."""

import re
import signal

from tests.support.harness import LabTest
from tests.support.scenarios import command

LINES = b"".join(b"%d\n" % number for number in range(100))


class NoRail(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        (cls.host,) = cls.lab.namespaces("host")

    def setUp(self):
        super().setUp()
        self.config = command.write_config(self.lab, [{"transport": "udp"}])
        self.lines = self.lab.write("lines", LINES)

    def subscribe(self, *options, config=None):
        return [command.subscribe([self.host], config or self.config, pattern, "--count", 100, *options)[0]
                for pattern in ("t.a", "t.*")]

    def publish(self, *options):
        return command.publish(self.host, self.config, "t.a", self.lines, *options)

    def expect_delivery(self, publisher, subscribers):
        publisher.finish()
        for subscriber in subscribers:
            command.expect_output(subscriber.finish(), LINES)
            self.assertEqual(command.counters(subscriber)["local_streams"], 1)

    def test_earlier_subscribers_get_message_one_with_the_cable_out(self):
        self.host.ports[0].unplug()
        subscribers = self.subscribe()
        publisher = self.publish()
        self.expect_delivery(publisher, subscribers)
        self.assertRegex(publisher.stderr, command.rail_down(0))

    def test_later_subscribers_find_the_publisher_with_the_interface_down(self):
        self.host.ports[0].down()
        publisher = self.publish("--wait-for", 2)
        publisher.wait_for(command.rail_down(0))
        self.expect_delivery(publisher, self.subscribe())

    def test_stopped_subscribers_are_waited_for_with_the_cable_out(self):
        self.host.ports[0].unplug()
        self.config = command.write_config(self.lab, [{"transport": "udp"}], **command.METRICS)
        subscribers = self.subscribe(config=command.write_config(self.lab, [{"transport": "udp"}]))
        for subscriber in subscribers:
            subscriber.signal(signal.SIGSTOP)
        publisher = self.publish()
        publisher.wait_for(command.READY)
        published = re.compile(r"^fanfare_messages_published_total.* 100$", re.MULTILINE)
        publisher.wait_until(lambda: published.search(command.scrape(self.host)), "its messages")
        for subscriber in subscribers:
            subscriber.signal(signal.SIGCONT)
        self.expect_delivery(publisher, subscribers)

    def test_nodes_whose_rails_differ_meet(self):
        subscribers = self.subscribe(config=self.lab.write("loopback.yaml", "rails: [{udp_port: 17399}]"))
        self.expect_delivery(self.publish(), subscribers)

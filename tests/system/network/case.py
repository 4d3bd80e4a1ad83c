"""Two hosts, and the steps that the tests of their addresses, ports and interfaces share."""

import itertools
import json
import re

from tests.support.harness import Direction, LabTest
from tests.support.scenarios import command
from tests.support.scenarios.traffic import DATA, lines

MESSAGES = range(1, 301)
UDP = "meta l4proto udp"

_serials = itertools.count(1)


def private_ports(host):
    """The ports of the host's UDP sockets that are bound to no group, apart from `udp_port`."""
    names = re.findall(r"(?m)^\S+ +\d+ +\d+ +(?:0\.0\.0\.0|127\.[\d.]+):(\d+)", host.run("ss", "-Huan"))
    return sorted(int(port) for port in names if port != "17380")


class TwoHosts(LabTest):
    transport = "udp"

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def config(self, *rails, **settings):
        rails = [{"transport": self.transport, **rail} for rail in rails]
        return self.lab.write(f"network{next(_serials)}.yaml", json.dumps({"rails": rails, **settings}))

    def add_address(self, host, address, *options, device="eth0"):
        """Until the end of the test."""
        host.run("ip", "address", "add", address, "dev", device, *options)
        self.addCleanup(host.run, "ip", "address", "delete", address, "dev", device)

    def subscribe(self, host, config):
        return command.subscribe([host], config, "t", "--count", len(MESSAGES))[0]

    def deliver(self, config, subscribers, host=None):
        """Returns the publisher, once it has ended and every subscriber has everything."""
        publisher = command.publish(host or self.source, config, "t", self.lab.write("lines", lines(MESSAGES)),
                                    "--wait-for", len(subscribers)).finish()
        for subscriber in subscribers:
            command.expect_output(subscriber.finish(), lines(MESSAGES))
        return publisher

    def deliver_through_loss(self, config, subscribers, rail=0):
        """The same, where it takes unicast in both directions."""
        loss = self.sink.ports[rail].blackhole(Direction.IN, f"{command.MULTICAST} {DATA} numgen inc mod 10 == 0")
        publisher = self.deliver(config, subscribers)
        self.assertGreater(loss.packets, 0)
        loss.lift()
        return publisher

    def refusal(self, host, config, status=1):
        """What a node says that must not start."""
        return command.start_subscriber(host, config, "t").finish(status).stderr

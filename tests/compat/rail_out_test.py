"""One of today's nodes takes a rail out of service, while its peer runs release 1.0."""

from tests.compat import release
from tests.support.harness import LabTest
from tests.support.scenarios import command
from tests.support.scenarios.traffic import lines

PROGRAM = "tests/compat/takes_rail_out"
MESSAGES = range(1, 2001)
RATE = 1000


class RailOut(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        cls.today, cls.old = cls.lab.namespaces("today", "old")
        cls.input = cls.lab.write("lines", lines(MESSAGES))

    def config(self, redundancy):
        return command.write_config(self.lab, [{"transport": "udp"}] * 2, redundancy=redundancy)

    def unplug_once_it_is_out(self, program):
        program.wait_for("^out$")
        self.today.ports[0].unplug()

    def publish_to_1_0(self, redundancy):
        config = self.config(redundancy)
        subscriber = self.old.start(release.COMMAND, "sub", "t", "--count", len(MESSAGES), "--config", config)
        publisher = self.today.start(PROGRAM, config, "pub", stdin=self.input)
        self.unplug_once_it_is_out(publisher)
        publisher.finish()
        command.expect_output(subscriber.finish(), lines(MESSAGES))

    def subscribe_to_1_0(self, redundancy):
        config = self.config(redundancy)
        subscriber = self.today.start(PROGRAM, config, "sub")
        publisher = self.old.start(release.COMMAND, "pub", "t", self.input, "--rate", RATE, "--wait-for", 1,
                                   "--config", config)
        self.unplug_once_it_is_out(subscriber)
        publisher.finish()
        command.expect_output(subscriber.finish(), lines(MESSAGES))

    def test_a_mirroring_publisher(self):
        self.publish_to_1_0("mirror")

    def test_a_publisher_with_a_standby(self):
        self.publish_to_1_0("failover")

    def test_a_mirroring_subscriber(self):
        self.subscribe_to_1_0("mirror")

    def test_a_subscriber_with_a_standby(self):
        self.subscribe_to_1_0("failover")

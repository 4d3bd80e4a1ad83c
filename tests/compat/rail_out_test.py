"""One of today's nodes takes a rail out of service, while its peer runs release 1.0."""

from tests.compat import release
from tests.support.harness import Direction, LabTest, wait_until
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

    def config(self, redundancy):
        return command.write_config(self.lab, [{"transport": "udp"}] * 2, redundancy=redundancy)

    def feed_around_the_take_out(self, program, subscriber, feed):
        """The second part shows that the rail is unused although it works. The last comes with its cable pulled."""
        first, second, last = MESSAGES[:1000], MESSAGES[1000:1500], MESSAGES[1500:]
        feed.write(lines(first))
        program.wait_for("^out$")
        taken_out, remaining = (port.count(Direction.OUT, "meta l4proto udp") for port in self.today.ports)
        feed.write(lines(second))
        subscriber.wait_for_bytes(len(lines([*first, *second])))
        wait_until(lambda: remaining.packets, "packets on the other rail")
        self.assertEqual(taken_out.packets, 0)
        self.today.ports[0].unplug()
        feed.write(lines(last))
        feed.close()

    def publish_to_1_0(self, redundancy):
        config = self.config(redundancy)
        pipe, feed = self.lab.open_pipe()
        subscriber = self.old.start(release.COMMAND, "sub", "t", "--count", len(MESSAGES), "--config", config)
        publisher = self.today.start(PROGRAM, config, "pub", stdin=pipe)
        self.feed_around_the_take_out(publisher, subscriber, feed)
        publisher.finish()
        command.expect_output(subscriber.finish(), lines(MESSAGES))

    def subscribe_to_1_0(self, redundancy):
        config = self.config(redundancy)
        pipe, feed = self.lab.open_pipe()
        subscriber = self.today.start(PROGRAM, config, "sub")
        publisher = self.old.start(release.COMMAND, "pub", "t", "--rate", RATE, "--wait-for", 1, "--config", config,
                                   stdin=pipe)
        self.feed_around_the_take_out(subscriber, subscriber, feed)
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

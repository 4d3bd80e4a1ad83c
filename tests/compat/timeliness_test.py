"""Release 1.0 beside topics that state a time, and beside messages with fields."""

from tests.compat import release
from tests.support.harness import LabTest
from tests.support.scenarios import command

TICKER = "tests/support/ticker/ticker"
UDP = [{"transport": "udp"}]
TIMES = {"suspect_after": "5ms", "max_age": "60s"}


class Cases:
    def configs(self, **topic):
        """For release 1.0, and for today."""
        return (command.write_config(self.lab, UDP, topics={"s.*": {**topic, **times}}) for times in ({}, TIMES))

    def test_a_subscriber_of_1_0_gets_the_right_payloads_and_is_told_of_a_drop(self):
        for topic in ({}, {"channels": 1, "timestamps": True}):
            old, today = self.configs(**topic)
            subscriber = self.sink.start(release.COMMAND, "sub", "s.odd", "--count", 5, "--config", old)
            subscriber.wait_for(command.READY)
            self.source.start(TICKER, today, "extras", "s.odd").finish()
            command.expect_output(subscriber.finish(3), b"one\ntwo\nfive\n")
            self.assertEqual(command.losses(subscriber), [range(3, 5)])

    def test_a_publisher_of_1_0_is_a_mismatch_and_still_delivers(self):
        old, today = self.configs()
        subscriber, = command.subscribe([self.sink], today, "s.a", "--count", 1)
        self.source.start(release.COMMAND, "pub", "s.a", self.lab.write("line", "x\n"), "--config", old)
        command.expect_output(subscriber.finish(), b"x\n")
        self.assertRegex(subscriber.stderr, r"mismatch: .*a silence of 5ms.* max_age cannot apply.*release 1\.1")

    def test_a_publisher_of_1_0_is_refused_for_its_type(self):
        old, _ = self.configs(type="Quote/1")
        today = command.write_config(self.lab, UDP, topics={"s.*": {"type": "Quote/2"}})
        subscriber, = command.subscribe([self.sink], today, "s.a", "--refuse-other-types")
        pipe, feed = self.lab.open_pipe()
        self.source.start(release.COMMAND, "pub", "s.a", "--config", old, stdin=pipe)
        feed.write(b"x\n")
        subscriber.wait_for('refused: type is "Quote/2" here but "Quote/1"')
        self.assertEqual(subscriber.stdout, b"")


class SameHost(Cases, LabTest):
    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        cls.source = cls.sink = cls.lab.namespaces("host")[0]


class TwoHosts(Cases, LabTest):
    @classmethod
    def setUpClass(cls):
        release.require()
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

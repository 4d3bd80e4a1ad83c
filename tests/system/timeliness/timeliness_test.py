"""Real faults between real processes end in the events that a topic asks for. No case times anything."""

import signal
import time

from tests.support.harness import Direction, LabTest, wait_until
from tests.support.harness.clock import with_clock_offset
from tests.support.scenarios import command

TICKER = "tests/support/ticker/ticker"
UDP = [{"transport": "udp"}]


def is_suspect(subscriber):
    """A busy machine can cause a true suspicion at any time, so only the latest event counts."""
    said = subscriber.stderr
    return said.count(" is suspect ") > said.count(" recovered ")


class OnEitherPath:
    def config(self, **topic):
        return command.write_config(self.lab, UDP, topics={"t": topic})

    def tick(self, **topic):
        config = self.config(**topic)
        subscriber = self.sink.start(TICKER, config, "sub", "t")
        publisher = self.source.start(TICKER, config, "pub", "t")
        subscriber.wait_for(command.STARTED)
        subscriber.wait_until(lambda: not is_suspect(subscriber), "a healthy stream")
        return publisher, subscriber

    def test_by_default_a_killed_publisher_only_vanishes(self):
        publisher, subscriber = self.tick()
        publisher.kill()
        subscriber.wait_for(command.VANISHED)
        self.assertNotIn("suspect", subscriber.stderr)

    def test_a_killed_publisher_is_suspect_and_then_vanishes(self):
        publisher, subscriber = self.tick(suspect_after="5ms")
        publisher.kill()
        subscriber.wait_for(command.VANISHED)
        self.assertTrue(is_suspect(subscriber))

    def test_a_stopped_publisher_is_suspect_until_it_goes_on(self):
        publisher, subscriber = self.tick(suspect_after="5ms", vanish_after="100ms")
        vanished = subscriber.stderr.count("vanished")
        publisher.signal(signal.SIGSTOP)
        subscriber.wait_until(lambda: "vanished" in subscriber.stderr.splitlines()[-1] or
                              subscriber.stderr.count("vanished") > vanished, "the stream to vanish")
        subscriber.wait_until(lambda: is_suspect(subscriber), "a suspicion")
        publisher.signal(signal.SIGCONT)
        subscriber.wait_until(lambda: not is_suspect(subscriber), "a recovery")

    def test_max_age_needs_no_agreement_of_clocks(self):
        for seconds in (10800, -600):
            offset = with_clock_offset(f"{seconds:+}s")
            self.assertAlmostEqual(int(self.source.run(*offset, "date", "+%s")) - time.time(), seconds, delta=300)
            for max_age, said in (("60s", "delivered 1, lost 0"), ("1us", "(expired)")):
                config = self.config(max_age=max_age)
                subscriber, = command.subscribe([self.sink], config, "t", "--count", 1)
                self.source.start(*offset, command.FANFARE, "pub", "t", self.lab.write("line", "x\n"),
                                  "--config", config)
                subscriber.wait()
                self.assertIn(said, subscriber.stderr)
                self.lab.reset()


class SameHost(OnEitherPath, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source = cls.sink = cls.lab.namespaces("host")[0]


class TwoHosts(OnEitherPath, LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.sink = cls.lab.namespaces("source", "sink")

    def test_a_cut_link_is_suspect_until_it_is_mended(self):
        _, subscriber = self.tick(suspect_after="5ms", vanish_after="1h")
        self.source.ports[0].unplug()
        subscriber.wait_until(lambda: is_suspect(subscriber), "a suspicion")
        self.source.ports[0].plug()
        subscriber.wait_until(lambda: not is_suspect(subscriber), "a recovery")
        self.assertNotIn("lost", subscriber.stderr)

    def test_a_gap_with_no_way_to_repair_it_is_given_up(self):
        _, subscriber = self.tick(give_up_after="10ms")
        naks = self.sink.ports[0].blackhole(Direction.OUT, command.NAK_PACKET)
        self.sink.ports[0].lose(5, Direction.IN)
        subscriber.wait_for(command.LOSS, times=3)
        wait_until(lambda: naks.packets, "a blocked NAK")

    def test_a_crashed_reader_does_not_stop_a_topic_that_never_evicts(self):
        config = self.config(evict_after="never", vanish_after="200ms", buffer="64KiB")
        subscriber, = command.subscribe([self.sink], config, "t")
        pipe, feed = self.lab.open_pipe()
        publisher = command.publish(self.source, config, "t", stdin=pipe)
        publisher.wait_for("subscriber joined")
        subscriber.kill()
        feed.write((b"x" * 999 + b"\n") * 500)
        feed.close()
        publisher.wait()
        self.assertEqual(command.counters(publisher)["messages_published"], 500)
        self.assertRegex(publisher.stderr, command.EVICTED)

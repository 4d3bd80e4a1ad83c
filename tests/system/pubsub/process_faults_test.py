"""Processes that are stopped, killed or leave early."""

import re
import signal

from tests.harness import Direction, LabTest
from tests.system.scenarios import command
from tests.system.scenarios.traffic import LINE_BYTES, TOPIC, Traffic, delivered, lines, start_publisher

RATE = 1000
BUFFER_BYTES = 512 << 10
SECONDS_PER_BUFFER = BUFFER_BYTES / LINE_BYTES / RATE


class ProcessFaults(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, *cls.sinks = cls.lab.namespaces("source", "sink1", "sink2")

    def config(self, **topic):
        # A small socket buffer, since the kernel would otherwise keep all that a stopped process misses.
        rail = {"transport": "udp", "socket_buffer": "128KiB"}
        return command.write_config(self.lab, [rail], topics={TOPIC: {"buffer": f"{BUFFER_BYTES}B", **topic}})

    def start(self, sinks, **topic):
        return Traffic(self.lab, self.config(**topic), self.source, sinks, RATE)

    def wait_for_multicast(self, buffers):
        """Waits until the publisher has sent that many buffers' worth more."""
        sent = self.source.ports[0].count(Direction.OUT, command.MULTICAST)
        copies = len(self.sinks)
        self.source.processes[-1].wait_until(lambda: sent.bytes > buffers * BUFFER_BYTES * copies, "more data")

    def test_under_skip_nobody_notices_a_stopped_subscriber(self):
        traffic = self.start(self.sinks, slow_subscriber="skip")
        stopped, other = traffic.subscribers
        stopped.signal(signal.SIGSTOP)
        traffic.flows(2.5 * SECONDS_PER_BUFFER, to=[other])
        stopped.signal(signal.SIGCONT)
        stopped.wait_for(command.LOSS)
        traffic.finish(losers=[stopped], drain_status=3)
        self.assertEqual(command.counters(traffic.publisher)["evictions"], 0)

    def test_under_skip_the_only_subscriber_may_stop(self):
        traffic = self.start(self.sinks[:1], slow_subscriber="skip")
        stopped, = traffic.subscribers
        stopped.signal(signal.SIGSTOP)
        self.wait_for_multicast(buffers=3)
        stopped.signal(signal.SIGCONT)
        stopped.wait_for(command.LOSS)
        traffic.finish(losers=[stopped], drain_status=3)

    def evict_the_first_of(self, sinks):
        traffic = self.start(sinks, evict_after="2s")
        stopped = traffic.subscribers[0]
        stopped.signal(signal.SIGSTOP)
        event = traffic.publisher.wait_for(f"^.*{command.EVICTED}.*$")[0]
        self.assertRegex(event, rf"\b{stopped.pid}\b")
        self.assertIn(sinks[0].name, event)
        self.wait_for_multicast(buffers=2)
        stopped.signal(signal.SIGCONT)
        stopped.wait_for(command.LOSS)
        traffic.finish(losers=[stopped], drain_status=3)
        counters = command.counters(traffic.publisher)
        self.assertEqual(counters["evictions"], 1)
        self.assertGreater(counters["back_pressured"], 0)

    def test_under_wait_a_stopped_subscriber_holds_the_publisher_until_it_is_evicted_by_name(self):
        self.evict_the_first_of(self.sinks)

    def test_under_wait_the_only_subscriber_is_evicted_too(self):
        self.evict_the_first_of(self.sinks[:1])

    def test_a_subscriber_that_is_never_evicted_loses_nothing_in_a_pause_longer_than_any_timeout(self):
        traffic = self.start(self.sinks, evict_after="never")
        stopped, other = traffic.subscribers
        stopped.signal(signal.SIGSTOP)
        with self.assertRaisesRegex(AssertionError, "waited"):
            other.wait_for_bytes(delivered(stopped) * LINE_BYTES + 3 * BUFFER_BYTES, timeout=6)
        stopped.signal(signal.SIGCONT)
        traffic.flows()
        traffic.finish()
        self.assertGreater(command.counters(traffic.publisher)["back_pressured"], 0)

    def test_a_killed_publisher_vanishes_and_its_successor_is_delivered_from_message_one(self):
        config = self.config()
        subscriber, = command.subscribe(self.sinks[:1], config, TOPIC)
        first = start_publisher(self.lab, self.source, config, RATE, 1)
        subscriber.wait_for_bytes(50 * LINE_BYTES)
        successor = b"".join(b"successor %d\n" % number for number in range(100))
        file = self.lab.write("successor.txt", successor)
        first.signal(signal.SIGKILL)
        command.publish(self.source, config, TOPIC, file).finish()
        subscriber.wait_for(command.VANISHED)
        subscriber.signal(signal.SIGINT)
        output = subscriber.finish().stdout
        self.assertEqual(b"".join(re.findall(rb"successor \d+\n", output)), successor)
        old = re.sub(rb"successor \d+\n", b"", output)
        self.assertEqual(old, lines(range(1, len(old) // LINE_BYTES + 1)))
        self.assertEqual(command.counters(subscriber)["streams_vanished"], 1)

    def test_a_paused_publisher_goes_and_comes_back_without_a_duplicate(self):
        traffic = self.start(self.sinks, evict_after="never")
        traffic.publisher.signal(signal.SIGSTOP)
        for subscriber in traffic.subscribers:
            subscriber.wait_for(command.VANISHED)
        traffic.publisher.signal(signal.SIGCONT)
        for subscriber in traffic.subscribers:
            subscriber.wait_for(command.STARTED, times=2)
        traffic.flows()
        traffic.finish()

    def test_the_drain_succeeds_when_a_counting_subscribers_last_packets_are_lost(self):
        config = self.config()
        subscriber, = command.subscribe(self.sinks[:1], config, TOPIC, "--count", 20)
        file = self.lab.write("counted.txt", lines(range(1, 21)))
        # The first few statuses join it. Then only a repeated LEAVE can say that it has everything.
        port = self.sinks[0].ports[0]
        statuses = port.blackhole(Direction.OUT, f"{command.STATUS_PACKET} numgen inc mod 1000000 >= 4")
        leaves = port.blackhole(Direction.OUT, f"{command.LEAVE_PACKET} numgen inc mod 1000000 < 2")
        publisher = command.publish(self.source, config, TOPIC, file, "--rate", 20, "--wait-for", 1)
        command.expect_output(subscriber.finish(), file.read_bytes())
        self.assertIn("1 complete", publisher.finish().stderr)
        self.assertEqual(leaves.packets, 2)
        self.assertGreater(statuses.packets, 0)

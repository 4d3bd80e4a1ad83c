"""Processes that are stopped, killed or leave early."""

import re
import signal
import time

from tests.support.harness import Direction, LabTest
from tests.support.scenarios import command
from tests.support.scenarios.audience import TOPIC
from tests.support.scenarios.traffic import LINE_BYTES, SteppedTraffic, Traffic, delivered, expect_stream, lines

RATE = 1000
BUFFER_BYTES = 512 << 10
SECONDS_PER_BUFFER = BUFFER_BYTES / LINE_BYTES / RATE

UDP = {"transport": "udp"}
# The kernel would otherwise keep all that a stopped process misses.
SMALL_SOCKET_BUFFER = {**UDP, "socket_buffer": "128KiB"}


def signal_all(processes, number):
    for process in processes:
        process.signal(number)


class ProcessFaults(LabTest):
    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, *cls.sinks = cls.lab.namespaces("source", "sink1", "sink2")

    def start(self, kind=Traffic, metrics=False, **topic):
        return kind(self.lab, [SMALL_SOCKET_BUFFER], self.source, self.sinks, RATE, metrics,
                    topics={TOPIC: {"buffer": f"{BUFFER_BYTES}B", **topic}})

    def resume_with_loss(self, traffic, stopped):
        signal_all(stopped, signal.SIGCONT)
        for subscriber in stopped:
            subscriber.wait_for(command.LOSS)
        traffic.finish(losers=stopped, drain_status=3)

    def lap_the_only_subscriber(self, **topic):
        """Stops it while four buffers' worth is published. Returns the publisher and it, which have ended."""
        topics = {TOPIC: {"buffer": f"{BUFFER_BYTES}B", **topic}}
        config = command.write_config(self.lab, [SMALL_SOCKET_BUFFER], topics=topics)
        subscriber, = command.subscribe(self.sinks[:1], config, TOPIC)
        config = command.write_config(self.lab, [SMALL_SOCKET_BUFFER], topics=topics, **command.METRICS)
        pipe, writer = self.lab.open_pipe()
        publisher = command.publish(self.source, config, TOPIC, "--wait-for", 1, stdin=pipe)
        writer.write(lines([1]))
        subscriber.wait_for_bytes(LINE_BYTES)
        self.wait_until_named(publisher, subscriber, self.sinks[0])
        subscriber.signal(signal.SIGSTOP)
        last = 4 * BUFFER_BYTES // LINE_BYTES
        self.source.run("sh", "-c", 'cat "$0" > "$1"', self.lab.write("rest.txt", lines(range(2, last + 1))), pipe)
        subscriber.signal(signal.SIGCONT)
        subscriber.wait_for(command.LOSS)
        writer.close()
        self.assertEqual(command.counters(publisher.finish(3))["messages_published"], last)
        expect_stream(subscriber, last, with_loss=True)
        return publisher, subscriber

    def wait_until_named(self, publisher, subscriber, host):
        """A process's name comes by the directory, which may be later than its joining."""
        publisher.wait_until(lambda: f"({host.name}, pid {subscriber.pid})" in command.scrape(self.source), "its name")

    def expect_evicted_by_name(self, publisher, subscriber, host):
        event = publisher.wait_for(rf"{command.EVICTED}.*\b{subscriber.pid}\b.*")[0]
        self.assertIn(f"({host.name}, pid {subscriber.pid})", event)

    def test_under_skip_nobody_notices_stopped_subscribers(self):
        traffic = self.start(SteppedTraffic, slow_subscriber="skip")
        stopped = [traffic.audience.remote[0], traffic.audience.local[1]]
        signal_all(stopped, signal.SIGSTOP)
        traffic.flows(2.5 * SECONDS_PER_BUFFER, to=[traffic.audience.remote[1], traffic.audience.local[0]])
        self.resume_with_loss(traffic, stopped)
        self.assertEqual(command.counters(traffic.publisher)["evictions"], 0)

    def test_under_skip_the_only_subscriber_may_stop(self):
        self.lap_the_only_subscriber(slow_subscriber="skip")

    def test_under_wait_stopped_subscribers_hold_the_publisher_until_they_are_evicted_by_name(self):
        traffic = self.start(metrics=True)
        stopped = {traffic.audience.remote[0]: self.sinks[0], traffic.audience.local[1]: self.source}
        for subscriber, host in stopped.items():
            self.wait_until_named(traffic.publisher, subscriber, host)
        signal_all(stopped, signal.SIGSTOP)
        traffic.publisher.wait_for(command.EVICTED, times=2)
        traffic.flows(2 * SECONDS_PER_BUFFER, to=[traffic.audience.remote[1], traffic.audience.local[0]])
        self.resume_with_loss(traffic, stopped)
        self.assertEqual(command.counters(traffic.publisher)["evictions"], 2)
        self.assertGreater(command.counters(traffic.publisher)["back_pressured"], 0)
        for subscriber, host in stopped.items():
            self.expect_evicted_by_name(traffic.publisher, subscriber, host)

    def test_under_wait_the_only_subscriber_is_evicted_too(self):
        publisher, subscriber = self.lap_the_only_subscriber()
        self.assertEqual(command.counters(publisher)["evictions"], 1)
        self.assertGreater(command.counters(publisher)["back_pressured"], 0)
        self.expect_evicted_by_name(publisher, subscriber, self.sinks[0])

    def test_a_subscriber_that_is_never_evicted_loses_nothing_in_a_pause_longer_than_any_timeout(self):
        traffic = self.start(metrics=True, evict_after="never")
        stopped = traffic.audience.remote[0]
        stopped.signal(signal.SIGSTOP)
        traffic.wait_for_back_pressure()
        time.sleep(6)  # The length of the fault.
        self.assertLess(max(map(delivered, traffic.audience.all)), delivered(stopped) + 3 * BUFFER_BYTES / LINE_BYTES)
        stopped.signal(signal.SIGCONT)
        traffic.flows()
        traffic.finish()
        self.assertGreater(command.counters(traffic.publisher)["back_pressured"], 0)

    def test_a_killed_publisher_vanishes_and_its_successor_is_delivered_from_message_one(self):
        traffic = Traffic(self.lab, [UDP], self.source, self.sinks, RATE)
        successor = b"".join(b"successor %d\n" % number for number in range(100))
        file = self.lab.write("successor.txt", successor)
        traffic.publisher.signal(signal.SIGKILL)
        config = command.write_config(self.lab, [UDP])
        command.publish(self.source, config, TOPIC, file, "--wait-for", len(traffic.audience.all)).finish()
        for subscriber in traffic.audience.all:
            subscriber.wait_for(command.VANISHED)
            subscriber.wait_for(command.ENDED)
            subscriber.signal(signal.SIGINT)
            output = subscriber.finish().stdout
            self.assertEqual(b"".join(re.findall(rb"successor \d+\n", output)), successor)
            old = re.sub(rb"successor \d+\n", b"", output)
            self.assertEqual(old, lines(range(1, len(old) // LINE_BYTES + 1)))
            self.assertEqual(command.counters(subscriber)["streams_vanished"], 1)

    def test_a_paused_publisher_goes_and_comes_back_without_a_duplicate(self):
        traffic = Traffic(self.lab, [UDP], self.source, self.sinks, RATE)
        traffic.publisher.signal(signal.SIGSTOP)
        for subscriber in traffic.audience.all:
            subscriber.wait_for(command.VANISHED)
        traffic.publisher.signal(signal.SIGCONT)
        for subscriber in traffic.audience.all:
            subscriber.wait_for(command.STARTED, times=2)
        traffic.flows()
        traffic.finish()

    def test_the_drain_succeeds_when_a_counting_subscribers_last_packets_are_lost(self):
        config = command.write_config(self.lab, [UDP])
        subscriber, = command.subscribe(self.sinks[:1], config, TOPIC, "--count", 20)
        pipe, writer = self.lab.open_pipe()
        publisher = command.publish(self.source, config, TOPIC, "--rate", 20, "--wait-for", 1, stdin=pipe)
        writer.write(lines([1]))
        subscriber.wait_for_bytes(LINE_BYTES)
        # From here on only a repeated LEAVE can say that it has everything.
        port = self.sinks[0].ports[0]
        statuses = port.blackhole(Direction.OUT, command.STATUS_PACKET)
        leaves = port.blackhole(Direction.OUT, f"{command.LEAVE_PACKET} numgen inc mod 1000000 < 2")
        publisher.wait_until(lambda: statuses.packets, "a lost status")
        writer.write(lines(range(2, 21)))
        writer.close()
        command.expect_output(subscriber.finish(), lines(range(1, 21)))
        self.assertIn("1 complete", publisher.finish().stderr)
        self.assertEqual(leaves.packets, 2)

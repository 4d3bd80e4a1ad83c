"""Switch ports and uplinks that carry less than is published. tests/sim has the shares of a port."""

import signal

from tests.support.harness import Direction, LabTest
from tests.support.scenarios import bottleneck, command

UDP = {"transport": "udp"}
SIZE = 1000
QUEUE = 64 << 10
ENDLESS = 10**10


class Narrow(LabTest):
    networks = 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.source, cls.slow, cls.fast = cls.lab.namespaces("source", "slow", "fast")

    def config(self, rails=1, **topic):
        return command.write_config(self.lab, [UDP] * rails, topics={"t": topic})

    def expect_all(self, subscriber, messages, size=SIZE):
        command.expect_output(subscriber.finish(), (b"x" * size + b"\n") * messages)

    def test_an_overloaded_port_carries_few_repairs(self):
        total = 40_000_000
        self.slow.ports[0].narrow(bottleneck.MEGABITS, QUEUE)
        config = self.config()
        subscriber, = command.subscribe([self.slow], config, "t", "--count", total // SIZE)
        with bottleneck.counting_arrivals(self.lab, self.slow):
            publisher = bottleneck.offer(self.lab, self.source, config, "t", SIZE, 2, total).finish()
            self.expect_all(subscriber, total // SIZE)
            came = bottleneck.arrivals(self.slow)
        self.assertGreater(command.counters(subscriber)["congestion_events"], 0)
        self.assertGreater(came.new, 0.9 * total)
        self.assertLess(came.repairs, came.new / 10)
        self.assertLess(command.counters(publisher)["repair_sent_bytes"], total / 4)

    def test_under_skip_a_slow_subscriber_counts_its_losses_and_a_fast_one_has_none(self):
        messages = 6000
        self.slow.ports[0].narrow(2, QUEUE)
        config = self.config(slow_subscriber="skip", buffer="2MiB")
        slow, fast = command.subscribe([self.slow, self.fast], config, "t", "--count", messages)
        bottleneck.offer(self.lab, self.source, config, "t", SIZE, 0.15, messages * SIZE, subscribers=2)
        self.expect_all(fast, messages)
        lost = sum(map(len, command.losses(slow.finish(3))))
        self.assertGreater(lost, 0)
        self.assertEqual(slow.stdout.count(b"\n") + lost, messages)

    def test_a_slow_rail_beside_a_working_one_lets_go_and_is_reported(self):
        messages = 20_000  # Through the slow rail they would take minutes.
        self.source.ports[1].narrow(1, 50 << 20, Direction.OUT)
        config = self.config(rails=2, buffer="1MiB")
        subscriber, = command.subscribe([self.fast], config, "t", "--count", messages)
        publisher = bottleneck.offer(self.lab, self.source, config, "t", SIZE, 1, ENDLESS)
        self.expect_all(subscriber, messages)
        publisher.wait_for("rail_lagging: udp:eth1")

    def test_an_observer_behind_a_slow_uplink_costs_a_reader_on_the_host_nothing(self):
        size, frames = 100_000, 200
        self.source.ports[0].narrow(10, 50 << 20, Direction.OUT)
        config = self.config(slow_subscriber="skip")
        observer, = command.subscribe([self.slow], config, "t", "--observe")
        reader, = command.subscribe([self.source], config, "t", "--count", frames)
        publisher = bottleneck.offer(self.lab, self.source, config, "t", size, 0.5, ENDLESS)
        self.expect_all(reader, frames, size)
        observer.wait_for_bytes(size + 1)
        observer.signal(signal.SIGINT)
        observer.wait()
        self.assertEqual(set(observer.stdout.splitlines()), {b"x" * size})
        publisher.wait_for("rail_lagging: udp:eth0")

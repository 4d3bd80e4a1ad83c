"""A stream on two rails survives what can happen to a rail.

To run these on a transport, derive a test class from a scenario class here: set `rails`, and in `setUpClass` add the
publisher's host and then at least one for subscribers. Import this module, not its classes, or unittest runs them too.
"""

import contextlib
import operator
import time
from collections.abc import Callable, Iterator
from typing import Any, ClassVar

from tests.support.harness import Direction, Host, LabTest, Port, Process, wait_until
from tests.support.scenarios import command
from tests.support.scenarios.audience import TOPIC
from tests.support.scenarios.traffic import DATA, SteppedTraffic, Traffic, count_data

# The publisher stalls within 80 messages of a subscriber that it cannot hear, and no eviction frees it.
SMALL_LOSSLESS_BUFFER = {"buffer": "64KiB", "evict_after": "never"}

# A standby that begins to carry a stream goes on for at least this long.
HOLD_DOWN_SECONDS = 2

# Holds for the length of a `with` block.
Fault = Callable[[Port], contextlib.AbstractContextManager[None]]


@contextlib.contextmanager
def port_down(port: Port) -> Iterator[None]:
    port.down()
    yield
    port.up()


@contextlib.contextmanager
def cable_pulled(port: Port) -> Iterator[None]:
    port.unplug()
    yield
    port.plug()


@contextlib.contextmanager
def device_removed(port: Port) -> Iterator[None]:
    port.remove_device()
    yield
    port.add_device()


def blackhole(direction: Direction) -> Fault:
    @contextlib.contextmanager
    def fault(port: Port) -> Iterator[None]:
        rule = port.blackhole(direction)
        yield
        wait_until(lambda: rule.packets, "the blackhole to swallow a packet")
        rule.lift()

    return fault


class TwoRails(LabTest):
    networks = 2
    rails: ClassVar[list[command.Settings]]
    rate: ClassVar[int] = 1000

    @property
    def source(self) -> Host:
        return self.lab.hosts[0]

    @property
    def sink(self) -> Host:
        return self.lab.hosts[1]

    @property
    def sinks(self) -> list[Host]:
        """The first, where faults strike, has an exact and a wildcard subscriber."""
        return [self.sink, *self.lab.hosts[1:]]

    def start(self, redundancy: str, kind: type[Traffic] = Traffic, **settings: Any) -> Traffic:
        return kind(self.lab, self.rails, self.source, self.sinks, self.rate, redundancy=redundancy, **settings)

    def busiest_rail(self, traffic: Traffic) -> int:
        rules = [count_data(port) for port in self.source.ports]
        wait_until(lambda: sum(rule.packets for rule in rules) >= 10, "data on a rail")
        return max((0, 1), key=lambda rail: rules[rail].packets)

    def finish_on_one_rail(self, traffic: Traffic, rail: int) -> None:
        """Cuts the other rail, so that the stream can only go on, and drain, if this one works in both directions."""
        self.source.ports[1 - rail].blackhole()
        carried = count_data(self.source.ports[rail])
        traffic.flows(0.2)
        wait_until(lambda: carried.packets, f"rail {rail} to carry data")
        traffic.finish()

    def survive(self, redundancy: str, host: Host, fault: Fault, **settings: Any) -> Traffic:
        """Breaks the rail that carries the stream, mends it, and then makes the stream depend on it."""
        traffic = self.start(redundancy, **settings)
        rail = self.busiest_rail(traffic)
        with fault(host.ports[rail]):
            traffic.flows(0.2)
        self.finish_on_one_rail(traffic, rail)
        return traffic

    def expect_counted(self, process: Process, *names: str) -> None:
        for name in names:
            self.assertGreater(command.counters(process)[name], 0, name)

    def resources(self, host: Host, process: Process) -> tuple[int, int]:
        """How many descriptors and threads it holds."""
        descriptors, threads = (len(host.run("ls", f"/proc/{process.pid}/{kind}").split()) for kind in ("fd", "task"))
        return descriptors, threads


class RailFaults(TwoRails):
    """One rail fails, in each way that it can."""

    redundancy: ClassVar[str]

    def test_the_publishers_port_goes_down(self) -> None:
        traffic = self.survive(self.redundancy, self.source, port_down)
        self.expect_counted(traffic.publisher, "rail_failures")

    def test_one_subscribers_cable_is_pulled(self) -> None:
        traffic = self.survive(self.redundancy, self.sink, cable_pulled)
        self.expect_counted(traffic.audience.remote[0], "rail_failures")

    def test_a_rail_drops_everything(self) -> None:
        self.survive(self.redundancy, self.source, blackhole(Direction.BOTH))

    def test_a_rail_drops_everything_to_one_subscriber(self) -> None:
        self.survive(self.redundancy, self.sink, blackhole(Direction.IN))

    def test_a_rail_drops_everything_back_to_the_publisher(self) -> None:
        # A small buffer and some loss make the stream stall unless STATUS and NAKs find the other rail.
        traffic = self.start(self.redundancy, topics={TOPIC: SMALL_LOSSLESS_BUFFER})
        rail = self.busiest_rail(traffic)
        loss = self.sink.ports[rail].blackhole(Direction.IN, f"{DATA} numgen inc mod 10 == 0")
        with blackhole(Direction.IN)(self.source.ports[rail]):
            traffic.flows(200 / self.rate)
        self.assertGreater(loss.packets, 0)
        self.finish_on_one_rail(traffic, rail)

    def test_the_publishers_device_is_removed_and_added(self) -> None:
        traffic = self.survive(self.redundancy, self.source, device_removed)
        self.expect_counted(traffic.publisher, "rail_failures", "rail_rebuilds")

    def test_a_subscribers_device_is_removed_and_added(self) -> None:
        traffic = self.survive(self.redundancy, self.sink, device_removed)
        self.expect_counted(traffic.audience.remote[0], "rail_failures", "rail_rebuilds")


class Recovery(TwoRails):
    """Rails that flap, start broken, or fail while nobody needs them."""

    def test_a_port_flaps_twenty_times(self) -> None:
        began = time.monotonic()
        traffic = self.start("failover")
        before = self.resources(self.source, traffic.publisher)
        for _ in range(20):
            with port_down(self.source.ports[0]):
                traffic.flows(0.02)
            traffic.flows(0.02)
        self.source.ports[1].blackhole()
        traffic.flows(0.2)
        wait_until(lambda: all(map(operator.le, self.resources(self.source, traffic.publisher), before)),
                   f"a return to {before} resources")
        traffic.finish()
        self.expect_counted(traffic.publisher, "rail_failures", "failovers")
        # One more is allowed for the start, when the standby may be on the air first.
        most = 2 + (time.monotonic() - began) // HOLD_DOWN_SECONDS
        self.assertLessEqual(command.counters(traffic.publisher)["failovers"], most, "the stream bounced between rails")

    def test_a_port_is_down_at_the_start(self) -> None:
        with port_down(self.source.ports[0]), port_down(self.sink.ports[0]):
            traffic = self.start("failover")
            for process in (traffic.publisher, traffic.audience.remote[0]):
                process.wait_for(command.rail_down(0))
        for process in (traffic.publisher, traffic.audience.remote[0]):
            process.wait_for(command.rail_up(0))
        self.finish_on_one_rail(traffic, 0)

    def test_a_standby_port_that_goes_down_is_reported(self) -> None:
        traffic = self.start("failover")
        self.sink.ports[1].unplug()
        traffic.audience.remote[0].wait_for(command.rail_down(1))
        traffic.finish()
        self.expect_counted(traffic.audience.remote[0], "rail_failures")

    def test_a_standby_rail_that_falls_silent_is_reported(self) -> None:
        traffic = self.start("failover")
        with blackhole(Direction.BOTH)(self.source.ports[1]):
            traffic.audience.remote[0].wait_for(command.rail_down(1))
        traffic.audience.remote[0].wait_for(command.rail_up(1))
        traffic.finish()

    @contextlib.contextmanager
    def every_rail_down(self, traffic: Traffic) -> Iterator[None]:
        with port_down(self.source.ports[0]), port_down(self.source.ports[1]):
            for rail in (0, 1):
                traffic.publisher.wait_for(command.rail_down(rail))
            yield
        traffic.flows()

    def test_all_rails_down_holds_up_no_subscriber_on_the_publishers_host(self) -> None:
        traffic = self.start("mirror", SteppedTraffic)
        with self.every_rail_down(traffic):
            traffic.flows(0.5, to=traffic.audience.local)
        traffic.finish()
        self.expect_counted(traffic.audience.remote[0], "repairs_received")

    def test_all_rails_down_loses_nothing_under_wait(self) -> None:
        traffic = self.start("failover", metrics=True, topics={TOPIC: SMALL_LOSSLESS_BUFFER})
        with self.every_rail_down(traffic):
            traffic.wait_for_back_pressure()
            time.sleep(2)  # The length of the fault.
        traffic.finish()
        self.expect_counted(traffic.publisher, "back_pressured")

    def test_all_rails_down_reports_what_the_log_no_longer_holds_under_skip(self) -> None:
        traffic = self.start("mirror", SteppedTraffic, topics={TOPIC: {"buffer": "256KiB", "slow_subscriber": "skip"}})
        with self.every_rail_down(traffic):
            traffic.flows(2, to=traffic.audience.local)
        traffic.finish(losers=traffic.audience.remote, drain_status=3)
        self.expect_counted(traffic.audience.remote[0], "lost_network", "repairs_received")

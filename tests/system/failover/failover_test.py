"""The failover scenarios on two UDP rails, with two sinks of which only the first has faults of its own."""

import re

from tests.support.harness import Direction, wait_until
from tests.support.scenarios import command, failover
from tests.support.scenarios.traffic import DATA, count_data


class OnUdp:
    rails = [{"transport": "udp"}] * 2

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.lab.namespaces("source", "sink1", "sink2")


class Mirror(OnUdp, failover.RailFaults):
    redundancy = "mirror"

    def lose_a_hundred_packets_on_one_rail(self, traffic):
        loss = self.sink.ports[0].blackhole(Direction.IN, f"{DATA} numgen inc mod 10 == 0")
        wait_until(lambda: loss.packets >= 100, "a hundred lost packets")
        traffic.finish()
        return loss.packets

    def test_one_rail_covers_the_others_loss_without_repairs(self):
        traffic = self.start("mirror")
        for port in self.sink.ports:
            port.blackhole(Direction.OUT, command.NAK_PACKET)
        self.lose_a_hundred_packets_on_one_rail(traffic)

    def test_loss_that_the_other_rail_covers_is_seldom_asked_for(self):
        # One thread for both rails: a busy machine can stall one of two for so long that a NAK is right.
        traffic = self.start("mirror", threading="caller")
        lost = self.lose_a_hundred_packets_on_one_rail(traffic)
        self.assertLess(command.counters(traffic.audience.remote[0])["naks_sent"], lost / 2)


class Failover(OnUdp, failover.RailFaults):
    redundancy = "failover"

    def test_without_shared_memory_the_publishers_own_host_fails_over_too(self):
        self.survive("failover", self.source, failover.port_down, shared_memory=False)

    def test_the_standby_carries_data_only_while_it_is_needed(self):
        # One thread for both rails: a busy machine can stall one of two for so long that failing over is right.
        traffic = self.start("failover", threading="caller")

        def standby_is_idle():
            standby = count_data(self.source.ports[1])
            traffic.flows()
            standby.lift()
            return standby.packets == 0

        wait_until(standby_is_idle, "the standby to be idle")
        with failover.blackhole(Direction.IN)(self.sink.ports[0]):
            traffic.flows()
            self.assertFalse(standby_is_idle())
        wait_until(standby_is_idle, "the standby to be idle again")
        traffic.finish()
        self.expect_counted(traffic.publisher, "failovers")


class Balance(OnUdp, failover.RailFaults):
    redundancy = "balance"


class Recovery(OnUdp, failover.Recovery):
    def test_an_idle_rail_that_falls_silent_shows_in_an_event_and_a_metric(self):
        config = command.write_config(self.lab, self.rails, **command.METRICS)
        watcher, _ = command.subscribe([self.sink, self.source], config, "idle")
        for port in self.source.ports:
            announcements = port.count(Direction.OUT, command.DIRECTORY_PACKET)
            wait_until(lambda: announcements.packets, "an announcement on each rail")

        def silent_peers():
            return dict(re.findall(r'rail_silent_peers\{.*\brail="(\d):.*\} (\d+)', command.scrape(self.sink)))

        self.assertEqual(silent_peers(), {"0": "0", "1": "0"})
        with failover.blackhole(Direction.BOTH)(self.source.ports[1]):
            watcher.wait_for(command.rail_down(1))
            wait_until(lambda: silent_peers() == {"0": "0", "1": "1"}, "the metric to name rail 1")

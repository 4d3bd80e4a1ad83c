"""Subscribers that are behind or stopped, on the publisher's host and on another, and publishers' clocks."""

import signal

from tests.support.harness import Direction, wait_until
from tests.system.monitoring.deployment import FANFARE, Deployment, total


class Lags(Deployment):
    rate = 200

    @classmethod
    def setUpClass(cls):
        super().setUpClass()
        cls.a, cls.b = cls.lab.namespaces("a", "b")

    def test_top_has_a_row_for_each_subscriber_and_names_the_slow_and_the_stopped(self):
        topic = "{slow_subscriber: skip}"
        stopped, expected = [], set()
        for host, path in ((self.a, "memory"), (self.b, "rails")):
            self.subscribe(host, self.config(f"well{host.name}", topic))
            stopped.append(self.subscribe(host, self.config(f"stopped{host.name}", topic)))
            host.start("sh", "-c", f'exec "$@" 1<> {host.make_pipe()}', "sh", FANFARE, "sub", "orders",
                       "--config", self.config(f"slow{host.name}", topic)).wait_for("^ready$")
            expected |= {(f"{name}{host.name}", state, path)
                         for name, state in (("well", "ok"), ("stopped", "silent"), ("slow", "slow"))}
        self.publish(self.a, self.config("feed", topic), wait_for=6)
        for subscriber in stopped:
            subscriber.wait_for_bytes(1)
            subscriber.signal(signal.SIGSTOP)

        def rows(view):
            return {(row["process"].split()[0], row["state"], row["path"]) for row in view["subscribers"]}

        view = self.watch(self.b, lambda view: rows(view) == expected, "six rows")
        self.assertEqual({(p["kind"], p["process"].split()[0]) for p in view["problems"] if "subscriber" in p["kind"]},
                         {("slow_subscriber", "slowa"), ("slow_subscriber", "slowb"),
                          ("subscriber_silent", "stoppeda"), ("subscriber_silent", "stoppedb")})
        for row in view["subscribers"]:
            if row["state"] != "ok":
                self.assertGreaterEqual(row["lag_seconds"], 2, row)
                self.assertAlmostEqual(row["lag_messages"], row["lag_bytes"] / 1016, delta=2, msg=row)
                self.assertLess(row["lag_bytes"], 4 << 20, "half the buffer, which lag in bytes alone would show")
        scrape = self.scrape(self.b, self.a, 9467)
        self.assertEqual(total(scrape, "fanfare_subscriber_silent", "stopped"), 2)
        self.assertGreaterEqual(total(scrape, "fanfare_subscriber_lag_seconds", "slowb"), 2)

    def test_a_clock_that_is_off_either_way_is_measured_and_flagged(self):
        config = self.config("risk", "{timestamps: true}")
        subscriber = self.subscribe(self.b, config, "*")
        for name, clock in (("early", "+30s"), ("late", "-30s"), ("right", None)):
            self.publish(self.a, self.config(name, "{timestamps: true}"), name, clock=clock)
        self.publish(self.a, self.config("unstamped"), "unstamped", clock="+30s")
        subscriber.wait_for(r"clock_skew: the clock of early \(a, pid \d+\) is (30\.0|29\.9)\d+ s ahead of .*too low")
        subscriber.wait_for(r"clock_skew: the clock of late \(a, pid \d+\) is (30\.0|29\.9)\d+ s behind .*too high")

        def skews(view):
            return sorted(problem["detail"] for problem in view["problems"] if problem["kind"] == "clock_skew")

        view = self.watch(self.b, lambda view: skews(view) == ["ahead", "behind"], "both clocks")
        self.assertEqual({c["name"] for c in view["channels"] if c["latency_skewed"]}, {"early", "late"})
        scrape = self.scrape(self.a, self.b)
        for name, offset in (("early", 30), ("late", -30), ("right", 0), ("unstamped", 30)):
            error = total(scrape, "fanfare_clock_offset_error_seconds", f'process="{name} ')
            self.assertAlmostEqual(total(scrape, "fanfare_clock_offset_seconds", f'process="{name} '), offset,
                                   delta=error + 0.001)
        self.assertEqual([total(scrape, "fanfare_delivery_latency_skewed", f'"{name}"') for name in ("late", "right")],
                         [1, 0])
        self.assertNotRegex(subscriber.stderr, "clock of (right|unstamped)")

    def test_a_lossy_network_raises_no_alarm_but_its_loss(self):
        subscriber = self.subscribe(self.b, self.config("risk", "{timestamps: true}"))
        publisher = self.publish(self.a, self.config("feed", "{timestamps: true}"))
        subscriber.wait_for_bytes(1)
        loss = self.b.ports[0].blackhole(Direction.BOTH, "meta l4proto udp numgen random mod 100 < 25")
        subscriber.wait_for_bytes(6 * self.rate * 1000)
        self.assertGreater(loss.packets, 200)
        wait_until(lambda: "clock_offset" in self.scrape(self.a, self.b), "a probe's answer")
        self.assertNotRegex(subscriber.stderr + publisher.stderr, "_blocked|unreachable|clock_skew|kernel_drops")

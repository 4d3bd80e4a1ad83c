"""Runs self-checking publishers and subscribers through loss, cuts, kills, pauses and late joins.

One publisher and one subscriber last the whole run, so their memory must stay flat. That subscriber is never paused or
cut off, so it must lose nothing on the topic that waits for it.
"""

import argparse
import collections
import itertools
import random
import signal
import sys
import time
import unittest
from collections.abc import Callable

from tests.harness import Direction, Host, Lab, isolate
from tests.soak import witnesses
from tests.soak.witnesses import Witness
from tests.system.scenarios import command

TOPICS: dict[str, command.Settings] = {
    "soak.wait": {"buffer": "256KiB"},
    "soak.skip": {"buffer": "64KiB", "slow_subscriber": "skip"},
}
STEADY_SEED = 1
LOSS_PERCENT = 3

# Memory is judged only in runs so long that each third holds many streams' whole lives.
SECONDS_TO_JUDGE_MEMORY = 300


class Soak:
    def __init__(self, lab: Lab, transport: str, hosts: list[Host], rate: int, longest_fault: float, seed: int) -> None:
        self._source, self._sink, self._victims_host = hosts
        self._config = command.write_config(lab, [{"transport": transport}], topics=TOPICS)
        self._rate = rate
        self._longest_fault = longest_fault
        self._random = random.Random(seed)
        self._seeds = itertools.count(STEADY_SEED + 2, 2)
        self._starts = itertools.cycle(["live", "oldest", "last"])
        self._losses = [host.ports[0].lose(LOSS_PERCENT) for host in (self._sink, self._victims_host)]
        self._subscribers: list[Witness] = []
        self.figures: collections.Counter[str] = collections.Counter()

        self._steady_subscriber = self._subscribe(self._sink, "live")
        self._subscriber = self._subscribe(self._victims_host, "live")
        self._steady_publisher = witnesses.publisher(self._source, self._config, STEADY_SEED, rate, *TOPICS)
        self._publisher = self._publish()

    def run(self, seconds: float) -> None:
        """Plays every fault, in shuffled rounds, until the time is up and at least one round is complete."""
        faults: list[Callable[[], None]] = [self.kill_subscriber, self.pause_subscriber, self.kill_publisher,
                                            self.close_publisher, self.pause_publisher, self.cut_link]
        deadline = time.monotonic() + seconds
        for turn in itertools.count():
            if turn >= len(faults) and time.monotonic() > deadline:
                break
            if turn % len(faults) == 0:
                self._random.shuffle(faults)
            self._expect_progress()
            fault = faults[turn % len(faults)]
            fault()
            self.figures[f"faults: {fault.__name__.replace('_', ' ')}"] += 1
        self._finish()
        self._measure_memory(judge=seconds >= SECONDS_TO_JUDGE_MEMORY)

    def kill_subscriber(self) -> None:
        self._kill(self._subscriber)
        self._subscriber = self._subscribe(self._victims_host, next(self._starts))

    def pause_subscriber(self) -> None:
        self._pause(self._subscriber)

    def kill_publisher(self) -> None:
        self._kill(self._publisher)
        self._publisher = self._publish()

    def close_publisher(self) -> None:
        self._publisher.stop()
        self._publisher = self._publish()

    def pause_publisher(self) -> None:
        self._pause(self._random.choice([self._publisher, self._steady_publisher]))

    def cut_link(self) -> None:
        cut = self._victims_host.ports[0].blackhole(self._random.choice([Direction.IN, Direction.OUT, Direction.BOTH]))
        self._let_the_fault_last()
        cut.lift()
        self.figures["packets dropped by cuts"] += cut.packets

    def _subscribe(self, host: Host, start: str) -> Witness:
        self._subscribers.append(witnesses.subscriber(host, self._config, "soak.*", start))
        return self._subscribers[-1]

    def _publish(self) -> Witness:
        return witnesses.publisher(self._source, self._config, next(self._seeds), self._rate // 2, *TOPICS)

    def _kill(self, witness: Witness) -> None:
        witness.process.signal(signal.SIGKILL)
        witness.process.finish(128 + signal.SIGKILL)  # Any other status is a failure that came first.

    def _pause(self, witness: Witness) -> None:
        witness.process.signal(signal.SIGSTOP)
        self._let_the_fault_last()
        witness.process.signal(signal.SIGCONT)

    def _let_the_fault_last(self) -> None:
        time.sleep(self._longest_fault * self._random.uniform(0.2, 1) ** 2)

    def _expect_progress(self) -> None:
        for witness in (self._publisher, self._steady_publisher, self._subscriber, self._steady_subscriber):
            witness.wait_for_messages(self._rate // 10)

    def _finish(self) -> None:
        """Both living subscribers must account for the steady publisher's streams up to their very last messages."""
        self._expect_progress()
        self._publisher.stop()
        self._steady_publisher.stop()
        ends = {(record["channel"], record["published"] + 1) for record in self._steady_publisher.records("closed")}
        assert len(ends) == len(TOPICS), ends
        for subscriber in (self._steady_subscriber, self._subscriber):
            subscriber.process.wait_until(
                lambda: ends <= {(record["channel"], record["sequence"]) for record in subscriber.records("ended")},
                f"the streams' ends, {ends}")
            subscriber.stop()

        steady_losses = [loss for loss in self._steady_subscriber.records("loss")
                         if loss["channel"] == "soak.wait" and not loss["publisher_gone"]]
        assert not steady_losses, f"the subscriber that was waited for lost messages: {steady_losses}"
        dropped = [rule.packets for rule in self._losses]
        assert all(dropped), "the switch dropped nothing"

        self.figures["packets dropped at random"] = sum(dropped)
        for name in ("messages_published", "unicast_repairs", "multicast_repairs", "evictions"):
            self.figures[f"steady publisher: {name}"] = command.counters(self._steady_publisher.process)[name]
        for subscriber in self._subscribers:
            self.figures["messages verified"] += subscriber.messages
            self.figures["messages reported lost"] += sum(loss["count"] for loss in subscriber.records("loss"))
            for kind in ("started", "loss", "vanished", "ended"):
                self.figures[f"events: {kind}"] += len(subscriber.records(kind))

    def _measure_memory(self, judge: bool) -> None:
        for name, witness in (("publisher", self._steady_publisher), ("subscriber", self._steady_subscriber)):
            progress = witness.records("progress")
            third = len(progress) // 3
            for resource in ("resident_kib", "descriptors"):
                # Medians, because streams come and go.
                middle, last = (sorted(record[resource] for record in part)[len(part) // 2]
                                for part in (progress[third:2 * third], progress[2 * third:]))
                self.figures[f"steady {name}: {resource}, middle third"] = middle
                self.figures[f"steady {name}: {resource}, last third"] = last
                assert not judge or last <= 1.1 * middle, f"the {name}'s {resource} grew from {middle} to {last}"


def main() -> None:
    isolate()
    parser = argparse.ArgumentParser(prog="soak", description=__doc__)
    parser.add_argument("--transport", choices=["udp", "verbs"], default="udp", help="verbs runs in Soft-RoCE guests")
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=int, help="messages a second on each topic (default: 1000, or 100 on verbs)")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 32), help="picks the faults, not the timing")
    options = parser.parse_args()
    print(f"Soaking {options.transport} for {options.seconds:g} s with seed {options.seed}.")
    verbs = options.transport == "verbs"
    try:
        with Lab() as lab:
            hosts = (lab.guests if verbs else lab.namespaces)("source", "sink", "victims")
            try:
                # Some faults outlast the 5 s after which a subscriber is evicted and a publisher has vanished.
                soak = Soak(lab, options.transport, hosts, options.rate or (100 if verbs else 1000), 8, options.seed)
                soak.run(options.seconds)
            except AssertionError as failure:
                living = [process for host in hosts for process in host.processes if process.poll() is None]
                sys.exit("\n".join([*(process.describe() for process in living), f"FAILED: {failure}"]))
    except unittest.SkipTest as reason:
        sys.exit(f"Cannot run: {reason}")
    for name, value in sorted(soak.figures.items()):
        print(f"{name:50}{value:12,}")
    print("No promise was broken.")


if __name__ == "__main__":
    main()

"""Runs self-checking publishers and subscribers through loss, cuts, kills, pauses and late joins.

One publisher and four subscribers last the whole run, so their memory must stay flat. Those subscribers, exact and
wildcard on the publishers' host and on another, are never paused or cut off. They must account for every stream, and
lose nothing on the topics that wait for them.
"""

import argparse
import collections
import contextlib
import itertools
import random
import signal
import sys
import time
import unittest
from collections.abc import Callable, Iterator, Sequence

from tests.support.harness import Direction, Host, Lab, isolate, wait_until
from tests.support.scenarios import command
from tests.support.witness import witnesses
from tests.support.witness.witnesses import Witness

SKIP_BUFFER_BYTES = 64 << 10
TOPICS: dict[str, command.Settings] = {
    "soak.default": {},
    "soak.wait": {"buffer": "256KiB"},
    "soak.skip": {"buffer": f"{SKIP_BUFFER_BYTES}B", "slow_subscriber": "skip"},
}
# Streams that come and go stay off the default topic, whose large buffers would hide a leak in the memory figures.
SMALL_TOPICS = ["soak.wait", "soak.skip"]
EXACT, WILDCARD = list(TOPICS), ["soak.*"]
STEADY_SEED = 1
LOSS_PERCENT = 3
READER_SLOTS = 64  # How many subscribers can read one node's logs.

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
        self._joins = zip(itertools.cycle(["live", "oldest", "last"]), itertools.cycle([EXACT, WILDCARD]))
        self._losses = [host.ports[0].lose(LOSS_PERCENT) for host in (self._sink, self._victims_host)]
        self._subscribers: list[Witness] = []
        self._local_subscribers: list[Witness] = []
        self._publishers: list[Witness] = []
        self._streams = 0
        self.figures: collections.Counter[str] = collections.Counter()

        self._steady_subscribers = {f"{place} {kind} subscriber": self._subscribe(host, patterns)
                                    for place, host in (("remote", self._sink), ("local", self._source))
                                    for kind, patterns in (("exact", EXACT), ("wildcard", WILDCARD))}
        self._victims = {host: self._subscribe(host, WILDCARD) for host in (self._victims_host, self._source)}
        self._steady_publisher = self._publish(STEADY_SEED, rate, list(TOPICS))
        self._replace_publisher()

    def run(self, seconds: float) -> None:
        """Plays every fault, in shuffled rounds, until the time is up and at least one round is complete."""
        faults: list[Callable[[], None]] = [self.kill_subscribers, self.pause_subscribers, self.kill_publisher,
                                            self.close_publisher, self.pause_publisher, self.cut_link]
        judge_memory = seconds >= SECONDS_TO_JUDGE_MEMORY
        if judge_memory:
            self._use_every_reader_slot()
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
        self._measure_memory(judge_memory)

    def kill_subscribers(self) -> None:
        start, patterns = next(self._joins)
        for host, victim in self._victims.items():
            self._kill(victim)
            self._victims[host] = self._subscribe(host, patterns, start)

    def pause_subscribers(self) -> None:
        """For at least two laps of the `skip` topic's buffer, however slow the machine."""
        def published() -> int:
            return self._steady_publisher.published("soak.skip", "bytes")

        with self._paused(*self._victims.values()):
            # The newest figure may date from before the pause.
            stale = published()
            target = wait_until(lambda: published() > stale and published(), "a report") + 2 * SKIP_BUFFER_BYTES
            self._let_the_fault_last()
            self._steady_publisher.process.wait_until(lambda: published() >= target, "two laps of the buffer")

    def kill_publisher(self) -> None:
        self._kill(self._publisher)
        self._replace_publisher()

    def close_publisher(self) -> None:
        self._publisher.stop()
        self._replace_publisher()

    def pause_publisher(self) -> None:
        with self._paused(self._random.choice([self._publisher, self._steady_publisher])):
            self._let_the_fault_last()

    def cut_link(self) -> None:
        cut = self._victims_host.ports[0].blackhole(self._random.choice([Direction.IN, Direction.OUT, Direction.BOTH]))
        self._let_the_fault_last()
        cut.lift()
        self.figures["packets dropped by cuts"] += cut.packets

    @property
    def _living_subscribers(self) -> list[Witness]:
        return [*self._steady_subscribers.values(), *self._victims.values()]

    def _subscribe(self, host: Host, patterns: Sequence[str], start: str = "live") -> Witness:
        subscriber = witnesses.subscriber(host, self._config, *patterns, start=start)
        self._subscribers.append(subscriber)
        if host is self._source:
            self._local_subscribers.append(subscriber)
        return subscriber

    def _use_every_reader_slot(self) -> None:
        """A publisher keeps a descriptor for each reader slot once used, which would look like a leak until then."""
        for _ in range(READER_SLOTS):
            visitor = witnesses.subscriber(self._source, self._config, "soak.default")
            visitor.process.wait_for(command.STARTED)
            visitor.stop()

    def _publish(self, seed: int, rate: int, topics: Sequence[str]) -> Witness:
        """Returns once every stream has all its subscribers, since no fault may keep one from joining."""
        publisher = witnesses.publisher(self._source, self._config, seed, rate, *topics,
                                        subscribers=len(self._living_subscribers))
        publisher.process.wait_until(
            lambda: all(publisher.published(topic, "messages") > witnesses.MESSAGES_BEFORE_SUBSCRIBERS
                        for topic in topics), "every subscriber")
        self._streams += len(topics)
        self._publishers.append(publisher)
        return publisher

    def _replace_publisher(self) -> None:
        self._publisher = self._publish(next(self._seeds), self._rate // 2, SMALL_TOPICS)

    def _kill(self, witness: Witness) -> None:
        witness.process.signal(signal.SIGKILL)
        witness.process.finish(128 + signal.SIGKILL)  # Any other status is a failure that came first.

    @contextlib.contextmanager
    def _paused(self, *paused: Witness) -> Iterator[None]:
        for witness in paused:
            witness.process.signal(signal.SIGSTOP)
        yield
        for witness in paused:
            witness.process.signal(signal.SIGCONT)

    def _let_the_fault_last(self) -> None:
        time.sleep(self._longest_fault * self._random.uniform(0.2, 1) ** 2)

    def _expect_progress(self) -> None:
        for witness in (self._publisher, self._steady_publisher, *self._living_subscribers):
            witness.wait_for_messages(self._rate // 10)

    def _finish(self) -> None:
        self._expect_progress()
        self._publisher.stop()
        self._steady_publisher.stop()
        for victim in self._victims.values():
            self._expect_ends(victim, [self._steady_publisher])
        for name, subscriber in self._steady_subscribers.items():
            self._expect_ends(subscriber, self._publishers)
            self._expect_whole_streams(name, subscriber)
        for subscriber in self._living_subscribers:
            subscriber.stop()
            shared = command.counters(subscriber.process)["local_streams"] > 0
            assert shared == (subscriber in self._local_subscribers), f"wrong path: {subscriber.process.title}"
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

    @staticmethod
    def _expect_ends(subscriber: Witness, publishers: Sequence[Witness]) -> None:
        """It must account for each stream that they closed, up to the very last message."""
        ends = {(record["channel"], record["published"] + 1)
                for publisher in publishers for record in publisher.records("closed")}
        assert len(ends) >= len(TOPICS), ends
        subscriber.process.wait_until(
            lambda: ends <= {(record["channel"], record["sequence"]) for record in subscriber.records("ended")},
            f"the streams' ends, {ends}")

    def _expect_whole_streams(self, name: str, subscriber: Witness) -> None:
        joined = {record["stream"] for record in subscriber.records("started") if record["sequence"] == 1}
        assert len(joined) == self._streams, f"the {name} joined {len(joined)} of {self._streams} streams at the start"
        losses = [loss for loss in subscriber.records("loss")
                  if loss["channel"] != "soak.skip" and not loss["publisher_gone"]]
        assert not losses, f"the {name} was waited for, and lost messages: {losses}"

    def _measure_memory(self, judge: bool) -> None:
        for name, witness in {"publisher": self._steady_publisher, **self._steady_subscribers}.items():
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
        print(f"{name:62}{value:12,}")
    print("No promise was broken.")


if __name__ == "__main__":
    main()

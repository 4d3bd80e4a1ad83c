"""A stream that runs until told to stop, so that a fault always lands in the middle of it."""

import random
import signal
from collections.abc import Sequence
from pathlib import Path

from tests.harness import Direction, Host, Lab, Port, Process, Rule
from tests.system.scenarios import command

TOPIC = "traffic"

# Longer than any control packet, and shorter than a verbs packet, so the switch can tell data by its length.
LINE_BYTES = 800
DATA = f"meta length >= {LINE_BYTES}"

_LINES = [b"%04d %s\n" % (n, random.Random(n).randbytes(LINE_BYTES).hex()[:LINE_BYTES - 6].encode())
          for n in range(1009)]


def lines(sequences: Sequence[int]) -> bytes:
    """What a subscriber writes for these messages of the stream."""
    return b"".join(_LINES[(sequence - 1) % len(_LINES)] for sequence in sequences)


def count_data(port: Port) -> Rule:
    """Counts the data that a publisher multicasts from this port."""
    return port.count(Direction.OUT, f"{command.MULTICAST} {DATA}")


def delivered(subscriber: Process) -> int:
    return subscriber.stdout_path.stat().st_size // LINE_BYTES


def start_publisher(lab: Lab, host: Host, config: Path, rate: int, subscribers: int) -> Process:
    source = lab.write("traffic.txt", b"".join(_LINES))
    return command.publish(host, config, TOPIC, source, "--repeat", 100_000, "--rate", rate, "--wait-for", subscribers)


class Traffic:
    def __init__(self, lab: Lab, config: Path, source: Host, sinks: Sequence[Host], rate: int) -> None:
        self._rate = rate
        self.subscribers = command.subscribe(sinks, config, TOPIC)
        self.publisher = start_publisher(lab, source, config, rate, len(sinks))
        self.flows()

    def flows(self, seconds: float = 0.1, to: Sequence[Process] = ()) -> None:
        """Waits until the subscribers, by default all, are this much of the stream past the foremost of them."""
        subscribers = to or self.subscribers
        target = max(map(delivered, subscribers)) + max(1, round(seconds * self._rate))
        for subscriber in subscribers:
            subscriber.wait_for_bytes(target * LINE_BYTES)

    def finish(self, losers: Sequence[Process] = (), drain_status: int = 0) -> None:
        """Ends the stream and holds each subscriber to the promise. `losers` must report loss; the rest must not."""
        self.publisher.signal(signal.SIGINT)
        published = command.counters(self.publisher.finish(drain_status))["messages_published"]
        for subscriber in self.subscribers:
            subscriber.wait_for(command.ENDED)
            subscriber.signal(signal.SIGINT)
        for subscriber in self.subscribers:
            subscriber.finish(3 if subscriber in losers else 0)
            lost = [sequence for loss in command.losses(subscriber) for sequence in loss]
            arrived = sorted(set(range(1, published + 1)) - set(lost))
            if len(arrived) + len(lost) != published or bool(lost) != (subscriber in losers):
                raise AssertionError(f"of {published} messages, these were reported lost: {command.losses(subscriber)}")
            command.expect_output(subscriber, lines(arrived))

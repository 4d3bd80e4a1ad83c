"""The use of a switch port that `fanfare pub` offers twice its rate, by policy, size of message and queue."""

import itertools
import re
import time

from tests.support.harness import Lab
from tests.support.scenarios import bottleneck, command
from tools.bench import summary

SECONDS = 5
ENDLESS = 10**10
QUEUES = (64 << 10, 4 << 20)


def overload(lab: Lab, queue: int, policy: str, size: int) -> list[str]:
    """The shares are of the port, from the first data on."""
    sink, source = lab.hosts
    sink.ports[0].narrow(bottleneck.MEGABITS, queue)
    config = command.write_config(lab, [{"transport": "udp"}], topics={"t": {"slow_subscriber": policy}})
    subscriber, = command.subscribe([sink], config, "t")
    bottleneck.offer(lab, source, config, "t", size, 2, ENDLESS)
    with bottleneck.counting_arrivals(lab, sink):
        subscriber.wait_until(lambda: bottleneck.arrivals(sink).new, "data")
        before, start = bottleneck.arrivals(sink), time.monotonic()
        time.sleep(SECONDS)
        came = bottleneck.arrivals(sink) - before
        capacity = bottleneck.BYTES_PER_SECOND * (time.monotonic() - start)
    lab.reset()
    return [policy, f"{size:,}", f"{queue >> 10:,}", f"{came.new / capacity:.1%}", f"{came.repairs / capacity:.1%}"]


def run(match: str) -> str:
    if not re.search(match, "Twice the rate: Fanfare"):
        return ""
    with Lab() as lab:
        lab.namespaces("sink", "source")
        rows = [overload(lab, *case) for case in itertools.product(QUEUES, ("wait", "skip"), (64, 1000, 2_000_000))]
    heading = ["Policy", "Message, B", "Queue, KiB", "First transmissions", "Repairs"]
    return f"Twice the rate\n\n{summary.table([heading, *rows])}"

"""Measures how long delivery pauses when the first of two UDP rails fails, between namespaces.

The pause is the longest time between two messages at the subscriber, from just before the fault until 0.2 s of the
stream later. The row without a fault gives the floor that the scheduler sets.
"""

import argparse
import contextlib
import statistics
from collections.abc import Iterator
from pathlib import Path

from tests.support.harness import Direction, Lab, Port, isolate
from tests.support.scenarios import command, failover
from tests.support.witness import witnesses

RATE = 5000


@contextlib.contextmanager
def no_fault(port: Port) -> Iterator[None]:
    port.count()  # Costs the machine as much as making a fault does.
    yield


# Each row: the fault, and whether it strikes the publisher's host (0) or the subscriber's (1).
FAULTS: dict[str, tuple[failover.Fault, int]] = {
    "none": (no_fault, 0),
    "publisher's port down": (failover.port_down, 0),
    "subscriber's port down": (failover.port_down, 1),
    "blackhole, both directions": (failover.blackhole(Direction.BOTH), 0),
    "blackhole to the subscriber": (failover.blackhole(Direction.IN), 1),
}


def measure_milliseconds(lab: Lab, config: Path, fault: failover.Fault, host: int) -> float:
    subscriber = witnesses.subscriber(lab.hosts[1], config, "ticks")
    witnesses.publisher(lab.hosts[0], config, 2, RATE, "ticks")
    subscriber.wait_for_messages(RATE * 4 // 10)
    first = len(subscriber.records("progress"))
    with fault(lab.hosts[host].ports[0]):
        subscriber.wait_for_messages(RATE * 2 // 10)
        pause = max(record["pause_us"] for record in subscriber.records("progress")[first:])
    assert not subscriber.records("loss"), "messages were lost"
    lab.reset()
    return float(pause) / 1000


def main() -> None:
    isolate()
    parser = argparse.ArgumentParser(prog="failover_pause", description=__doc__)
    parser.add_argument("--trials", type=int, default=7)
    parser.add_argument("--threading", choices=["caller", "dedicated"], default="caller",
                        help="dedicated needs six cores, or it measures the scheduler (default: caller)")
    options = parser.parse_args()
    print(f"{RATE} messages a second, {options.trials} trials a row, threading: {options.threading}")
    print(f"{'':10}{'fault':30}{'median ms':>10}{'worst ms':>10}")
    with Lab(networks=2) as lab:
        lab.namespaces("source", "sink")
        for redundancy in ("mirror", "failover"):
            config = command.write_config(lab, [{"transport": "udp"}] * 2, redundancy=redundancy,
                                          threading=options.threading)
            for name, (fault, host) in FAULTS.items():
                pauses = [measure_milliseconds(lab, config, fault, host) for _ in range(options.trials)]
                print(f"{redundancy:10}{name:30}{statistics.median(pauses):10.1f}{max(pauses):10.1f}")


if __name__ == "__main__":
    main()

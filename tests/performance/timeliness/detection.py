"""Measures how soon a subscriber is told of a fault, and how often it is alarmed without one.

A publisher sends a message each millisecond. Each time runs from just before the system call that makes the fault
until the subscriber's handler, on the one monotonic clock.
"""

import argparse
import fcntl
import re
import signal
import socket
import statistics
import struct
import time
from collections.abc import Callable
from pathlib import Path

from tests.support.harness import Host, Lab, Process, isolate
from tests.support.scenarios import command

TICKER = "tests/support/ticker/ticker"
SUSPECT = r"^(\d+) .* is suspect "
SIOCSIFFLAGS = 0x8914

Fault = Callable[[Host, Process], None]


def cut_link(source: Host, _publisher: Process) -> None:
    """Starting `ip` would take longer than what is measured."""
    with socket.socket() as control:
        fcntl.ioctl(control, SIOCSIFFLAGS, struct.pack("16sH22x", source.ports[0].switch_port.encode(), 0))


FAULTS: dict[str, Fault] = {
    "cut link": cut_link,
    "killed publisher": lambda _source, publisher: publisher.signal(signal.SIGKILL),
    "stopped publisher": lambda _source, publisher: publisher.signal(signal.SIGSTOP),
}


def start(source: Host, sink: Host, config: Path) -> tuple[Process, Process]:
    subscriber = sink.start(TICKER, config, "sub", "t")
    publisher = source.start(TICKER, config, "pub", "t")
    subscriber.wait_for(command.STARTED)
    time.sleep(0.4)  # Past the stream's start, and the processes' first page faults.
    return publisher, subscriber


def measure_milliseconds(lab: Lab, sink: Host, config: Path, fault: Fault) -> float:
    source = lab.hosts[0]
    publisher, subscriber = start(source, sink, config)
    earlier = len(re.findall(SUSPECT, subscriber.stderr, re.MULTILINE))
    struck = time.monotonic_ns()
    fault(source, publisher)
    told = int(subscriber.wait_for(SUSPECT, times=earlier + 1)[1])
    source.ports[0].plug()
    lab.reset()
    return (told - struck) / 1e6


def count_false_alarms(lab: Lab, config: Path, seconds: int) -> None:
    source, sink = lab.hosts
    local = source.start(TICKER, config, "sub", "t")
    _, remote = start(source, sink, config)
    began = time.monotonic_ns()
    time.sleep(seconds)
    for path, subscriber in (("veth", remote), ("shared memory", local)):
        subscriber.wait_for(command.STARTED)
        alarms = [int(at) for at in re.findall(SUSPECT, subscriber.stderr, re.MULTILINE) if int(at) > began]
        times = (f"{(at - began) / 1e9:.3f}" for at in alarms[:50])
        print(f"{path}: {len(alarms)} alarms in {seconds} quiet seconds, at", *times)


def main() -> None:
    isolate()
    parser = argparse.ArgumentParser(prog="detection", description=__doc__)
    parser.add_argument("--suspect-after", default="5ms")
    parser.add_argument("--trials", type=int, default=15)
    parser.add_argument("--quiet-seconds", type=int, default=600)
    options = parser.parse_args()
    with Lab() as lab:
        source, sink = lab.namespaces("source", "sink")
        topics = {"t": {"suspect_after": options.suspect_after}}
        config = command.write_config(lab, [{"transport": "udp"}], topics=topics)
        print(f"{'':15}{'fault':20}{'least ms':>10}{'median ms':>10}{'worst ms':>10}")
        for path, host in (("veth", sink), ("shared memory", source)):
            for name, fault in FAULTS.items():
                if options.trials == 0 or (fault is cut_link and host is source):
                    continue
                times = [measure_milliseconds(lab, host, config, fault) for _ in range(options.trials)]
                figures = (f"{of(times):10.1f}" for of in (min, statistics.median, max))
                print(f"{path:15}{name:20}", *figures, sep="", flush=True)
        if options.quiet_seconds > 0:
            count_false_alarms(lab, config, options.quiet_seconds)


if __name__ == "__main__":
    main()

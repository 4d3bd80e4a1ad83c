"""Measures a publisher's CPU time for each message on a rail with `peers` and on a multicast rail, between namespaces.

Each subscriber has a host of its own. On veth the sending thread also does the work of the switch and of the receiving
kernels, so here even multicast costs more with each subscriber. Paced messages take a packet each, and their figure
includes the polling between them. Unpaced ones share packets and system calls. Use a quiet machine.
"""

import argparse
import statistics
from collections.abc import Sequence
from pathlib import Path

from tests.support.harness import Host, Lab, Process, isolate
from tests.support.scenarios import command

MESSAGE = b"x" * 63 + b"\n"
RATE = 200  # Two cores can wake 100 subscribers this often.
PACED_MESSAGES = 2 * RATE
UNPACED_MESSAGES = 100_000
WARM_UP_MESSAGES = 20


def cpu_nanoseconds(process: Process) -> int:
    return sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{process.pid}/task").glob("*/schedstat"))


def measure_microseconds(lab: Lab, source: Host, sinks: Sequence[Host], unicast: bool, paced: bool) -> float:
    """Counts from the end of a warm-up until every subscriber has everything, which leaves out joining and closing."""

    def config(peers: Sequence[Host]) -> Path:
        rail: command.Settings = {"peers": [host.ports[0].address for host in peers]} if unicast else {}
        return command.write_config(lab, [rail], topics={"t": {"buffer": "1MiB", "evict_after": "60s"}})

    # Namespaces share one table of neighbours, which 100 hosts that all listed each other would overflow.
    subscribers = command.subscribe(sinks, config([source]), "t")
    pipe, feed = lab.open_pipe()
    pacing = ["--rate", str(RATE)] if paced else []
    publisher = command.publish(source, config(sinks), "t", "--wait-for", len(sinks), *pacing, stdin=pipe)

    def deliver(messages: int, before: int) -> int:
        feed.write(MESSAGE * messages)
        for subscriber in subscribers:
            subscriber.wait_for_bytes((before + messages) * len(MESSAGE))
        return cpu_nanoseconds(publisher)

    messages = PACED_MESSAGES if paced else UNPACED_MESSAGES
    start = deliver(WARM_UP_MESSAGES, 0)
    spent = deliver(messages, WARM_UP_MESSAGES) - start
    assert not any(map(command.losses, subscribers)), "messages were lost"
    lab.reset()
    for subscriber in subscribers:
        subscriber.stdout_path.unlink()
    return spent / messages / 1000


def main() -> None:
    isolate()
    parser = argparse.ArgumentParser(prog="publisher_cost", description=__doc__)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--subscribers", type=int, nargs="+", default=[1, 10, 100], choices=range(1, 201), metavar="N")
    options = parser.parse_args()
    print(f"Publisher's CPU microseconds for each message of {len(MESSAGE) - 1} bytes: "
          f"median (least-most) of {options.trials} trials")
    print(f"{'':16}{'subscribers':>12}{'multicast':>30}{'peers':>30}")
    with Lab() as lab:
        (source,) = lab.namespaces("source", offloads=True)
        sinks: list[Host] = []
        for count in sorted(set(options.subscribers)):
            # The switch floods multicast, so a host is added only once it subscribes.
            sinks += lab.namespaces(*(f"sink{n}" for n in range(len(sinks), count)), offloads=True)
            for paced in (True, False):
                trials = [[measure_microseconds(lab, source, sinks, unicast, paced) for unicast in (False, True)]
                          for _ in range(options.trials)]
                cells = (f"{statistics.median(cost):.2f} ({min(cost):.2f}-{max(cost):.2f})" for cost in zip(*trials))
                load = f"{RATE} a second" if paced else "unpaced"
                print(f"{load:16}{count:12}" + "".join(f"{cell:>30}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()

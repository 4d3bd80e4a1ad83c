"""What `tools/dev compare --bottleneck` measures: the use of a switch port that is offered too much."""

import argparse
import json
import re
import sys
import time
from collections.abc import Iterator

from tests.support.harness import Direction, Lab
from tests.support.scenarios import bottleneck, command
from tools.bench import cases, summary

SECONDS = 5
ENDLESS = 10**10
SHORT_QUEUE, DEEP_QUEUE = 64 << 10, 4 << 20
UDP: list[command.Settings] = [{"transport": "udp"}]

AERON_SETTINGS: dict[str, dict[str, str]] = {
    "Aeron": {},
    "Aeron, cubic": {"AERON_CONGESTIONCONTROL_SUPPLIER": "cubic"},
    "Aeron, window of 32 KiB": {"AERON_RCV_INITIAL_WINDOW_LENGTH": "32k"},
}

TCP_SINK = """import socket, sys
server = socket.create_server(("", 5001))
print("ready", file=sys.stderr, flush=True)
flow = server.accept()[0]
while flow.recv(1 << 20): pass"""
TCP_SOURCE = """import socket, sys
flow = socket.create_connection((sys.argv[1], 5001))
flow.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
while True: flow.sendall(bytes(1 << 20))"""


def shares(lab: Lab) -> list[str]:
    """Of the first host's port, from the first data on: first transmissions, repairs and TCP."""
    sink = lab.hosts[0]
    with bottleneck.counting_arrivals(lab, sink):
        sink.processes[0].wait_until(lambda: bottleneck.arrivals(sink).new, "data")
        before, start = bottleneck.arrivals(sink), time.monotonic()
        time.sleep(SECONDS)
        came = bottleneck.arrivals(sink) - before
        capacity = bottleneck.BYTES_PER_SECOND * (time.monotonic() - start)
    return [f"{part / capacity:.1%}" for part in (came.new, came.repairs, came.flows)]


def overload(lab: Lab, policy: str, size: int, queue: int, others: str = "") -> list[str]:
    sink, source, third = lab.hosts
    sink.ports[0].narrow(bottleneck.MEGABITS, queue)
    config = command.write_config(lab, UDP, topics={"t.*": {"slow_subscriber": policy}})
    subscribers = command.subscribe([sink, third] if others == "a fast subscriber" else [sink], config, "t.*")
    if others == "TCP":
        sink.start(sys.executable, "-c", TCP_SINK).wait_for(command.READY)
        third.start(sys.executable, "-c", TCP_SOURCE, sink.ports[0].address)
    letters = "abcdefgh" if others == "seven publishers" else "a"
    for letter in letters:
        bottleneck.offer(lab, source, config, f"t.{letter}", size, 2 if letter == letters else 1, ENDLESS,
                         len(subscribers), letter)
    *figures, tcp = shares(lab)
    output = subscribers[0].stdout
    least = min(output.count(letter.encode()) for letter in letters)
    remarks = {"": "", "TCP": f"TCP has {tcp}",
               "seven publishers": f"least share {8 * least / len(output):.2f} of fair",
               "a fast subscriber": f"it loses {sum(map(len, command.losses(subscribers[-1])))}"}
    lab.reset()
    return [policy, f"{size:,}", f"{queue >> 10:,}", others, *figures, remarks[others]]


def overloads(lab: Lab) -> Iterator[list[str]]:
    yield ["Policy", "Message, B", "Queue, KiB", "Beside", "First transmissions", "Repairs", ""]
    for queue in (SHORT_QUEUE, DEEP_QUEUE):
        for policy in ("wait", "skip"):
            for size in (64, 1000, 2_000_000):
                yield overload(lab, policy, size, queue)
        yield overload(lab, "skip", 1000, queue, "a fast subscriber")
        yield overload(lab, "wait", 1000, queue, "seven publishers")
        yield overload(lab, "wait", 1000, queue, "TCP")


def saturate(lab: Lab, case: cases.Case, queue: int) -> list[str]:
    """A sender that waits for its subscriber goes as fast as it may."""
    sink, source, _ = lab.hosts
    sink.ports[0].narrow(bottleneck.MEGABITS, queue)
    sent = source.ports[0].count(Direction.OUT, f'oifname "{sink.ports[0].switch_port}"')
    config = str(lab.write("bench.yaml", case.config))
    plan = ["--only", "throughput", "--size", "1000", "--duration", f"{SECONDS}s", "--timeout", "40s"]
    served, asked = ([{"CONFIG": config, "ADDRESS": host.ports[0].address}.get(word, word) for word in case.command]
                     for host in (sink, source))
    sink.start(*served, *plan, "--serve", env=case.env).wait_for("^ready")
    client = source.start(*asked, *plan, env=case.env)
    figures = ["not done in 40 s", ""]
    if client.wait() == 0:
        result = json.loads(client.stdout)["results"][0]["throughput"]
        figures = [f"{1000 * result['messages_per_second'] / bottleneck.BYTES_PER_SECOND:.1%}",
                   f"{sent.bytes / (1000 * result['delivered']):.2f}"]
    lab.reset()
    return [case.name, f"{queue >> 10:,}", *figures]


def run(options: argparse.Namespace) -> str:
    contenders = [cases.fanfare("Fanfare", {"interface": "eth0"})]
    if options.aeron_driver:
        aeron = (str(options.aeron_driver), "ADDRESS")
        contenders += [cases.Case(name, aeron, env=cases.AERON | env) for name, env in AERON_SETTINGS.items()]
    contenders = [case for case in contenders if re.search(options.match, case.name)]
    with Lab() as lab:
        lab.namespaces("sink", "source", "third")
        saturated = [saturate(lab, case, queue) for queue in (SHORT_QUEUE, DEEP_QUEUE) for case in contenders]
        heading = ["Sender", "Queue, KiB", "Payload's share of the port", "Bytes sent for each delivered"]
        overloaded = summary.table(list(overloads(lab))) if re.search(options.match, "Fanfare") else ""
        return f"{overloaded}\n{summary.table([heading, *saturated])}"

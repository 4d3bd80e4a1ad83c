"""Runs Fanfare and Aeron in turn on each bad network, and tabulates the median and range of the rounds."""

import argparse
import collections
import contextlib
import json
import re
import statistics
import sys
import time
from collections.abc import Sequence

from tests.support.harness import Host, Lab, Process
from tests.support.harness.host import Word
from tests.support.scenarios import bottleneck, command
from tools.bench import jitter, summary
from tools.bench.contenders import CONTESTS, Contender, Contest, aerons, fanfare

Figures = dict[str, float]

TCP_SINK = """import socket, sys
server = socket.create_server(("", 5001))
print("ready", file=sys.stderr, flush=True)
flow = server.accept()[0]
while flow.recv(1 << 20): pass"""
TCP_SOURCE = """import os, socket, sys, time
flow = socket.create_connection((sys.argv[1], 5001))
flow.setsockopt(socket.IPPROTO_TCP, socket.TCP_CONGESTION, b"cubic")
print("ready", file=sys.stderr, flush=True)
while not os.path.exists(sys.argv[2]): time.sleep(0.001)
while True: flow.sendall(bytes(1 << 20))"""


class Bout:
    """One contender in one contest. All its senders start together, when the file `go` appears."""

    def __init__(self, lab: Lab, contest: Contest, contender: Contender, seconds: int) -> None:
        self._lab = lab
        self._contest = contest
        self._contender = contender
        self._seconds = seconds
        self._config = lab.write("feed.yaml", contender.config)
        self._go = lab.directory / "go"

    def run(self) -> Figures:
        sink, source, _ = self._lab.hosts
        with contextlib.ExitStack() as network:
            network.callback(self._go.unlink, missing_ok=True)
            network.callback(self._lab.reset)
            if self._contest.queue:
                sink.ports[0].narrow(bottleneck.MEGABITS, self._contest.queue)
            else:
                network.enter_context(jitter.between(sink.ports[0], source.ports[0]))
            network.enter_context(bottleneck.counting_arrivals(self._lab, sink))
            figures = self._measure()
        return figures

    def _start(self, host: Host, *options: Word, ending: str = "") -> Process:
        words = [word.format(address=host.ports[0].address, config=self._config) for word in self._contender.command]
        env = {**self._contender.env, "AERON_DIR": f"/dev/shm/aeron{len(host.processes)}"}
        return host.start(*words[:-1], words[-1] + ending, self._go, "--duration", f"{self._seconds}s",
                          "--timeout", f"{self._seconds + 60}s", *options, env=env)

    def _measure(self) -> Figures:
        contest = self._contest
        sink, source, third = self._lab.hosts
        subscribers = [self._start(sink, "--subscribe", contest.publishers, ending=self._contender.when_slow)]
        if contest.fast_subscriber:
            subscribers.append(self._start(third, "--subscribe", contest.publishers))
        for subscriber in subscribers:
            subscriber.wait_for(command.READY)
        publishers = [self._start(source, "--stream", stream, "--size", contest.size, "--rate", contest.rate)
                      for stream in range(contest.publishers)]
        if contest.beside_tcp:
            sink.start(sys.executable, "-c", TCP_SINK).wait_for(command.READY)
            third.start(sys.executable, "-c", TCP_SOURCE, sink.ports[0].address, self._go).wait_for(command.READY)
        for publisher in publishers:
            publisher.wait_for(command.READY)
        time.sleep(0.3)  # A publisher is ready at its first subscriber, and a stream's start is not what is measured.

        self._go.touch()
        start = time.monotonic()
        time.sleep(self._seconds)
        came = bottleneck.arrivals(sink)
        capacity = bottleneck.BYTES_PER_SECOND * (time.monotonic() - start)
        sent, received = ([json.loads(end.wait_for_stdout(r"\{.*\}")[0]) for end in ends]
                          for ends in (publishers, subscribers))

        delivered = received[0]["delivered"]
        offered = contest.rate * self._seconds
        figures = {"Repairs sent, % of new data":
                   100 * sum(one["repairs"] for one in sent) / sum(one["fresh"] for one in sent)}
        if received[0]["lost"] and not contest.fast_subscriber:
            raise AssertionError(f"{contest.name}: {self._contender.name} lost {received[0]['lost']} messages")
        if not contest.queue:
            return figures | {"Delivered, % of offered": 100 * sum(delivered) / offered}
        figures["Payload, % of port"] = (100 * sum(delivered) * contest.size
                                         / (bottleneck.BYTES_PER_SECOND * self._seconds))
        if contest.publishers > 1:
            figures["Least share, % of fair"] = 100 * min(delivered) / statistics.mean(delivered)
        if contest.beside_tcp:
            figures["TCP, % of port"] = 100 * came.flows / capacity
        if contest.fast_subscriber:
            figures["Fast one gets, % of offered"] = 100 * sum(received[1]["delivered"]) / offered
            figures["Fast one loses, messages"] = received[1]["lost"]
        if came.new:  # Aeron's packets do not say whether they are repairs.
            figures["First transmissions, % of port"] = 100 * came.new / capacity
            figures["Repairs, % of port"] = 100 * came.repairs / capacity
        return figures


def spread(values: Sequence[float]) -> str:
    least, median, most = (f"{value:.1f}" for value in (min(values), statistics.median(values), max(values)))
    return median if least == most else f"{median} ({least} to {most})"


def tabulate(results: dict[str, list[Figures]]) -> str:
    measures = list(dict.fromkeys(measure for rounds in results.values() for measure in rounds[0]))
    rows = [[name, *(spread([one[measure] for one in rounds]) if measure in rounds[0] else "" for measure in measures)]
            for name, rounds in results.items()]
    return summary.table([["", *measures], *rows])


def run(options: argparse.Namespace) -> str:
    """`options.match` is tried on names such as "Beside TCP, 64 KiB: Fanfare"."""
    results: dict[str, dict[str, list[Figures]]] = collections.defaultdict(lambda: collections.defaultdict(list))
    driver = options.aeron_driver
    bouts = [(contest, contender) for contest in CONTESTS
             for contender in [fanfare(contest), *(aerons(contest, driver) if driver else [])]
             if re.search(options.match, f"{contest.name}: {contender.name}")]
    with Lab() as lab:
        lab.namespaces("sink", "source", "third")
        for number in range(1, options.rounds + 1):
            for contest, contender in bouts:
                figures = Bout(lab, contest, contender, options.seconds).run()
                shown = "; ".join(f"{measure}: {value:.2f}" for measure, value in figures.items())
                print(f"round {number}: {contest.name}: {contender.name}: {shown}", file=sys.stderr)
                results[contest.name][contender.name].append(figures)
    return "\n".join(f"{name}\n\n{tabulate(rows)}" for name, rows in results.items())
